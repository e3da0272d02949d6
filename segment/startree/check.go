package startree

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/raw"
)

// ErrFailedCheck means that a tree did not read back as it should. The fault is this package's, not the input's.
var ErrFailedCheck = errors.New("the new tree failed its check")

// part finds bytes of the index through the map, as a server does. It is nil if the map has no such part.
func (f *files) part(tree int, column, kind string) []byte {
	number := func(field string) int {
		text, _ := f.parts.Get(partKey(tree, column, kind) + field)
		n, _ := strconv.Atoi(text)
		return n
	}
	start, size := number("OFFSET"), number("SIZE")
	if start < 0 || size < 1 || start+size > len(f.index) {
		return nil
	}
	return f.index[start : start+size]
}

// check reads a written tree back: its nodes must stay within it, its ids must be those that were meant, and its root
// must hold the totals of the segment's rows.
func (f *files) check(number int, tree Tree, in *input, written *records) error {
	root, ok := checkNodes(f.part(number, "null", nodesPart), written)
	if !ok {
		return fmt.Errorf("%w: its nodes", ErrFailedCheck)
	}
	ids := make([]uint32, written.len())
	for d, dimension := range tree.Dimensions {
		packed := f.part(number, dimension, columnPart)
		if ok = len(packed) == bitpack.Size(len(ids), in.widths[d]); ok {
			ok = bitpack.Unpack(ids, packed, 0, in.widths[d]) <= slices.Max(in.dimensions[d]) && slices.Equal(ids, written.dimensions[d])
		}
		if !ok {
			return fmt.Errorf("%w: dimension %s", ErrFailedCheck, dimension)
		}
	}
	for _, a := range tree.Aggregations {
		function := functions[a.Function]
		cell := readCell(f.part(number, a.Name(), columnPart), function, written.len(), root)
		for i, m := range function {
			if cell == nil || !m.totals(cell[8*i:], in.lanes[in.laneOf[laneKey{m, a.Column}]].values) {
				return fmt.Errorf("%w: %s", ErrFailedCheck, a.Name())
			}
		}
	}
	return nil
}

// checkNodes returns the root's aggregate, and whether every node points where it should.
func checkNodes(part []byte, written *records) (root int, ok bool) {
	le := binary.LittleEndian
	if len(part) < 16 || le.Uint64(part) != nodesMagic {
		return 0, false
	}
	header := int(le.Uint32(part[12:]))
	if header < 16 || header+nodeSize > len(part) || int(le.Uint32(part[header-4:]))*nodeSize != len(part)-header {
		return 0, false
	}
	count, records := int32((len(part)-header)/nodeSize), int32(written.len())
	for id := range count {
		field := func(i int) int32 { return int32(le.Uint32(part[header+int(id)*nodeSize+4*i:])) }
		n := node{field(0), field(1), field(2), field(3), field(4), field(5), field(6)}
		isLeaf := n.firstChild == none && n.lastChild == none
		if n.aggregate < 0 || n.aggregate >= records || !isLeaf && (n.firstChild <= id || n.firstChild > n.lastChild || n.lastChild >= count) {
			return 0, false
		}
		if id == 0 {
			root = int(n.aggregate)
		} else if !n.covers(written) {
			return 0, false
		}
	}
	return root, true
}

// covers reports whether a node below the root has records, the first and last of which hold its value.
func (n node) covers(r *records) bool {
	if n.start < 0 || n.start >= n.end || int(n.end) > r.len() || n.dimension < 0 || int(n.dimension) >= len(r.dimensions) {
		return false
	}
	ids := r.dimensions[n.dimension]
	return n.value == none || ids[n.start] == uint32(n.value) && ids[n.end-1] == uint32(n.value)
}

// readCell expands every chunk of an aggregation, and returns one record's cell, or nil if anything is amiss.
func readCell(part []byte, f function, records, record int) (cell []byte) {
	index, err := raw.Open(part, records, f.width())
	if err != nil {
		return nil
	}
	var buffer raw.Buffer
	for chunk := range index.Chunks() {
		cells, err := index.Cells(chunk, &buffer)
		if err != nil {
			return nil
		}
		if first, end := index.Span(chunk); first <= record && record < end && len(cells.At(record-first)) == f.cellSize() {
			cell = slices.Clone(cells.At(record - first))
		}
	}
	return cell
}

// totals reports whether a stored measure is that of all the rows.
func (m measure) totals(stored []byte, rows []float64) bool {
	bits, combine := binary.BigEndian.Uint64(stored), m.operator()
	want, magnitude := combine.identity(), 0.0
	for _, value := range rows {
		want, magnitude = combine.apply(want, value), magnitude+math.Abs(value)
	}
	got := math.Float64frombits(bits)
	switch {
	case m.isCount():
		return float64(bits) == want
	case m != sum:
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	// Each addition may round, and the tree adds in another order. Near overflow, any result is possible.
	const rounding = 0x1p-51
	return math.IsNaN(magnitude) || magnitude > math.MaxFloat64/2 || math.Abs(got-want) <= magnitude*rounding*float64(len(rows))
}
