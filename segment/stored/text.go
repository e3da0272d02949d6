package stored

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// AppendText appends the value as Pinot's metadata spells it: numbers as Java does, BOOLEAN as 0 or 1, BYTES in hex.
func (t Type) AppendText(dst, value []byte) []byte {
	switch t.Stored() {
	case Int, Long:
		return strconv.AppendInt(dst, Int64(value), 10)
	case Float, Double:
		return appendFloat(dst, Float64(value), 8*len(value))
	case BigDecimal:
		return appendDecimal(dst, value)
	case String:
		return append(dst, value...)
	}
	return hex.AppendEncode(dst, value)
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs == 0 || abs >= 1e-3 && abs < 1e7:
		return appendWithPoint(dst, strconv.FormatFloat(f, 'f', -1, size))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, size), "E")
	dst = append(appendWithPoint(dst, digits), 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, strings.TrimLeft(exponent[1:], "0")...)
}

func appendWithPoint(dst []byte, digits string) []byte {
	if dst = append(dst, digits...); !strings.Contains(digits, ".") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendDecimal writes the number in full, with no exponent.
func appendDecimal(dst, value []byte) []byte {
	unscaled, scale := Decimal(value)
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := unscaled.Abs(unscaled).String()
	if scale <= 0 {
		if dst = append(dst, digits...); digits != "0" {
			dst = append(dst, bytes.Repeat([]byte{'0'}, -scale)...)
		}
		return dst
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

// AppendJavaText appends what Java's toString gives. It differs from AppendText only for a BIG_DECIMAL, which has an
// exponent if its scale is negative or it is below 1E-6.
func (t Type) AppendJavaText(dst, value []byte) []byte {
	if t != BigDecimal {
		return t.AppendText(dst, value)
	}
	unscaled, scale := Decimal(value)
	digits := new(big.Int).Abs(unscaled).String()
	exponent := len(digits) - 1 - scale
	if scale >= 0 && exponent >= -6 {
		return appendDecimal(dst, value)
	}
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	if dst = append(dst, digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return fmt.Appendf(dst, "E%+d", exponent)
}

// ParseText is the inverse of AppendText. Its error does not quote the text.
func (t Type) ParseText(text string) ([]byte, error) {
	value, err := t.parseText(text)
	if err != nil {
		return nil, fmt.Errorf("the text is not of type %s", t)
	}
	return value, nil
}

func (t Type) parseText(text string) ([]byte, error) {
	switch t.Stored() {
	case Int:
		n, err := strconv.ParseInt(text, 10, 32)
		return FromInt(int32(n)), err
	case Long:
		n, err := strconv.ParseInt(text, 10, 64)
		return FromLong(n), err
	case Float:
		f, err := strconv.ParseFloat(text, 32)
		return FromFloat(float32(f)), err
	case Double:
		f, err := strconv.ParseFloat(text, 64)
		return FromDouble(f), err
	case BigDecimal:
		return parseDecimal(text)
	case String:
		return append([]byte{}, text...), nil
	}
	return hex.AppendDecode([]byte{}, []byte(text))
}

func parseDecimal(text string) ([]byte, error) {
	digits, power, scientific := strings.Cut(strings.ToUpper(text), "E")
	whole, fraction, _ := strings.Cut(digits, ".")
	scale := int64(len(fraction))
	if scientific {
		exponent, err := strconv.ParseInt(power, 10, 32)
		if err != nil {
			return nil, err
		}
		scale -= exponent
	}
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || scale != int64(int16(scale)) {
		return nil, errors.New("not a decimal")
	}
	return FromDecimal(unscaled, int16(scale)), nil
}

// DefaultNull is what Pinot stores for a null when the schema names no default.
func (t Type) DefaultNull(metric bool) []byte {
	switch {
	case t.Stored() == String:
		return []byte("null")
	case t == BigDecimal:
		return FromDecimal(new(big.Int), 0)
	case t == Map:
		return FromInt(0) // No entries.
	case metric:
	case t == Int:
		return FromInt(math.MinInt32)
	case t == Long:
		return FromLong(math.MinInt64)
	case t == Float:
		return FromFloat(float32(math.Inf(-1)))
	case t == Double:
		return FromDouble(math.Inf(-1))
	}
	return make([]byte, t.Width())
}
