package predicate_test

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/predicate"
)

// domain is a column's possible values, each with its SQL and its rank, so the naive evaluator only compares ranks.
type domain struct {
	column predicate.Column
	items  []item
}

type item struct {
	sql   string
	value predicate.Value
	rank  int
}

func domains(lake bool) []domain {
	var numbers, floats, decimals, texts []item
	for i, n := range []int64{math.MinInt32, -7, -1, 0, 1, 2, 3, 70000, math.MaxInt32} {
		numbers = append(numbers, item{strconv.FormatInt(n, 10), predicate.Value{Int: n}, i})
	}
	for n := range int64(200) {
		numbers = slices.Insert(numbers, len(numbers)-1, item{strconv.FormatInt(80000+n, 10), predicate.Value{Int: 80000 + n}, 8 + int(n)})
	}
	numbers[len(numbers)-1].rank = 999
	for i, f := range []float64{math.Inf(-1), -2.5, math.Copysign(0, -1), 0, 1e-300, 3, math.Inf(1), math.NaN()} {
		sql := "'" + strings.Replace(fmt.Sprint(f), "Inf", "Infinity", 1) + "'"
		floats = append(floats, item{strings.Replace(sql, "NaN", "", 1), predicate.Value{Float: f}, []int{0, 1, 2, 2, 3, 4, 5, 6}[i]})
	}
	huge := new(big.Int).Exp(big.NewInt(10), big.NewInt(30), nil)
	decimals = []item{
		{"-1.5", predicate.Value{Bytes: decimal(-15, 1)}, 0}, {"0.00", predicate.Value{Bytes: decimal(0, 3)}, 1},
		{"1", predicate.Value{Bytes: decimal(10, 1)}, 2}, {"1.0", predicate.Value{Bytes: decimal(100, 2)}, 2},
		{"1.000", predicate.Value{Bytes: predicate.AppendDecimal(nil, huge.Bytes(), 30)}, 2},
		{"1e30", predicate.Value{Bytes: predicate.AppendDecimal(nil, huge.Bytes(), 0)}, 3},
	}
	words := []string{"", "*", "A", "a", "a''b", "a'b", "ab", "é", "\uE000", "😀"}
	if !lake {
		slices.SortFunc(words, func(a, b string) int { return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) })
	}
	for i, word := range words {
		texts = append(texts, item{"'" + strings.ReplaceAll(word, "'", "''") + "'", predicate.Value{Bytes: []byte(word)}, i})
	}
	return []domain{
		{predicate.Column{Name: "i", Type: predicate.Int}, numbers},
		{predicate.Column{Name: "d", Type: predicate.Double}, floats},
		{predicate.Column{Name: "dec", Type: predicate.Decimal}, decimals},
		{predicate.Column{Name: "s", Type: predicate.String}, texts},
		{predicate.Column{Name: "mi", Type: predicate.Int, MultiValue: true}, numbers[:8]},
		{predicate.Column{Name: "ms", Type: predicate.String, MultiValue: true}, texts},
	}
}

// truth is 0 for FALSE, 1 for UNKNOWN and 2 for TRUE, so AND is min, OR is max and NOT is 2-x.
type truth int

// naive gives the truth of a condition for a row.
type naive func(row int) truth

// world is a random table, stored in a random way.
type world struct {
	schema  predicate.Schema
	domains []domain
	// cells has, by column and row, the values, or nil for a null.
	cells map[string][][]item
	data  map[string]*predicate.ColumnData
	rows  int
}

func (w *world) NumRows() int { return w.rows }

func (w *world) Column(c predicate.Column) (*predicate.ColumnData, error) { return w.data[c.Name], nil }

func drawWorld(t *rapid.T) *world {
	w := &world{cells: map[string][][]item{}, data: map[string]*predicate.ColumnData{}}
	w.schema.Lake, w.rows = rapid.Bool().Draw(t, "lake"), rapid.SampledFrom([]int{0, 1, 5, 40, 300}).Draw(t, "rows")
	w.domains = domains(w.schema.Lake)
	for _, d := range w.domains {
		w.schema.Columns = append(w.schema.Columns, d.column)
		first := rapid.IntRange(0, len(d.items)-1).Draw(t, "first")
		pool := d.items[first:rapid.SampledFrom([]int{first + 1, min(first+3, len(d.items)), len(d.items)}).Draw(t, "end")]
		nullEvery, seed := rapid.SampledFrom([]int{1, 3, 1000}).Draw(t, "nullEvery"), rapid.IntRange(1, 997).Draw(t, "seed")
		cells := make([][]item, w.rows)
		for row := range cells {
			for value := 0; (row+seed)%nullEvery != 0 && (value == 0 || d.column.MultiValue && value <= row%3); value++ {
				cells[row] = append(cells[row], pool[(row*seed+value*row/2+value)%1009%len(pool)])
			}
		}
		w.cells[d.column.Name], w.data[d.column.Name] = cells, drawStorage(t, d.column, pool, cells)
	}
	return w
}

