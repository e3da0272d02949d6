package stored

import "bytes"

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
