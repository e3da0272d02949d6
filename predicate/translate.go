package predicate

import (
	"errors"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"vitess.io/vitess/go/vt/sqlparser"
)

// clause is a user's SQL, parsed by Vitess. Vitess reads MySQL's dialect, so it is given only the grammar: each name
// and literal is replaced by its token's number, and every other token is on an allow-list.
type clause struct {
	tokens []token
	expr   sqlparser.Expr
}

var vitess = sync.OnceValues(func() (*sqlparser.Parser, error) { return sqlparser.New(sqlparser.Options{}) })

var grammar = []string{"AND", "OR", "NOT", "IN", "IS", "LIKE", "BETWEEN", "(", ")", ",", "=", "<>", "!=", "<", "<=", ">", ">="}

type objection struct{ rule, message string }

// objections are to words and signs that are not a column's name where they stand.
var objections = func() map[string]objection {
	all := map[string]objection{}
	for words, o := range map[string]objection{
		"JOIN INNER LEFT RIGHT FULL CROSS NATURAL": {RuleJoin, "JOIN is not allowed: a purge reads one table"},
		"GROUP":        {RuleGroupBy, "GROUP BY is not allowed: give only the condition on rows"},
		"HAVING":       {RuleHaving, "HAVING is not allowed: give only the condition on rows"},
		"DISTINCT":     {RuleDistinct, "DISTINCT is not allowed: give only the condition on rows"},
		"ORDER":        {RuleOrderBy, "ORDER BY is not allowed: give only the condition on rows"},
		"LIMIT":        {RuleLimit, "LIMIT is not allowed: a purge takes every matching row"},
		"OFFSET FETCH": {RuleLimit, "@ is not allowed, nor is LIMIT: a purge takes every matching row"},
		"UNION INTERSECT EXCEPT FROM WHERE OPTION WINDOW QUALIFY INTO FOR AS":                              {RuleTrailingClause, "@ is not allowed: give only the condition on rows"},
		"DELETE UPDATE INSERT DROP SET WITH EXPLAIN":                                                       {RuleSelect, "give only the condition after WHERE, not a @ statement"},
		"CASE INTERVAL ESCAPE ILIKE RLIKE REGEXP SIMILAR XOR DIV MOD COLLATE ANY ALL SOME ARRAY SYMMETRIC": {RuleOperator, "@ is not supported"},
		"CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIME LOCALTIMESTAMP":                             {RuleNotDeterministic, "@ changes while a purge runs; write the time itself"},
		"+ - * / % ^ & | ~ << >> -> :: <=> [ ]":                                                            {RuleOperator, "the operator @ is not supported"},
		"||":                                                                                               {RuleOperator, "|| joins strings, which is not supported; for either condition, write OR"},
		"&&":                                                                                               {RuleOperator, "&& is not supported; write AND"},
		"!":                                                                                                {RuleOperator, "! is not supported; write NOT"},
		"==":                                                                                               {RuleOperator, "== is not supported; write ="},
		"#":                                                                                                {RuleSyntax, "# does not start a comment; write --"},
		"‘ ’ “ ”":                                                                                          {RuleSyntax, "this is a typographic quote; put values in ' and names in \""},
		";":                                                                                                {RuleSecondStatement, "only one statement is allowed"},
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = objection{o.rule, strings.ReplaceAll(o.message, "@", word)}
		}
	}
	return all
}()

// parseClause takes isColumn to tell a column from a keyword of the same name.
func parseClause(sql string, isColumn func(string) bool) (*clause, error) {
	if len(sql) > MaxLength {
		return nil, refuse(RuleTooLarge, "a clause may be at most %d MiB long; use a key file", MaxLength>>20)
	}
	if !utf8.ValidString(sql) {
		return nil, refuse(RuleSyntax, "the clause is not UTF-8 text")
	}
	tokens, err := tokenize(sql)
	if err != nil {
		return nil, err
	}
	if tokens = tokens[:len(tokens)-1]; len(tokens) > 0 && tokens[0].is("WHERE") {
		tokens = tokens[1:]
	}
	if last := len(tokens) - 1; last >= 0 && tokens[last].is(";") {
		tokens = tokens[:last]
	}
	if len(tokens) == 0 {
		return nil, refuse(RuleEmpty, "the clause is empty, and would select every row")
	}
	c := &clause{tokens: tokens}
	if err := c.checkDepth(); err != nil {
		return nil, err
	}
	text, starts := []byte("select 1 from t where"), make([]int, len(tokens))
	for i := range tokens {
		spelling, err := c.translate(i, isColumn)
		if err != nil {
			return nil, err
		}
		starts[i] = len(text) + 1
		text = append(append(text, ' '), spelling...)
	}
	return c, c.parse(string(text), starts)
}

