package startree

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/raw"
)

// MaxBuildSize bounds the bytes that one tree's records take while it is built.
const MaxBuildSize = 8 << 30

// likelyRecordsPerDoc bounds the room that is reserved on the metadata's word.
const likelyRecordsPerDoc = 8

// Source is the segment to build from. Build does not change the slices that it is given.
type Source struct {
	Docs int
	// DictIDs gives the id of each doc in a single-value column, and the size of its dictionary.
	DictIDs func(column string) (ids []uint32, cardinality int, err error)
	Values  func(column string) (Values, error)
}

// Values is an aggregated column. A null row has the default that the segment stores for it, as in Pinot's own trees.
type Values struct {
	// Numbers has every value in order. A column that is only counted may leave it nil.
	Numbers []float64
	// Starts is nil for a single-value column. Otherwise doc d has Numbers[Starts[d]:Starts[d+1]].
	Starts []uint32
}

// Built is the contents of IndexFile and IndexMapFile, and the keys that replace all those under KeyPrefix.
type Built struct {
	Index, IndexMap []byte
	Keys            map[string][]string
}

// Build makes trees, each of which must pass CanRebuild, over a segment of at least one doc. It reads each one back.
func Build(ctx context.Context, trees []Tree, source Source) (Built, error) {
	if source.Docs < 1 {
		return Built{}, fault.Unsupported("a star-tree of no docs")
	}
	var out files
	keys := map[string][]string{countKey: {strconv.Itoa(len(trees))}}
	for i, tree := range trees {
		records, err := out.addTree(ctx, i, tree, source)
		if err != nil {
			return Built{}, fmt.Errorf("build star-tree %d: %w", i, err)
		}
		for key, values := range tree.keys {
			keys[treePrefix(i)+key] = values
		}
		keys[treePrefix(i)+recordsKey] = []string{strconv.Itoa(records)}
	}
	return Built{Index: out.index, IndexMap: out.parts.Bytes(), Keys: keys}, nil
}

type files struct {
	index []byte
	parts properties.Properties
}

// The kinds of part in the map.
const (
	nodesPart  = "STAR_TREE"
	columnPart = "FORWARD_INDEX"
)

func partKey(tree int, column, kind string) string {
	return fmt.Sprintf("%d.%s.%s.", tree, column, kind)
}

// addPart records what has been appended to the index since start.
func (f *files) addPart(tree int, column, kind string, start int) {
	key := partKey(tree, column, kind)
	f.parts.Set(key+"OFFSET", strconv.Itoa(start))
	f.parts.Set(key+"SIZE", strconv.Itoa(len(f.index)-start))
}

func (f *files) addTree(ctx context.Context, number int, tree Tree, source Source) (records int, err error) {
	in, err := readInput(tree, source)
	if err != nil {
		return 0, err
	}
	g := grower{ctx: ctx, widths: in.widths, maxLeafRecords: tree.MaxLeafRecords}
	// Fewer rows never make a larger tree, so only damaged settings come near the first bound.
	g.maxRecords = min(2*tree.Records+source.Docs, MaxBuildSize/(4*len(in.dimensions)+8*len(in.lanes)+nodeSize))
	g.likelyRecords = min(tree.Records, likelyRecordsPerDoc*source.Docs, g.maxRecords)
	for _, dimension := range tree.Dimensions {
		g.skipStar = append(g.skipStar, slices.Contains(tree.SkipStar, dimension))
	}
	if err := g.grow(&in.records); err != nil {
		return 0, err
	}

	start := len(f.index)
	f.index = slices.Grow(f.index, nodeSize*len(g.nodes)+g.records.len()*(4*len(tree.Dimensions)+12*len(tree.Aggregations)))
	f.index = appendNodes(f.index, tree.Dimensions, g.nodes)
	f.addPart(number, "null", nodesPart, start)
	for d, dimension := range tree.Dimensions {
		start = len(f.index)
		f.index = bitpack.Append(f.index, g.records.dimensions[d], in.widths[d])
		f.addPart(number, dimension, columnPart, start)
	}
	for _, a := range tree.Aggregations {
		column, err := writeAggregation(a, &g.records, in.laneOf)
		if err != nil {
			return 0, err
		}
		start = len(f.index)
		f.index = append(f.index, column...)
		f.addPart(number, a.Name(), columnPart, start)
	}
	return g.records.len(), f.check(number, tree, in, &g.records)
}

// laneKey lets aggregations share a lane, as SUM and AVG of one column do.
type laneKey struct {
	measure measure
	column  string
}

// input is the segment's rows as records.
type input struct {
	records
	widths []int
	laneOf map[laneKey]int
}

func readInput(tree Tree, source Source) (*input, error) {
	if err := tree.CanRebuild(func(string) bool { return true }); err != nil {
		return nil, err
	}
	in := &input{laneOf: map[laneKey]int{}}
	for _, dimension := range tree.Dimensions {
		ids, cardinality, err := source.DictIDs(dimension)
		if err == nil && (len(ids) != source.Docs || int(slices.Max(ids)) >= cardinality) {
			err = fault.Corrupt("it lacks one dictionary id for each doc")
		}
		if err != nil {
			return nil, fmt.Errorf("dimension %s: %w", dimension, err)
		}
		in.dimensions, in.widths = append(in.dimensions, ids), append(in.widths, bitpack.Width(cardinality-1))
	}
	columns := map[string]Values{}
	for _, a := range tree.Aggregations {
		if err := in.addLanes(a, source, columns); err != nil {
			return nil, fmt.Errorf("column %s: %w", a.Column, err)
		}
	}
	return in, nil
}

func (in *input) addLanes(a Aggregation, source Source, columns map[string]Values) (err error) {
	column, known := columns[a.Column]
	if !known && a.Function != countRows {
		if column, err = source.Values(a.Column); err != nil {
			return err
		}
		columns[a.Column] = column
	}
	for _, m := range functions[a.Function] {
		if _, shared := in.laneOf[laneKey{m, a.Column}]; shared {
			continue
		}
		values, err := m.perDoc(column, source.Docs)
		if err != nil {
			return err
		}
		in.laneOf[laneKey{m, a.Column}] = len(in.lanes)
		in.lanes = append(in.lanes, lane{m.operator(), values})
	}
	return nil
}

func writeAggregation(a Aggregation, from *records, laneOf map[laneKey]int) ([]byte, error) {
	function := functions[a.Function]
	format, err := a.format(function)
	if err != nil {
		return nil, err
	}
	var lanes [][]float64
	for _, m := range function {
		lanes = append(lanes, from.lanes[laneOf[laneKey{m, a.Column}]].values)
	}
	chunks := from.len()/format.DocsPerChunk + 1
	writer := raw.NewWriter(make([]byte, 0, raw.HeaderRoom(chunks)+from.len()*(function.cellSize()+4)), format, function.width(), chunks)
	var cell []byte
	for record := range from.len() {
		cell = cell[:0]
		for i, m := range function {
			cell = m.appendStored(cell, lanes[i][record])
		}
		writer.Add(cell)
	}
	return writer.Finish()
}
