package predicate

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// extraction is the arguments of JSON_EXTRACT_SCALAR.
type extraction struct {
	source   string
	path     []pathStep
	result   Type
	fallback *Value
}

// pathStep is an array's index, or an object's key if the index is negative.
type pathStep struct {
	key   string
	index int
}

var pathPart = regexp.MustCompile(`^(?:\.([^.\[\]()*?'"\\\s]+)|\['([^'\\]*)'\]|\["([^"\\]*)"\]|\[(\d{1,9})\])`)

func newExtraction(path string, result Type) (*extraction, error) {
	e := &extraction{source: path, result: result}
	rest, ok := strings.CutPrefix(path, "$")
	for ok = ok && len(path) <= MaxPatternLength; ok && rest != ""; {
		m := pathPart.FindStringSubmatch(rest)
		if ok = m != nil; ok {
			index, err := strconv.Atoi(m[4])
			if err != nil {
				index = -1
			}
			e.path, rest = append(e.path, pathStep{m[1] + m[2] + m[3], index}), rest[len(m[0]):]
		}
	}
	if !ok {
		return nil, refuse(RuleJSON, `a path is $ followed by .key, ["key"] and [0]; for any element of an array, use JSON_MATCH`)
	}
	return e, nil
}

func bindExtraction(column string, arguments []literal) (*extraction, error) {
	if err := requireText("the path and type of JSON_EXTRACT_SCALAR", arguments[:2]...); err != nil {
		return nil, err
	}
	result, _ := TypeNamed(arguments[1].text)
	if result < Int || result > Timestamp && result != String {
		return nil, arguments[1].refuse(RuleFunction,
			"JSON_EXTRACT_SCALAR gives STRING, INT, LONG, FLOAT, DOUBLE, BIG_DECIMAL, BOOLEAN or TIMESTAMP; for arrays, use JSON_MATCH")
	}
	e, err := newExtraction(arguments[0].text, result)
	if err != nil || len(arguments) == 2 {
		return e, arguments[0].mark(err)
	}
	fallback, err := arguments[2].exact(Column{Name: column, Type: result}, false)
	e.fallback = &fallback
	return e, err
}

// presence is what a function gives.
type presence uint8

const (
	present presence = iota
	missing
	// unreadable is a value of another type, on which Pinot fails. It is not null, and equal to nothing.
	unreadable
)

func (e *extraction) apply(document []byte) (Value, presence) {
	var found gjson.Result
	if text := string(document); gjson.Valid(text) {
		found = gjson.Parse(text)
	}
	for _, step := range e.path {
		found = step.within(found)
	}
	switch {
	case found.Type != gjson.Null:
		if v, ok := convertJSON(found, e.result); ok {
			return v, present
		}
		return Value{}, unreadable
	case e.fallback != nil:
		return *e.fallback, present
	}
	return Value{}, missing
}

func (s pathStep) within(parent gjson.Result) (child gjson.Result) {
	if s.index < 0 && parent.IsObject() || s.index >= 0 && parent.IsArray() {
		parent.ForEach(func(key, value gjson.Result) bool {
			if s.index < 0 && key.Str != s.key || s.index >= 0 && int(key.Num) != s.index {
				return true
			}
			// Of two equal keys the last counts, as in Pinot, so the search goes on if the rest could spell this one.
			// The rest is searched only once, or a document of many equal keys would take quadratic time.
			repeated, rest := child.Exists(), parent.Raw[value.Index-parent.Index:]
			child = value
			return s.index < 0 && (repeated || strings.Contains(rest, s.key) || strings.Contains(rest, `\`))
		})
	}
	return child
}

func convertJSON(found gjson.Result, t Type) (Value, bool) {
	text := found.Raw
	if found.Type == gjson.String {
		text = found.Str
	} else if t == String {
		return Value{Bytes: appendJSON(nil, found, 0)}, true
	}
	l := literal{kind: litText, text: text}
	if t == Timestamp {
		t = Long
	}
	v, exact, err := l.floor(Column{Type: t}, false)
	if err != nil || !exact && found.Type != gjson.Number {
		return Value{}, false
	}
	if !exact && v.Int < 0 {
		v.Int++ // Java cuts a fraction off towards zero.
	}
	return v, true
}

// appendJSON writes a value as Pinot does: with no spaces, and with numbers and escapes in their usual form.
func appendJSON(dst []byte, value gjson.Result, depth int) []byte {
	switch {
	case value.Type == gjson.String:
		return appendJSONString(dst, value.Str)
	case value.Type == gjson.Number:
		if d, ok := parseDecimal(value.Raw); ok && isJSONInteger(value.Raw) {
			return append(dst, d.String()...)
		} else if ok {
			return append(dst, d.reduced().String()...)
		}
	case value.Type == gjson.JSON && depth < maxJSONDepth:
		dst = append(dst, value.Raw[0])
		start := len(dst)
		value.ForEach(func(key, member gjson.Result) bool {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			if value.IsObject() {
				dst = append(appendJSONString(dst, key.Str), ':')
			}
			dst = appendJSON(dst, member, depth+1)
			return true
		})
		return append(dst, value.Raw[0]+2) // ] and } come two after [ and {.
	}
	return append(dst, value.Raw...)
}

func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else if c < ' ' {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func isJSONInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

// javaNumber spells a number as a JSON index does: an integer in full, and any other as Java prints a double.
func javaNumber(number string) string {
	if size := strings.TrimPrefix(number, "-"); size != "" && size[0] != '0' && len(number) <= maxDigits &&
		!strings.ContainsFunc(size, func(c rune) bool { return c < '0' || c > '9' }) {
		return number // It is in that spelling already.
	}
	if isJSONInteger(number) {
		if d, ok := parseDecimal(number); ok {
			return d.String()
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it.
		exponent = "E" + strconv.Itoa(power)
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}
