// Package stored defines Pinot's data types and the bytes that stand for one value of each.
//
// A value is always a []byte: a big-endian number of the type's width, UTF-8 text, plain bytes, or for BIG_DECIMAL an
// int16 scale followed by the unscaled number in two's complement.
package stored

import (
	"slices"
	"strings"

	"github.com/segpurge/segpurge/segment/fault"
)

// Type is a column's data type. The zero value is not a type.
type Type uint8

// The data types.
const (
	Int Type = iota + 1
	Long
	Float
	Double
	BigDecimal
	Boolean
	Timestamp
	String
	JSON
	Bytes
	Map
)

var typeNames = []string{"", "INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING", "JSON", "BYTES", "MAP"}

// ParseType reads Pinot's name for a type, in any case.
func ParseType(name string) (Type, error) {
	if i := slices.Index(typeNames, strings.ToUpper(name)); i > 0 {
		return Type(i), nil
	}
	return 0, fault.Unsupported("data type %.40q", name)
}

// String gives Pinot's name for the type.
func (t Type) String() string { return typeNames[t] }

// MarshalText gives Pinot's name for the type.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Stored is the type whose bytes t uses: INT for BOOLEAN, LONG for TIMESTAMP and STRING for JSON.
func (t Type) Stored() Type {
	switch t {
	case Boolean:
		return Int
	case Timestamp:
		return Long
	case JSON:
		return String
	}
	return t
}

// Width is the size of every value of the type, or 0 if sizes vary.
func (t Type) Width() int {
	switch t.Stored() {
	case Int, Float:
		return 4
	case Long, Double:
		return 8
	}
	return 0
}

// Valid reports whether value has a length that the type allows.
func (t Type) Valid(value []byte) bool {
	if t == BigDecimal {
		return len(value) > scaleSize
	}
	return t.Width() == 0 || len(value) == t.Width()
}
