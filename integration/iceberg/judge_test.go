//go:build integration

package iceberg_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { programs.Main(m) }

// marker sorts last, so that it is a bound, and is short enough not to be cut.
const (
	marker   = "zz-erase-me"
	byMarker = "email = '" + marker + "'"
)

var hide = table.Options{}

type object = map[string]any

// users makes an append of 250 rows, in three row groups. Every 50th has the marker, and every 7th other a null email.
func users(first int) object {
	var rows []object
	for id := first; id < first+250; id++ {
		row := object{"id": id, "city": []any{"oslo", "são paulo", nil}[id%3], "score": fmt.Sprintf("%d.25", id-100)}
		if id%50 == 0 {
			row["email"] = marker
		} else if id%7 != 0 {
			row["email"] = fmt.Sprintf("user%d@example.com", id)
		}
		rows = append(rows, row)
	}
	return object{"op": "append", "rows": rows}
}

func deleting(op, column string, values ...any) object {
	return object{"op": op, "column": column, "values": values}
}

// build has Iceberg Java make a table, at db/people in a warehouse of its own.
func build(t *testing.T, version int, partition []object, steps ...object) (dir string, done []lakejudge.Step) {
	dir = filepath.Join(t.TempDir(), "db", "people")
	return dir, lakejudge.MakeIceberg(t, dir, object{
		"format-version": version, "partition": partition, "steps": append([]object{users(0), users(250)}, steps...),
		"properties": object{"write.parquet.row-group-size-bytes": 1},
		"schema": []object{
			{"name": "id", "type": "long", "required": true}, {"name": "email", "type": "string"},
			{"name": "city", "type": "string"}, {"name": "score", "type": "decimal(9,2)"},
		},
	})
}

func without(rows []lakejudge.Row, gone func(lakejudge.Row) bool) []lakejudge.Row {
	return slices.DeleteFunc(slices.Clone(rows), gone)
}

func marked(row lakejudge.Row) bool { return row["email"] == marker }

func requireRows(t *testing.T, want, got []lakejudge.Row) {
	t.Helper()
	texts := func(rows []lakejudge.Row) (lines []string) {
		for _, row := range rows {
			lines = append(lines, fmt.Sprintf("%#v", row))
		}
		return slices.Sorted(slices.Values(lines))
	}
	require.Equal(t, texts(want), texts(got))
}

var histories = map[string]struct {
	version int
	steps   []object
}{
	"v1":                  {1, nil},
	"v2":                  {2, nil},
	"v3":                  {3, nil},
	"v2 position deletes": {2, []object{deleting("position-delete", "id", 1, 50, 251, 300)}},
	"v2 equality deletes": {2, []object{deleting("equality-delete", "id", 2, 100, 350), users(500)}},
	"v2 marker deleted":   {2, []object{deleting("equality-delete", "email", marker, "user1@example.com", nil), users(500)}},
	"v3 marker deleted":   {3, []object{deleting("deletion-vector", "id", 2), deleting("equality-delete", "email", marker, "user1@example.com"), users(500)}},
	"v3 vectors":          {3, []object{deleting("deletion-vector", "id", 1, 50, 251), deleting("deletion-vector", "id", 4, 300)}},
	"upgraded, with every kind": {2, []object{
		deleting("position-delete", "id", 1, 50, 251, 252), deleting("equality-delete", "id", 2, 100),
		{"op": "upgrade", "format-version": 3}, deleting("deletion-vector", "id", 3, 150),
	}},
	"upgraded from v1": {1, []object{{"op": "upgrade", "format-version": 2}, deleting("position-delete", "id", 1, 50), users(500)}},
	"just upgraded":    {2, []object{deleting("position-delete", "id", 1, 50, 251), {"op": "upgrade", "format-version": 3}}},
}

func TestIcebergJavaReadsExactlyTheRowsThatWeLeave(t *testing.T) {
	for name, history := range histories {
		for layout, partition := range map[string][]object{"flat": {}, "partitioned": {{"column": "city"}, {"column": "id", "buckets": 2}}} {
			t.Run(name+"/"+layout, func(t *testing.T) {
				dir, steps := build(t, history.version, partition, history.steps...)
				d := Drive(t, dir, "", iceberg.Options{})
				before := lakejudge.ReadIceberg(t, dir)
				require.EqualValues(t, len(before), d.Count("id >= 0"))

				want := without(before, marked)
				require.EqualValues(t, len(before)-len(want), Counts(d.Run(byMarker, hide))["hidden"])
				requireRows(t, want, lakejudge.ReadIceberg(t, dir))
				requireRows(t, before, lakejudge.ReadIcebergAt(t, dir, steps[len(steps)-1].Snapshot))
				require.NotEmpty(t, lakejudge.Grep(t, dir, marker))

				// A null email is neither like the pattern nor unlike it.
				d.Run("NOT (email LIKE '%3@%') AND id < 20", hide)
				want = without(want, func(row lakejudge.Row) bool {
					email, known := row["email"].(string)
					return known && !strings.Contains(email, "3@") && lakejudge.Ints(t, []lakejudge.Row{row}, "id")[0] < 20
				})
				requireRows(t, want, lakejudge.ReadIceberg(t, dir))

				require.Empty(t, d.Run(byMarker, Erase).Remaining)
				requireRows(t, want, lakejudge.ReadIceberg(t, dir))
				require.Empty(t, lakejudge.Grep(t, dir, marker))
			})
		}
	}
}

