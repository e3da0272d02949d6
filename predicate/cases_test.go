package predicate_test

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
)

func caseSchema(lake bool) predicate.Schema {
	schema := predicate.Schema{Table: "events", Lake: lake, Columns: []predicate.Column{
		{Name: "a", Type: predicate.Int}, {Name: "l", Type: predicate.Long},
		{Name: "f", Type: predicate.Float}, {Name: "d", Type: predicate.Double}, {Name: "dec", Type: predicate.Decimal},
		{Name: "flag", Type: predicate.Boolean}, {Name: "at", Type: predicate.Timestamp}, {Name: "day", Type: predicate.Date},
		{Name: "micros", Type: predicate.Timestamp, Time: predicate.TimeFormat{Unit: time.Microsecond}},
		{Name: "wall", Type: predicate.Timestamp, Time: predicate.TimeFormat{Unit: time.Nanosecond, Local: true}},
		{Name: "b", Type: predicate.Bytes}, {Name: "uuid", Type: predicate.UUID}, {Name: "map", Type: predicate.Opaque},
		{Name: "mi", Type: predicate.Int, MultiValue: true}, {Name: "attrs", Type: predicate.JSON, JSONIndex: true},
		{Name: "plain", Type: predicate.JSON}, {Name: "fst", Type: predicate.String, FSTIndex: true},
	}}
	for name := range strings.FieldsSeq("user path s condition 名前 attrs.user.id userId Twin twin limit") {
		schema.Columns = append(schema.Columns, predicate.Column{Name: name, Type: predicate.String})
	}
	for name := range strings.FieldsSeq("key rank range index") {
		schema.Columns = append(schema.Columns, predicate.Column{Name: name, Type: predicate.Int})
	}
	return schema
}

const noon = 1735732800 // 2025-01-01T12:00:00Z

