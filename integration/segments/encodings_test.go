//go:build integration

package segments

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
)

var (
	inverted = object{"inverted": object{}}
	rangeV1  = object{"range": object{"version": 1}}
	rangeV2  = object{"range": object{"version": 2}}
)

func forward(settings object) object { return object{"forward": settings} }

func runAll(t *testing.T, tables ...seeded) {
	for _, table := range tables {
		t.Run(table.name, table.run)
	}
}

func TestRawEncodings(t *testing.T) {
	runAll(t, rawMultiValues(), deltaCodecs(), rawIndexes(), mapColumns())
}

func rawMultiValues() seeded {
	table := seeded{name: "multi-value", docs: 257}
	codecs := []string{"PASS_THROUGH", "SNAPPY", "ZSTANDARD", "LZ4", "GZIP"}
	for i, dataType := range []string{"INT", "LONG", "FLOAT", "DOUBLE", "BOOLEAN", "TIMESTAMP", "STRING", "BYTES"} {
		for version := 2; version <= 5; version++ {
			table.columns = append(table.columns, column{
				name: fmt.Sprintf("%s_v%d", dataType, version), dataType: dataType, multi: true, raw: true,
				value: sometimesNull(listOf(oneOf(dataType, 500))),
				indexes: forward(object{
					"rawIndexWriterVersion": version, "compressionCodec": codecs[(i+version)%len(codecs)], "targetDocsPerChunk": 64,
				}),
			})
		}
	}
	return table
}

func deltaCodecs() seeded {
	table := seeded{name: "delta", docs: 258}
	for _, codec := range []string{"DELTA", "DELTADELTA"} {
		for _, dataType := range []string{"INT", "LONG"} {
			table.columns = append(table.columns, column{
				name: codec + "_" + dataType, dataType: dataType, raw: true, value: oneOf(dataType, 1<<20),
				indexes: forward(object{"compressionCodec": codec, "targetDocsPerChunk": 128}),
			})
		}
	}
	return table
}

// rawIndexes asks through each index, since the judge audits an inverted index only beside a dictionary.
func rawIndexes() seeded {
	table := seeded{name: "indexed", docs: 400, indexedOnLoad: true, filters: []string{
		"inverted_INT = 62", "inverted_LONG IN (0, 2097152)", "inverted_DOUBLE != 0.5", "inverted_STRING = 'v6'",
		"v1_INT > 100", "v1_DOUBLE BETWEEN -3 AND 2.5", "v2_FLOAT <= 0", "v2_LONG > -5000000",
	}}
	for _, dataType := range []string{"INT", "LONG", "FLOAT", "DOUBLE", "STRING"} {
		add := func(prefix string, indexes object) {
			table.columns = append(table.columns, column{
				name: prefix + dataType, dataType: dataType, raw: true, indexes: indexes, value: oneOf(dataType, 40),
			})
		}
		add("inverted_", inverted)
		table.leftOut = append(table.leftOut, "inverted_"+dataType+":inverted_index")
		add("bloom_", object{"bloom": object{}})
		if dataType != "STRING" {
			add("v1_", rangeV1)
			add("v2_", rangeV2)
		}
	}
	table.leftOut = append(table.leftOut, "bloom_FLOAT:bloom_filter", "bloom_DOUBLE:bloom_filter")
	return table
}

func mapColumns() seeded {
	entries := func(random *rand.Rand, doc int) any {
		return object{"user": fmt.Sprint("u", doc), fmt.Sprint("k", random.IntN(5)): nth("STRING", doc)}
	}
	return seeded{name: "map", docs: 300, columns: []column{
		{name: "id", dataType: "INT", value: oneOf("INT", 100)},
		{name: "labels", dataType: "MAP", raw: true, value: entries},
	}}
}

func TestCLP(t *testing.T) {
	clp := func(codec string, value generator) column {
		return column{name: codec, dataType: "STRING", raw: true, value: value, codec: codec}
	}
	repetitive, varied := sometimesNull(logLine(30)), logLine(1<<30)
	runAll(t,
		seeded{name: "v1", docs: 3000, columns: []column{clp("CLP", repetitive)}},
		seeded{name: "v2", docs: 3000, realtime: true, columns: []column{clp("CLPV2", repetitive), clp("CLPV2_LZ4", repetitive)}},
		// Past 8,192 messages that barely repeat, Pinot stores them plain.
		seeded{name: "v2-plain", docs: 9000, realtime: true, columns: []column{clp("CLPV2", varied)}, removals: []removal{scattered}},
	)
}

func TestDictionaryEncodings(t *testing.T) {
	runAll(t, everyType("realtime", true, nil), everyType("v1-layout", false, object{"segmentFormatVersion": "v1"}),
		withoutForwardIndex(), changingLayouts())
}

func everyType(name string, realtime bool, indexing object) seeded {
	table := seeded{name: name, docs: 300, realtime: realtime, indexing: indexing}
	for _, dataType := range allTypes {
		value := oneOf(dataType, 200)
		table.columns = append(table.columns,
			column{name: "one_" + dataType, dataType: dataType, value: sometimesNull(value), indexes: inverted},
			column{name: "raw_" + dataType, dataType: dataType, value: sometimesNull(value), raw: true})
		if dataType != "BIG_DECIMAL" && (dataType != "BYTES" || !realtime) { // Pinot has no such lists.
			table.columns = append(table.columns,
				column{name: "many_" + dataType, dataType: dataType, multi: true, value: sometimesNull(listOf(value)), indexes: inverted})
		}
	}
	return table
}