func TestAnErasureOfVisibleRowsThroughARESTCatalog(t *testing.T) {
	history := histories["upgraded, with every kind"]
	dir, _ := build(t, history.version, []object{{"column": "city"}}, history.steps...)
	want := without(lakejudge.ReadIceberg(t, dir), marked)
	catalog := NewREST(t, filepath.Dir(filepath.Dir(dir)))
	verification := Drive(t, catalog.URL, Name, iceberg.Options{}).Run(byMarker, Erase)
	require.EqualValues(t, 7, Counts(verification)["hidden"])
	requireRows(t, want, lakejudge.ReadIceberg(t, dir))
	require.Empty(t, lakejudge.Grep(t, dir, marker))
}

func TestAnErasedPartitionLeavesNoPathBehind(t *testing.T) {
	for version, op := range map[int]string{2: "position-delete", 3: "deletion-vector"} {
		dir, _ := build(t, version, []object{{"column": "city"}}, deleting(op, "id", 0, 1, 2, 3, 300), deleting("equality-delete", "id", 6, 7))
		want := without(lakejudge.ReadIceberg(t, dir), func(row lakejudge.Row) bool { return row["city"] == "oslo" })
		require.Empty(t, Drive(t, dir, "", iceberg.Options{}).Run("city = 'oslo'", Erase).Remaining)
		requireRows(t, want, lakejudge.ReadIceberg(t, dir))
		require.Empty(t, lakejudge.Grep(t, dir, "oslo"))
		require.NoDirExists(t, filepath.Join(dir, "data", "city=oslo"))
	}
}

func TestRenamedAndAddedColumns(t *testing.T) {
	dir, _ := build(t, 3, []object{{"column": "id", "buckets": 2}},
		object{"op": "rename-column", "from": "city", "to": "town"},
		object{"op": "add-column", "name": "city", "type": "string"},
		object{"op": "add-column", "name": "rank", "type": "int", "default": 7},
		object{"op": "append", "rows": []object{{"id": 900, "town": "oslo", "rank": 8}, {"id": 901, "town": "oslo"}, {"id": 902, "city": "oslo", "rank": 7}}})
	want := lakejudge.ReadIceberg(t, dir)
	d := Drive(t, dir, "", iceberg.Options{})
	require.EqualValues(t, 1, d.Count("city = 'oslo'"))
	require.EqualValues(t, 1, d.Count("rank IS NULL"))

	d.Run("rank = 7 AND town = 'oslo'", hide)
	want = without(want, func(row lakejudge.Row) bool { return fmt.Sprint(row["rank"]) == "7" && row["town"] == "oslo" })
	requireRows(t, want, lakejudge.ReadIceberg(t, dir))
	d.Run(byMarker, Erase)
	requireRows(t, without(want, marked), lakejudge.ReadIceberg(t, dir))
	require.Empty(t, lakejudge.Grep(t, dir, marker))
}

func TestEveryTypeAsAPartitionAndAsAKey(t *testing.T) {
	for kind, values := range map[string][3]any{
		"boolean": {false, true, "true"}, "int": {-1, 5, "5"}, "float": {-0.5, 1.5, "1.5"}, "double": {-0.1, 0.1, "0.1"},
		"decimal(20,3)": {"-1.500", "128.000", "128"}, "string": {"a b", "x%2F/y=+z", "'x%2F/y=+z'"}, "binary": {"00", "ff10", "'ff10'"},
		"date":        {"1969-12-31", "2024-02-29", "'2024-02-29'"},
		"timestamp":   {"1969-12-31T23:59:59.5", "2024-02-29T01:02:03.000004", "'2024-02-29 01:02:03.000004'"},
		"timestamptz": {"1969-12-31T23:59:59Z", "2024-02-29T01:00:00+01:00", "'2024-02-29T00:00:00Z'"},
	} {
		t.Run(kind, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "typed")
			var rows []object
			for id := range 10 {
				rows = append(rows, object{"id": id, "the part": values[id%2], "k": values[id/8]})
			}
			lakejudge.MakeIceberg(t, dir, object{
				"format-version": 2, "partition": []object{{"column": "the part"}},
				"schema": []object{{"name": "id", "type": "long"}, {"name": "the part", "type": kind}, {"name": "k", "type": kind}},
				"steps":  []object{{"op": "append", "rows": rows}, deleting("equality-delete", "k", values[1])},
			})
			before := lakejudge.ReadIceberg(t, dir)
			d := Drive(t, dir, "", iceberg.Options{})
			d.Run(fmt.Sprintf(`"the part" = %s AND id < 3`, values[2]), hide)
			d.Run("id = 0", hide)
			d.Run(fmt.Sprintf(`"the part" = %s AND id = 3`, values[2]), Erase)
			require.EqualValues(t, 5, d.Count("id >= 0"))
			requireRows(t, without(before, func(row lakejudge.Row) bool { return strings.Contains("013", fmt.Sprint(row["id"])) }), lakejudge.ReadIceberg(t, dir))
		})
	}
}

func TestATagKeepsItsRowsReadable(t *testing.T) {
	dir, steps := build(t, 3, []object{}, object{"op": "tag", "name": "audit"}, users(500))
	tagged := lakejudge.ReadIcebergAt(t, dir, steps[2].Snapshot)
	want := without(lakejudge.ReadIceberg(t, dir), marked)
	verification := Drive(t, dir, "", iceberg.Options{}).Run(byMarker, Erase)
	require.Equal(t, []string{"tag"}, Incomplete(verification))
	require.Contains(t, verification.Remaining[0].Location, "audit")
	requireRows(t, tagged, lakejudge.ReadIcebergAt(t, dir, steps[2].Snapshot))
	requireRows(t, want, lakejudge.ReadIceberg(t, dir))
	require.NoFileExists(t, steps[3].Files[0])
}
