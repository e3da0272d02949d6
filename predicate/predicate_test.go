package predicate_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
)

func TestFields(t *testing.T) {
	schema := caseSchema(false)
	either, err := predicate.Fields(schema, []string{"a", " A", "user"}, []string{"-3", " 2", "nobody"}, "==", "||")
	require.NoError(t, err)
	require.Equal(t, []uint32{1, 2}, rowsOf(t, either, caseRows))
	both, err := predicate.Fields(schema, []string{"a", "user"}, []string{"1", "nobody"}, "!=", "&&")
	require.NoError(t, err)
	require.Equal(t, []uint32{1}, rowsOf(t, both, caseRows))

	window, err := predicate.Window(schema, "at", nil, new(int64(noon*1000+1)))
	require.NoError(t, err)
	require.Equal(t, []uint32{0, 1, 2}, rowsOf(t, predicate.Or(either, nil, window), caseRows))
	require.Empty(t, rowsOf(t, predicate.And(either, window), caseRows))

	for _, bad := range [][4]string{
		{"a", "1", "", ""}, {"a", "1", "=", ""}, {"a,l", "1,2", "==", ""}, {"a,l", "1", "==", "&&"},
		{"s", "", "!=", ""}, {"s,s", "x, secret", "!=", "&&"},
	} {
		_, err := predicate.Fields(schema, strings.Split(bad[0], ","), strings.Split(bad[1], ","), bad[2], bad[3])
		requireRule(t, predicate.RuleFields, err)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestSegments(t *testing.T) {
	p, err := predicate.Segments(caseSchema(false), []string{"events_9", " events_0"})
	require.NoError(t, err)
	for name, want := range map[string]bool{"events_0": true, "events_1": false} {
		stats := predicate.Stats{Constant: &predicate.Value{Bytes: []byte(name)}}
		require.Equal(t, want, p.MayMatch(func(predicate.Column) predicate.Stats { return stats }))
	}
	_, err = predicate.Segments(caseSchema(false), []string{"events_0", ""})
	requireRule(t, predicate.RuleSegments, err)
	_, err = predicate.Segments(caseSchema(true), []string{"events_0"})
	requireRule(t, predicate.RuleSegments, err)
}

func TestMayMatch(t *testing.T) {
	numbers := predicate.Stats{Min: &predicate.Value{Int: 10, Float: 10}, Max: &predicate.Value{Int: 20, Float: 20}}
	noNaN := predicate.Stats{Min: numbers.Min, Max: numbers.Max, NoNaN: true}
	even := predicate.Stats{MayHold: func(v predicate.Value) bool { return v.Int%2 == 0 }}
	cut := predicate.Stats{Min: &predicate.Value{Bytes: []byte("b")}, Max: &predicate.Value{Bytes: []byte("mm")}, MaxIsPrefix: true}
	for _, c := range []struct {
		sql   string
		stats predicate.Stats
		want  bool
	}{
		{"a > 20", numbers, false}, {"a >= 20", numbers, true}, {"a IN (9, 21)", numbers, false},
		{"a NOT BETWEEN 10 AND 20", numbers, false}, {"a < 10 OR a IS NULL", numbers, true}, {"a = 1", predicate.Stats{}, true},
		{"a IS NULL", predicate.Stats{NoNulls: true}, false}, {"a <> 1", predicate.Stats{AllNull: true}, false},
		{"d > 20", numbers, true}, {"d > 20", noNaN, false}, {"d = 21", numbers, false}, {"NOT d <= 20", numbers, true},
		{"d < 5", predicate.Stats{Min: &predicate.Value{Float: math.NaN()}}, true},
		{"s = 'mmz'", cut, true}, {"s > 'mm'", cut, true}, {"s = 'mn'", cut, false}, {"NOT s <= 'mm'", cut, true},
		{"a IN (1, 3)", even, false}, {"a IN (1, 4)", even, true}, {"a <> 1", even, true},
		{"LOWER(s) = 'a'", cut, true}, {"UPPER(s) LIKE 'x%'", predicate.Stats{Constant: cut.Min}, false},
	} {
		p := mustParse(t, c.sql, caseSchema(true))
		require.Equal(t, c.want, p.MayMatch(func(predicate.Column) predicate.Stats { return c.stats }), c.sql)
	}
}

func TestBounds(t *testing.T) {
	for sql, want := range map[string]bool{
		"l > 1 AND a = 1": true, "l = 1 OR l BETWEEN 5 AND 6": true, "NOT l < 1": true,
		"l > 1 OR a = 1": false, "l <> 1": false, "l NOT BETWEEN 1 AND 2": false, "l IS NOT NULL": false,
	} {
		require.Equal(t, want, mustParse(t, sql, caseSchema(false)).Bounds("l"), sql)
	}
}

func TestCheckSchema(t *testing.T) {
	p := mustParse(t, "a = 1 AND $segmentName = 'x'", caseSchema(false))
	require.False(t, p.NamesOnly("a"))
	with := func(c predicate.Column) predicate.Schema { return predicate.Schema{Columns: []predicate.Column{c}} }
	require.NoError(t, p.CheckSchema(with(predicate.Column{Name: "a", Type: predicate.Int})))
	for _, changed := range []predicate.Column{
		{Name: "A", Type: predicate.Int}, {Name: "a", Type: predicate.String}, {Name: "a", Type: predicate.Int, MultiValue: true},
	} {
		requireRule(t, predicate.RuleSchemaChanged, p.CheckSchema(with(changed)))
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return strings.Repeat("a = 1 OR l = 1 AND (", depth) + "a = 2" + strings.Repeat(")", depth)
	}
	require.Equal(t, []uint32{0}, rowsOf(t, mustParse(t, nested(predicate.MaxDepth), caseSchema(false)), caseRows))
	require.Equal(t, []uint32{1}, rowsOf(t, mustParse(t, strings.Repeat("a = 7 OR ", 20_000)+"a = 2", caseSchema(false)), caseRows))
	for _, sql := range []string{
		nested(predicate.MaxDepth + 1),
		strings.Repeat("NOT ", predicate.MaxDepth+1) + "flag",
		strings.Repeat("flag OR ", predicate.MaxTokens/2) + "flag",
		"s LIKE '" + strings.Repeat("x", predicate.MaxPatternLength+1) + "'",
		"JSON_MATCH(attrs, '" + strings.Repeat("a = 1 OR ", predicate.MaxJSONConditions) + "a = 1')",
	} {
		_, err := predicate.Parse(sql, caseSchema(false))
		requireRule(t, predicate.RuleTooLarge, err)
	}
}

func inList(count int) string {
	sql := []byte("s IN ('Alice'")
	for i := 1; i < count; i++ {
		sql = append(strconv.AppendInt(append(sql, ", 'user-"...), int64(i), 10), '\'')
	}
	return string(sql) + ")"
}

func TestALongListIsSplitAmongQueries(t *testing.T) {
	schema, rows := caseSchema(false), predicate.Memory{}
	for i := 0; i < 130_000; i += 100 {
		rows = append(rows, map[string]any{"a": i % 200, "s": fmt.Sprint("user-", i)})
	}
	for sql, exact := range map[string]bool{"a = 0 AND @": true, "a = 0 OR @": false, "NOT @": false} {
		p := mustParse(t, strings.Replace(sql, "@", inList(120_000), 1), schema)
		rendering, selected := p.BrokerSQL(), []uint32(nil)
		for _, clause := range rendering.Clauses {
			require.Less(t, len(clause), 1<<20)
			selected = append(selected, rowsOf(t, mustParse(t, clause, schema), rows)...)
		}
		require.Equal(t, exact, rendering.Exact, sql)
		require.Subset(t, selected, rowsOf(t, p, rows), sql)
		if exact {
			require.Len(t, selected, 599)
		}
	}
}

func TestEqualKeySetsAreStoredAlike(t *testing.T) {
	stored := func(fields string, keys ...string) []byte {
		set, err := predicate.NewKeys(caseSchema(false), strings.Fields(fields))
		require.NoError(t, err)
		for _, key := range keys {
			first, second, _ := strings.Cut(key, " ")
			require.NoError(t, set.AddText([]byte(first), []byte(second)))
		}
		return set.Predicate().Marshal()
	}
	require.Equal(t, stored("a s", "1 x", "2 y"), stored("S A", "y 2", "x 1", "y 02"))
	require.NotEqual(t, stored("a s", "1 x", "2 y"), stored("a s", "1 y", "2 x"))
}

func TestUnmarshalRejectsDamage(t *testing.T) {
	stored := mustParse(t, "s = 'x' OR a > 1", caseSchema(false)).Marshal()
	for i := range stored {
		_, err := predicate.Unmarshal(stored[:i])
		require.Error(t, err)
		damaged := slices.Clone(stored)
		damaged[i] ^= 1
		_, err = predicate.Unmarshal(damaged)
		require.Error(t, err)
	}
	_, err := predicate.Unmarshal(sealed([]byte("SPPR\x02")))
	require.ErrorContains(t, err, "version 2")
}

func sealed(body []byte) []byte { return binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)) }

