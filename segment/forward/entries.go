package forward

import (
	"bytes"
	"slices"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
)

const (
	entriesMagic      = "\xFF\xAB\xCD\xEF"
	entriesVersion    = 1
	entriesHeaderSize = 24
)

// Entries is the multi-value layout that stores each distinct row once:
//
//	magic, int16 1, u8 bits of a value, u8 bits of a row's number, int32 rows, int32 values, int32 offsets' start, values' start
//	fixed-bit arrays: each doc's row; rows+1 offsets into the values; the values
type Entries struct {
	docs     array
	distinct IDs
	entries  int
}

// IsEntries tells the Entries layout from Multi.
func IsEntries(payload []byte) bool { return bytes.HasPrefix(payload, []byte(entriesMagic)) }

// OpenEntries reads the distinct rows.
func OpenEntries(payload []byte, shape Shape) (*Entries, error) {
	if len(payload) < entriesHeaderSize {
		return nil, fault.Corrupt("the entry dictionary has only %d bytes", len(payload))
	}
	if version := be.Uint16(payload[4:]); version != entriesVersion {
		return nil, fault.Unsupported("entry dictionary version %d", version)
	}
	field := func(at int) int { return int(be.Uint32(payload[at:])) }
	rowBits, rows, values, offsetsAt, valuesAt := int(payload[7]), field(8), field(12), field(16), field(20)
	if int(payload[6]) != shape.Bits || rowBits < 1 || rowBits > bitpack.MaxWidth || rows > shape.Docs ||
		offsetsAt < entriesHeaderSize+bitpack.Size(shape.Docs, rowBits) ||
		valuesAt < offsetsAt+bitpack.Size(rows+1, bitpack.Width(values)) ||
		len(payload) < valuesAt+bitpack.Size(values, shape.Bits) {
		return nil, fault.Corrupt("the entry dictionary's header does not fit its %d bytes", len(payload))
	}
	offsets, err := array{payload[offsetsAt:], bitpack.Width(values), values + 1}.read(nil, 0, rows+1)
	if err != nil || !slices.IsSorted(offsets) {
		return nil, fault.Corrupt("the entry dictionary's offsets are out of place")
	}
	ids, err := array{payload[valuesAt:], shape.Bits, shape.Cardinality}.read(nil, 0, values)
	return &Entries{array{payload[entriesHeaderSize:], rowBits, rows}, IDs{ids, offsets}, shape.Entries}, err
}

// Read implements Reader.
func (e *Entries) Read(into *IDs, first, end int) error {
	rows, err := e.docs.read(resize(into.Rows, end-first+1), first, end)
	if err != nil {
		return err
	}
	into.IDs = into.IDs[:0]
	for i, row := range rows {
		rows[i] = uint32(len(into.IDs))
		into.IDs = append(into.IDs, e.distinct.IDs[e.distinct.Rows[row]:e.distinct.Rows[row+1]]...)
		if len(into.IDs) > e.entries {
			return fault.Corrupt("the rows hold more than the %d values that the metadata says", e.entries)
		}
	}
	into.Rows = append(rows, uint32(len(into.IDs)))
	return nil
}

// AppendEntries appends the Entries layout, with the distinct rows in the order of their first docs.
func AppendEntries(dst []byte, ids IDs, width int) []byte {
	numbers, docs, distinct := map[string]uint32{}, make([]uint32, ids.Docs()), IDs{Rows: []uint32{0}}
	var key []byte
	for doc := range docs {
		row := ids.IDs[ids.Rows[doc]:ids.Rows[doc+1]]
		key = key[:0]
		for _, id := range row {
			key = be.AppendUint32(key, id)
		}
		number, known := numbers[string(key)]
		if !known {
			number = uint32(len(numbers))
			numbers[string(key)] = number
			distinct.IDs = append(distinct.IDs, row...)
			distinct.Rows = append(distinct.Rows, uint32(len(distinct.IDs)))
		}
		docs[doc] = number
	}
	rowBits, offsetBits := bitpack.Width(len(numbers)-1), bitpack.Width(len(distinct.IDs))
	offsetsAt := entriesHeaderSize + bitpack.Size(len(docs), rowBits)
	dst = append(be.AppendUint16(append(dst, entriesMagic...), entriesVersion), byte(width), byte(rowBits))
	for _, field := range []int{len(numbers), len(distinct.IDs), offsetsAt, offsetsAt + bitpack.Size(len(distinct.Rows), offsetBits)} {
		dst = be.AppendUint32(dst, uint32(field))
	}
	dst = bitpack.Append(dst, docs, rowBits)
	dst = bitpack.Append(dst, distinct.Rows, offsetBits)
	return bitpack.Append(dst, distinct.IDs, width)
}
