package predicate

import (
	"bytes"
	"regexp"
	"strings"
)

type patternKind uint8

const (
	patternLike patternKind = iota + 1
	patternRegexp
	patternRegexpFold
	// The whole kinds must match all of a value, as inside JSON_MATCH.
	patternWhole
	patternWholeFold
)

// pattern is a LIKE pattern or a Java regular expression, with the meaning that it has in Pinot 1.5.
type pattern struct {
	kind   patternKind
	source string
	// portable means the same to Java and Go, but for $, and depends on no flag.
	portable string
	// Java's $ also matches before a final line break, of which CR LF is one and not two.
	plain, endingCRLF *regexp.Regexp
	// pieces is the lower-case text between the % signs, if this is a LIKE pattern of only ASCII text and %.
	pieces [][]byte
}

func newPattern(kind patternKind, source string) (*pattern, error) {
	if len(source) > MaxPatternLength {
		return nil, refuse(RuleTooLarge, "a pattern may be at most %d KiB long", MaxPatternLength>>10)
	}
	p := &pattern{kind: kind, source: source}
	java, err := source, error(nil)
	if kind == patternLike {
		if java, err = likeToJava(source); err != nil {
			return nil, err
		}
		if isPlainASCII([]byte(source)) && !strings.ContainsAny(source, `_\`) {
			p.pieces = bytes.Split([]byte(strings.ToLower(source)), []byte("%"))
		}
	}
	if p.portable, err = translateJava(java, kind != patternRegexp && kind != patternWhole); err != nil {
		return nil, err
	}
	compile := func(lineBreak string) (*regexp.Regexp, error) {
		if kind >= patternWhole {
			return regexp.Compile(`\A(?:` + p.portable + `)\z`)
		}
		return regexp.Compile(strings.ReplaceAll(p.portable, "$", lineBreak+`?\z`))
	}
	if p.plain, err = compile(lineBreaks.String()); err == nil {
		p.endingCRLF, err = compile(`(?:\r\n)`)
	}
	if err != nil {
		// The error quotes the pattern. What the translation leaves to fail is size.
		return nil, refuse(RulePattern, "the pattern is too large, or repeats something more than 1000 times")
	}
	return p, nil
}

func (p *pattern) matches(value []byte, scratch *[]byte) bool {
	switch {
	case p.pieces != nil && isPlainASCII(value):
		*scratch = appendASCIICase((*scratch)[:0], value, 'A')
		return matchPieces(p.pieces, *scratch)
	case bytes.HasSuffix(value, []byte("\r\n")):
		return p.endingCRLF.Match(value)
	}
	return p.plain.Match(value)
}

// isPlainASCII is true of text with neither a line break nor a character whose case is any trouble.
func isPlainASCII(text []byte) bool {
	for _, c := range text {
		if c >= 0x80 || c == '\n' || c == '\r' {
			return false
		}
	}
	return true
}

func matchPieces(pieces [][]byte, value []byte) bool {
	last := len(pieces) - 1
	value, ok := bytes.CutPrefix(value, pieces[0])
	if last == 0 {
		return ok && len(value) == 0
	}
	for i := 1; ok && i < last; i++ {
		_, value, ok = bytes.Cut(value, pieces[i])
	}
	return ok && bytes.HasSuffix(value, pieces[last])
}

// likeToJava gives an outer % no more work than to lift an anchor, which is how Pinot lets it cross line breaks.
func likeToJava(like string) (string, error) {
	body := []rune(strings.Trim(like, "%"))
	var java strings.Builder
	if !strings.HasPrefix(like, "%") {
		java.WriteByte('^')
	}
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '%':
			java.WriteString(".*")
		case c == '_':
			java.WriteByte('.')
		case c != '\\':
			java.WriteString(escapeRune(c))
		case i+1 < len(body) && (body[i+1] == '%' || body[i+1] == '_'):
			i++
			java.WriteString(escapeRune(body[i]))
		case i+1 == len(body) && strings.HasSuffix(like, "%"), i+1 < len(body) && strings.ContainsRune(`\^$.{}[]()*+?|`, body[i+1]):
			return "", refuse(RulePattern, "in LIKE, a backslash before a final %%, another backslash or a sign means "+
				"one thing in Pinot and another elsewhere; use REGEXP_LIKE")
		default:
			java.WriteString(escapeRune(c))
		}
	}
	if !strings.HasSuffix(like, "%") {
		java.WriteByte('$')
	}
	return java.String(), nil
}
