// Package inverted reads and writes the index from a dictionary id to the docs that hold it:
//
//	(ids+1) × uint32 offset   one Roaring bitmap for each id
package inverted

import (
	"encoding/binary"
	"slices"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/fault"
)

// Index is a view of an inverted index. It is safe for concurrent use.
type Index struct {
	offsets, bitmaps []byte
	docs             int
}

// Open reads the index of a column with the given numbers of dictionary ids and docs.
func Open(payload []byte, ids, docs int) (*Index, error) {
	table := 4 * (ids + 1)
	if len(payload) < table {
		return nil, fault.Corrupt("the inverted index is too short for %d ids", ids)
	}
	return &Index{offsets: payload[:table], bitmaps: payload[table:], docs: docs}, nil
}

// Docs appends the docs that hold an id to dst, in ascending order.
func (x *Index) Docs(dst []uint32, id int) ([]uint32, error) {
	// Writers differ in where they count from, but the first bitmap always follows the table.
	origin := binary.BigEndian.Uint32(x.offsets)
	start, end := binary.BigEndian.Uint32(x.offsets[4*id:])-origin, binary.BigEndian.Uint32(x.offsets[4*id+4:])-origin
	if start > end || int(end) > len(x.bitmaps) {
		return nil, fault.Corrupt("the inverted index has a bad offset for id %d", id)
	}
	return docset.Read(dst, x.bitmaps[start:end], x.docs)
}

// Postings is the docs of each id, in ascending order.
type Postings struct {
	docs []uint32
	// Id i has docs[starts[i]:ends[i]]. A row that repeats a value leaves a gap after them.
	starts, ends []uint32
}

// Group sorts docs by the ids that they hold, each below count. Doc d holds ids[rows[d]:rows[d+1]], or only ids[d] if
// rows is nil. The result lives in the arena.
func Group(ids, rows []uint32, count int, scratch *arena.Arena) Postings {
	docs, starts := arena.Make[uint32](scratch, len(ids)), arena.Make[uint32](scratch, count)
	ends := arena.Make[uint32](scratch, count)
	clear(ends)
	for _, id := range ids {
		ends[id]++
	}
	total := uint32(0)
	for id, n := range ends {
		starts[id], ends[id] = total, total
		total += n
	}
	if rows == nil {
		for doc, id := range ids {
			docs[ends[id]] = uint32(doc)
			ends[id]++
		}
		return Postings{docs, starts, ends}
	}
	eachBlock(ids, rows, func(ids, owners []uint32) {
		for i, id := range ids {
			if end, doc := ends[id], owners[i]; end == starts[id] || docs[end-1] != doc {
				docs[end], ends[id] = doc, end+1
			}
		}
	})
	return Postings{docs, starts, ends}
}

// eachBlock visits the ids with the doc of each. It counts rows instead of following them, since a processor cannot
// foresee where a row ends.
func eachBlock(ids, rows []uint32, visit func(ids, owners []uint32)) {
	var counts [4096]uint32
	doc, laterRows := uint32(0), rows[1:]
	for first := 0; first < len(ids); first += len(counts) {
		owners := counts[:min(len(counts), len(ids)-first)]
		clear(owners)
		for ; int(laterRows[0]) < first+len(owners); laterRows = laterRows[1:] {
			owners[int(laterRows[0])-first]++
		}
		for i, rowsBegun := range owners {
			doc += rowsBegun
			owners[i] = doc
		}
		visit(ids[first:first+len(owners)], owners)
	}
}

// Len is the number of ids.
func (p Postings) Len() int { return len(p.starts) }

// Docs returns a view of the docs that hold an id.
func (p Postings) Docs(id int) []uint32 { return p.docs[p.starts[id]:p.ends[id]] }

// MaxSize bounds what Append writes for a segment of the given number of docs.
func (p Postings) MaxSize(docs int) int {
	return 4*(p.Len()+1) + docset.MaxSize(p.Len(), len(p.docs), docs)
}

// Append appends the index of count ids. docs must give strictly ascending docs for each.
func Append(dst []byte, count int, docs func(id int) []uint32) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 4*(count+1))[:start+4*(count+1)]
	for id := range count {
		binary.BigEndian.PutUint32(dst[start+4*id:], uint32(len(dst)-start))
		dst = docset.Append(dst, docs(id))
	}
	binary.BigEndian.PutUint32(dst[start+4*count:], uint32(len(dst)-start))
	return dst
}
