package predicate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// runeSet is a character class, as inclusive ranges in any order.
type runeSet [][2]rune

// runesOf reads pairs of first and last characters.
func runesOf(pairs string) runeSet {
	var s runeSet
	for pair := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, [2]rune(pair))
	}
	return s
}

var (
	lineBreaks = runesOf("\n\n\r\r\u0085\u0085\u2028\u2029")
	// javaClasses are the escapes such as \d, whose capitals are their opposites.
	javaClasses = map[rune]runeSet{
		'd': runesOf("09"), 'w': runesOf("09AZaz__"), 's': runesOf("\t\r  "),
		'v': runesOf("\n\r\u0085\u0085\u2028\u2029"),
		'h': runesOf("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000"),
	}
	posixClasses = map[string]runeSet{
		"Lower": runesOf("az"), "Upper": runesOf("AZ"), "Alpha": runesOf("AZaz"), "Digit": runesOf("09"),
		"Alnum": runesOf("09AZaz"), "Punct": runesOf("!/:@[`{~"), "Graph": runesOf("!~"), "Print": runesOf(" ~"),
		"Blank": runesOf("\t\t  "), "Cntrl": runesOf("\x00\x1f\x7f\x7f"), "XDigit": runesOf("09AFaf"),
		"Space": runesOf("\t\r  "), "ASCII": runesOf("\x00\x7f"),
	}
)

func categorySet(table *unicode.RangeTable) runeSet {
	var s runeSet
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, [2]rune{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			s = append(s, [2]rune{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return s
}

func (s runeSet) merged() runeSet {
	var merged runeSet
	for _, r := range slices.SortedFunc(slices.Values(s), func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) }) {
		if last := len(merged) - 1; last >= 0 && r[0] <= merged[last][1]+1 {
			merged[last][1] = max(merged[last][1], r[1])
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (s runeSet) complement() runeSet {
	var others runeSet
	next := rune(0)
	for _, r := range s.merged() {
		if r[0] > next {
			others = append(others, [2]rune{next, r[0] - 1})
		}
		next = r[1] + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, [2]rune{next, unicode.MaxRune})
	}
	return others
}

// String spells the class so that Java and Go read it alike.
func (s runeSet) String() string {
	s = s.merged()
	switch {
	case len(s) == 0:
		return `[^\x00-\x{10FFFF}]`
	case len(s) == 1 && s[0][0] == s[0][1]:
		return escapeRune(s[0][0])
	}
	var text strings.Builder
	text.WriteByte('[')
	if s[len(s)-1][1] == unicode.MaxRune && len(s) > 1 {
		text.WriteByte('^')
		s = s.complement()
	}
	for _, r := range s {
		if text.WriteString(escapeRune(r[0])); r[1] > r[0] {
			text.WriteString("-" + escapeRune(r[1]))
		}
	}
	return text.String() + "]"
}

func escapeRune(r rune) string {
	switch {
	case r < utf8.RuneSelf && (isLetter(byte(r)) || isDigit(byte(r))):
		return string(r)
	case r <= 0xFF:
		return fmt.Sprintf(`\x%02X`, r)
	}
	return fmt.Sprintf(`\x{%X}`, r)
}

// casedRune is a character with its capital, and with that capital's small letter, by which Java compares it.
type casedRune struct{ r, upper, folded rune }

var casedRunes = sync.OnceValue(func() []casedRune {
	var all []casedRune
	for _, cases := range unicode.CaseRanges {
		for r := rune(cases.Lo); r <= rune(cases.Hi); r++ {
			all = append(all, casedRune{r, unicode.ToUpper(r), unicode.ToLower(unicode.ToUpper(r))})
		}
	}
	return all
})

// withCases adds the characters that Java lets match the range when it ignores case, in ASCII alone or in Unicode.
func withCases(low, high rune, inUnicode bool) runeSet {
	s := runeSet{{low, high}}
	within := func(r rune) bool { return low <= r && r <= high }
	if !inUnicode {
		for r := 'A'; r <= 'Z'; r++ {
			if within(r) || within(r|0x20) {
				s = append(s, [2]rune{r, r}, [2]rune{r | 0x20, r | 0x20})
			}
		}
		return s
	}
	folded := unicode.ToLower(unicode.ToUpper(low))
	for _, c := range casedRunes() {
		if within(c.upper) || within(c.folded) || low == high && (c.folded == folded || c.r == folded) {
			s = append(s, [2]rune{c.r, c.r})
		}
	}
	return s
}
