package forward

import (
	"slices"

	"github.com/segpurge/segpurge/segment/fault"
)

// SortedEntrySize is the size of each id's entry in the Sorted layout.
const SortedEntrySize = 8

// Sorted is the layout of a sorted single-value column: for each id, the int32 first and last doc that hold it.
type Sorted struct {
	// Id i has the docs from starts[i] up to starts[i+1].
	starts []uint32
}

// OpenSorted checks that the ids' docs follow one another and cover the segment.
func OpenSorted(payload []byte, shape Shape) (*Sorted, error) {
	if len(payload) != SortedEntrySize*shape.Cardinality {
		return nil, fault.Corrupt("the sorted forward index has %d bytes for %d ids", len(payload), shape.Cardinality)
	}
	starts := make([]uint32, shape.Cardinality+1)
	for id := range shape.Cardinality {
		first, last := int32(be.Uint32(payload[8*id:])), int32(be.Uint32(payload[8*id+4:]))
		switch {
		case first > last: // No doc holds the id.
			starts[id+1] = starts[id]
		case uint32(first) != starts[id] || first < 0:
			return nil, fault.Corrupt("the sorted forward index has a gap or overlap at id %d", id)
		default:
			starts[id+1] = uint32(last) + 1
		}
	}
	if covered := int(starts[shape.Cardinality]); covered != shape.Docs {
		return nil, fault.Corrupt("the sorted forward index covers %d of %d docs", covered, shape.Docs)
	}
	return &Sorted{starts}, nil
}

// Span gives the docs that hold the ids from first to last inclusive: from start up to end.
func (s *Sorted) Span(first, last int) (start, end uint32) { return s.starts[first], s.starts[last+1] }

// Read implements Reader.
func (s *Sorted) Read(into *IDs, first, end int) error {
	into.IDs = resize(into.IDs, end-first)
	next, _ := slices.BinarySearch(s.starts, uint32(first+1))
	for i := range into.IDs {
		for uint32(first+i) >= s.starts[next] {
			next++
		}
		into.IDs[i] = uint32(next - 1)
	}
	return nil
}

// AppendSorted appends the Sorted layout of ids that rise from 0 with none left out.
func AppendSorted(dst []byte, ids []uint32) []byte {
	first := 0
	for doc, id := range ids {
		if doc+1 == len(ids) || ids[doc+1] != id {
			dst = be.AppendUint64(dst, uint64(first)<<32|uint64(doc))
			first = doc + 1
		}
	}
	return dst
}
