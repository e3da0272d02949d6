package predicate

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	// tokenWord is a keyword, function or column; tokenName is in quotes or has dots, and so is a column.
	tokenWord
	tokenName
	tokenLiteral
	// tokenList is all the items of an IN list.
	tokenList
	tokenSign
)

type token struct {
	span
	kind     tokenKind
	text     string
	literal  literalKind
	literals []literal
}

func (t token) is(text string) bool {
	return (t.kind == tokenSign || t.kind == tokenWord) && strings.EqualFold(t.text, text)
}

func (t token) asLiteral() literal { return literal{t.span, t.literal, t.text} }

// lexer reads Pinot's SQL: a backslash is an ordinary character, and double quotes make a name.
type lexer struct {
	sql string
	at  int
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func (l *lexer) peek(ahead int) byte {
	if l.at+ahead < len(l.sql) {
		return l.sql[l.at+ahead]
	}
	return 0
}

func (l *lexer) rune() rune {
	r, _ := utf8.DecodeRuneInString(l.sql[l.at:])
	return r
}

func (l *lexer) skipWhile(test func(rune) bool) {
	for l.at < len(l.sql) {
		r, size := utf8.DecodeRuneInString(l.sql[l.at:])
		if !test(r) {
			return
		}
		l.at += size
	}
}

func (l *lexer) skipBlanks() error {
	for {
		l.skipWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		switch {
		case l.peek(0) == '-' && l.peek(1) == '-':
			l.skipWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case l.peek(0) == '/' && l.peek(1) == '*':
			length := strings.Index(l.sql[l.at+2:], "*/")
			if length < 0 {
				return span{l.at, len(l.sql)}.refuse(RuleSyntax, "a comment is not closed")
			}
			l.at += length + 4
		default:
			return nil
		}
	}
}

func (l *lexer) next() (t token, err error) {
	if err := l.skipBlanks(); err != nil {
		return t, err
	}
	t.start = l.at
	switch c := l.peek(0); {
	case l.at == len(l.sql):
	case c == '\'':
		t.kind, t.literal = tokenLiteral, litText
		t.text, err = l.quoted()
	case c|0x20 == 'x' && l.peek(1) == '\'':
		l.at++
		t.kind, t.literal = tokenLiteral, litHex
		t.text, err = l.quoted()
	case l.atNumber():
		t.kind, t.literal = tokenLiteral, litNumber
		t.text, err = l.number()
	case l.atName():
		t.kind, t.text, err = l.name()
	default:
		t.kind, t.text = tokenSign, l.sign()
	}
	t.end = l.at
	return t, err
}

// quoted reads text between two of the character at hand, which stands for itself where it is doubled.
func (l *lexer) quoted() (string, error) {
	start, quote := l.at, l.sql[l.at:l.at+1]
	for {
		length := strings.Index(l.sql[l.at+1:], quote)
		if length < 0 {
			return "", span{start, len(l.sql)}.refuse(RuleSyntax, "a quote (%s) is not closed; a backslash does not escape one", quote)
		}
		if l.at += length + 2; l.peek(0) != quote[0] {
			return strings.ReplaceAll(l.sql[start+1:l.at-1], quote+quote, quote), nil
		}
	}
}

func (l *lexer) atNumber() bool {
	ahead := 0
	if l.peek(0) == '-' || l.peek(0) == '+' {
		ahead++
	}
	return isDigit(l.peek(ahead)) || l.peek(ahead) == '.' && isDigit(l.peek(ahead+1))
}

func (l *lexer) number() (string, error) {
	start := l.at
	digits := func(sign bool) {
		if sign && (l.peek(0) == '-' || l.peek(0) == '+') {
			l.at++
		}
		for isDigit(l.peek(0)) {
			l.at++
		}
	}
	if digits(true); l.peek(0) == '.' {
		l.at++
		digits(false)
	}
	if l.peek(0)|0x20 == 'e' && (isDigit(l.peek(1)) || (l.peek(1) == '-' || l.peek(1) == '+') && isDigit(l.peek(2))) {
		l.at++
		digits(true)
	}
	joins := func(r rune) bool { return strings.ContainsRune("-/:.", r) }
	isDate := joins(l.rune()) && isDigit(l.peek(1))
	if !isDate && !isWordRune(l.rune()) {
		return l.sql[start:l.at], nil
	}
	l.skipWhile(func(r rune) bool { return joins(r) || isWordRune(r) })
	if isDate {
		return "", span{start, l.at}.refuse(RuleLiteral, "this is not one number; put a date or time in single quotes")
	}
	return "", span{start, l.at}.refuse(RuleLiteral, "this is not a decimal number; put text and hex in single quotes")
}

func (l *lexer) atName() bool { return l.peek(0) == '"' || l.peek(0) == '`' || isWordRune(l.rune()) }

func (l *lexer) name() (tokenKind, string, error) {
	var parts []string
	kind := tokenWord
	for {
		if start := l.at; isWordRune(l.rune()) {
			l.skipWhile(isWordRune)
			parts = append(parts, l.sql[start:l.at])
		} else {
			part, err := l.quoted()
			if err != nil {
				return 0, "", err
			}
			kind, parts = tokenName, append(parts, part)
		}
		if after := (lexer{l.sql, l.at + 1}); l.peek(0) != '.' || !after.atName() {
			return kind, strings.Join(parts, "."), nil
		}
		kind = tokenName
		l.at++
	}
}

func (l *lexer) sign() string {
	start := l.at
	for _, sign := range []string{"<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "<<", ">>", "->", "::"} {
		if l.peek(0) == sign[0] && strings.HasPrefix(l.sql[start:], sign) {
			l.at += len(sign)
			return sign
		}
	}
	_, size := utf8.DecodeRuneInString(l.sql[start:])
	l.at += size
	return l.sql[start:l.at]
}

var (
	literalWords = map[string]literalKind{"TRUE": litBoolean, "FALSE": litBoolean, "NULL": litNull}
	typedWords   = map[string]literalKind{"DATE": litDate, "TIMESTAMP": litTimestamp}
)

// nextValue is next, but it takes TRUE, FALSE, NULL, DATE '…' and TIMESTAMP '…' for literals.
func (l *lexer) nextValue() (token, error) {
	t, err := l.next()
	if err != nil || t.kind != tokenWord {
		return t, err
	}
	word := strings.ToUpper(t.text)
	if kind, ok := literalWords[word]; ok {
		t.kind, t.literal = tokenLiteral, kind
	} else if kind, ok := typedWords[word]; ok {
		ahead := *l
		if text, err := ahead.next(); err == nil && text.literal == litText {
			*l = ahead
			t.kind, t.literal, t.text, t.end = tokenLiteral, kind, text.text, text.end
		}
	}
	return t, nil
}

// longList is where the rest of a list is counted first, as an item takes up to twenty times the memory of its text.
const longList = 1 << 20

// countItems counts the literals that follow, each after a comma, and reads nothing.
func (l *lexer) countItems(most int) (count int) {
	for ahead := *l; count < most; count++ {
		comma, err := ahead.next()
		if err != nil || !comma.is(",") {
			break
		}
		if item, err := ahead.nextValue(); err != nil || item.kind != tokenLiteral {
			break
		}
	}
	return count
}

// list reads the items of an IN list up to its closing parenthesis. If they are not all literals, it reads nothing.
func (l *lexer) list() (token, error) {
	ahead := *l
	var items []literal
	for {
		item, err := ahead.nextValue()
		if err != nil || item.kind != tokenLiteral {
			return token{}, err
		}
		if items = append(roomy(items), item.asLiteral()); len(items) == longList {
			more := ahead.countItems(MaxKeys)
			if longList+more > MaxKeys {
				return token{}, item.refuse(RuleTooLarge, "a list may hold at most %d items", MaxKeys)
			}
			items = slices.Grow(items, more+roomMargin)
		}
		after, err := ahead.next()
		switch {
		case err != nil:
			return token{}, err
		case after.is(")"):
			l.at = after.start
			return token{span: span{items[0].start, item.end}, kind: tokenList, literals: items}, nil
		case after.kind == tokenLiteral:
			return token{}, adjacentLiterals(after)
		case !after.is(","):
			return token{}, nil
		}
	}
}

func adjacentLiterals(second token) error {
	if strings.HasPrefix(second.text, "-") || strings.HasPrefix(second.text, "+") {
		return second.refuse(RuleOperator, "arithmetic is not supported; in a list, a comma is probably missing")
	}
	return second.refuse(RuleSyntax, "two values stand side by side; a comma is probably missing")
}

// tokenize ends its result with a tokenEnd.
func tokenize(sql string) ([]token, error) {
	var tokens []token
	l := lexer{sql: sql}
	for len(tokens) <= MaxTokens {
		var t token
		var err error
		if n := len(tokens); n >= 2 && tokens[n-2].is("IN") && tokens[n-1].is("(") {
			t, err = l.list()
		}
		if err == nil && t.kind != tokenList {
			t, err = l.nextValue()
		}
		if tokens = append(tokens, t); err != nil || t.kind == tokenEnd {
			return tokens, err
		}
	}
	return nil, tokens[MaxTokens].refuse(RuleTooLarge, "a clause may have at most %d words and signs; use IN or a key file", MaxTokens)
}
