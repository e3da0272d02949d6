package predicate

import (
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

type literalKind uint8

const (
	// litText is a quoted string, or text from outside SQL. It may spell a value of any type.
	litText literalKind = iota + 1
	litNumber
	litBoolean
	litNull
	litHex
	litDate
	litTimestamp
)

type literal struct {
	span
	kind literalKind
	text string
}

// exact converts a literal that must be one of the column's values.
func (l literal) exact(c Column, lake bool) (Value, error) {
	v, exact, err := l.floor(c, lake)
	if err == nil && (!exact || c.Type.isFloat() && isRoundedInteger(l.text, v.Float)) {
		err = l.misfit(c, "it lies between two of the values that the column can hold")
	}
	return v, err
}

// floor converts a literal to the greatest of the column's values that is not above it. Floats are rounded instead.
func (l literal) floor(c Column, lake bool) (v Value, exact bool, err error) {
	if err := l.checkKind(c, lake); err != nil {
		return v, false, err
	}
	exact, problem := true, ""
	switch c.Type {
	case Int, Long:
		v.Int, exact, problem = parseInteger(l.text, c.Type)
	case Float, Double:
		v.Float, problem = parseFloat(l.text, c.Type)
	case Decimal:
		d, ok := parseDecimal(l.text)
		if v.Bytes = d.append(nil); !ok {
			problem = notANumber
		}
	case Boolean:
		v.Int, problem = parseBoolean(l.text)
	case Timestamp:
		v.Int, exact, problem = parseTimestamp(l.text, c, lake)
	case Date:
		v.Int, problem = parseDate(l.text)
	case Bytes:
		if v.Bytes, err = hex.DecodeString(l.text); err != nil {
			problem = "write bytes as pairs of hex digits"
		}
	case UUID:
		id, err := uuid.Parse(l.text)
		if v.Bytes = id[:]; err != nil {
			problem = "it is not a UUID"
		}
	default:
		v.Bytes = []byte(l.text)
	}
	if problem != "" {
		return Value{}, false, l.misfit(c, problem)
	}
	return v, exact, nil
}

func (l literal) checkKind(c Column, lake bool) error {
	t := c.Type
	switch {
	case l.kind == litNull:
		return l.refuse(RuleNullLiteral, "a comparison with NULL is never true; write IS NULL or IS NOT NULL")
	case t == Opaque:
		return l.refuse(RuleColumnType, "column %q has a type that allows only IS NULL and IS NOT NULL", c.Name)
	case l.kind == litText,
		l.kind == litNumber && (t == Int || t == Long || t.isFloat() || t == Decimal || t == Boolean || t == Timestamp && !lake),
		l.kind == litBoolean && t == Boolean,
		l.kind == litHex && (t == Bytes || t == UUID),
		l.kind == litDate && (t == Date || t == Timestamp),
		l.kind == litTimestamp && t == Timestamp:
		return nil
	case l.kind == litNumber || l.kind == litBoolean && t.isText():
		return l.misfit(c, "put a value of that type in single quotes")
	}
	return l.misfit(c, "it is of another type")
}

func (l literal) misfit(c Column, problem string) error {
	return l.refuse(RuleLiteral, "a value does not fit column %q (%s): %s", c.Name, c.Type, problem)
}

const (
	notANumber = "it is not a plain number"
	outOfRange = "it is outside the type's range"
)

func parseInteger(text string, t Type) (n int64, exact bool, problem string) {
	n, err := strconv.ParseInt(text, 10, 64)
	exact = true
	if err != nil {
		d, ok := parseDecimal(text)
		if !ok {
			return 0, false, notANumber
		}
		var floor *big.Int
		if floor, exact = d.floor(); !floor.IsInt64() {
			return 0, false, outOfRange
		}
		n = floor.Int64()
	}
	if t == Int && n != int64(int32(n)) {
		return 0, false, outOfRange
	}
	return n, exact, ""
}

// hasOnlyNumerals is false for hex, NaN and underscores, all of which ParseFloat reads.
func hasOnlyNumerals(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return (c < '0' || c > '9') && !strings.ContainsRune("+-.eE", c) })
}

func parseFloat(text string, t Type) (float64, string) {
	switch text {
	case "Infinity", "+Infinity":
		return math.Inf(1), ""
	case "-Infinity":
		return math.Inf(-1), ""
	}
	if !hasOnlyNumerals(text) {
		return 0, notANumber
	}
	f, err := strconv.ParseFloat(text, floatBits(t))
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	switch {
	case math.IsInf(f, 0), err == nil && f == 0 && strings.ContainsAny(mantissa, "123456789"):
		return 0, outOfRange
	case err != nil:
		return 0, notANumber
	}
	return f, ""
}

func floatBits(t Type) int {
	if t == Float {
		return 32
	}
	return 64
}

// isRoundedInteger finds an integer, such as an id, that rounding has turned into its neighbour.
func isRoundedInteger(text string, f float64) bool {
	const alwaysExact = 1 << 24
	if math.Abs(f) < alwaysExact {
		return false
	}
	n, ok := new(big.Int).SetString(text, 10)
	return ok && new(big.Float).SetInt(n).Cmp(big.NewFloat(f)) != 0
}

func parseBoolean(text string) (int64, string) {
	switch strings.ToLower(text) {
	case "true", "1":
		return 1, ""
	case "false", "0":
		return 0, ""
	}
	return 0, "write true or false"
}

// comparison makes the leaf for `subject operator literal`, where the operator is =, <>, <, <=, > or >=.
func comparison(s subject, operator string, l literal, lake bool) (*node, error) {
	if operator == "=" || operator == "<>" {
		n, err := membership(s, []literal{l}, lake)
		if err == nil {
			n.negated = operator == "<>"
		}
		return n, err
	}
	n := &node{op: opRange, subject: s}
	return n, n.limit(operator, l, lake)
}

// limit sets one end of a range leaf.
func (n *node) limit(operator string, l literal, lake bool) error {
	v, exact, err := l.floor(n.result(), lake)
	if operator[0] == '>' {
		n.interval.low, n.interval.lowOpen = &v, operator == ">" || !exact
	} else {
		n.interval.high, n.interval.highOpen = &v, operator == "<" && exact
	}
	return err
}

func membership(s subject, literals []literal, lake bool) (*node, error) {
	var keys list
	c := s.result()
	for _, l := range literals {
		v, err := l.exact(c, lake)
		if err != nil {
			return nil, err
		}
		if keys.add(c.Type, v); len(keys.blob) > MaxKeyBytes {
			return nil, l.refuse(RuleTooLarge, "a list may hold at most %d MiB", MaxKeyBytes>>20)
		}
	}
	members, _ := newSet(order{c.Type, lake}, &keys)
	return &node{op: opIn, subject: s, set: members}, nil
}
