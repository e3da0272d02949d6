package parquetfile_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
)

func field(name string, kind predicate.Type, ref parquetfile.Ref) parquetfile.Field {
	return parquetfile.Field{Column: predicate.Column{Name: name, Type: kind}, Ref: ref}
}

var personFields = []parquetfile.Field{
	field("id", predicate.Long, parquetfile.ByID(1)),
	field("email", predicate.String, parquetfile.ByName("EMAIL")),
	field("note", predicate.String, parquetfile.ByID(4)),
	field("score", predicate.Double, parquetfile.ByID(6)),
	field("active", predicate.Boolean, parquetfile.ByID(7)),
	field("address", predicate.Opaque, parquetfile.ByID(20)),
	field("town", predicate.String, parquetfile.ByID(21)),
	field("dropped", predicate.String, parquetfile.ByID(77, []string{"note"})),
	{Column: predicate.Column{Name: "part", Type: predicate.Int}, Default: &predicate.Value{Int: 7}},
	{Column: predicate.Column{Name: "zip", Type: predicate.Int}, Ref: parquetfile.ByID(22), Default: &predicate.Value{Int: 1}, Parent: new(parquetfile.ByID(20))},
}

func parse(t *testing.T, fields []parquetfile.Field, where string) *predicate.Predicate {
	schema := predicate.Schema{Lake: true}
	for _, f := range fields {
		schema.Columns = append(schema.Columns, f.Column)
	}
	p, err := predicate.Parse(where, schema)
	require.NoError(t, err)
	return p
}

func match(t *testing.T, file *parquetfile.File, fields []parquetfile.Field, where string) []uint64 {
	matches, err := file.Match(t.Context(), fields, parse(t, fields, where))
	require.NoError(t, err, where)
	return matches[0].ToArray()
}

func TestMatch(t *testing.T) {
	rows := people(300)
	file := open(t, write(t, rows, parquet.MaxRowsPerRowGroup(70), parquet.PageBufferSize(128)))
	for where, selects := range map[string]func(person) bool{
		"id IN (0, 70, 299)":                                     func(p person) bool { return p.ID == 0 || p.ID == 70 || p.ID == 299 },
		"email >= 'user-0290'":                                   func(p person) bool { return p.ID >= 290 },
		"note != 'note-0001.'":                                   func(p person) bool { return p.Note != nil && p.ID != 1 },
		"note IS NULL AND score < 30":                            func(p person) bool { return p.Note == nil && p.Score < 30 },
		"NOT (active = true)":                                    func(p person) bool { return p.Active != nil && !*p.Active },
		"note IN ('note-0001.', 'note-0074.', 'note-0298.', '')": func(p person) bool { return p.ID == 1 || p.ID == 74 || p.ID == 298 },
		"town IN ('city-2', 'city-5', 'city')":                   func(p person) bool { return p.ID%5 > 1 && (p.ID%7 == 2 || p.ID%7 == 5) },
		"address IS NULL":                                        func(p person) bool { return p.Address == nil },
		"town IS NULL":                                           func(p person) bool { return p.ID%5 < 2 },
		"town != 'city-0'":                                       func(p person) bool { return p.ID%5 > 1 && p.ID%7 != 0 },
		"dropped IS NOT NULL OR part != 7":                       func(person) bool { return false },
		"dropped IS NULL AND part = 7":                           func(person) bool { return true },
		"zip = 1":                                                func(p person) bool { return p.Address != nil },
		"id > 150 AND note LIKE 'note-02%'":                      func(p person) bool { return p.ID >= 200 && p.Note != nil },
	} {
		want := []uint64{}
		for i, row := range rows {
			if selects(row) {
				want = append(want, uint64(i))
			}
		}
		require.Equal(t, want, match(t, file, personFields, where), where)
	}
}

func TestMatchReadsOneColumnOfOneGroup(t *testing.T) {
	data := write(t, people(5000), parquet.MaxRowsPerRowGroup(1000))
	file := open(t, data)
	before := file.BytesRead()
	require.Equal(t, []uint64{1500}, match(t, file, personFields, "email = 'user-1500@x'"))
	require.Less(t, file.BytesRead()-before, int64(len(data)/25))
}

