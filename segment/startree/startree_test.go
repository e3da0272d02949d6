package startree

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/properties"
)

const metadata = `
startree.v2.count = 2
startree.v2.0.total.docs = 9
startree.v2.0.split.order = a
startree.v2.0.aggregation.count = 1
startree.v2.0.aggregation.0.function.type = distinctCountHLL
startree.v2.0.aggregation.0.column.name = b
startree.v2.0.max.leaf.records = 10
startree.v2.1.total.docs = 1000000
startree.v2.1.split.order = a,b
startree.v2.1.split.order = c
startree.v2.1.function.column.pairs = count__*,avg__x__y
startree.v2.1.max.leaf.records = 1
startree.v2.1.skip.star.node.creation = b
`

func keysOf(text string) map[string][]string {
	parsed, keys := properties.Parse([]byte(text)), map[string][]string{}
	for _, key := range parsed.Keys() {
		keys[key] = parsed.Strings(key)
	}
	return keys
}

func readTrees(t testing.TB) []Tree {
	trees, err := Read(keysOf(metadata))
	require.NoError(t, err)
	return trees
}

// uniform has the given rows, with the same ids in every dimension and the number 2 in every column.
func uniform(ids ...uint32) Source {
	return Source{
		Docs:    len(ids),
		DictIDs: func(string) ([]uint32, int, error) { return ids, int(slices.Max(ids)) + 1, nil },
		Values:  func(string) (Values, error) { return Values{Numbers: slices.Repeat([]float64{2}, len(ids))}, nil },
	}
}

func TestReadAndCanRebuild(t *testing.T) {
	trees := readTrees(t)
	require.ErrorContains(t, trees[0].CanRebuild(func(string) bool { return true }), "distinctCountHLL")
	require.ErrorIs(t, trees[1].CanRebuild(func(string) bool { return false }), fault.ErrUnsupported)
	require.NoError(t, trees[1].CanRebuild(func(column string) bool { return column == "x__y" }))
	require.Equal(t, []string{"a", "b", "c", "x__y"}, trees[1].Columns())
	require.Equal(t, []string{"b"}, trees[1].SkipStar)

	for _, line := range []string{"startree.v2.1.null.handling = true", "startree.v2.1.function.column.pairs = count__a"} {
		newer, err := Read(keysOf(metadata + line))
		require.NoError(t, err)
		require.ErrorIs(t, newer[1].CanRebuild(func(string) bool { return true }), fault.ErrUnsupported, line)
	}

	none, err := Read(nil)
	require.NoError(t, err)
	require.Empty(t, none)
	for key, value := range map[string]string{countKey: "3", KeyPrefix + "0.aggregation.count": "2", KeyPrefix + "1.total.docs": "many"} {
		keys := keysOf(metadata)
		keys[key] = []string{value}
		_, err := Read(keys)
		require.ErrorIs(t, err, fault.ErrCorrupt, key)
	}
}

func TestBuildRenumbersASubsetOfTrees(t *testing.T) {
	built, err := Build(t.Context(), readTrees(t)[1:], uniform(0, 1))
	require.NoError(t, err)
	trees, err := Read(built.Keys)
	require.NoError(t, err)
	require.Len(t, trees, 1)
	require.Equal(t, []string{"a", "b", "c"}, trees[0].Dimensions)
	require.Equal(t, 5, trees[0].Records, "two rows, two under the star of a, and their aggregate")

	parts := keysOf(string(built.IndexMap))
	offset, _ := strconv.Atoi(parts["0.avg__x__y.FORWARD_INDEX.OFFSET"][0])
	require.Equal(t, []string{strconv.Itoa(len(built.Index) - offset)}, parts["0.avg__x__y.FORWARD_INDEX.SIZE"])
}

func TestBuildStops(t *testing.T) {
	tree := readTrees(t)[1]
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Build(cancelled, []Tree{tree}, uniform(0, 1))
	require.ErrorIs(t, err, context.Canceled)

	tree.Records = 0
	_, err = Build(t.Context(), []Tree{tree}, uniform(0, 1))
	require.ErrorIs(t, err, fault.ErrUnsupported, "a tree far larger than the old one")
}

func TestCheckFindsDamage(t *testing.T) {
	tree, source := readTrees(t)[1], uniform(0, 1)
	in, err := readInput(tree, source)
	require.NoError(t, err)
	g := grower{ctx: t.Context(), widths: in.widths, skipStar: []bool{false, true, false}, maxLeafRecords: 1, maxRecords: 100}
	require.NoError(t, g.grow(&in.records))
	for _, c := range []struct {
		column, kind string
		fromEnd      int
	}{
		{"null", nodesPart, 1}, {"null", nodesPart, 24}, {"b", columnPart, 1},
		{"count__*", columnPart, 1}, {"avg__x__y", columnPart, 1}, {"avg__x__y", columnPart, 15},
	} {
		var out files
		_, err := out.addTree(t.Context(), 0, tree, source)
		require.NoError(t, err)
		require.NoError(t, out.check(0, tree, in, &g.records))
		part := out.part(0, c.column, c.kind)
		part[len(part)-c.fromEnd] ^= 0x40
		require.ErrorIs(t, out.check(0, tree, in, &g.records), ErrFailedCheck, c)
	}
}

