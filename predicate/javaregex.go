package predicate

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxTranslation bounds a translated pattern, in which a class such as \p{L} is spelt out.
const maxTranslation = 2 << 20

// javaRegex rewrites a Java regular expression with every class, flag and case spelt out, so that Go's linear-time
// engine and any version of Pinot read it as Pinot 1.5 reads the original. What cannot be so written is refused.
// After the first failure, rest is empty.
type javaRegex struct {
	rest  string
	out   strings.Builder
	flags regexFlags
	// ended says that a $ has been passed. Go cannot look ahead, so nothing may follow it.
	ended bool
	err   error
}

type regexFlags struct{ ignoreCase, unicodeCase, dotAll bool }

func translateJava(source string, ignoreCase bool) (string, error) {
	j := &javaRegex{rest: unquote(source), flags: regexFlags{ignoreCase: ignoreCase, unicodeCase: ignoreCase}}
	if j.alternatives(0); j.rest != "" {
		j.invalid("a ) has no (")
	}
	return j.out.String(), j.err
}

var quotation = regexp.MustCompile(`(?s)\\Q(.*?)(?:\\E|\z)|\\.`)

// unquote replaces each \Q…\E with escapes.
func unquote(source string) string {
	return quotation.ReplaceAllStringFunc(source, func(match string) string {
		quoted, ok := strings.CutPrefix(match, `\Q`)
		if !ok {
			return match
		}
		var escaped strings.Builder
		for _, r := range strings.TrimSuffix(quoted, `\E`) {
			escaped.WriteString(`\x{` + strconv.FormatInt(int64(r), 16) + `}`)
		}
		return escaped.String()
	})
}

func (j *javaRegex) fail(format, what string) {
	if j.rest = ""; j.err == nil {
		j.err = refuse(RulePattern, format, what)
	}
}

func (j *javaRegex) invalid(why string) { j.fail("the pattern is not valid: %s", why) }

func (j *javaRegex) unsupported(what string) {
	j.fail("the pattern has %s, which is not supported", what)
}

func (j *javaRegex) take(prefix string) (found bool) {
	j.rest, found = strings.CutPrefix(j.rest, prefix)
	return found
}

// takeMatch needs an expression that is anchored at its start.
func (j *javaRegex) takeMatch(re *regexp.Regexp) []string {
	m := re.FindStringSubmatch(j.rest)
	if m != nil {
		j.rest = j.rest[len(m[0]):]
	}
	return m
}

func (j *javaRegex) takeRune() rune {
	r, size := utf8.DecodeRuneInString(j.rest)
	if j.rest = j.rest[size:]; size == 0 {
		j.invalid("it ends too soon")
	}
	return r
}

func (j *javaRegex) alternatives(depth int) {
	anyEnded := false
	for j.rest != "" && j.rest[0] != ')' {
		switch {
		case j.take("|"):
			j.out.WriteByte('|')
			anyEnded, j.ended = anyEnded || j.ended, false
		case j.ended:
			j.unsupported("something after $")
		case depth > MaxDepth || j.out.Len() > maxTranslation:
			j.unsupported("too many groups or classes")
		default:
			j.quantifier(j.atom(depth))
		}
	}
	j.ended = j.ended || anyEnded
}

var (
	quantifier = regexp.MustCompile(`^(?:[*+?]|\{(0|[1-9]\d*)(?:,(0|[1-9]\d*)?)?\})([?+]?)`)
	groupStart = regexp.MustCompile(`^\((?:\?<[A-Za-z][A-Za-z0-9]*>|\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)]))?`)
	codeEscape = regexp.MustCompile(`^(?:x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4})|0([0-3][0-7]{2}|[0-7]{1,2}))`)
	property   = regexp.MustCompile(`^([pP])(?:\{(\w+)\}|(\w))`)
)

func (j *javaRegex) quantifier(repeatable bool) {
	switch m := j.takeMatch(quantifier); {
	case m == nil:
	case m[3] == "+":
		j.unsupported("a possessive quantifier")
	case !repeatable || j.ended:
		j.unsupported("a repeated anchor or flag")
	default:
		j.out.WriteString(m[0])
	}
}

func (j *javaRegex) atom(depth int) (repeatable bool) {
	switch {
	case j.rest[0] == '(':
		return j.group(depth)
	case j.take("^"), j.take(`\A`):
		j.out.WriteString(`\A`)
		return false
	case j.take(`\z`):
		j.out.WriteString(`\z`)
		return false
	case j.take("$"), j.take(`\Z`):
		j.out.WriteByte('$')
		j.ended = true
		return false
	case strings.ContainsRune("*+?{", rune(j.rest[0])):
		j.invalid("a quantifier is malformed or has nothing to repeat")
	case j.take("."):
		excluded := lineBreaks
		if j.flags.dotAll {
			excluded = nil
		}
		j.out.WriteString(excluded.complement().String())
	case j.take("["):
		j.out.WriteString(j.class().String())
	default:
		r, class := j.character()
		if class == nil {
			class = j.span(r, r)
		}
		j.out.WriteString(class.String())
	}
	return true
}

