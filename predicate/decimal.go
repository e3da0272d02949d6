package predicate

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// decimal is unscaled × 10^-scale. The unscaled value is in small unless it needs big.
type decimal struct {
	small int64
	big   *big.Int
	scale int
}

// The digits and exponent of a number are bounded, because arithmetic on it takes more than linear time.
const (
	maxDigits   = 2000
	maxExponent = 2000
)

// parseDecimal reads an optional sign, digits with an optional point, and an optional exponent.
func parseDecimal(text string) (decimal, bool) {
	exponent := 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(text[at+1:]); err != nil || exponent > maxExponent || exponent < -maxExponent {
			return decimal{}, false
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(text) > maxDigits || strings.ContainsAny(fraction, "+-") {
		return decimal{}, false
	}
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return decimal{}, false
	}
	return newDecimal(unscaled, len(fraction)-exponent), true
}

func newDecimal(unscaled *big.Int, scale int) decimal {
	if unscaled.IsInt64() {
		return decimal{small: unscaled.Int64(), scale: scale}
	}
	return decimal{big: unscaled, scale: scale}
}

func decodeDecimal(b []byte) decimal {
	if len(b) <= 2 {
		return decimal{}
	}
	scale, b := int(int16(binary.BigEndian.Uint16(b))), b[2:]
	for len(b) > 8 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	if len(b) <= 8 {
		small := int64(int8(b[0]))
		for _, c := range b[1:] {
			small = small<<8 | int64(c)
		}
		return decimal{small: small, scale: scale}
	}
	unscaled := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return decimal{big: unscaled, scale: scale}
}

func (d decimal) append(dst []byte) []byte {
	if d.big == nil {
		return binary.BigEndian.AppendUint64(AppendDecimal(dst, nil, d.scale), uint64(d.small))
	}
	size := d.big.BitLen()/8 + 1
	wrapped := new(big.Int).Mod(d.big, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	return AppendDecimal(dst, wrapped.FillBytes(make([]byte, size)), d.scale)
}

func (d decimal) unscaled() *big.Int {
	if d.big == nil {
		return big.NewInt(d.small)
	}
	return d.big
}

// reduced is the same number without trailing zeros.
func (d decimal) reduced() decimal {
	for d.big != nil && d.scale > math.MinInt16 {
		quotient, remainder := new(big.Int).QuoRem(d.big, big.NewInt(10), new(big.Int))
		if remainder.Sign() != 0 {
			return d
		}
		d = newDecimal(quotient, d.scale-1)
	}
	if d.big == nil && d.small == 0 {
		return decimal{}
	}
	for d.big == nil && d.small%10 == 0 && d.scale > math.MinInt16 {
		d.small, d.scale = d.small/10, d.scale-1
	}
	return d
}

func (d decimal) compare(e decimal) int {
	if d.scale > e.scale {
		return -e.compare(d)
	}
	if d.big == nil && e.big == nil {
		for d.scale < e.scale && d.small < math.MaxInt64/10 && d.small > math.MinInt64/10 {
			d.small, d.scale = d.small*10, d.scale+1
		}
		if d.scale == e.scale {
			return cmp.Compare(d.small, e.small)
		}
	}
	return new(big.Int).Mul(d.unscaled(), powerOfTen(e.scale-d.scale)).Cmp(e.unscaled())
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// floor is the greatest integer not above the number, and whether that is the number.
func (d decimal) floor() (floor *big.Int, exact bool) {
	if d.scale <= 0 {
		return new(big.Int).Mul(d.unscaled(), powerOfTen(-d.scale)), true
	}
	floor, remainder := new(big.Int).DivMod(d.unscaled(), powerOfTen(d.scale), new(big.Int))
	return floor, remainder.Sign() == 0
}

// String spells the number as Java's BigDecimal does.
func (d decimal) String() string {
	digits, negative := strings.CutPrefix(d.unscaled().String(), "-")
	switch exponent := len(digits) - 1 - d.scale; {
	case d.scale == 0:
	case d.scale < 0 || exponent < -6:
		if len(digits) > 1 {
			digits = digits[:1] + "." + digits[1:]
		}
		if digits += "E"; exponent >= 0 {
			digits += "+"
		}
		digits += strconv.Itoa(exponent)
	case exponent >= 0:
		digits = digits[:exponent+1] + "." + digits[exponent+1:]
	default:
		digits = "0." + strings.Repeat("0", -exponent-1) + digits
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// DecimalText spells a decimal, given as Value.Bytes holds it, in a form that Keys.AddText reads.
func DecimalText(encoded []byte) string { return decodeDecimal(encoded).String() }
