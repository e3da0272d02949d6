package forward

import (
	"slices"
	"sort"

	"github.com/segpurge/segpurge/segment/fault"
)

// SortedEntrySize is the size of each id's entry in the Sorted layout.
const SortedEntrySize = 8

// Sorted is the layout of a sorted single-value column: for each id, the int32 first and last doc that hold it.
type Sorted struct{ entries []byte }

// OpenSorted checks that the ids' docs follow one another and cover the segment.
func OpenSorted(payload []byte, shape Shape) (*Sorted, error) {
	if len(payload) != SortedEntrySize*shape.Cardinality {
		return nil, fault.Corrupt("the sorted forward index has %d bytes for %d ids", len(payload), shape.Cardinality)
	}
	s, covered, copied := &Sorted{payload}, 0, false
	for id := range shape.Cardinality {
		switch start, end := s.start(id), s.end(id); {
		case start >= end:
			// No doc holds the id, and its entry may say anything. Searches need it to be in order.
			if !copied {
				s.entries, copied = slices.Clone(payload), true
			}
			be.PutUint64(s.entries[SortedEntrySize*id:], uint64(covered)<<32|uint64(uint32(covered-1)))
		case start != covered:
			return nil, fault.Corrupt("the sorted forward index has a gap or overlap at id %d", id)
		default:
			covered = end
		}
	}
	if covered != shape.Docs {
		return nil, fault.Corrupt("the sorted forward index covers %d of %d docs", covered, shape.Docs)
	}
	return s, nil
}

func (s *Sorted) start(id int) int { return int(int32(be.Uint32(s.entries[SortedEntrySize*id:]))) }

func (s *Sorted) end(id int) int { return int(int32(be.Uint32(s.entries[SortedEntrySize*id+4:]))) + 1 }

// Span gives the docs that hold the ids from first to last inclusive: from start up to end.
func (s *Sorted) Span(first, last int) (start, end int) { return s.start(first), s.end(last) }

// Read implements Reader.
func (s *Sorted) Read(into *IDs, first, end int) error {
	into.IDs = resize(into.IDs, end-first)
	id := sort.Search(len(s.entries)/SortedEntrySize, func(id int) bool { return s.end(id) > first })
	for doc := first; doc < end; id++ {
		for until := min(s.end(id), end); doc < until; doc++ {
			into.IDs[doc-first] = uint32(id)
		}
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
