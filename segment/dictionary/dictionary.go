// Package dictionary reads and writes the sorted, distinct values of a column. A value's position is its id.
//
// The fixed-width form is the values back to back, with text padded by NULs. The var-length form is:
//
//	".vl;"  int32 1  int32 count  int32 16  (count+1) × int32 offset from the start  values
package dictionary

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	varLengthMagic      = ".vl;\x00\x00\x00\x01"
	varLengthHeaderSize = 16
)

// IsVarLength applies Pinot's test for the var-length form; no metadata says which form a dictionary has.
func IsVarLength(payload []byte) bool {
	return len(payload) >= varLengthHeaderSize+4 && bytes.HasPrefix(payload, []byte(varLengthMagic))
}

// Read returns a view of a dictionary of count values, having checked their order. longest is the column's
// lengthOfEachEntry.
func Read(payload []byte, t stored.Type, count, longest int) (stored.Values, error) {
	values, err := view(payload, t, count, longest)
	if err != nil {
		return stored.Values{}, err
	}
	if values.Len() != count {
		return stored.Values{}, fault.Corrupt("the dictionary has %d values and the metadata says %d", values.Len(), count)
	}
	return values, checkOrder(&values, t)
}

func view(payload []byte, t stored.Type, count, longest int) (stored.Values, error) {
	if IsVarLength(payload) {
		if t.Width() > 0 {
			return stored.Values{}, fault.Corrupt("a dictionary of %s has the var-length header", t)
		}
		return ReadVarLength(payload)
	}
	width := t.Width()
	if width == 0 {
		width = longest
	}
	if len(payload) != count*width || width == 0 && count > 1 {
		return stored.Values{}, fault.Corrupt("the dictionary has %d bytes for %d values of %d", len(payload), count, width)
	}
	if width == 0 {
		return stored.Values{Data: payload, Offsets: make([]uint32, count+1)}, nil
	}
	return stored.Values{Data: payload, Width: width, Padded: t.Stored() == stored.String}, nil
}

// ReadVarLength returns a view of a list in the var-length form, in any order.
func ReadVarLength(payload []byte) (stored.Values, error) {
	if !IsVarLength(payload) {
		return stored.Values{}, fault.Corrupt("the dictionary lacks the var-length header")
	}
	count, table := int(binary.BigEndian.Uint32(payload[8:])), int(binary.BigEndian.Uint32(payload[12:]))
	previous := table + 4*(count+1)
	if table < varLengthHeaderSize || previous > len(payload) {
		return stored.Values{}, fault.Corrupt("the dictionary is too short for %d offsets", count+1)
	}
	offsets := make([]uint32, count+1)
	for i := range offsets {
		offsets[i] = binary.BigEndian.Uint32(payload[table+4*i:])
		if int(offsets[i]) < previous || int(offsets[i]) > len(payload) {
			return stored.Values{}, fault.Corrupt("dictionary offset %d is out of place", i)
		}
		previous = int(offsets[i])
	}
	return stored.Values{Data: payload, Offsets: offsets}, nil
}

// checkOrder lets neighbours be equal, as 1.0 and 1.00 are.
func checkOrder(values *stored.Values, t stored.Type) error {
	if t.Width() > 0 {
		return checkNumbers(values, t)
	}
	// Padding sorts first, so text that is in order with it is also in order without.
	padded, compare := stored.Values{Data: values.Data, Width: values.Width, Offsets: values.Offsets}, t.Comparer()
	var previous []byte
	for id := range values.Len() {
		value := padded.At(id)
		if t == stored.BigDecimal && !t.Valid(value) {
			return fault.Corrupt("dictionary id %d is too short for a %s", id, t)
		}
		if id > 0 && compare(previous, value) > 0 && compare(values.At(id-1), values.At(id)) > 0 {
			return outOfOrder(id)
		}
		previous = value
	}
	return nil
}

func checkNumbers(values *stored.Values, t stored.Type) error {
	var ranks [512]int64
	id, previous := 0, int64(math.MinInt64)
	for data := range slices.Chunk(values.Data, len(ranks)*values.Width) {
		for _, rank := range t.AppendRanks(ranks[:0], data) {
			if rank < previous {
				return outOfOrder(id)
			}
			id, previous = id+1, rank
		}
	}
	return nil
}

func outOfOrder(id int) error { return fault.Corrupt("the dictionary is out of order at id %d", id) }

// MaxSize bounds what Append writes for values whose longest has the given length.
func MaxSize(values *stored.Values, longest int, varLength bool) int {
	if varLength {
		return varLengthHeaderSize + 4*(values.Len()+1) + len(values.Data)
	}
	return values.Len() * max(longest, values.Width)
}

// Longest is the lengthOfEachEntry of a dictionary: the size of its longest value, or 0 for a fixed-width type.
func Longest(values *stored.Values, t stored.Type) int {
	longest := 0
	if t.Width() > 0 {
		return 0
	}
	for i := range values.Len() {
		if longest = max(longest, len(values.At(i))); values.Width > 0 && longest == values.Width {
			break
		}
	}
	return longest
}

// NeedsVarLength reports whether the fixed-width form could not hold the values.
func NeedsVarLength(values *stored.Values, t stored.Type, longest int) bool {
	if t.Width() > 0 {
		return false
	}
	if t.Stored() == stored.String {
		return longest == 0 || !values.Padded && bytes.IndexByte(values.Data[values.Offsets[0]:], 0) >= 0
	}
	return longest == 0 || len(values.Data) != longest*values.Len() || IsVarLength(values.Data)
}

// AppendFixed appends the fixed-width form, padding each value to longest.
func AppendFixed(dst []byte, values *stored.Values, longest int) []byte {
	if values.Width > 0 && (longest == 0 || !values.Padded || longest == values.Width && hasCleanPadding(values)) {
		return append(dst, values.Data...)
	}
	start, size := len(dst), values.Len()*longest
	dst = slices.Grow(dst, size)[:start+size]
	clear(dst[start:])
	for i := range values.Len() {
		copy(dst[start+i*longest:], values.At(i))
	}
	return dst
}

// hasCleanPadding is false if anything but NULs follows a value, as the rest of an earlier one might.
func hasCleanPadding(values *stored.Values) bool {
	var strays byte
	for value := range slices.Chunk(values.Data, values.Width) {
		for i, next := range value[1:] {
			strays |= next & byte((uint(value[i])-1)>>8) // The mask is all ones after a NUL.
		}
	}
	return strays == 0
}

// AppendVarLength appends the var-length form.
func AppendVarLength(dst []byte, values *stored.Values) []byte {
	count := values.Len()
	dst = append(dst, varLengthMagic...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(count))
	dst = binary.BigEndian.AppendUint32(dst, varLengthHeaderSize)
	offset := varLengthHeaderSize + 4*(count+1)
	for i := range count {
		dst = binary.BigEndian.AppendUint32(dst, uint32(offset))
		offset += len(values.At(i))
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(offset))
	for i := range count {
		dst = append(dst, values.At(i)...)
	}
	return dst
}
