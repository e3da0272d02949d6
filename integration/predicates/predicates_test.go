//go:build integration

// Package predicates has Pinot's own filter judge what predicates mean, and the SQL that we render for a broker.
package predicates

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/predicate"
)

func TestMain(m *testing.M) { judge.Main(m) }

// subject is a segment that Pinot built.
type subject struct {
	judge          *judge.Judge
	table, archive string
	schema         predicate.Schema
}

func newSubject(t *testing.T, table, archive string) subject {
	config, err := pinot.ParseConfig(readFile(t, filepath.Join(table, "table.json")), readFile(t, filepath.Join(table, "schema.json")), pinot.Offline)
	require.NoError(t, err)
	return subject{judge.Shared(t), table, archive, config.Schema()}
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func readLines(t *testing.T, path string) []string {
	return strings.Split(strings.TrimSpace(string(readFile(t, path))), "\n")
}

func (s subject) pinotSelects(t require.TestingT, clauses ...string) *roaring.Bitmap {
	selected := roaring.New()
	for _, clause := range clauses {
		docs, err := s.judge.MatchWithoutNullHandling(s.table, s.archive, clause)
		require.NoError(t, err, "%.500s", clause)
		selected.AddMany(docs)
	}
	return selected
}

func TestRenderedSQLSelectsWhatThreeValuedLogicDoes(t *testing.T) {
	for _, table := range []string{"types_indexed", "types_raw"} {
		t.Run(table, func(t *testing.T) {
			s := newSubject(t, fixture.Path(t, "pinot/tables/"+table), fixture.Path(t, "pinot/store/"+table+"/"+table+"_0.tar.gz"))
			rows, err := s.judge.Dump(s.table, s.archive)
			require.NoError(t, err)
			lines, exact := readLines(t, fixture.Path(t, "pinot/predicates.jsonl")), 0
			for _, line := range lines {
				var want struct {
					Where        string
					Count, IDSum int
				}
				require.NoError(t, json.Unmarshal([]byte(line), &want))
				p, err := predicate.Parse(want.Where, s.schema)
				require.NoError(t, err, want.Where)
				rendering := p.BrokerSQL()
				docs, idSum := s.pinotSelects(t, rendering.Clauses...).ToArray(), 0
				for _, doc := range docs {
					id, err := strconv.Atoi(fmt.Sprint(rows[doc]["id"]))
					require.NoError(t, err)
					idSum += id
				}
				if require.GreaterOrEqual(t, len(docs), want.Count, want.Where); rendering.Exact {
					require.Equal(t, [2]int{want.Count, want.IDSum}, [2]int{len(docs), idSum}, "%s as %v", want.Where, rendering.Clauses)
					exact++
				}
			}
			require.Greater(t, exact, len(lines)*95/100)
		})
	}
}

var awkwardTexts = []string{
	"", "a", "A", "ab", "aB", "Ab", "a.b", "axb", "a\nb", "a\rb", "a\u0085b", "a\u2028b", "ab\n", "ab\r\n", "ab\r", "ab\n\n", "\nab", "x\na\nb",
	" ab\t", " ab  ", "\u00a0ab", "a\vb", "zoë", "ZOË", "zoe\u0308", "straße", "İstanbul", "ıs", "I", "k", "\u212a", "ſ", "ΟΔΟΣ", "οδος", "😀", "\uFFFC",
	"50%_off", "50 off", `C:\new\table`, `C:\`, "it's", "a''b", "a'b", "[a]", "]", "$", "-", "Xy", "xY", "٣٣x", "*", "option(x)", "a s b", "null",
}

// awkward has Pinot build a segment of text and JSON that engines disagree about, and gives the rows as it stored them.
func awkward(t *testing.T) (subject, predicate.Memory) {
	table, err := filepath.Abs("testdata/awkward")
	require.NoError(t, err)
	s, documents := newSubject(t, table, filepath.Join(t.TempDir(), "awkward.tar.gz")), readLines(t, "testdata/documents.jsonl")
	var input []judge.Row
	for i, text := range awkwardTexts {
		document := documents[i%len(documents)]
		tags := []string{text, awkwardTexts[i/2]}
		input = append(input, judge.Row{"s": text, "raw": text, "fst": text, "tags": tags, "attrs": document, "doc": document, "n": i})
	}
	_, err = s.judge.BuildRows(s.table, slices.Values(append(input, judge.Row{"n": -1})), "awkward", s.archive)
	require.NoError(t, err)
	stored, err := s.judge.Dump(s.table, s.archive)
	require.NoError(t, err)
	rows := make(predicate.Memory, len(stored))
	for i, row := range stored {
		if tags, ok := row["tags"].([]any); ok {
			var values []predicate.Value
			for _, tag := range tags {
				values = append(values, predicate.Value{Bytes: []byte(tag.(string))})
			}
			row["tags"] = values
		}
		row["n"], err = strconv.Atoi(fmt.Sprint(row["n"]))
		require.NoError(t, err)
		rows[i] = row
	}
	return s, rows
}

func (s subject) checkRendering(t require.TestingT, p *predicate.Predicate, rows *roaring.Bitmap) {
	rendering := p.BrokerSQL()
	selected := s.pinotSelects(t, rendering.Clauses...)
	require.Empty(t, roaring.AndNot(rows, selected).ToArray(), "missed by %.500v", rendering)
	if rendering.Exact {
		require.Equal(t, rows.ToArray(), selected.ToArray(), "%.500v", rendering)
	}
}

func (s subject) checkSQL(t *testing.T, sql string, rows predicate.Memory) *roaring.Bitmap {
	p, err := predicate.Parse(sql, s.schema)
	require.NoError(t, err)
	selected, err := p.Eval(t.Context(), rows)
	require.NoError(t, err)
	s.checkRendering(t, p, selected)
	return selected
}

func TestConditionsMeanWhatTheyDoInPinot(t *testing.T) {
	s, rows := awkward(t)
	for _, line := range readLines(t, "testdata/conditions.txt") {
		if strings.HasPrefix(line, "## ") {
			continue
		}
		var variants []string
		for _, column := range []string{"s", "raw", "tags"} {
			variants = append(variants, strings.ReplaceAll(line, "@", column))
		}
		for _, sql := range slices.Compact(variants) {
			t.Run(sql, func(t *testing.T) {
				// The last row is all null, where Pinot compares a placeholder.
				want := s.pinotSelects(t, "n >= 0 AND "+sql)
				require.Equal(t, want.ToArray(), s.checkSQL(t, "n >= 0 AND "+sql, rows).ToArray())
				s.checkSQL(t, "NOT ("+sql+")", rows)
			})
		}
	}
}

// Pinot rejects or misreads these as they stand, so only their rendering can be judged.
func TestRenderingAvoidsPinotsTraps(t *testing.T) {
	s, rows := awkward(t)
	for _, sql := range []string{
		"s = 'a''''b'", "tags IN ('a''''b', 'option(x)', '')", "raw > 'a''''b'", "s > '*'", "s > '' AND s < 'b'",
		"fst LIKE 'A%'", "REGEXP_LIKE(fst, '\\d|b$')", "$segmentName = 'awkward'", "n > -9223372036854775808",
		`JSON_MATCH(doc, '"$.user.id" = 7')`, `JSON_MATCH(attrs, '"$.user.id" IN (''it''''s'', '''')')`,
		"JSON_EXTRACT_SCALAR(doc, '$.user.id', 'STRING') IN ('u1', '0')", "JSON_EXTRACT_SCALAR(doc, '$.user.id', 'STRING') IS NULL",
		"JSON_EXTRACT_SCALAR(doc, '$.user.age', 'INT') < 35", "JSON_EXTRACT_SCALAR(doc, '$.user.vip', 'BOOLEAN')",
	} {
		t.Run(sql, func(t *testing.T) {
			for _, row := range rows {
				row[predicate.SegmentName] = "awkward"
			}
			require.False(t, s.checkSQL(t, sql, rows).IsEmpty())
			s.checkSQL(t, "NOT ("+sql+")", rows)
		})
	}
}

func TestKeySetsOfAnySizeRender(t *testing.T) {
	s, rows := awkward(t)
	for _, size := range []int{3, 1000, 60_000} {
		keys, err := predicate.NewKeys(s.schema, []string{"s", "n"})
		require.NoError(t, err)
		for i := range size {
			text := "user-" + strconv.Itoa(i)
			if i < len(awkwardTexts) {
				text = awkwardTexts[i]
			}
			require.NoError(t, keys.Add(predicate.Value{Bytes: []byte(text)}, predicate.Value{Int: int64(i - i%2)}))
		}
		selected, err := keys.Predicate().Eval(t.Context(), rows)
		require.NoError(t, err)
		require.EqualValues(t, (min(size, len(awkwardTexts))+1)/2, selected.GetCardinality())
		s.checkRendering(t, keys.Predicate(), selected)
	}
}

// A random pattern is either refused, or selects what Java's engine does.
func TestRandomPatterns(t *testing.T) {
	s, rows := awkward(t)
	pieces := map[string][]string{
		"s LIKE '%s'": strings.Fields(`% % _ a B . \ \% i ë [ $ -`),
		"REGEXP_LIKE(s, '%s')": strings.Fields(
			`a b B k . .* + ? *? {2} {1,} ^ $ | ( ) (a|b) (?i) (?s) (?iu) [ [^ ] - a-k \w \W \s \n \r \. \\ \Q \E \z & } \p{L}`),
	}
	for format, alphabet := range pieces {
		rapid.Check(t, func(t *rapid.T) {
			for range 3 {
				sql := "n >= 0 AND " + fmt.Sprintf(format, strings.Join(rapid.SliceOfN(rapid.SampledFrom(alphabet), 1, 6).Draw(t, "pattern"), ""))
				if p, err := predicate.Parse(sql, s.schema); err == nil {
					selected, err := p.Eval(t.Context(), rows)
					require.NoError(t, err)
					require.Equal(t, s.pinotSelects(t, sql).ToArray(), selected.ToArray(), sql)
				}
			}
		})
	}
}