// drawStorage puts pool[0] in the null rows, as Pinot puts a default there.
func drawStorage(t *rapid.T, c predicate.Column, pool []item, cells [][]item) *predicate.ColumnData {
	has := func(what string) bool { return rapid.Bool().Draw(t, c.Name+" "+what) }
	data := &predicate.ColumnData{Nulls: roaring.New()}
	ids := make([][]int, len(cells))
	for row, cell := range cells {
		if cell == nil {
			data.Nulls.AddInt(row)
			cell = pool[:1]
		}
		for _, it := range cell {
			ids[row] = append(ids[row], slices.IndexFunc(pool, func(p item) bool { return p.sql == it.sql }))
		}
	}
	holding := func(test func(id int) bool) *roaring.Bitmap {
		rows := roaring.New()
		for row := range ids {
			if slices.ContainsFunc(ids[row], test) {
				rows.AddInt(row)
			}
		}
		return rows
	}
	if has("stats") {
		data.Stats = statsOf(pool, data.Nulls, len(cells))
	}
	if has("dictionary") {
		data.Dictionary = &predicate.Dictionary{Len: len(pool), Sorted: has("sorted"), At: func(id int) predicate.Value { return pool[id].value }}
		if has("postings") {
			data.Postings = func(first, last int) (*roaring.Bitmap, error) {
				return holding(func(id int) bool { return first <= id && id <= last }), nil
			}
		}
	}
	if exact := has("exact"); has("range") && (data.Dictionary == nil || data.Dictionary.Sorted) {
		data.RangeIndex = func(low, high predicate.Value) (*roaring.Bitmap, bool, error) {
			return holding(func(id int) bool {
				v := pool[id].value
				if data.Dictionary != nil {
					v = predicate.Value{Int: int64(id)}
				}
				return low.Int <= v.Int && v.Int <= high.Int && low.Float <= v.Float && v.Float <= high.Float || !exact && id%2 == 0
			}), exact, nil
		}
	}
	data.Scan = scanner(c, pool, ids, data.Dictionary != nil, rapid.IntRange(1, 64).Draw(t, "block"))
	return data
}

func statsOf(pool []item, nulls *roaring.Bitmap, rows int) predicate.Stats {
	stats := predicate.Stats{NoNulls: nulls.IsEmpty(), AllNull: int(nulls.GetCardinality()) == rows}
	if len(pool) == 1 {
		stats.Constant = &pool[0].value
	}
	if stats.NoNaN = !math.IsNaN(pool[len(pool)-1].value.Float); !stats.NoNaN {
		pool = pool[:len(pool)-1]
	}
	if len(pool) > 0 {
		stats.Min, stats.Max = &pool[0].value, &pool[len(pool)-1].value
	}
	return stats
}

func scanner(c predicate.Column, pool []item, ids [][]int, asIDs bool, size int) func(*roaring.Bitmap, func(*predicate.Block) error) error {
	return func(rows *roaring.Bitmap, visit func(*predicate.Block) error) error {
		for first := 0; first < len(ids); first += size {
			if !rows.IntersectsWithInterval(uint64(first), uint64(first+size)) {
				continue
			}
			b, count := &predicate.Block{First: uint32(first), Offsets: []uint32{0}}, 0
			for _, row := range ids[first:min(first+size, len(ids))] {
				for _, id := range row {
					appendToBlock(b, c.Type, pool[id].value, id, asIDs)
				}
				count += len(row)
				b.Offsets = append(b.Offsets, uint32(count))
			}
			if !c.MultiValue {
				b.Offsets = nil
			}
			if err := visit(b); err != nil {
				return err
			}
		}
		return nil
	}
}

func appendToBlock(b *predicate.Block, t predicate.Type, v predicate.Value, id int, asID bool) {
	switch {
	case asID:
		b.IDs = append(b.IDs, uint32(id))
	case t == predicate.Int:
		b.Ints = append(b.Ints, v.Int)
	case t == predicate.Double:
		b.Floats = append(b.Floats, v.Float)
	default:
		b.Bytes = append(b.Bytes, v.Bytes)
	}
}

func (w *world) drawCondition(t *rapid.T, depth int) (string, naive) {
	kind := rapid.IntRange(0, 4).Draw(t, "kind")
	if depth == 0 || kind > 2 {
		return w.drawLeaf(t)
	}
	leftSQL, left := w.drawCondition(t, depth-1)
	if kind == 0 {
		return "NOT (" + leftSQL + ")", func(row int) truth { return 2 - left(row) }
	}
	rightSQL, right := w.drawCondition(t, depth-1)
	if kind == 1 {
		return "(" + leftSQL + " AND " + rightSQL + ")", func(row int) truth { return min(left(row), right(row)) }
	}
	return "(" + leftSQL + " OR " + rightSQL + ")", func(row int) truth { return max(left(row), right(row)) }
}