func withoutForwardIndex() seeded {
	disabled := object{"forward": object{"disabled": true}, "inverted": object{}}
	return seeded{name: "no-forward-index", docs: 200, columns: []column{
		{name: "one", dataType: "STRING", value: sometimesNull(oneOf("STRING", 30)), indexes: disabled},
		{name: "many", dataType: "INT", multi: true, value: listOf(oneOf("INT", 30)), indexes: disabled},
		{name: "ranged", dataType: "LONG", value: oneOf("LONG", 30), indexes: object{
			"forward": object{"disabled": true}, "inverted": object{}, "range": object{"version": 2},
		}},
		{name: "entries", dataType: "STRING", multi: true, value: listOf(oneOf("STRING", 3)),
			indexes: forward(object{"compressionCodec": "MV_ENTRY_DICT"})},
	}}
}

// changingLayouts has columns that the loss of their first doc makes constant, sorted, narrower or free of nulls.
func changingLayouts() seeded {
	firstDiffers := func(first any, rest generator) generator {
		return func(random *rand.Rand, doc int) any {
			if doc == 0 {
				return first
			}
			return rest(random, doc)
		}
	}
	both := object{"inverted": object{}, "range": object{"version": 2}}
	return seeded{name: "changing-layouts", docs: 257, removals: []removal{first}, columns: []column{
		{name: "constant", dataType: "INT", indexes: both, value: firstDiffers(9, byDoc("INT", func(int) int { return 0 }))},
		{name: "constantRaw", dataType: "LONG", raw: true, indexes: rangeV2, value: firstDiffers(9, byDoc("LONG", func(int) int { return 2 }))},
		{name: "sorted", dataType: "INT", indexes: both, value: firstDiffers(1<<30, byDoc("INT", func(doc int) int { return doc / 4 * 2 }))},
		{name: "nineBits", dataType: "INT", indexes: both, value: byDoc("INT", func(doc int) int { return doc })},
		{name: "longest", dataType: "STRING", value: firstDiffers(strings.Repeat("z", 600), oneOf("STRING", 5))},
		{name: "empty", dataType: "STRING", value: firstDiffers("x", func(*rand.Rand, int) any { return "" })},
		{name: "oneLength", dataType: "BYTES", value: firstDiffers("ff", byDoc("BYTES", func(doc int) int { return doc * 3 }))},
		{name: "onlyNull", dataType: "DOUBLE", value: firstDiffers(nil, oneOf("DOUBLE", 5))},
		{name: "allNull", dataType: "FLOAT", value: firstDiffers(1.5, func(*rand.Rand, int) any { return nil })},
		{name: "singles", dataType: "INT", multi: true, indexes: rangeV1,
			value: firstDiffers(slices.Repeat([]int{1, 2}, 300), func(_ *rand.Rand, doc int) any { return []int{doc % 5} })},
	}}
}

// Each purge here leaves long stretches of the indexes alone, so the new archive has the old one's deflate blocks: first
// Pinot's, and then a mix of those and ours.
func TestArchivesOfReusedBlocks(t *testing.T) {
	distinct := func(dataType string) generator { return byDoc(dataType, func(doc int) int { return doc }) }
	s := seeded{docs: 100_000, columns: []column{
		{name: "sorted", dataType: "LONG", value: distinct("LONG")},
		{name: "few", dataType: "STRING", value: oneOf("STRING", 9)},
		{name: "plain", dataType: "LONG", raw: true, value: oneOf("LONG", 900), indexes: forward(object{"compressionCodec": "PASS_THROUGH"})},
		{name: "text", dataType: "STRING", raw: true, value: distinct("STRING")},
	}}
	table := s.writeConfig(t, true)
	archive := s.build(t, table, s.rows())
	for _, doc := range []uint32{50_000, 7, 80_000} {
		old, err := os.ReadFile(archive)
		require.NoError(t, err)
		archive, _ = purgeAndCompare(t, table, archive, roaring.BitmapOf(doc))
		now, err := os.ReadFile(archive)
		require.NoError(t, err)
		require.True(t, sharesBits(now, old), "no block was reused")
	}
}

// sharesBits looks for stretches of one file in another, at each of the eight shifts.
func sharesBits(now, old []byte) bool {
	shifted := make([]byte, len(old)-1)
	for shift := range 8 {
		for i := range shifted {
			shifted[i] = byte(binary.LittleEndian.Uint16(old[i:]) >> shift)
		}
		for stretch := range slices.Chunk(now, 4096) {
			if bytes.Contains(shifted, stretch) {
				return true
			}
		}
	}
	return false
}

// TestBorders purges across the sizes at which a chunk, a bit width, a Roaring container or a range block ends.
func TestBorders(t *testing.T) {
	for _, docs := range []int{2, 1025, 4097, 65_537} {
		distinct := func(dataType string) generator { return byDoc(dataType, func(doc int) int { return doc }) }
		table := seeded{name: fmt.Sprint(docs), docs: docs, removals: []removal{first, last}, columns: []column{
			{name: "distinct", dataType: "INT", value: distinct("INT")},
			{name: "few", dataType: "STRING", value: sometimesNull(oneOf("STRING", 3)), indexes: object{"inverted": object{}, "range": object{"version": 2}}},
			{name: "many", dataType: "INT", multi: true, value: listOf(oneOf("INT", 9)), indexes: inverted},
			{name: "rawLong", dataType: "LONG", raw: true, value: distinct("LONG"), indexes: rangeV2},
			{name: "rawV2", dataType: "STRING", raw: true, value: distinct("STRING"),
				indexes: forward(object{"rawIndexWriterVersion": 2, "targetDocsPerChunk": 1024})},
		}}
		if docs > 2 {
			table.removals = append(table.removals, middle)
		}
		runAll(t, table)
	}
}
