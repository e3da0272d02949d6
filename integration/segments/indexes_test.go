//go:build integration

package segments

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
)

func TestJSONIndexes(t *testing.T) {
	table := seeded{name: "json", docs: 500, columns: []column{
		{name: "plain", dataType: "JSON", raw: true, value: sometimesNull(jsonDoc), indexes: object{"json": object{}}},
		{name: "tuned", dataType: "STRING", value: jsonDoc, indexes: object{"json": object{
			"excludeFields": []string{"kind"}, "disableCrossArrayUnnest": true, "maxValueLength": 3,
		}}},
	}}
	for _, filter := range []string{
		`"$.id" = ''u0''`, `"$.id" IS NULL`, `"$.kind" != 1`, `"$.items[*].sku" = 7 AND "$.items[*].n" = 2`,
		`"$.items[0].sku" > 15`, `"$[1][0]" IN (0, 2)`,
	} {
		table.filters = append(table.filters, "JSON_MATCH(plain, '"+filter+"')", "JSON_MATCH(tuned, '"+filter+"')")
	}
	table.removals = []removal{first, scattered, allButOne}
	runAll(t, table)
}

func TestStarTrees(t *testing.T) {
	aggregation := func(function, codec string, version int) object {
		return object{"columnName": "price", "aggregationFunction": function, "compressionCodec": codec, "indexVersion": version}
	}
	const all = "SELECT COUNT(*), SUM(amount), MIN(amount), MAX(amount), AVG(amount) FROM t"
	const priced = "SELECT SUM(price), MIN(price), MAX(price), AVG(price) FROM t"
	runAll(t, seeded{
		name: "trees", docs: 4000, removals: []removal{first, scattered, allButOne},
		columns: []column{
			{name: "shop", dataType: "INT", value: oneOf("INT", 2049)},
			{name: "geo.country", dataType: "STRING", value: oneOf("STRING", 12)},
			{name: "day", dataType: "INT", value: byDoc("INT", func(doc int) int { return doc / 1000 * 2 })},
			{name: "amount", dataType: "LONG", value: oneOf("LONG", 1000)},
			{name: "price", dataType: "FLOAT", raw: true, value: oneOf("FLOAT", 1000)},
			{name: "sizes", dataType: "INT", multi: true, value: listOf(oneOf("INT", 50))},
			{name: "tags", dataType: "STRING", multi: true, value: listOf(oneOf("STRING", 50))},
		},
		indexing: object{"nullHandlingEnabled": false, "starTreeIndexConfigs": []object{
			{
				"dimensionsSplitOrder": []string{"geo.country", "shop", "day"}, "maxLeafRecords": 3,
				"functionColumnPairs": []string{"COUNT__*", "SUM__amount", "MIN__amount", "MAX__amount", "AVG__amount"},
			},
			{
				"dimensionsSplitOrder": []string{"day", "shop"}, "skipStarNodeCreationForDimensions": []string{"day"}, "maxLeafRecords": 1,
				"aggregationConfigs": []object{
					aggregation("SUM", "LZ4", 2), aggregation("MIN", "ZSTANDARD", 3), aggregation("MAX", "SNAPPY", 4), aggregation("AVG", "LZ4", 2),
				},
			},
			{
				"dimensionsSplitOrder": []string{"day"},
				"functionColumnPairs":  []string{"SUMMV__sizes", "AVGMV__sizes", "COUNTMV__tags"},
			},
		}},
		queries: []string{
			all, all + ` WHERE "geo.country" = 'v6'`, all + " WHERE shop > 0 AND day = 62", all + " WHERE day IN (0, 124)",
			priced, priced + " WHERE shop < 0", priced + " WHERE day = 0",
			"SELECT SUMMV(sizes), AVGMV(sizes), COUNTMV(tags) FROM t WHERE day != 62",
		},
	})
}

func TestStarTreeOfDecimals(t *testing.T) {
	halves := byDoc("BIG_DECIMAL", func(doc int) int { return doc * 9 })
	runAll(t, seeded{
		name: "tree", docs: 100, removals: []removal{scattered},
		columns: []column{{name: "shop", dataType: "INT", value: oneOf("INT", 5)}, {name: "cost", dataType: "BIG_DECIMAL", value: halves}},
		indexing: object{"nullHandlingEnabled": false, "starTreeIndexConfigs": []object{
			{"dimensionsSplitOrder": []string{"shop"}, "functionColumnPairs": []string{"SUM__cost", "MAX__cost"}},
		}},
		queries: []string{"SELECT SUM(cost), MAX(cost) FROM t WHERE shop > 0"},
	})
}

// The tests above compare with Pinot's own segments, which says nothing unless those answer from their trees.
func TestStarTreeAnswersAfterAPurge(t *testing.T) {
	table, before := fixture.Path(t, "pinot/tables/startree"), fixture.Path(t, "pinot/store/startree/startree_0.tar.gz")
	after, verdict := purgeAndCompare(t, table, before, scattered.docs(docsOf(t, before)))
	require.Empty(t, verdict.IndexesLeftOut)

	const query = "SELECT COUNT(*), SUM(amount), MIN(amount), MAX(amount), AVG(amount) FROM t"
	fromTree, err := judge.Shared(t).Query(table, after, query)
	require.NoError(t, err)
	fromRows, err := judge.Shared(t).Query(table, after, query+" WHERE MOD(id, 1) = 0")
	require.NoError(t, err)
	require.Equal(t, fromRows.Results, fromTree.Results)
	require.EqualValues(t, 1, fromTree.DocsScanned)
	require.EqualValues(t, verdict.Docs, fromRows.DocsScanned)
}
