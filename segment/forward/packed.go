package forward

import (
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
)

// Packed is the layout of an unsorted single-value column: a fixed-bit array, as bitpack.Append writes it.
type Packed struct {
	ids  array
	docs int
}

// OpenPacked checks the size of a Packed index.
func OpenPacked(payload []byte, shape Shape) (*Packed, error) {
	if len(payload) < bitpack.Size(shape.Docs, shape.Bits) {
		return nil, fault.Corrupt("the forward index has %d bytes for %d ids of %d bits", len(payload), shape.Docs, shape.Bits)
	}
	return &Packed{array{payload, shape.Bits, shape.Cardinality}, shape.Docs}, nil
}

// Read implements Reader.
func (p *Packed) Read(into *IDs, first, end int) (err error) {
	into.IDs, err = p.ids.read(into.IDs, first, end)
	return err
}

// Check makes sure that the dictionary has every id, as reading them all would, but sooner.
func (p *Packed) Check() error {
	if !bitpack.AllBelow(p.ids.bytes, p.docs, p.ids.bits, p.ids.limit) {
		return p.Read(new(IDs), 0, p.docs)
	}
	return nil
}

// Bytes is the index as it is stored.
func (p *Packed) Bytes() []byte { return p.ids.bytes }

// Keep makes, in the arena, the index of the given number of docs that the runs pick.
func (p *Packed) Keep(runs []bitpack.Run, docs int, memory *arena.Arena) *Packed {
	kept := Packed{p.ids, docs}
	room := memory.Bytes(bitpack.Size(docs, p.ids.bits) + bitpack.Slack)[:0]
	kept.ids.bytes = bitpack.AppendRuns(room, p.ids.bytes, runs, docs, p.ids.bits)
	return &kept
}

// Holds reports whether the index starts with the very bits that the runs pick from another.
func (p *Packed) Holds(from *Packed, runs []bitpack.Run) bool {
	return p.ids.bits == from.ids.bits && bitpack.HoldsRuns(p.ids.bytes, from.ids.bytes, runs, p.ids.bits)
}
