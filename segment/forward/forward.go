// Package forward reads and writes the forward indexes that hold dictionary ids. Every reader is safe for concurrent
// use, and never returns an id that the dictionary lacks.
package forward

import (
	"encoding/binary"
	"slices"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
)

var be = binary.BigEndian

// IDs is the dictionary ids of consecutive docs.
type IDs struct {
	IDs []uint32
	// Rows is nil for a single-value column. Otherwise the i-th doc holds IDs[Rows[i]:Rows[i+1]].
	Rows []uint32
}

// Docs is the number of docs.
func (ids IDs) Docs() int {
	if ids.Rows != nil {
		return len(ids.Rows) - 1
	}
	return len(ids.IDs)
}

// Read makes ids a Reader of itself.
func (ids IDs) Read(into *IDs, first, end int) error {
	if ids.Rows != nil {
		into.Rows = into.Rows[:0]
		for _, row := range ids.Rows[first : end+1] {
			into.Rows = append(into.Rows, row-ids.Rows[first])
		}
		first, end = int(ids.Rows[first]), int(ids.Rows[end])
	}
	into.IDs = append(into.IDs[:0], ids.IDs[first:end]...)
	return nil
}

// Keep drops, in place, all docs but those that the ascending runs pick.
func (ids IDs) Keep(runs []bitpack.Run) IDs {
	var docs, size uint32
	for _, run := range runs {
		first, end := run.First, run.First+run.Count
		if ids.Rows != nil {
			rows := ids.Rows[first : end+1]
			first, end = rows[0], rows[run.Count]
			for i, row := range rows[:run.Count] {
				ids.Rows[int(docs)+i] = row - first + size
			}
		}
		docs, size = docs+run.Count, size+uint32(copy(ids.IDs[size:], ids.IDs[first:end]))
	}
	if ids.IDs = ids.IDs[:size]; ids.Rows != nil {
		ids.Rows = append(ids.Rows[:docs], size)
	}
	return ids
}

// Reader is any of the layouts.
type Reader interface {
	// Read replaces the contents of into, reusing its buffers, with the docs from first up to end.
	Read(into *IDs, first, end int) error
}

// Shape is what a column's metadata says of its forward index.
type Shape struct {
	Docs, Entries, Cardinality, Bits int
}

func resize(numbers []uint32, n int) []uint32 { return slices.Grow(numbers[:0], n)[:n] }

// array is a fixed-bit array whose numbers must all be below limit.
type array struct {
	bytes       []byte
	bits, limit int
}

func (a array) read(dst []uint32, first, end int) ([]uint32, error) {
	dst = resize(dst, end-first)
	if largest := bitpack.Unpack(dst, a.bytes, first, a.bits); len(dst) > 0 && int(largest) >= a.limit {
		return nil, fault.Corrupt("the forward index holds id %d of %d", largest, a.limit)
	}
	return dst, nil
}
