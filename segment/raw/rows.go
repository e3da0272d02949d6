package raw

import (
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// The cell of a multi-value row is an int32 count, an int32 length for each value if widths vary, and the values.
// Version 5 leaves out the count for fixed widths.
const uncountedVersion = 5

var errRow = fault.Corrupt("a multi-value row of the raw forward index is damaged")

// SplitRow appends the values of a multi-value cell to values, whose Width must be that of the column's type.
func (f Format) SplitRow(values *stored.Values, cell []byte) error {
	if width := values.Width; width > 0 {
		if f.Version < uncountedVersion {
			if len(cell) < 4 || field(cell, 0)*width != len(cell)-4 {
				return errRow
			}
			cell = cell[4:]
		}
		if len(cell)%width != 0 {
			return errRow
		}
		values.Data = append(values.Data, cell...)
		return nil
	}
	if len(cell) < 4 || 4+4*field(cell, 0) > len(cell) {
		return errRow
	}
	count := field(cell, 0)
	rest := cell[4+4*count:]
	for i := range count {
		size := field(cell, 1+i)
		if size > len(rest) {
			return errRow
		}
		values.Append(rest[:size])
		rest = rest[size:]
	}
	if len(rest) > 0 {
		return errRow
	}
	return nil
}

// AppendRow appends the cell of the multi-value row made of the values from index first up to end.
func (f Format) AppendRow(dst []byte, values *stored.Values, first, end int) []byte {
	if values.Width == 0 || f.Version < uncountedVersion {
		dst = appendFields(dst, end-first)
	}
	for i := first; values.Width == 0 && i < end; i++ {
		dst = appendFields(dst, len(values.At(i)))
	}
	for i := first; i < end; i++ {
		dst = append(dst, values.At(i)...)
	}
	return dst
}
