//go:build integration

package segments

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
)

func inTurn(values ...any) generator {
	return func(_ *rand.Rand, doc int) any { return values[doc%len(values)] }
}

// TestExtremeValues leaves each value in turn as the only one, so that each must serve as a bound and a range's base.
func TestExtremeValues(t *testing.T) {
	const docs = 6
	table := seeded{name: "extremes", docs: docs, removals: []removal{first, last, everything}}
	for doc := range docs {
		table.removals = append(table.removals, removal{fmt.Sprint("only-", doc), func(other, _ int) bool { return other != doc }})
	}
	for i, c := range []struct {
		dataType string
		value    generator
	}{
		{"INT", inTurn(math.MaxInt32, math.MinInt32, 0, -1, math.MinInt32+1, nil)},
		{"LONG", inTurn(math.MaxInt64, math.MinInt64, 0, -1, math.MinInt64+1, nil)},
		{"FLOAT", inTurn("Infinity", "-Infinity", 1.5e-30, -math.MaxFloat32, 1e7, 0.001)},
		{"DOUBLE", inTurn("Infinity", "-Infinity", 2.5e-310, -math.MaxFloat64, 1e7, "NaN")},
		{"BIG_DECIMAL", inTurn("1E+40", "-0.000000000000000000001", "0", "-128", "1.10", nil)},
		{"STRING", inTurn(strings.Repeat("é", 513), " ", "😀", "a,b\\", "line\nbreak\t", "")},
		{"STRING", inTurn("#x", "${sys:user.home}", ".vl;", " a, b ", "\\,", "null")},
		{"BYTES", inTurn(strings.Repeat("ff", 300), "", "00", "0000", "2e766c3b00000001"+strings.Repeat("00", 12), nil)},
	} {
		add := func(kind string, raw bool, indexes object) {
			name := fmt.Sprintf("%s %s=%d", kind, c.dataType, i)
			table.columns = append(table.columns, column{name: name, dataType: c.dataType, raw: raw, indexes: indexes, value: c.value})
		}
		add("dictionary", false, object{"inverted": object{}, "range": object{"version": 1}})
		add("raw", true, nil)
		if slices.Contains([]string{"INT", "LONG", "FLOAT", "DOUBLE"}, c.dataType) {
			add("ranged", true, rangeV2)
		}
		if slices.Contains([]string{"INT", "LONG", "STRING", "BYTES"}, c.dataType) {
			add("bloom", false, object{"bloom": object{}})
		}
	}
	runAll(t, table)
}

// point is in Pinot's form: a type byte, then x and y.
func point(random *rand.Rand, _ int) any {
	return fmt.Sprintf("80%016x%016x", math.Float64bits(random.Float64()*10), math.Float64bits(random.Float64()*10))
}

var h3 = object{"resolution": []int{5}}

func embedding(raw bool) column {
	return column{
		name: "embedding", dataType: "FLOAT", multi: true, raw: raw,
		value: func(random *rand.Rand, _ int) any { return []float32{random.Float32(), random.Float32()} },
		indexes: object{"vector": object{
			"vectorIndexType": "HNSW", "vectorDimension": 2, "vectorDistanceFunction": "COSINE", "version": 1, "properties": object{},
		}},
	}
}

// A 1.5.1 server fails to load a segment that lacks one of these indexes, which only Pinot's segment builder can make.
// So a rewrite must write them, or refuse.
func TestIndexesThatServersCannotRebuild(t *testing.T) {
	decimals := func(name string, raw bool) column {
		return column{name: name, dataType: "BIG_DECIMAL", raw: raw, value: oneOf("BIG_DECIMAL", 9), indexes: object{"bloom": object{}}}
	}
	documents := func(name, index string) column {
		return column{name: name, dataType: "JSON", value: jsonDoc, indexes: object{index: object{}}}
	}
	for failure, c := range map[string]column{
		"BufferUnderflowException":                         {name: "place", dataType: "BYTES", value: sometimesNull(point), indexes: object{"h3": h3}},
		"STRING columns: searched":                         documents("searched", "text"),
		"FST index is currently only supported on STRING":  documents("fst", "fst"),
		"IFST index is currently only supported on STRING": documents("ifst", "ifst"),
		"maxDoc=0":                      embedding(true),
		"BIG_DECIMAL for column: cost":  decimals("cost", false),
		"BIG_DECIMAL for column: price": decimals("price", true),
	} {
		t.Run(c.name, func(t *testing.T) {
			indexed := seeded{docs: 60, columns: []column{c}, continueOnError: true}
			table := indexed.writeConfig(t, true)
			before := indexed.build(t, table, indexed.rows())
			require.NoError(t, judge.Shared(t).Serve(table, before, filepath.Join(t.TempDir(), "served.tar.gz")))
			if _, err := rewrite.Plan(open(t, before).Metadata, rewrite.Servers{}); err != nil {
				require.ErrorIs(t, err, segment.ErrUnsupported)
				require.ErrorContains(t, err, c.name)
			} else {
				purgeAndCompare(t, table, before, scattered.docs(indexed.docs))
			}

			c.indexes = nil
			bare := seeded{docs: 60, columns: []column{c}}
			err := judge.Shared(t).Serve(table, bare.build(t, table, bare.rows()), filepath.Join(t.TempDir(), "served.tar.gz"))
			require.ErrorContains(t, err, failure, "servers now rebuild this index, so it may be left out")
		})
	}
}

