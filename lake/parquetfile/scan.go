package parquetfile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/segpurge/segpurge/predicate"
)

// scanner gives the pages of a column outside lists as blocks.
type scanner struct {
	reader  *chunkReader
	convert *converter
	noNulls bool

	ints    []int64
	floats  []float64
	bytes   [][]byte
	ids     []uint32
	scratch []byte
}

func (s *scanner) dictionary() *predicate.Dictionary {
	entries := &s.reader.dictionary
	if entries.len() == 0 {
		return nil
	}
	var scratch []byte
	return &predicate.Dictionary{Len: entries.len(), At: func(id int) predicate.Value {
		scratch = scratch[:0]
		return s.convert.value(&scratch, entries.at(id))
	}}
}

func (s *scanner) scan(rows *roaring.Bitmap, visit func(*predicate.Block) error) error {
	next := 0
	for i := range s.reader.pages {
		stored, first := &s.reader.pages[i], next
		if next += stored.count(); rows != nil && !rows.IntersectsWithInterval(uint64(first), uint64(next)) {
			continue
		}
		p, err := s.reader.decode(stored)
		if err != nil {
			return fmt.Errorf("column %s: %w", s.reader.leaf, err)
		}
		if s.noNulls && p.valueCount() < p.slots {
			return damaged("column %s has nulls that its statistics deny", s.reader.leaf)
		}
		block := s.block(p)
		block.First = uint32(first)
		if err := visit(&block); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) block(p *page) predicate.Block {
	present, dense := s.reader.leaf.maxDef, p.valueCount() == p.slots
	switch {
	case p.indexed && dense:
		return predicate.Block{IDs: unsafecast.Slice[uint32](p.ids)}
	case p.indexed && len(p.ids) > 0:
		s.ids = spread(s.ids, p, present, 0, func(i int) uint32 { return uint32(p.ids[i]) })
		return predicate.Block{IDs: s.ids}
	case s.convert.verbatim && dense:
		return predicate.Block{Ints: unsafecast.Slice[int64](p.plain.data)}
	case s.convert.integer != nil:
		s.ints = spread(s.ints, p, present, 0, func(i int) int64 { return s.convert.integer(p.plain.at(i)) })
		return predicate.Block{Ints: s.ints}
	case s.convert.float != nil:
		s.floats = spread(s.floats, p, present, 0, func(i int) float64 { return s.convert.float(p.plain.at(i)) })
		return predicate.Block{Floats: s.floats}
	}
	s.scratch = s.scratch[:0]
	blank := s.convert.bytes(&s.scratch, make([]byte, s.reader.leaf.width))
	s.bytes = spread(s.bytes, p, present, blank, func(i int) []byte { return s.convert.bytes(&s.scratch, p.plain.at(i)) })
	return predicate.Block{Bytes: s.bytes}
}

// spread gives each slot of a page its value, or blank for a null.
func spread[T any](buffer []T, p *page, present int32, blank T, value func(i int) T) []T {
	buffer = resize(buffer, p.slots)
	next := 0
	for slot := range buffer {
		if len(p.def) > 0 && p.def[slot] != present {
			buffer[slot] = blank
			continue
		}
		buffer[slot] = value(next)
		next++
	}
	return buffer
}

// candidates compares stored bytes, with no conversion. If the dictionary has none of the values, the pages that refer
// to it are not even decompressed.
func (s *scanner) candidates(wanted []predicate.Value) (*roaring.Bitmap, error) {
	stored := make([][]byte, len(wanted))
	for i, value := range wanted {
		stored[i] = s.convert.stored(value)
	}
	ids, rows, next := s.reader.dictionary.find(stored), roaring.New(), 0
	for i := range s.reader.pages {
		first := next
		if next += s.reader.pages[i].count(); s.reader.pages[i].indexed() && len(ids) == 0 {
			continue
		}
		p, err := s.reader.decode(&s.reader.pages[i])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", s.reader.leaf, err)
		}
		var found []int32
		if p.indexed {
			found = placesOf(p.ids, ids)
		} else {
			found = p.plain.find(stored)
		}
		rows.AddMany(p.rowsOf(found, s.reader.leaf.maxDef, first))
	}
	return rows, nil
}

// find gives, in rising order, the places of the values that equal one of some.
func (v *values) find(wanted [][]byte) (places []int32) {
	for i := range v.len() {
		for _, value := range wanted {
			if bytes.Equal(v.at(i), value) {
				places = append(places, int32(i))
				break
			}
		}
	}
	return places
}

// placesOf takes the wanted ids in rising order.
func placesOf(ids, wanted []int32) (places []int32) {
	low, high := wanted[0], wanted[len(wanted)-1]
	for i, id := range ids {
		if id >= low && id <= high {
			if _, found := slices.BinarySearch(wanted, id); found {
				places = append(places, int32(i))
			}
		}
	}
	return places
}

// rowsOf turns rising places among a page's values into rows, which count its nulls too.
func (p *page) rowsOf(places []int32, present int32, first int) []uint32 {
	rows := make([]uint32, len(places))
	slot, value := -1, int32(-1)
	for i, place := range places {
		if len(p.def) == 0 {
			slot, value = int(place), place
		}
		for value < place {
			if slot++; p.def[slot] == present {
				value++
			}
		}
		rows[i] = uint32(first + slot)
	}
	return rows
}
