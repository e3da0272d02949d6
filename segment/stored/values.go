package stored

import (
	"bytes"
	"encoding/binary"
)

// Values is a list of values that share one buffer. The zero value is an empty list, ready for Append.
type Values struct {
	Data []byte
	// Width is the size of each value in Data. If it is 0, value i is Data[Offsets[i]:Offsets[i+1]].
	Width   int
	Offsets []uint32
	// Padded says that a value of fixed width ends at its first NUL.
	Padded bool
}

// Len is the number of values.
func (v *Values) Len() int {
	if v.Width > 0 {
		return len(v.Data) / v.Width
	}
	return max(len(v.Offsets)-1, 0)
}

// At returns a view of value i.
func (v *Values) At(i int) []byte {
	if v.Width == 0 {
		return v.Data[v.Offsets[i]:v.Offsets[i+1]]
	}
	value := v.Data[i*v.Width : (i+1)*v.Width]
	if v.Padded {
		if end := bytes.IndexByte(value, 0); end >= 0 {
			return value[:end]
		}
	}
	return value
}

// Append adds a copy of value, which must have the list's Width if that is set.
func (v *Values) Append(value []byte) {
	v.Data = append(v.Data, value...)
	if v.Width > 0 {
		return
	}
	if len(v.Offsets) == 0 {
		v.Offsets = append(v.Offsets, 0)
	}
	v.Offsets = append(v.Offsets, uint32(len(v.Data)))
}

// Reset empties the list and keeps its buffers.
func (v *Values) Reset() { v.Data, v.Offsets = v.Data[:0], v.Offsets[:0] }

// Alike counts the values from i on that are stored byte for byte as another list's are from j on. It gives 0 unless
// both lists have one width, or neither has any.
func (v *Values) Alike(i int, other *Values, j int) int {
	if v.Width != other.Width || v.Padded != other.Padded {
		return 0
	}
	if v.Width > 0 {
		return commonPrefix(v.Data[i*v.Width:], other.Data[j*v.Width:]) / v.Width
	}
	count := 0
	for most := min(v.Len()-i, other.Len()-j); count < most && bytes.Equal(v.At(i+count), other.At(j+count)); {
		count++
	}
	return count
}

// AppendFrom adds copies of the values from first up to end of a list of the same Width.
func (v *Values) AppendFrom(from *Values, first, end int) {
	if v.Width > 0 {
		v.Data = append(v.Data, from.Data[first*v.Width:end*v.Width]...)
		return
	}
	for i := first; i < end; i++ {
		v.Append(from.At(i))
	}
}

// FirstOutside finds, from value i on, the first that bytes.Compare puts below low or above high, or else gives Len. The
// values' widths must vary.
func (v *Values) FirstOutside(i int, low, high []byte) int {
	// Most values are decided by their first eight bytes, which compare as one number.
	lowHead, highHead := head(low), head(high)
	for ; i+1 < len(v.Offsets); i++ {
		value := v.Data[v.Offsets[i]:v.Offsets[i+1]]
		key := head(value)
		if key <= lowHead && bytes.Compare(value, low) < 0 || key >= highHead && bytes.Compare(value, high) > 0 {
			break
		}
	}
	return i
}

// head is a value's first eight bytes, with zeros for any that it lacks.
func head(value []byte) uint64 {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	var padded [8]byte
	copy(padded[:], value)
	return binary.BigEndian.Uint64(padded[:])
}