func TestCheckAllowsForRounding(t *testing.T) {
	for _, numbers := range [][]float64{
		{1e16, 1, -1e16, 0.1}, {math.Inf(1), 1, math.Inf(-1), 2}, {math.NaN(), 1, 2, 3},
		{math.MaxFloat64, -math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64},
	} {
		source := uniform(1, 0, 1, 0)
		source.Values = func(string) (Values, error) { return Values{Numbers: numbers}, nil }
		_, err := Build(t.Context(), readTrees(t)[1:], source)
		require.NoError(t, err, numbers)
	}
}

func randomRows(random *rand.Rand, docs int, cardinalities []int) *records {
	rows := &records{lanes: []lane{{operator: add}, {operator: least}, {operator: greatest}}}
	for _, cardinality := range cardinalities {
		ids := make([]uint32, docs)
		for doc := range ids {
			ids[doc] = uint32(random.IntN(cardinality))
		}
		rows.dimensions = append(rows.dimensions, ids)
	}
	for i := range rows.lanes {
		for range docs {
			rows.lanes[i].values = append(rows.lanes[i].values, float64(random.IntN(2001)-1000))
		}
	}
	return rows
}

// requireSums holds a node, and all below it, against a scan of the rows that its path selects.
func requireSums(t *rapid.T, g *grower, id int32, rows *records, selected []uint32) {
	n := g.nodes[id]
	for i, l := range rows.lanes {
		want := l.operator.fold(l.values, selected)
		require.Equal(t, want, g.records.lanes[i].values[n.aggregate])
		if id > 0 {
			require.Equal(t, want, l.operator.fold(g.records.lanes[i].values, g.sorter.span(int(n.start), int(n.end))))
		}
	}
	if n.firstChild == none {
		require.True(t, int(n.end-n.start) <= g.maxLeafRecords || int(n.dimension) == len(rows.dimensions)-1)
		return
	}
	byValue := map[int32][]uint32{}
	for _, row := range selected {
		value := int32(rows.dimensions[n.dimension+1][row])
		byValue[value] = append(byValue[value], row)
	}
	if len(byValue) > 1 && !g.skipStar[n.dimension+1] {
		byValue[none] = selected
	}
	require.Len(t, byValue, int(n.lastChild-n.firstChild+1))
	for child := n.firstChild; child <= n.lastChild; child++ {
		require.True(t, child == n.firstChild || g.nodes[child-1].value < g.nodes[child].value, "Pinot searches children by value")
		requireSums(t, g, child, rows, byValue[g.nodes[child].value])
	}
}

func TestEveryNodeSumsItsRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cardinalities := rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 7, 5000}), 1, 4).Draw(t, "cardinalities")
		docs := rapid.SampledFrom([]int{1, 2, 30, radixThreshold, 700}).Draw(t, "docs")
		rows := randomRows(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), docs, cardinalities)
		g := &grower{
			ctx: context.Background(), widths: slices.Repeat([]int{13}, len(cardinalities)), maxRecords: 1 << 20,
			skipStar:       rapid.SliceOfN(rapid.Bool(), len(cardinalities), len(cardinalities)).Draw(t, "skipStar"),
			maxLeafRecords: rapid.SampledFrom([]int{1, 3, 100}).Draw(t, "maxLeafRecords"),
		}
		require.NoError(t, g.grow(rows))
		requireSums(t, g, 0, rows, new(sorter).span(0, docs))
	})
}

func FuzzRead(f *testing.F) {
	f.Add(metadata)
	f.Fuzz(func(t *testing.T, text string) {
		trees, err := Read(keysOf(text))
		if err != nil {
			return
		}
		if built, err := Build(t.Context(), trees, uniform(0, 1, 1)); err == nil {
			again, err := Read(built.Keys)
			require.NoError(t, err)
			require.Len(t, again, len(trees))
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	for _, docs := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("rows=%d", docs), func(b *testing.B) {
			cardinalities := []int{2000, 40, 3}
			rows := randomRows(rand.New(rand.NewPCG(1, 1)), docs, cardinalities)
			source := Source{
				Docs: docs,
				DictIDs: func(column string) ([]uint32, int, error) {
					return rows.dimensions[column[0]-'a'], cardinalities[column[0]-'a'], nil
				},
				Values: func(string) (Values, error) { return Values{Numbers: rows.lanes[0].values}, nil },
			}
			trees := readTrees(b)[1:]
			b.ReportAllocs()
			for b.Loop() {
				_, err := Build(b.Context(), trees, source)
				require.NoError(b, err)
			}
		})
	}
}
