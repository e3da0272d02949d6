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
	l.blob = t.AppendKey(roomy(l.blob), v)
	l.ends = append(roomy(l.ends), uint32(len(l.blob)))
}

const roomMargin = 64

// roomy doubles a large slice that is nearly full. Left to append, it would grow by a quarter and be copied often.
func roomy[T any](s []T) []T {
	if len(s) > roomMargin && cap(s)-len(s) < roomMargin {
		return slices.Grow(s, len(s))
	}
	return s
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
	// sieve has a bit set for each member's hash. It fits a cache, and spares most look-ups of other values the rest.
	sieve []uint64
}

// sieveBits is the bits of a hash that the sieve uses beyond those of its bucket.
const sieveBits = 4

// newSet also gives the place in the set of each of the keys.
func newSet(o order, keys *list) (*set, []uint32) {
	n := keys.len()
	width := max(bits.Len(uint(n))-1, 0)
	s := &set{
		list:  list{blob: make([]byte, len(keys.blob)), ends: make([]uint32, 0, n)},
		order: o, hashes: make([]uint64, 0, n), buckets: make([]uint32, 1<<width+1), shift: uint(64 - width),
		sieve: make([]uint64, 1<<(width+sieveBits)/64+1),
	}
	// Keys are read in their own order and written to scattered places, because writes do not wait for memory.
	places, starts, size := make([]uint32, n), make([]uint32, n), uint32(0)
	sorted := s.sortByHash(keys)
	for i, e := range sorted {
		if i == 0 || sorted[i-1].hash != e.hash || !bytes.Equal(keys.at(int(sorted[i-1].at)), keys.at(int(e.at))) {
			size += e.size
			s.ends, s.hashes = append(s.ends, size), append(s.hashes, e.hash)
			s.buckets[e.hash>>s.shift+1]++
			bit := e.hash >> (s.shift - sieveBits)
			s.sieve[bit/64] |= 1 << (bit % 64)
		}
		places[e.at], starts[e.at] = uint32(s.len()-1), size-e.size
	}
	s.blob = s.blob[:size]
	for i, start := range starts {
		copy(s.blob[start:], keys.at(i))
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
	hash     uint64
	at, size uint32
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
		sorted[starts[hash>>s.shift]] = hashed{hash, uint32(i), uint32(len(keys.at(i)))}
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
	if bit := hash >> (s.shift - sieveBits); s.sieve[bit/64]>>(bit%64)&1 == 0 {
		return -1
	}
	from, to := int(s.buckets[hash>>s.shift]), int(s.buckets[hash>>s.shift+1])
	for i := from; i < to && s.hashes[i] <= hash; i++ {
		if s.hashes[i] == hash && bytes.Equal(s.at(i), key) {
			return i
		}
	}
	return -1
}
