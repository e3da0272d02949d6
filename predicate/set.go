package predicate

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// list is byte strings in one allocation.
type list struct {
	blob []byte
	ends []uint32
}

func (l *list) len() int { return len(l.ends) }

func (l *list) at(i int) []byte {
	if i == 0 {
		return l.blob[:l.ends[0]]
	}
	return l.blob[l.ends[i-1]:l.ends[i]]
}

func (l *list) add(t Type, v Value) {
	l.blob = t.AppendKey(l.blob, v)
	l.ends = append(l.ends, uint32(len(l.blob)))
}

// set is distinct values, ordered by the hash of their keys. That order is the same however they were given, costs a
// tenth of sorting them by value, and is a hash table as it stands.
type set struct {
	list
	order  order
	hashes []uint64
	// The members whose hashes begin with the bits b lie from buckets[b] to buckets[b+1].
	buckets  []uint32
	shift    uint
	min, max Value
}

// newSet also gives the place in the set of each of the keys.
func newSet(o order, keys *list) (*set, []uint32) {
	n := keys.len()
	width := max(bits.Len(uint(n))-1, 0)
	s := &set{
		list:  list{blob: make([]byte, 0, len(keys.blob)), ends: make([]uint32, 0, n)},
		order: o, hashes: make([]uint64, 0, n), buckets: make([]uint32, 1<<width+1), shift: uint(64 - width),
	}
	places := make([]uint32, n)
	for _, e := range s.sortByHash(keys) {
		key := keys.at(int(e.at))
		if last := s.len() - 1; last < 0 || s.hashes[last] != e.hash || !bytes.Equal(s.at(last), key) {
			s.add(Bytes, Value{Bytes: key})
			s.hashes = append(s.hashes, e.hash)
			s.buckets[e.hash>>s.shift+1]++
		}
		places[e.at] = uint32(s.len() - 1)
	}
	accumulate(s.buckets)
	for i := range s.len() {
		v := s.value(i)
		if i == 0 || o.compare(v, s.min) < 0 {
			s.min = v
		}
		if i == 0 || o.compare(v, s.max) > 0 {
			s.max = v
		}
	}
	return s, places
}

type hashed struct {
	hash uint64
	at   uint32
}

func (s *set) sortByHash(keys *list) []hashed {
	hashes, starts := make([]uint64, keys.len()), make([]uint32, len(s.buckets))
	for i := range hashes {
		hashes[i] = xxhash.Sum64(keys.at(i))
		starts[hashes[i]>>s.shift+1]++
	}
	accumulate(starts)
	sorted := make([]hashed, len(hashes))
	for i, hash := range hashes {
		sorted[starts[hash>>s.shift]] = hashed{hash, uint32(i)}
		starts[hash>>s.shift]++
	}
	compare := func(a, b hashed) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return bytes.Compare(keys.at(int(a.at)), keys.at(int(b.at)))
	}
	from := uint32(0)
	for _, to := range starts {
		if to-from > 1 {
			slices.SortFunc(sorted[from:to], compare)
		}
		from = to
	}
	return sorted
}

func accumulate(counts []uint32) {
	for i := 1; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
}

func setOf(o order, values ...Value) *set {
	var keys list
	for _, v := range values {
		keys.add(o.typ, v)
	}
	s, _ := newSet(o, &keys)
	return s
}

func union(sets []*set) *set {
	var keys list
	for _, s := range sets {
		for i := range s.len() {
			keys.add(Bytes, Value{Bytes: s.at(i)})
		}
	}
	s, _ := newSet(sets[0].order, &keys)
	return s
}

func (s *set) value(i int) Value { return s.order.typ.keyValue(s.at(i)) }

// find gives a value's place, or -1. It uses scratch for the key.
func (s *set) find(v Value, scratch *[]byte) int {
	key := v.Bytes
	if t := s.order.typ; !t.isText() && t != Bytes {
		*scratch = t.AppendKey((*scratch)[:0], v)
		key = *scratch
	}
	hash := xxhash.Sum64(key)
	from, to := int(s.buckets[hash>>s.shift]), int(s.buckets[hash>>s.shift+1])
	for i := from; i < to && s.hashes[i] <= hash; i++ {
		if s.hashes[i] == hash && bytes.Equal(s.at(i), key) {
			return i
		}
	}
	return -1
}