func TestIndexesThatServersRebuild(t *testing.T) {
	runAll(t, seeded{
		name: "lucene", docs: 200, removals: []removal{scattered},
		columns: []column{
			{name: "a", dataType: "STRING", value: logLine(20)},
			{name: "b", dataType: "STRING", raw: true, value: logLine(20)},
			{name: "inFile", dataType: "STRING", raw: true, value: logLine(20), indexes: object{"text": object{"storeInSegmentFile": true}}},
			{name: "anyCase", dataType: "STRING", value: oneOf("BYTES", 50), indexes: object{"ifst": object{}}},
			embedding(false),
		},
		indexing: object{"multiColumnTextIndexConfig": object{"columns": []string{"a", "b"}}},
		filters:  []string{"TEXT_MATCH(a, 'varies')", "TEXT_MATCH(inFile, 'status')", "REGEXP_LIKE(anyCase, '.*1A', 'i')", "VECTOR_SIMILARITY(embedding, ARRAY[1.0, 0.0], 200)"},
		leftOut:  []string{"inFile:text_index", "anyCase:ifst_index", "embedding:vector_index"},
	})
}

// Blanking a cell gives a server's rebuild a value that it cannot index.
func TestBlankingLeavesALoadableSegment(t *testing.T) {
	for _, c := range []column{embedding(false), {name: "place", dataType: "BYTES", value: point, indexes: object{"h3": h3}}} {
		t.Run(c.name, func(t *testing.T) {
			indexed := seeded{docs: 20, columns: []column{c}}
			table := indexed.writeConfig(t, true)
			blank := []rewrite.Edit{{Column: c.name, Docs: first.docs(indexed.docs), Null: true}}
			result, err := rewrite.Apply(t.Context(), open(t, indexed.build(t, table, indexed.rows())), blank, rewrite.Options{})
			if err != nil {
				require.ErrorIs(t, err, segment.ErrUnsupported)
				require.ErrorContains(t, err, c.name)
				return
			}
			defer result.Close()
			require.NoError(t, judge.Shared(t).Serve(table, save(t, result), filepath.Join(t.TempDir(), "served.tar.gz")))
		})
	}
}

// Each kind of column takes its own path through a server's rebuild, and one that fails takes the segment offline.
func TestServersRebuildOnEveryKindOfColumn(t *testing.T) {
	table := seeded{name: "kinds", docs: 60, removals: []removal{scattered}}
	add := func(kind, index string, settings object, c column) string {
		c.name, c.indexes = fmt.Sprintf("%s_%s_raw%t_multi%t%s", kind, c.dataType, c.raw, c.multi, c.codec), object{kind: settings}
		if c.multi {
			c.value = listOf(c.value)
		}
		table.columns, table.leftOut = append(table.columns, c), append(table.leftOut, c.name+":"+index)
		return c.name
	}
	for _, raw := range []bool{false, true} {
		place := add("h3", "h3_index", h3, column{dataType: "BYTES", raw: raw, value: point})
		table.filters = append(table.filters, "ST_Distance("+place+", ST_Point(5, 5, 1)) < 300000")
		for _, multi := range []bool{false, true} {
			text := add("text", "text_index", object{}, column{dataType: "STRING", raw: raw, multi: multi, value: logLine(9)})
			table.filters = append(table.filters, "TEXT_MATCH("+text+", 'varies')")
			for _, dataType := range []string{"FLOAT", "DOUBLE"} {
				add("bloom", "bloom_filter", object{}, column{dataType: dataType, raw: raw, multi: multi, value: oneOf(dataType, 9)})
			}
		}
	}
	// Servers can rebuild no bloom filter of these types, so these must be written.
	bloom := object{"bloom": object{}}
	table.columns = append(table.columns,
		column{name: "flag", dataType: "BOOLEAN", value: oneOf("BOOLEAN", 2), indexes: bloom},
		column{name: "time", dataType: "TIMESTAMP", value: oneOf("TIMESTAMP", 9), indexes: bloom},
		column{name: "doc", dataType: "JSON", value: jsonDoc, indexes: bloom})
	table.columns = append(table.columns, column{name: "noForward", dataType: "DOUBLE", value: oneOf("DOUBLE", 9), indexes: object{
		"forward": object{"disabled": true}, "inverted": object{}, "bloom": object{},
	}})
	table.leftOut = append(table.leftOut, "noForward:bloom_filter")
	log := add("text", "text_index", object{}, column{dataType: "STRING", raw: true, codec: "CLP", value: logLine(9)})
	table.filters = append(table.filters, "TEXT_MATCH("+log+", 'varies')")
	runAll(t, table)
}

// A server's copy has columns that the schema gained after the segment was built, and is then purged again and again.
func TestServersCopyPurgedRepeatedly(t *testing.T) {
	old := seeded{docs: 120, columns: []column{
		{name: "id", dataType: "INT", value: oneOf("INT", 70), indexes: inverted},
		{name: "note", dataType: "STRING", raw: true, value: sometimesNull(oneOf("STRING", 70))},
		{name: "doc", dataType: "JSON", value: jsonDoc, indexes: object{"json": object{}}},
	}}
	grown := old
	for _, dataType := range allTypes {
		grown.columns = append(grown.columns, column{name: "new_" + dataType, dataType: dataType})
	}
	grown.columns = append(grown.columns,
		column{name: "new_list", dataType: "STRING", multi: true}, column{name: "new_raw", dataType: "LONG", raw: true})
	table, archive := grown.writeConfig(t, true), filepath.Join(t.TempDir(), "served.tar.gz")
	require.NoError(t, judge.Shared(t).Serve(table, old.build(t, table, old.rows()), archive))
	requireSameDump(t, table, archive)
	for _, r := range []removal{first, scattered, middle, allButOne, everything} {
		archive, _ = purgeAndCompare(t, table, archive, r.docs(docsOf(t, archive)))
	}
}
