package inverted

import (
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/fault"
)

// Collect reads the docs of count ids, which may number at most total between them. The result lives in the arena.
func Collect(count, total int, docs func(dst []uint32, id int) ([]uint32, error), scratch *arena.Arena) (Postings, error) {
	all, bounds := arena.Make[uint32](scratch, total)[:0], arena.Make[uint32](scratch, count+1)
	bounds[0] = 0
	for id := range count {
		var err error
		if all, err = docs(all, id); err != nil {
			return Postings{}, err
		}
		if len(all) > total {
			return Postings{}, fault.Corrupt("the bitmaps hold more docs than the column has values")
		}
		bounds[id+1] = uint32(len(all))
	}
	return Postings{docs: all, starts: bounds[:count], ends: bounds[1:]}, nil
}

// Match reports whether the postings are exactly those of the given rows, which are laid out as for Group.
func (p Postings) Match(ids, rows []uint32, scratch *arena.Arena) bool {
	if rows == nil {
		return len(p.docs) == len(ids) && p.allHold(ids)
	}
	next := arena.Make[uint32](scratch, p.Len())
	copy(next, p.starts)
	met, strays := 0, 0
	eachBlock(ids, rows, func(ids, owners []uint32) {
		for i, id := range ids {
			if at, doc := next[id], owners[i]; at < p.ends[id] && p.docs[at] == doc {
				next[id], met = at+1, met+1
			} else if repeated := at > p.starts[id] && p.docs[at-1] == doc; !repeated {
				strays++
			}
		}
	})
	return strays == 0 && met == len(p.docs)
}

func (p Postings) allHold(ids []uint32) bool {
	var differences uint32
	for id := range p.starts {
		for _, doc := range p.Docs(id) {
			differences |= ids[doc] ^ uint32(id)
		}
	}
	return differences == 0
}

// Rows turns collected postings back into the rows of the given number of docs. Each row is ascending and distinct.
func (p Postings) Rows(docs int) (ids, rows []uint32) {
	// Grouping by doc is the same sort, with the roles changed.
	byDoc := Group(p.docs, append(p.starts[:p.Len():p.Len()], uint32(len(p.docs))), docs, nil)
	return byDoc.docs, append(byDoc.starts, uint32(len(p.docs)))
}