func (c *clause) parse(text string, starts []int) error {
	parser, err := vitess()
	if err != nil {
		return err
	}
	statement, err := parser.ParseStrictDDL(text)
	if query, ok := statement.(*sqlparser.Select); ok && err == nil && query.Where != nil {
		c.expr = query.Where.Expr
		return nil
	}
	at := len(starts)
	if position, ok := errors.AsType[sqlparser.PositionedErr](err); ok {
		at = sort.SearchInts(starts, position.Pos-1)
	}
	return c.tokens[max(at-1, 0)].refuse(RuleSyntax, "the clause is incomplete or not valid SQL here")
}

func (c *clause) token(i int) token {
	if i < 0 || i >= len(c.tokens) {
		return token{}
	}
	return c.tokens[i]
}

func (c *clause) checkDepth() error {
	depth, nots := 0, 0
	for _, t := range c.tokens {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
		if nots++; !t.is("NOT") {
			nots = 0
		}
		if depth+nots > MaxDepth {
			return t.refuse(RuleTooLarge, "parentheses and NOT may nest at most %d deep", MaxDepth)
		}
	}
	return nil
}

func (c *clause) translate(i int, isColumn func(string) bool) (string, error) {
	t, before, number := c.tokens[i], c.token(i-1), strconv.Itoa(i)
	afterIs := before.is("IS") || before.is("NOT") && c.token(i-2).is("IS")
	switch {
	case t.kind == tokenName:
		return "c" + number, nil
	case afterIs && (t.literal == litNull || t.literal == litBoolean):
		return t.text, nil
	case afterIs && t.is("DISTINCT"):
		return "", t.refuse(RuleOperator, "IS DISTINCT FROM is not supported; write a <> 1 OR a IS NULL")
	case t.kind == tokenLiteral && before.kind == tokenLiteral,
		t.literal == litNumber && !isDigit(t.text[0]) && c.endsOperand(i-1):
		return "", adjacentLiterals(t)
	case t.kind == tokenLiteral, t.kind == tokenList:
		return number, nil
	case slices.ContainsFunc(grammar, t.is):
		return t.text, nil
	}
	return c.translateOther(i, isColumn)
}

func (c *clause) endsOperand(i int) bool {
	t := c.token(i)
	return t.is(")") || t.kind != tokenEnd && t.kind != tokenSign && !slices.ContainsFunc(grammar, t.is)
}

func (c *clause) translateOther(i int, isColumn func(string) bool) (string, error) {
	t, number := c.tokens[i], strconv.Itoa(i)
	isOperand := t.kind == tokenWord && !c.endsOperand(i-1)
	o, objected := objections[strings.ToUpper(t.text)]
	switch {
	case t.is("SELECT") && i == 0:
		return "", t.refuse(RuleSelect, "give only the condition after WHERE, not a full SELECT")
	case t.is("SELECT"), t.is("EXISTS") && c.token(i+1).is("("):
		return "", t.refuse(RuleSubquery, "a subquery is not allowed; save its result as a key file")
	case isOperand && c.token(i+1).is("(") && !objected:
		return "f" + number, checkFunction(t)
	case isOperand && isColumn(t.text):
		return "c" + number, nil
	case objected:
		return "", t.refuse(o.rule, "%s", o.message)
	case t.kind == tokenSign:
		return "", t.refuse(RuleSyntax, "this character has no meaning here")
	}
	return "c" + number, nil
}

// functionName is in Pinot's canonical form, which ignores case and underscores.
func functionName(t token) string { return strings.ReplaceAll(strings.ToUpper(t.text), "_", "") }

func checkFunction(t token) error {
	name := functionName(t)
	hasPrefix := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch name {
	case "LOWER", "UPPER", "TRIM", "LENGTH", "JSONEXTRACTSCALAR", "JSONMATCH", "REGEXPLIKE":
		return nil
	case "NOW", "AGO", "RAND", "RANDOM", "UUID", "SYSDATE", "CURDATE", "GETDATE", "UNIXTIMESTAMP":
		return t.refuse(RuleNotDeterministic, "%s changes while a purge runs; write the value itself", strings.ToUpper(t.text))
	}
	if slices.Contains([]string{"COUNT", "SUM", "MIN", "MAX", "AVG", "MODE", "MINMAXRANGE"}, strings.TrimSuffix(name, "MV")) ||
		hasPrefix("DISTINCT", "PERCENTILE", "STDDEV", "VARPOP", "VARSAMP") {
		return t.refuse(RuleAggregate, "an aggregate is not allowed: the condition must hold for each row alone")
	}
	return t.refuse(RuleFunction, "%.40s is not supported; the functions are LOWER, UPPER, TRIM, LENGTH, REGEXP_LIKE, "+
		"JSON_EXTRACT_SCALAR and JSON_MATCH", strings.ToUpper(t.text))
}