func TestPromotedTypes(t *testing.T) {
	type row struct {
		Int    int32            `parquet:"int"`
		Float  float32          `parquet:"float"`
		Cents  int64            `parquet:"cents,decimal(2:12)"`
		Wide   [3]byte          `parquet:"wide,decimal(1:5)"`
		Day    int32            `parquet:"day,date"`
		Millis int64            `parquet:"millis,timestamp(millisecond)"`
		Legacy deprecated.Int96 `parquet:"legacy"`
	}
	file := open(t, write(t, []row{
		{-5, 0.5, -150, [3]byte{0xff, 0xff, 0xfb}, -1, -86_400_000, deprecated.Int96{0, 0, 2440587}},
		{7, 0.1, 1999, [3]byte{0, 1, 0}, 1, 1500, deprecated.Int96{1_500_000_000, 0, 2440588}},
	}))
	stamp := func(name string) parquetfile.Field {
		f := field(name, predicate.Timestamp, parquetfile.ByName(name))
		f.Column.Time.Unit = time.Microsecond
		return f
	}
	fields := []parquetfile.Field{
		field("n", predicate.Long, parquetfile.ByName("int")), field("d", predicate.Double, parquetfile.ByName("float")),
		field("cents", predicate.Decimal, parquetfile.ByName("cents")), field("wide", predicate.Decimal, parquetfile.ByName("wide")),
		field("wrong", predicate.String, parquetfile.ByName("int")), stamp("day"), stamp("millis"), stamp("legacy"),
	}
	for where, want := range map[string]uint64{
		"n < 0": 0, "n = -5": 0, "n IN (7, 4294967291)": 1, "d = 0.5": 0, "cents = -1.5": 0, "cents > 19.98": 1, "wide = -0.5": 0, "wide = 25.6": 1,
		"day = '1970-01-02T00:00:00Z'": 1, "millis = '1970-01-01T00:00:01.5Z'": 1,
		"legacy = '1969-12-31T00:00:00Z'": 0, "legacy = '1970-01-01T00:00:01.5Z'": 1,
	} {
		require.Equal(t, []uint64{want}, match(t, file, fields, where), where)
	}
	_, err := file.Match(t.Context(), fields, parse(t, fields, "wrong = 'x'"))
	requireRule(t, err, "parquet-column-type")
}

func TestKeysAreEqualAcrossStorageForms(t *testing.T) {
	type narrow struct {
		N int32   `parquet:"n"`
		D int32   `parquet:"d,decimal(2:5)"`
		S *string `parquet:"s"`
	}
	type wide struct {
		N int64   `parquet:"n"`
		D [4]byte `parquet:"d,decimal(2:9)"`
		S *string `parquet:"s,dict"`
	}
	fields := []parquetfile.Field{
		field("n", predicate.Long, parquetfile.ByName("n")), field("d", predicate.Decimal, parquetfile.ByName("d")),
		field("s", predicate.String, parquetfile.ByName("s")),
	}
	keys := func(data []byte) (all []string) {
		require.NoError(t, open(t, data).Each(t.Context(), fields, func(_ uint64, cells []parquetfile.Cell) error {
			all = append(all, string(parquetfile.AppendKey(nil, fields, cells)))
			return nil
		}))
		return all
	}
	minusTwo := [4]byte{0xff, 0xff, 0xff, 0xfe}
	first := keys(write(t, []narrow{{-1, -2, nil}, {-1, -2, new("")}}))
	require.Equal(t, first, keys(write(t, []wide{{-1, minusTwo, nil}, {-1, minusTwo, new("")}})))
	require.NotEqual(t, first[0], first[1])
}

func TestEachJSON(t *testing.T) {
	var rows []string
	keep := func(path []string) bool { return path[0] == "tags" || path[0] == "counts" || path[0] == "address" }
	file := open(t, write(t, people(4), parquet.PageBufferSize(16)))
	require.NoError(t, file.EachJSON(t.Context(), keep, func(row []byte) error {
		require.True(t, json.Valid(row), string(row))
		rows = append(rows, string(row))
		return nil
	}))
	require.JSONEq(t, `{"tags":[],"counts":{}}`, rows[0])
	require.JSONEq(t, fmt.Sprintf(`{"tags":[%q,%q,%q],"counts":{"k0":3,"k1":3,"k2":3},"address":{"city":"city-3","lines":[[3],[],[1,2]]}}`,
		"tag-0003-0", "tag-0003-1", "tag-0003-2"), rows[3])
}
