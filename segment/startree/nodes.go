package startree

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/segpurge/segpurge/segment/fault"
)

// none marks an unused field of a node, and is also the value of a star node.
const none = -1

// node has the fields of a stored node, in order. It covers the records in [start, end), which all have its value in
// its dimension, and aggregate is the one record that sums them up. Children lie side by side, ordered by value.
type node struct {
	dimension, value      int32
	start, end, aggregate int32
	firstChild, lastChild int32
}

// grower builds one tree. Its work is linear in the size of the result.
type grower struct {
	ctx            context.Context
	widths         []int
	skipStar       []bool
	maxLeafRecords int
	maxRecords     int
	likelyRecords  int

	records records
	nodes   []node
	sorter  sorter
}

func (g *grower) grow(rows *records) error {
	for range rows.dimensions {
		g.records.dimensions = append(g.records.dimensions, make([]uint32, 0, g.likelyRecords))
	}
	for _, l := range rows.lanes {
		g.records.lanes = append(g.records.lanes, lane{l.operator, make([]float64, 0, g.likelyRecords)})
	}
	g.appendMerged(rows, 0, rows.len(), none)
	g.nodes = []node{{dimension: none, value: none, end: int32(g.records.len())}}
	err := g.finish(0)
	g.nodes[0].start, g.nodes[0].end = none, none // As Pinot writes its root.
	return err
}

// appendMerged adds from's records in [start, end), sorted by the dimensions after star, with those that agree on
// them merged into one.
func (g *grower) appendMerged(from *records, start, end, star int) {
	later := from.dimensions[star+1:]
	order := g.sorter.sorted(start, end, later, g.widths[star+1:])
	for len(order) > 0 {
		size := 1
		for size < len(order) && compareRecords(later, order[0], order[size]) == 0 {
			size++
		}
		g.records.appendGroup(from, order[:size], star, star+1)
		order = order[size:]
	}
}

// finish gives a node its children, if it needs any, and its aggregate.
func (g *grower) finish(id int32) error {
	n := g.nodes[id]
	n.firstChild, n.lastChild = none, none
	next, size := int(n.dimension)+1, int(n.end-n.start)
	if next < len(g.widths) && (id == 0 || size > g.maxLeafRecords) {
		if err := g.checkLimits(); err != nil {
			return err
		}
		n.firstChild, n.lastChild = g.split(int(n.start), int(n.end), next)
		for child := n.firstChild; child <= n.lastChild; child++ {
			if err := g.finish(child); err != nil {
				return err
			}
		}
	}
	switch {
	case n.firstChild != none && g.nodes[n.firstChild].value == none:
		n.aggregate = g.nodes[n.firstChild].aggregate
	case n.firstChild == none && size == 1:
		n.aggregate = n.start
	default:
		n.aggregate = int32(g.records.len())
		g.records.appendGroup(&g.records, g.sorter.span(int(n.start), int(n.end)), next, len(g.widths))
	}
	g.nodes[id] = n
	return nil
}

func (g *grower) checkLimits() error {
	if g.records.len() > g.maxRecords {
		return fault.Unsupported("it would have more than %d records", g.maxRecords)
	}
	return g.ctx.Err()
}

// split adds a node for each value that the records in [start, end) have in a dimension, after a star node over all
// of them if there are several.
func (g *grower) split(start, end, dimension int) (first, last int32) {
	first = int32(len(g.nodes))
	add := func(value int32, from, to int) {
		g.nodes = append(g.nodes, node{dimension: int32(dimension), value: value, start: int32(from), end: int32(to)})
	}
	ids := g.records.dimensions[dimension]
	if !g.skipStar[dimension] && ids[start] != ids[end-1] {
		from := g.records.len()
		g.appendMerged(&g.records, start, end, dimension)
		add(none, from, g.records.len())
	}
	for from, to := start, start; from < end; from = to {
		for to < end && ids[to] == ids[from] {
			to++
		}
		add(int32(ids[from]), from, to)
	}
	return first, int32(len(g.nodes)) - 1
}

const (
	nodesMagic   = 0xBADDA55B00DAD00D
	nodesVersion = 1
	nodeSize     = 28
)

// appendNodes writes, all little-endian: the int64 magic; int32 version, header size and number of dimensions; for
// each dimension its number, and its name's length and bytes; the number of nodes; and the nodes.
func appendNodes(dst []byte, dimensions []string, nodes []node) []byte {
	le, start := binary.LittleEndian, len(dst)
	put := func(fields ...int32) {
		for _, field := range fields {
			dst = le.AppendUint32(dst, uint32(field))
		}
	}
	dst = le.AppendUint64(dst, nodesMagic)
	put(nodesVersion, 0, int32(len(dimensions)))
	for i, name := range dimensions {
		put(int32(i), int32(len(name)))
		dst = append(dst, name...)
	}
	put(int32(len(nodes)))
	le.PutUint32(dst[start+12:], uint32(len(dst)-start))
	dst = slices.Grow(dst, nodeSize*len(nodes))
	for _, n := range nodes {
		put(n.dimension, n.value, n.start, n.end, n.aggregate, n.firstChild, n.lastChild)
	}
	return dst
}
