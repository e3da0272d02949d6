package stored

import (
	"encoding/binary"
	"math"
	"math/big"
)

const scaleSize = 2

// FromInt makes an INT value.
func FromInt(n int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// FromLong makes a LONG or TIMESTAMP value.
func FromLong(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// FromFloat makes a FLOAT value.
func FromFloat(f float32) []byte { return FromInt(int32(math.Float32bits(f))) }

// FromDouble makes a DOUBLE value.
func FromDouble(f float64) []byte { return FromLong(int64(math.Float64bits(f))) }

// FromBool makes a BOOLEAN value.
func FromBool(b bool) []byte {
	if b {
		return FromInt(1)
	}
	return FromInt(0)
}

// FromDecimal makes the BIG_DECIMAL value unscaled × 10^-scale.
func FromDecimal(unscaled *big.Int, scale int16) []byte {
	// A negative number is the complement of its magnitude less one.
	magnitude := unscaled
	if unscaled.Sign() < 0 {
		magnitude = new(big.Int).Not(unscaled)
	}
	digits := magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1))
	if unscaled.Sign() < 0 {
		for i := range digits {
			digits[i] = ^digits[i]
		}
	}
	return append(binary.BigEndian.AppendUint16(nil, uint16(scale)), digits...)
}

// Int64 reads an INT, LONG, BOOLEAN or TIMESTAMP value.
func Int64(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.BigEndian.Uint32(value)))
	}
	return int64(binary.BigEndian.Uint64(value))
}

// Float64 reads a FLOAT or DOUBLE value.
func Float64(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(value))
}

// Decimal reads a BIG_DECIMAL value, which is unscaled × 10^-scale.
func Decimal(value []byte) (unscaled *big.Int, scale int) {
	digits := value[scaleSize:]
	unscaled = new(big.Int).SetBytes(digits)
	if digits[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return unscaled, int(int16(binary.BigEndian.Uint16(value)))
}
