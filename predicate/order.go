package predicate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// order is how the values of one type compare.
type order struct {
	typ  Type
	lake bool
}

func (o order) compare(a, b Value) int {
	switch {
	case o.typ.isInteger():
		return cmp.Compare(a.Int, b.Int)
	case o.typ.isFloat():
		// cmp puts NaN first. Pinot's dictionaries, Spark and Iceberg put it last.
		return cmp.Compare(-b.Float, -a.Float)
	case o.typ == Decimal:
		return decodeDecimal(a.Bytes).compare(decodeDecimal(b.Bytes))
	case o.typ.isText() && !o.lake:
		return compareUTF16(a.Bytes, b.Bytes)
	}
	return bytes.Compare(a.Bytes, b.Bytes)
}

// compareUTF16 orders UTF-8 text as Java does. That is byte order, except that U+E000 to U+FFFF, which begin with EE or
// EF, come after the characters that need surrogates.
func compareUTF16(a, b []byte) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF {
			return int(c) + 0x100
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// AppendKey appends bytes that are equal for two values of the type exactly when the values are equal.
func (t Type) AppendKey(dst []byte, v Value) []byte {
	switch {
	case t.isInteger():
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int))
	case t.isFloat():
		if math.IsNaN(v.Float) {
			v.Float = math.NaN()
		} else if v.Float == 0 {
			v.Float = 0 // not -0
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Float))
	case t == Decimal:
		return decodeDecimal(v.Bytes).reduced().append(dst)
	}
	return append(dst, v.Bytes...)
}

const numberKeySize = 8

func (t Type) keyValue(key []byte) Value {
	switch {
	case t.isInteger():
		return Value{Int: int64(binary.BigEndian.Uint64(key))}
	case t.isFloat():
		return Value{Float: math.Float64frombits(binary.BigEndian.Uint64(key))}
	}
	return Value{Bytes: key}
}
