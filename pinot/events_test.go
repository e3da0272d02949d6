package pinot_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

// The events table is small enough to follow by eye. Each row has a user and a time.

const (
	offlineEvents  = `{"tableName": "events", "tableType": "OFFLINE", "segmentsConfig": {"timeColumnName": "ts"}}`
	realtimeEvents = `{"tableName": "events", "tableType": "REALTIME", "segmentsConfig": {"timeColumnName": "ts"}}`
	eventsSchema   = `{"dimensionFieldSpecs": [{"name": "user", "dataType": "STRING"}],
		"dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH"}]}`
	ann = `"user" = 'ann'`
)

func eventsWorld(t testing.TB) *world {
	w := newWorld(t, "events", t.TempDir(), t.TempDir())
	w.configure(offlineEvents, eventsSchema)
	return w
}

func (w *world) configure(tableConfig, schema string) {
	dir := filepath.Join(w.tables, w.name)
	require.NoError(w, os.MkdirAll(dir, 0o700))
	require.NoError(w, os.WriteFile(filepath.Join(dir, "table.json"), []byte(tableConfig), 0o600))
	require.NoError(w, os.WriteFile(filepath.Join(dir, "schema.json"), []byte(schema), 0o600))
}

// eventsSpec has a row for each user, a millisecond apart.
func eventsSpec(name string, start int64, users ...string) segment.Spec {
	columns := []segment.ColumnSpec{{Name: "user", Type: stored.String}, {Name: "ts", Type: stored.Long}}
	for i, user := range users {
		columns[0].Values = append(columns[0].Values, []byte(user))
		columns[1].Values = append(columns[1].Values, stored.FromLong(start+int64(i)))
	}
	return segment.Spec{Name: name, Table: "events", Created: time.UnixMilli(start), TimeColumn: "ts", Columns: columns}
}

// put stores a segment of events in a file.
func (w *world) put(file, name string, users ...string) {
	w.write(file, segmenttest.Build(w, eventsSpec(name, 1000, users...)))
}

// users reads a file's rows without a predicate.
func (w *world) users(file string) []string {
	s := unpack(w, w.path(file))
	column, err := s.Column("user")
	require.NoError(w, err)
	users := []string{}
	require.NoError(w, column.Scan(nil, func(block *segment.Block) error {
		for i := range block.Len() {
			users = append(users, string(block.Value(i)))
		}
		return nil
	}))
	return users
}

func (w *world) files() (names []string) {
	require.NoError(w, filepath.WalkDir(w.path(""), func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, path[len(w.path(""))+1:])
		}
		return err
	}))
	slices.Sort(names)
	return names
}
