//go:build integration

package segments

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
)

type object = map[string]any

// generator gives one doc's value in one column.
type generator func(random *rand.Rand, doc int) any

// column is a field of a seeded table, with its settings as Pinot's fieldConfigList spells them.
type column struct {
	name, dataType string
	multi, raw     bool
	indexes        object
	codec          string
	value          generator
}

// seeded is a table for Pinot to build, with what the fixtures lack.
type seeded struct {
	name     string
	docs     int
	columns  []column
	indexing object // Added to tableIndexConfig.
	// realtime has the segment built as a server commits a stream.
	realtime bool
	// indexedOnLoad takes the copy of a server, which has added the indexes to a segment built without them.
	indexedOnLoad bool
	// continueOnError has Pinot build indexes past the values that they cannot hold.
	continueOnError bool
	// removals replaces the usual sets of removed docs.
	removals []removal
	// filters and queries must give the same on our segment as on one that Pinot builds from the kept rows.
	filters, queries []string
	// leftOut lists the indexes that a rewrite may leave for servers to rebuild.
	leftOut []string
}

func (s seeded) rows() []judge.Row {
	random, rows := rand.New(rand.NewPCG(uint64(s.docs), 1)), make([]judge.Row, s.docs)
	for doc := range rows {
		rows[doc] = judge.Row{}
		for _, c := range s.columns {
			rows[doc][c.name] = c.value(random, doc)
		}
	}
	return rows
}

// writeConfig returns a folder with the table's config and schema: as servers load it, or as it is built.
func (s seeded) writeConfig(t *testing.T, loaded bool) string {
	fields, fieldConfigs := map[string][]object{}, []object{}
	for _, c := range s.columns {
		field, group := object{"name": c.name, "dataType": c.dataType, "singleValueField": !c.multi}, "dimensionFieldSpecs"
		switch c.dataType {
		case "STRING", "JSON":
			field["maxLength"] = 1 << 22
		case "MAP":
			group, field["fieldType"], field["childFieldSpecs"] = "complexFieldSpecs", "COMPLEX", object{
				"key":   object{"name": "key", "dataType": "STRING", "fieldType": "DIMENSION"},
				"value": object{"name": "value", "dataType": "STRING", "fieldType": "DIMENSION"},
			}
		}
		fields[group] = append(fields[group], field)
		config := object{"name": c.name, "encodingType": "DICTIONARY"}
		if c.raw {
			config["encodingType"] = "RAW"
		}
		if c.indexes != nil && (loaded || !s.indexedOnLoad) {
			config["indexes"] = c.indexes
		}
		if c.codec != "" {
			config["compressionCodec"] = c.codec
		}
		fieldConfigs = append(fieldConfigs, config)
	}
	schema, indexing := object{"schemaName": "t"}, object{"nullHandlingEnabled": true}
	for group, list := range fields {
		schema[group] = list
	}
	maps.Copy(indexing, s.indexing)
	table := object{
		"tableName": "t", "tableType": "OFFLINE", "segmentsConfig": object{"replication": "1"}, "tenants": object{},
		"metadata": object{}, "tableIndexConfig": indexing, "fieldConfigList": fieldConfigs,
		"ingestionConfig": object{"continueOnError": s.continueOnError},
	}
	dir := t.TempDir()
	for name, content := range map[string]object{"schema.json": schema, "table.json": table} {
		text, err := json.Marshal(content)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	return dir
}

func (s seeded) build(t *testing.T, table string, rows []judge.Row) string {
	build, archive := judge.Shared(t).BuildRows, filepath.Join(t.TempDir(), "t_0.tar.gz")
	if s.realtime {
		build = judge.Shared(t).CommitRows
	}
	_, err := build(s.writeConfig(t, false), slices.Values(rows), "t_0", archive)
	require.NoError(t, err)
	if s.indexedOnLoad {
		require.NoError(t, judge.Shared(t).Serve(table, archive, archive))
	}
	return archive
}

func (s seeded) run(t *testing.T) {
	table, rows := s.writeConfig(t, true), s.rows()
	before := s.build(t, table, rows)
	requireSameDump(t, table, before)
	removals := s.removals
	if removals == nil {
		removals = usualRemovals
	}
	for _, r := range removals {
		t.Run(r.name, func(t *testing.T) {
			removed := r.docs(s.docs)
			after, verdict := purgeAndCompare(t, table, before, removed)
			require.Subset(t, s.leftOut, lostIndexes(t, verdict, after))
			if len(s.filters)+len(s.queries) > 0 {
				requireSameAnswers(t, table, s.build(t, table, without(rows, removed)), after, s.filters, s.queries)
			}
		})
	}
}

func without[T any](rows []T, removed *roaring.Bitmap) []T {
	var kept []T
	for doc, row := range rows {
		if !removed.ContainsInt(doc) {
			kept = append(kept, row)
		}
	}
	return kept
}

// requireSameAnswers asks both segments. Equal counts of scanned docs show that a star-tree has the same shape.
func requireSameAnswers(t *testing.T, table, want, got string, filters, queries []string) {
	pinot := judge.Shared(t)
	for _, filter := range filters {
		wantDocs, err := pinot.Match(table, want, filter)
		require.NoError(t, err)
		gotDocs, err := pinot.Match(table, got, filter)
		require.NoError(t, err)
		require.Equal(t, wantDocs, gotDocs, filter)
	}
	for _, query := range queries {
		wantAnswer, err := pinot.Query(table, want, query)
		require.NoError(t, err)
		gotAnswer, err := pinot.Query(table, got, query)
		require.NoError(t, err)
		require.Equal(t, wantAnswer, gotAnswer, query)
	}
}
