package predicate

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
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

func (e *extraction) apply(d *jx.Decoder, document []byte) (Value, presence) {
	d.ResetBytes(document)
	if found, err := follow(d, e.path); isWholeJSON(d, err) && found != nil && found.Type() != jx.Null {
		d.ResetBytes(found)
		if v, ok := convertJSON(d, e.result); ok {
			return v, present
		}
		return Value{}, unreadable
	}
	if e.fallback != nil {
		return *e.fallback, present
	}
	return Value{}, missing
}

// follow reads a whole value, and gives the part at the path, if any. Of two equal keys the last counts, as in Pinot.
func follow(d *jx.Decoder, path []pathStep) (found jx.Raw, err error) {
	kind := d.Next()
	if len(path) == 0 {
		return d.Raw()
	}
	step, index := path[0], -1
	member := func(wanted bool) (err error) {
		if !wanted {
			return d.Skip()
		}
		found, err = follow(d, path[1:])
		return err
	}
	switch {
	case kind == jx.Object && step.index < 0:
		err = d.ObjBytes(func(_ *jx.Decoder, key []byte) error { return member(string(key) == step.key) })
	case kind == jx.Array && step.index >= 0:
		err = d.Arr(func(*jx.Decoder) error { index++; return member(index == step.index) })
	default:
		err = d.Skip()
	}
	return found, err
}

func convertJSON(d *jx.Decoder, t Type) (Value, bool) {
	kind := d.Next()
	if t == String && kind != jx.String {
		text, err := appendJSON(nil, d)
		return Value{Bytes: text}, err == nil
	}
	text, err := jsonText(d)
	if t == String || err != nil {
		return Value{Bytes: text}, err == nil
	}
	if t == Timestamp {
		t = Long
	}
	v, exact, err := literal{kind: litText, text: string(text)}.floor(Column{Type: t}, false)
	if err != nil || !exact && kind != jx.Number {
		return Value{}, false
	}
	if !exact && v.Int < 0 {
		v.Int++ // Java cuts a fraction off towards zero.
	}
	return v, true
}
