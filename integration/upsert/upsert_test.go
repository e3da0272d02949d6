//go:build integration

// Package upsert has Pinot's own upsert bookkeeping judge which rows a purge hides, and its readers the files.
package upsert

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segstore"
)

func TestMain(m *testing.M) { judge.Main(m) }

// subject is a copy of a fixture table whose rows have one key column and a delete column named deleted.
type subject struct {
	*testing.T
	judge                 *judge.Judge
	name, key, time       string
	store, tables, config string
}

func newSubject(t *testing.T, name, key, time string) subject {
	store, tables := fixture.PinotTable(t, name)
	return subject{t, judge.Shared(t), name, key, time, store, tables, filepath.Join(tables, name)}
}

func newAccounts(t *testing.T) subject { return newSubject(t, "accounts", "account", "ts") }

func (a subject) files() []string {
	files, err := filepath.Glob(filepath.Join(a.store, a.name, "*.tar.gz"))
	require.NoError(a, err)
	return files
}

// open stands for a new process.
func (a subject) open() pinottest.Driver {
	store, err := segstore.Open(a.Context(), a.store, segstore.Options{})
	require.NoError(a, err)
	catalog, err := pinot.OpenStore(store, pinot.StoreOptions{TablesDir: a.tables})
	require.NoError(a, err)
	a.Cleanup(func() { require.NoError(a, catalog.Close()) })
	return pinottest.Open(a, catalog, a.name)
}

type place struct {
	file string
	doc  uint32
}

func (a subject) rows() map[place]judge.Row {
	rows := map[place]judge.Row{}
	for _, file := range a.files() {
		dumped, err := a.judge.Dump(a.config, file)
		require.NoError(a, err)
		for doc, row := range dumped {
			rows[place{file, uint32(doc)}] = row
		}
	}
	return rows
}

func (a subject) matches(where string) map[place]bool {
	matches := map[place]bool{}
	for _, file := range a.files() {
		docs, err := a.judge.Match(a.config, file, where)
		require.NoError(a, err)
		for _, doc := range docs {
			matches[place{file, doc}] = true
		}
	}
	return matches
}

// visible is what a server shows after it has loaded the files.
func (a subject) visible(files []string) []place {
	docs, err := a.judge.Visible(a.config, files...)
	require.NoError(a, err)
	var visible []place
	for i, file := range files {
		for _, doc := range docs[i] {
			visible = append(visible, place{file, doc})
		}
	}
	return visible
}

func without(places, others []place) []place {
	excluded := map[place]bool{}
	for _, p := range others {
		excluded[p] = true
	}
	return slices.DeleteFunc(slices.Clone(places), func(p place) bool { return excluded[p] })
}

// purge writes one segment at a time, and after each has Pinot confirm that no hidden row has come back.
func (a subject) purge(where string, erase bool) (keys int64) {
	request, visible := a.open().Request(where), a.visible(a.files())
	request.Options.Erase, request.Limit = erase, 1
	for units := a.open().Listing(request).Units; len(units) > 0; units = a.open().Listing(request).Units {
		require.False(a, units[0].Deferred)
		outcome, err := a.open().Purge(a.Context(), pinottest.Job(units[0], request))
		require.NoError(a, err)
		require.NotEqual(a, outcome.OldCRC, outcome.NewCRC)
		now := a.visible(a.files())
		require.Empty(a, without(now, visible), "rows came back")
		require.EqualValues(a, len(visible)-len(now), outcome.Rows[0])
		keys, visible = keys+outcome.Rows[0], now
	}
	return keys
}

func (a subject) checkPurge(where string, erase bool) {
	before, matches, visible := a.rows(), a.matches(where), a.visible(a.files())
	survivors := slices.DeleteFunc(slices.Clone(visible), func(p place) bool { return matches[p] })
	doomed := map[any]bool{}
	for _, p := range visible {
		doomed[before[p][a.key]] = matches[p]
	}
	require.NotEmpty(a, matches)
	require.EqualValues(a, len(visible)-len(survivors), a.open().Count(where))
	require.EqualValues(a, len(visible)-len(survivors), a.purge(where, erase))
	require.Zero(a, a.open().Count(where))

	reversed := a.files()
	slices.Reverse(reversed)
	reloaded := a.visible(reversed)
	require.Empty(a, slices.Concat(without(survivors, reloaded), without(reloaded, survivors)))
	after := a.rows()
	require.Len(a, after, len(before))
	for p, row := range before {
		want, got := maps.Clone(row), after[p]
		if matches[p] || doomed[row[a.key]] {
			for column := range want {
				if erase && column != a.key && column != a.time {
					want[column] = nil
				}
			}
			want["deleted"] = true
		} else if _, had := want["deleted"]; !had && got["deleted"] == nil {
			delete(got, "deleted")
		}
		require.Equal(a, want, got, p)
	}
	for _, file := range a.files() {
		audit, err := a.judge.Check(a.config, file)
		require.NoError(a, err)
		require.Empty(a, audit.Faults)
	}
}