// oneColumn is a source with the same data for every column.
type oneColumn struct {
	rows int
	data predicate.ColumnData
}

func (s *oneColumn) NumRows() int { return s.rows }

func (s *oneColumn) Column(predicate.Column) (*predicate.ColumnData, error) { return &s.data, nil }

func TestEvalFailsOnAFaultySource(t *testing.T) {
	p := mustParse(t, "a <> 1", caseSchema(false))
	for name, block := range map[string]predicate.Block{
		"ends early":     {Ints: []int64{1}},
		"starts late":    {First: 1, Ints: []int64{1}},
		"unknown id":     {IDs: []uint32{0, 9}},
		"offsets beyond": {Offsets: []uint32{0, 1, 3}, Ints: []int64{1, 2}},
	} {
		scan := func(_ *roaring.Bitmap, visit func(*predicate.Block) error) error { return visit(&block) }
		_, err := p.Eval(t.Context(), &oneColumn{2, predicate.ColumnData{Scan: scan}})
		require.ErrorContains(t, err, `column "a"`, name)
	}
}

func TestEvalStopsWithinAScan(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	scan := func(_ *roaring.Bitmap, visit func(*predicate.Block) error) error {
		cancel()
		return visit(&predicate.Block{Ints: []int64{1}})
	}
	_, err := mustParse(t, "a = 1", caseSchema(false)).Eval(ctx, &oneColumn{1, predicate.ColumnData{Scan: scan}})
	require.ErrorIs(t, err, context.Canceled)
}