func (j *javaRegex) group(depth int) (repeatable bool) {
	outer := j.flags
	m := j.takeMatch(groupStart)
	if m[0] == "(" && strings.HasPrefix(j.rest, "?") {
		j.unsupported("a look-ahead, look-behind or atomic group")
	}
	for i, letters := range m[1:3] {
		for _, letter := range letters {
			switch letter {
			case 'i':
				j.flags.ignoreCase = i == 0
			case 'u':
				j.flags.unicodeCase = i == 0
			case 's':
				j.flags.dotAll = i == 0
			default:
				j.unsupported("a flag other than i, s and u")
			}
		}
	}
	if m[3] == ")" {
		return false
	}
	j.out.WriteString("(?:")
	if j.alternatives(depth + 1); !j.take(")") {
		j.invalid("a ( is not closed")
	}
	j.out.WriteByte(')')
	j.flags = outer
	return true
}

func (j *javaRegex) class() runeSet {
	var members runeSet
	negated := j.take("^")
	for first := true; j.err == nil && (first || !j.take("]")); first = false {
		if members = append(members, j.classItem()...); len(members) > MaxPatternLength {
			members = members.merged()
		}
	}
	if negated {
		return members.complement()
	}
	return members
}

func (j *javaRegex) classItem() runeSet {
	member := func() (rune, runeSet) {
		if strings.HasPrefix(j.rest, "[") || strings.HasPrefix(j.rest, "&&") {
			j.unsupported("a class within a class, or &&")
		}
		return j.character()
	}
	low, class := member()
	if class != nil {
		return class
	}
	if strings.HasPrefix(j.rest, "-]") || !j.take("-") {
		return j.span(low, low)
	}
	high, class := member()
	if class != nil || high < low {
		j.invalid("a range runs backwards or ends in a class")
	}
	return j.span(low, high)
}

func (j *javaRegex) span(low, high rune) runeSet {
	if j.flags.ignoreCase {
		return withCases(low, high, j.flags.unicodeCase)
	}
	return runeSet{{low, high}}
}

var controlEscapes = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f', 'a': '\a', 'e': 0x1B}

// character reads one character, or an escape that stands for a class.
func (j *javaRegex) character() (rune, runeSet) {
	if !j.take(`\`) {
		return j.takeRune(), nil
	}
	if m := j.takeMatch(codeEscape); m != nil {
		code, err := strconv.ParseInt(m[1]+m[2]+m[3], 16, 32)
		if err != nil {
			code, err = strconv.ParseInt(m[4], 8, 32)
		}
		if err != nil || code > unicode.MaxRune || utf16.IsSurrogate(rune(code)) {
			j.unsupported("the code of a surrogate or of no character")
		}
		return rune(code), nil
	}
	if m := j.takeMatch(property); m != nil {
		return 0, oppositeIf(m[1] == "P", j.property(m[2]+m[3]))
	}
	switch r := j.takeRune(); {
	case r >= utf8.RuneSelf || !isLetter(byte(r)) && !isDigit(byte(r)):
		return r, nil
	case controlEscapes[r] != 0:
		return controlEscapes[r], nil
	case javaClasses[r|0x20] != nil:
		return 0, oppositeIf(r < 'a', javaClasses[r|0x20])
	case r == 'b' || r == 'B':
		j.unsupported(`a word boundary, whose meaning depends on the version of Java; write (^|\W) or (\W|$)`)
	default:
		j.unsupported("a back reference or an escape of a rare kind")
	}
	return 0, nil
}

func (j *javaRegex) property(name string) runeSet {
	// What these match when case is ignored has changed between versions of Java.
	if j.flags.ignoreCase && strings.Contains(" Lower Upper Lu Ll Lt ", " "+name+" ") {
		j.unsupported("a class of one case where case is ignored")
	}
	if class, ok := posixClasses[name]; ok {
		return class
	}
	if table, ok := unicode.Categories[name]; ok && name[0] != 'C' {
		return categorySet(table)
	}
	j.unsupported("a property other than a POSIX class or a general category")
	return nil
}

func oppositeIf(opposite bool, s runeSet) runeSet {
	if opposite {
		return s.complement()
	}
	return s
}
