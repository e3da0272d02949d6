package stored

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
)

// Comparer returns the order of Pinot's dictionaries for the type. Floats order as in Java: -0 before 0, NaN last.
func (t Type) Comparer() func(a, b []byte) int {
	switch t.Stored() {
	case Int, Long:
		return func(a, b []byte) int { return cmp.Compare(Int64(a), Int64(b)) }
	case Float, Double:
		return func(a, b []byte) int { return cmp.Compare(floatRank(Float64(a)), floatRank(Float64(b))) }
	case BigDecimal:
		return compareDecimals
	case String:
		return compareUTF16
	}
	return bytes.Compare
}

// OrdersByBytes reports whether bytes.Compare, which is faster than Comparer, rightly orders this value against any other.
func (t Type) OrdersByBytes(value []byte) bool {
	return t == Bytes || t.Stored() == String && !slices.ContainsFunc(value, func(b byte) bool { return b >= 0xEE })
}

// Rank maps a value of a fixed-width type to an integer of the same order.
func (t Type) Rank(value []byte) int64 {
	if t == Float || t == Double {
		return floatRank(Float64(value))
	}
	return Int64(value)
}

// AppendRanks appends the Rank of each of the values that lie back to back in data.
func (t Type) AppendRanks(dst []int64, data []byte) []int64 {
	start, count := len(dst), len(data)/t.Width()
	dst = slices.Grow(dst, count)[:start+count]
	// Each loop knows its width, so that a value is one load.
	switch ranks := dst[start:]; t.Stored() {
	case Int:
		for i := range ranks {
			ranks[i] = Int64(data[4*i:][:4])
		}
	case Long:
		for i := range ranks {
			ranks[i] = Int64(data[8*i:][:8])
		}
	case Float:
		for i := range ranks {
			ranks[i] = floatRank(Float64(data[4*i:][:4]))
		}
	default:
		for i := range ranks {
			ranks[i] = floatRank(Float64(data[8*i:][:8]))
		}
	}
	return dst
}

func floatRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	rank := int64(math.Float64bits(f))
	return rank ^ (rank >> 63 & math.MaxInt64)
}

func compareDecimals(a, b []byte) int {
	x, xScale := Decimal(a)
	y, yScale := Decimal(b)
	if xScale < yScale {
		x.Mul(x, powerOfTen(yScale-xScale))
	} else if yScale < xScale {
		y.Mul(y, powerOfTen(xScale-yScale))
	}
	return x.Cmp(y)
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// compareUTF16 orders UTF-8 text as Java orders strings. That is byte order, except that four-byte characters, which
// Java holds as surrogates, come before those from U+E000, whose first byte is EE or EF.
func compareUTF16(a, b []byte) int {
	i := commonPrefix(a, b)
	if i == min(len(a), len(b)) {
		return cmp.Compare(len(a), len(b))
	}
	x, y := a[i], b[i]
	if x >= 0xEE && y >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
		x, y = y, x
	}
	return cmp.Compare(x, y)
}

func commonPrefix(a, b []byte) int {
	i, n := 0, min(len(a), len(b))
	for ; i+8 <= n; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