func TestAnIndexNarrowsWhatIsScanned(t *testing.T) {
	var scanned []uint32
	w := &world{rows: 1000, data: map[string]*predicate.ColumnData{
		"a": {
			Dictionary: &predicate.Dictionary{Len: 9, Sorted: true, At: func(id int) predicate.Value { return predicate.Value{Int: int64(id)} }},
			Postings:   func(first, _ int) (*roaring.Bitmap, error) { return roaring.BitmapOf(uint32(100 * first)), nil },
		},
		"l": {Scan: func(rows *roaring.Bitmap, visit func(*predicate.Block) error) error {
			scanned = rows.ToArray()
			return visit(&predicate.Block{First: 700, Ints: []int64{5}})
		}},
	}}
	require.Equal(t, []uint32{700}, rowsOf(t, mustParse(t, "l = 5 AND a = 7", caseSchema(false)), w))
	require.Equal(t, []uint32{700}, scanned)
}

func FuzzParse(f *testing.F) {
	for i, c := range readCases(f) {
		f.Add(c.sql, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, sql string, lake bool) {
		p, err := predicate.Parse(sql, caseSchema(lake))
		if err != nil {
			var refusal *predicate.Error
			require.ErrorAs(t, err, &refusal)
			require.LessOrEqual(t, refusal.Offset+refusal.Length, len(sql))
			return
		}
		rowsOf(t, p, caseRows)
		require.NotContains(t, p.BrokerSQL().Clauses, "TRUE")
	})
}

func FuzzUnmarshal(f *testing.F) {
	for _, c := range readCases(f) {
		if p, err := predicate.Parse(c.sql, caseSchema(false)); err == nil {
			f.Add(p.Marshal()[:len(p.Marshal())-crc32.Size])
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if p, err := predicate.Unmarshal(sealed(slices.Clone(body))); err == nil {
			require.NotEmpty(t, roundTrip(t, p).Shape())
			require.NotContains(t, p.BrokerSQL().Clauses, "")
			_, _ = p.Eval(t.Context(), caseRows) // It may fail, but not panic.
		}
	})
}

func BenchmarkList(b *testing.B) {
	const million = 1_000_000
	sql := inList(million)
	p := mustParse(b, sql, caseSchema(false))
	stored, block := p.Marshal(), &predicate.Block{}
	for i := range million {
		block.Bytes = append(block.Bytes, fmt.Append(nil, "user-", 2*i))
	}
	source := &oneColumn{million, predicate.ColumnData{Scan: func(_ *roaring.Bitmap, visit func(*predicate.Block) error) error { return visit(block) }}}
	for name, step := range map[string]func() error{
		"parse":     func() error { _, err := predicate.Parse(sql, caseSchema(false)); return err },
		"marshal":   func() error { p.Marshal(); return nil },
		"unmarshal": func() error { _, err := predicate.Unmarshal(stored); return err },
		"eval":      func() error { _, err := p.Eval(b.Context(), source); return err },
	} {
		b.Run("keys=1M/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, step())
			}
		})
	}
}
