package predicate

import (
	"bytes"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// verdict is a test's result for one value. Zero means that it has not been tried.
type verdict uint8

const (
	pass verdict = iota + 1
	fail
	unknown
)

func verdictOf(passed bool) verdict {
	if passed {
		return pass
	}
	return fail
}

// passes applies a leaf's test, without its functions or its negation.
func (n *node) passes(o order, v Value, scratch *[]byte) bool {
	switch n.op {
	case opIn:
		return n.set.find(v, scratch) >= 0
	case opRange:
		return n.interval.contains(o, v)
	case opPattern:
		return n.pattern.matches(v.Bytes, scratch)
	default:
		return true
	}
}

// tester applies a leaf's functions and test to values, in one goroutine. It remembers its first failure.
type tester struct {
	leaf    *node
	order   order
	buffers [][]byte
	scratch []byte
	clues   clues
	decoder jx.Decoder
	json    jsonMatcher
	err     error
}

func newTester(leaf *node, lake bool) *tester {
	return &tester{
		leaf: leaf, order: order{leaf.result().Type, lake},
		buffers: make([][]byte, len(leaf.steps)), clues: cluesOf(leaf), json: jsonMatcher{filter: leaf.filter},
	}
}

func (t *tester) test(v Value) verdict {
	if t.clues.ruleOut(v.Bytes) {
		return fail
	}
	for i, s := range t.leaf.steps {
		if s.function != fnExtract {
			v = t.applyToText(s.function, v.Bytes, &t.buffers[i])
			continue
		}
		var found presence
		if v, found = s.extract.apply(&t.decoder, v.Bytes); found == missing && t.leaf.op == opNotNull {
			return fail
		} else if found != present {
			return unknown
		}
	}
	if t.leaf.op != opJSONMatch {
		return verdictOf(t.leaf.passes(t.order, v, &t.scratch))
	}
	result, err := t.json.match(&t.decoder, v.Bytes)
	if t.err == nil {
		t.err = err
	}
	return result
}

func (t *tester) applyToText(f function, text []byte, buffer *[]byte) Value {
	isASCII := !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
	switch {
	case f == fnTrim:
		return Value{Bytes: bytes.Trim(text, " ")}
	case f == fnLength && (isASCII || t.order.lake):
		return Value{Int: int64(utf8.RuneCount(text))}
	case f == fnLength:
		return Value{Int: int64(len(utf16.Encode(bytes.Runes(text))))}
	case f == fnLower && isASCII:
		*buffer = appendASCIICase((*buffer)[:0], text, 'A')
	case isASCII:
		*buffer = appendASCIICase((*buffer)[:0], text, 'a')
	case f == fnLower:
		*buffer = cases.Lower(language.Und).Bytes(text)
	default:
		*buffer = cases.Upper(language.Und).Bytes(text)
	}
	return Value{Bytes: *buffer}
}

// appendASCIICase changes the case of the 26 letters that begin with first.
func appendASCIICase(dst, text []byte, first byte) []byte {
	for _, c := range text {
		if c-first < 26 {
			c ^= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}
