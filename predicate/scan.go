package predicate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

var errBadSource = errors.New("its values are damaged or incomplete")

// scanRows passes every one of the rows to visit, in order and in batches, with a block that is safe to index. A row
// that the source leaves out is an error, since it could be a match.
func (e *evaluation) scanRows(data *ColumnData, rows *roaring.Bitmap, visit func(b *Block, batch []uint32)) error {
	if data.Scan == nil {
		return errBadSource
	}
	iterator, buffer := rows.ManyIterator(), make([]uint32, checkEvery)
	pending := buffer[:iterator.NextMany(buffer)]
	err := data.Scan(rows, func(b *Block) error {
		if b.Offsets != nil && (!slices.IsSorted(b.Offsets) || b.rows() > 0 && int(b.Offsets[b.rows()]) > b.values()) {
			return errBadSource
		}
		for len(pending) > 0 {
			count, _ := slices.BinarySearch(pending, b.First+uint32(b.rows()))
			if count == 0 {
				break
			}
			if pending[0] < b.First || !b.idsFit(pending[:count], data.Dictionary) {
				return errBadSource
			}
			if err := e.ctx.Err(); err != nil {
				return err
			}
			visit(b, pending[:count])
			if pending = pending[count:]; len(pending) == 0 {
				pending = buffer[:iterator.NextMany(buffer)]
			}
		}
		return nil
	})
	if err == nil && len(pending) > 0 {
		return errBadSource
	}
	return err
}

func (b *Block) valuesOf(row uint32) (from, to int) {
	i := int(row - b.First)
	if b.Offsets == nil {
		return i, i + 1
	}
	return int(b.Offsets[i]), int(b.Offsets[i+1])
}

func (b *Block) idsFit(rows []uint32, dictionary *Dictionary) bool {
	if len(b.IDs) == 0 {
		return true
	}
	for _, row := range rows {
		for i, end := b.valuesOf(row); i < end; i++ {
			if dictionary == nil || int(b.IDs[i]) >= dictionary.Len {
				return false
			}
		}
	}
	return true
}

// members is, for each of some rows, the places in a set of those of its values that the set has.
type members struct {
	places []uint32
	starts []uint32
}

// wholeKeys keeps the rows whose fields, each already known to be in some key, are all in the same key.
func (e *evaluation) wholeKeys(rows *roaring.Bitmap, n *node) (*roaring.Bitmap, error) {
	fields := make([]members, len(n.children))
	for i, child := range n.children {
		var err error
		if fields[i], err = e.members(rows, child); err != nil {
			return nil, fmt.Errorf("column %q: %w", child.column.Name, err)
		}
	}
	key := make([]byte, placeSize*len(fields))
	var isKey func(row, field int) bool
	isKey = func(row, field int) bool {
		if field == len(fields) {
			return n.set.find(Value{Bytes: key}, nil) >= 0
		}
		for _, place := range fields[field].places[fields[field].starts[row]:fields[field].starts[row+1]] {
			if binary.BigEndian.PutUint32(key[placeSize*field:], place); isKey(row, field+1) {
				return true
			}
		}
		return false
	}
	var found []uint32
	for i, row := range rows.ToArray() {
		if i%checkEvery == 0 && e.ctx.Err() != nil {
			return nil, e.ctx.Err()
		}
		if isKey(i, 0) {
			found = append(found, row)
		}
	}
	return roaring.BitmapOf(found...), nil
}

func (e *evaluation) members(rows *roaring.Bitmap, leaf *node) (members, error) {
	data, count := e.columns[leaf.column.Name], rows.GetCardinality()
	m := members{places: make([]uint32, 0, count), starts: make([]uint32, 1, count+1)}
	var scratch []byte
	if data.Stats.Constant != nil {
		place := uint32(leaf.set.find(*data.Stats.Constant, &scratch))
		for row := range uint32(count) {
			m.places, m.starts = append(m.places, place), append(m.starts, row+1)
		}
		return m, nil
	}
	err := e.scanRows(data, rows, func(b *Block, batch []uint32) {
		for _, row := range batch {
			for i, end := b.valuesOf(row); i < end; i++ {
				if place := leaf.set.find(data.valueAt(b, i), &scratch); place >= 0 {
					m.places = append(m.places, uint32(place))
				}
			}
			m.starts = append(m.starts, uint32(len(m.places)))
		}
	})
	return m, err
}