func TestPinotHidesExactlyTheKeysWhoseCurrentVersionMatches(t *testing.T) {
	for _, where := range []string{"id < 250", "plan = 'free'", "id IN (3, 205, 590)", "id >= 0"} {
		for _, erase := range []bool{false, true} {
			t.Run(fmt.Sprint(where, " erase=", erase), func(t *testing.T) { newAccounts(t).checkPurge(where, erase) })
		}
	}
}

func TestNoKeyReturnsWhenItsLastSegmentGoes(t *testing.T) {
	a := newAccounts(t)
	before, files := a.rows(), a.files()
	keys := func(places []place) (keys []any) {
		for _, p := range places {
			keys = append(keys, before[p]["account"])
		}
		return keys
	}
	require.NotZero(t, a.purge("plan = 'free'", false))
	for i := range files {
		require.Subset(t, keys(a.visible(files)), keys(a.visible(slices.Delete(slices.Clone(files), i, i+1))))
	}
}

func TestAnErasedValueIsInNoByte(t *testing.T) {
	a := newAccounts(t)
	row := a.rows()[place{a.files()[2], 5}]
	holders := func() (files []string) {
		for _, file := range a.files() {
			files = append(files, segmenttest.Unpack(t, segmenttest.Read(t, file)).Holding([]byte(row["email"].(string)))...)
		}
		return files
	}
	where := fmt.Sprintf("account = '%s'", row["account"])
	require.EqualValues(t, 1, a.purge(where, false))
	require.NotEmpty(t, holders())
	require.Zero(t, a.purge(where, true))
	require.Empty(t, holders())
}

// Every version has the same comparison value, so creation times, sequence numbers and doc ids decide.
func TestTiesBreakAsInPinot(t *testing.T) {
	for _, names := range [][]string{{"b", "c", "a"}, {"accounts__0__2__20250101T0000Z", "accounts__0__10__20250101T0000Z", "accounts__0__1__20250101T0000Z"}} {
		a := newAccounts(t)
		for _, file := range a.files() {
			require.NoError(t, os.Remove(file))
		}
		if names[0] != "b" {
			a.edit("table.json", func(config map[string]any) { config["tableType"] = "REALTIME" })
		}
		for i, name := range names {
			var rows []judge.Row
			for doc := range 12 {
				rows = append(rows, judge.Row{"id": 100*i + doc, "account": fmt.Sprint("a", (doc+3*i)%(7+i)), "plan": fmt.Sprint("p", doc%3), "ts": 1735732800000})
			}
			_, err := a.judge.BuildRows(a.config, slices.Values(rows), name, filepath.Join(a.store, "accounts", name+".tar.gz"))
			require.NoError(t, err)
		}
		a.checkPurge("plan = 'p1'", false)
	}
}

// These tables become upsert tables whose segments lack the delete column.
func TestErasingEveryKindOfColumn(t *testing.T) {
	for _, c := range [][4]string{
		{"spans", "userId", "startTimeMs", "statusCode >= 400"},
		{"types_indexed", "id", "ts", "i > 0"}, {"types_raw", "id", "ts", "i > 0"}, {"json", "n", "ts", "amount > 500"},
	} {
		t.Run(c[0], func(t *testing.T) {
			a := newSubject(t, c[0], c[1], c[2])
			a.edit("schema.json", func(schema map[string]any) {
				schema["primaryKeyColumns"] = []string{a.key}
				schema["dimensionFieldSpecs"] = append(schema["dimensionFieldSpecs"].([]any), map[string]any{"name": "deleted", "dataType": "BOOLEAN"})
			})
			a.edit("table.json", func(config map[string]any) {
				config["upsertConfig"] = map[string]any{"mode": "FULL", "comparisonColumns": []string{a.time}, "deleteRecordColumn": "deleted"}
			})
			a.checkPurge(c[3], true)
		})
	}
}

func (a subject) edit(file string, change func(map[string]any)) {
	path := filepath.Join(a.config, file)
	var document map[string]any
	require.NoError(a, json.Unmarshal(segmenttest.Read(a, path), &document))
	change(document)
	data, err := json.Marshal(document)
	require.NoError(a, err)
	require.NoError(a, os.WriteFile(path, data, 0o600))
}