func (d domain) literals() *rapid.Generator[item] {
	return rapid.SampledFrom(d.items).Filter(func(it item) bool { return !math.IsNaN(it.value.Float) })
}

func (w *world) drawLeaf(t *rapid.T) (string, naive) {
	d := w.domains[rapid.IntRange(0, len(w.domains)-1).Draw(t, "column")]
	x, y, cells := d.literals().Draw(t, "x"), d.literals().Draw(t, "y"), w.cells[d.column.Name]
	forms := []struct {
		sql     string
		test    func(rank int) bool
		negated bool
	}{
		{"= " + x.sql, func(r int) bool { return r == x.rank }, false},
		{"<> " + x.sql, func(r int) bool { return r == x.rank }, true},
		{"< " + x.sql, func(r int) bool { return r < x.rank }, false},
		{"<= " + x.sql, func(r int) bool { return r <= x.rank }, false},
		{"> " + x.sql, func(r int) bool { return r > x.rank }, false},
		{">= " + x.sql, func(r int) bool { return r >= x.rank }, false},
		{"BETWEEN " + x.sql + " AND " + y.sql, func(r int) bool { return x.rank <= r && r <= y.rank }, false},
		{"IN (" + x.sql + ", " + y.sql + ")", func(r int) bool { return r == x.rank || r == y.rank }, false},
		{"NOT IN (" + x.sql + ", " + y.sql + ")", func(r int) bool { return r == x.rank || r == y.rank }, true},
		{sql: "IS NULL"},
	}
	form := forms[rapid.IntRange(0, len(forms)-1).Draw(t, "form")]
	return d.column.Name + " " + form.sql, func(row int) truth {
		switch {
		case cells[row] == nil && form.test == nil:
			return 2
		case cells[row] == nil:
			return 1
		case form.test != nil && slices.ContainsFunc(cells[row], func(it item) bool { return form.test(it.rank) }) != form.negated:
			return 2
		}
		return 0
	}
}

func (w *world) check(t *rapid.T, p *predicate.Predicate, isTrue func(row int) bool) {
	want := roaring.New()
	for row := range w.rows {
		if isTrue(row) {
			want.AddInt(row)
		}
	}
	p = roundTrip(t, p)
	got, err := p.Eval(t.Context(), w)
	require.NoError(t, err)
	require.Equal(t, want.ToArray(), got.ToArray())
	if !want.IsEmpty() {
		require.True(t, p.MayMatch(func(c predicate.Column) predicate.Stats { return w.data[c.Name].Stats }), "pruned a match")
	}
	if w.schema.Lake {
		return
	}
	rendering, rendered := p.BrokerSQL(), roaring.New()
	for _, clause := range rendering.Clauses {
		rows, err := mustParse(t, clause, w.schema).Eval(t.Context(), w)
		require.NoError(t, err)
		rendered.Or(rows)
	}
	require.Empty(t, roaring.AndNot(want, rendered).ToArray(), "missed by %v", rendering)
	if rendering.Exact {
		require.Equal(t, want.ToArray(), rendered.ToArray(), rendering)
	}
}

func TestEvalAgreesWithANaiveEvaluator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for range 20 {
			sql, truthOf := w.drawCondition(t, 3)
			t.Log(sql)
			w.check(t, mustParse(t, sql, w.schema), func(row int) bool { return truthOf(row) == 2 })
		}
	})
}

func TestARowMustMatchEveryFieldOfOneKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		fields := rapid.SliceOfNDistinct(rapid.SampledFrom(w.domains), 1, 3, func(d domain) string { return d.column.Name }).Draw(t, "fields")
		var names []string
		for _, d := range fields {
			names = append(names, d.column.Name)
		}
		set, err := predicate.NewKeys(w.schema, names)
		require.NoError(t, err)
		keys := make([][]item, rapid.SampledFrom([]int{0, 1, 8, 60, 1500}).Draw(t, "keys"))
		for i := range keys {
			var values []predicate.Value
			for _, d := range fields {
				it := d.literals().Draw(t, "value")
				keys[i], values = append(keys[i], it), append(values, it.value)
			}
			require.NoError(t, set.Add(values...))
		}
		w.check(t, set.Predicate(), func(row int) bool {
			return slices.ContainsFunc(keys, func(key []item) bool {
				for i, name := range names {
					if !slices.ContainsFunc(w.cells[name][row], func(it item) bool { return it.rank == key[i].rank }) {
						return false
					}
				}
				return true
			})
		})
	})
}