// caseRows are rows 0 to 4 of every case. Row 4 is all null.
var caseRows = predicate.Memory{
	{
		"a": 1, "l": 1<<53 + 1, "f": float64(float32(0.1)), "d": 0.1, "dec": decimal(150, 2), "flag": true,
		"at": noon * 1000, "micros": noon * 1_000_000, "wall": noon * 1_000_000_000, "day": noon / 86400, "b": []byte{0xAB},
		"uuid": []byte("0123456789abcdef"), "map": 1, "mi": ints(1, 9), "user": "bob", "path": `C:\new\table`, "s": "Alice",
		"condition": "x", "名前": "x", "attrs.user.id": "x", "key": 1, "rank": 1, "range": 1, "index": 2, "limit": "x", "twin": "x",
		"attrs":               `{"user": {"id": "u1", "age": 30}, "pets": [{"kind": "cat", "age": 2}, {"kind": "dog", "age": 9}]}`,
		predicate.SegmentName: "events_0",
	},
	{
		"a": 2, "l": 1 << 53, "f": 2.0, "d": math.Copysign(0, -1), "dec": decimal(15, 1), "flag": false,
		"at": noon*1000 + 1, "micros": noon*1_000_000 + 1, "b": []byte{}, "mi": ints(3), "user": "eve", "path": `C:\`, "s": " it's\t",
		"attrs": `{"user.id": "u1", "pets": [{"kind": "cat", "age": 9}], "price": 1.50}`,
	},
	{"a": -3, "d": math.NaN(), "dec": decimal(-7, -2), "path": "x", "s": "😀", "attrs": `{"user": {"id": 7, "age": "old"}}`},
	{"a": math.MinInt32, "d": math.Inf(1), "path": "50%_off", "s": "\uFFFC", "attrs": `{"user": {"id": "u1"`},
	{},
}

func decimal(unscaled int16, scale int) []byte {
	return predicate.AppendDecimal(nil, []byte{byte(unscaled >> 8), byte(unscaled)}, scale)
}

func ints(numbers ...int64) []predicate.Value {
	values := make([]predicate.Value, len(numbers))
	for i, n := range numbers {
		values[i].Int = n
	}
	return values
}

// TestCases runs testdata/*.txt. A case is a line of SQL, in which ⏎ is a line break, and then indented checks:
//
//	rows 0 2              the rows selected
//	refused RULE [TEXT]   the rule, and the text that the error marks
//	says, shape, note     part of the error, the whole shape, part of a note
//	exact SQL, wider SQL  the clause for a broker
//
// Files named lake* use a lake table's schema.
func TestCases(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.place, func(t *testing.T) {
			require.NotEmpty(t, c.checks)
			p, err := predicate.Parse(c.sql, caseSchema(strings.HasPrefix(c.place, "lake")))
			for _, check := range c.checks {
				verb, want, _ := strings.Cut(check, " ")
				if verb == "refused" || verb == "says" {
					checkRefusal(t, c.sql, err, verb, want)
					continue
				}
				require.NoError(t, err, c.sql)
				checkPredicate(t, c.sql, roundTrip(t, p), verb, want)
			}
		})
	}
}

type textCase struct {
	place, sql string
	checks     []string
}

func readCases(t testing.TB) []textCase {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	var cases []textCase
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for i, line := range strings.Split(string(data), "\n") {
			if check, ok := strings.CutPrefix(line, "\t"); ok {
				cases[len(cases)-1].checks = append(cases[len(cases)-1].checks, check)
			} else if line != "" && !strings.HasPrefix(line, "## ") {
				cases = append(cases, textCase{place: filepath.Base(file) + ":" + strconv.Itoa(i+1), sql: strings.ReplaceAll(line, "⏎", "\n")})
			}
		}
	}
	require.NotEmpty(t, cases)
	return cases
}

func checkRefusal(t *testing.T, sql string, err error, verb, want string) {
	var refusal *predicate.Error
	require.ErrorAs(t, err, &refusal, sql)
	require.NotContains(t, strings.ToLower(err.Error()), "secret")
	if verb == "says" {
		require.Contains(t, refusal.Message, want, sql)
		return
	}
	rule, marked, hasMark := strings.Cut(want, " ")
	require.Equal(t, rule, refusal.Rule, "%s: %v", sql, err)
	if hasMark {
		require.Equal(t, marked, sql[refusal.Offset:refusal.Offset+refusal.Length], sql)
	}
}

func checkPredicate(t *testing.T, sql string, p *predicate.Predicate, verb, want string) {
	require.NotContains(t, p.Shape()+strings.Join(p.Notes(), ""), "secret")
	switch verb {
	case "rows":
		rows, err := p.Eval(t.Context(), caseRows)
		require.NoError(t, err)
		require.Equal(t, "{"+strings.ReplaceAll(want, " ", ",")+"}", rows.String(), sql)
	case "shape":
		require.Equal(t, want, p.Shape())
	case "note":
		require.Contains(t, strings.Join(p.Notes(), "\n"), want, sql)
	case "exact", "wider":
		rendering := p.BrokerSQL()
		require.Equal(t, want, strings.Join(rendering.Clauses, "; "))
		require.Equal(t, verb == "exact", rendering.Exact, sql)
	default:
		t.Fatalf("unknown check %q", verb)
	}
}

func roundTrip(t require.TestingT, p *predicate.Predicate) *predicate.Predicate {
	stored, err := predicate.Unmarshal(p.Marshal())
	require.NoError(t, err)
	require.Equal(t, p.Marshal(), stored.Marshal())
	return stored
}

func mustParse(t require.TestingT, sql string, schema predicate.Schema) *predicate.Predicate {
	p, err := predicate.Parse(sql, schema)
	require.NoError(t, err, "%.300s", sql)
	return p
}

func requireRule(t require.TestingT, rule string, err error) {
	var refusal *predicate.Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, rule, refusal.Rule, err)
}

func rowsOf(t *testing.T, p *predicate.Predicate, source predicate.Source) []uint32 {
	t.Helper()
	rows, err := roundTrip(t, p).Eval(t.Context(), source)
	require.NoError(t, err)
	return rows.ToArray()
}
