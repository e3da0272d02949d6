package predicate

import (
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

const (
	noteLike       = "LIKE ignores case."
	noteRegexp     = "REGEXP_LIKE minds case unless it is given 'i', and finds its pattern anywhere in the value."
	noteNulls      = "A null matches neither a comparison nor its opposite; only IS NULL selects it."
	noteMultiValue = "A multi-value column matches if any of its values does; <>, NOT IN and NOT match if none does."
	noteQuotes     = "Four quotes in a literal stand for two, as in standard SQL; Pinot's single-stage engine reads them as one."
	noteExtract    = "JSON_EXTRACT_SCALAR without a default is null where the path is missing."
)

// Parse reads a condition in Pinot's SQL, with or without the word WHERE. A refusal is an *Error.
func Parse(sql string, schema Schema) (*Predicate, error) {
	c, err := parseClause(sql, func(name string) bool { return len(schema.named(name)) > 0 })
	if err != nil {
		return nil, err
	}
	b := binder{clause: c, schema: schema}
	root, err := b.bind(c.expr, false)
	if err != nil {
		return nil, err
	}
	return &Predicate{root: root, lake: schema.Lake, notes: b.notes}, nil
}

// binder turns a clause into a typed tree.
type binder struct {
	*clause
	schema Schema
	notes  []string
}

func (b *binder) note(applies bool, note string) {
	if applies {
		b.notes = appendNew(b.notes, note)
	}
}

func (b *binder) bind(expr sqlparser.Expr, negated bool) (*node, error) {
	if not, ok := expr.(*sqlparser.NotExpr); ok {
		return b.bind(not.Expr, !negated)
	}
	op, exprs := operands(expr)
	if op == 0 {
		return b.bindCondition(expr, negated)
	}
	children := make([]*node, len(exprs))
	for i, operand := range exprs {
		var err error
		if children[i], err = b.bind(operand, negated); err != nil {
			return nil, err
		}
	}
	if (op == opAnd) == negated {
		return join(opOr, children), nil
	}
	return join(opAnd, children), nil
}

func (b *binder) bindCondition(expr sqlparser.Expr, negated bool) (*node, error) {
	c, err := b.condition(expr)
	if err != nil {
		return nil, err
	}
	s, err := b.subject(c.operand, c.operator != "")
	if err != nil {
		return nil, err
	}
	n, err := b.leaf(s, c)
	if err != nil {
		return nil, err
	}
	n.negated = n.negated != (negated != c.negated)
	if n.negated && (c.operator == "IS TRUE" || c.operator == "IS FALSE") {
		return join(opOr, []*node{n, {op: opNotNull, subject: s, negated: true}}), nil
	}
	b.note(n.op != opNotNull && n.negated, noteNulls)
	b.note(n.op != opNotNull && s.column.MultiValue, noteMultiValue)
	b.note(n.op != opJSONMatch && slices.ContainsFunc(c.literals, func(l literal) bool { return strings.Contains(l.text, "''") }), noteQuotes)
	return n, nil
}

func (b *binder) leaf(s subject, c condition) (*node, error) {
	lake := b.schema.Lake
	switch c.operator {
	case "IS NULL":
		return &node{op: opNotNull, subject: s, negated: true}, nil
	case "", "IS TRUE", "IS FALSE":
		if s.result().Type != Boolean {
			return nil, b.spanOf(c.operand).refuse(RuleColumnType, "column %q is not BOOLEAN here, so it needs a comparison", s.column.Name)
		}
		if c.operator == "IS FALSE" {
			return &node{op: opIn, subject: s, set: setOf(order{Boolean, lake}, Value{})}, nil
		}
		return &node{op: opIn, subject: s, set: setOf(order{Boolean, lake}, Value{Int: 1})}, nil
	case "IN":
		return membership(s, c.literals, lake)
	case "BETWEEN":
		n, err := comparison(s, ">=", c.literals[0], lake)
		if err != nil {
			return nil, err
		}
		return n, n.limit("<=", c.literals[1], lake)
	case "LIKE", "REGEXPLIKE", "JSONMATCH":
		return b.textLeaf(s, c)
	}
	return comparison(s, c.operator, c.literals[0], lake)
}

func (b *binder) textLeaf(s subject, c condition) (*node, error) {
	if t := s.result().Type; !t.isText() {
		return nil, b.spanOf(c.operand).refuse(RuleColumnType, "a pattern needs text, but column %q gives %s", s.column.Name, t)
	}
	if err := requireText("a pattern", c.literals...); err != nil {
		return nil, err
	}
	text := c.literals[0]
	if c.operator == "JSONMATCH" {
		if len(s.steps) > 0 || s.column.MultiValue {
			return nil, b.spanOf(c.operand).refuse(RuleColumnType, "JSON_MATCH takes a single-value column as it is")
		}
		filter, err := parseJSONFilter(text.text)
		return &node{op: opJSONMatch, subject: s, filter: filter}, text.mark(err)
	}
	kind, err := patternKindOf(c)
	if err != nil {
		return nil, err
	}
	b.note(kind == patternLike, noteLike)
	b.note(kind != patternLike, noteRegexp)
	p, err := newPattern(kind, text.text)
	return &node{op: opPattern, subject: s, pattern: p}, text.mark(err)
}

func patternKindOf(c condition) (patternKind, error) {
	switch {
	case c.operator == "LIKE":
		return patternLike, nil
	case len(c.literals) == 1 || c.literals[1].text == "" || strings.EqualFold(c.literals[1].text, "c"):
		return patternRegexp, nil
	case strings.EqualFold(c.literals[1].text, "i"):
		return patternRegexpFold, nil
	}
	return 0, c.literals[1].refuse(RulePattern, "the third argument of REGEXP_LIKE is 'i' or 'c'")
}

var stepFunctions = map[string]function{
	"LOWER": fnLower, "UPPER": fnUpper, "TRIM": fnTrim, "LENGTH": fnLength, "JSONEXTRACTSCALAR": fnExtract,
}

func (b *binder) subject(expr sqlparser.Expr, isTested bool) (subject, error) {
	t := b.tokenOf(expr)
	switch e := expr.(type) {
	case *sqlparser.ColName:
		column, err := b.schema.resolve(t.text, isTested)
		return subject{column: column}, t.mark(err)
	case *sqlparser.FuncExpr:
		return b.call(t, e.Exprs)
	case sqlparser.ValTuple:
		return subject{}, b.spanOf(expr).refuse(RuleOperator, "several columns cannot be compared at once; use a key file")
	}
	if t.literal == litNull {
		return subject{}, t.refuse(RuleNullLiteral, "NULL is never true; write IS NULL or IS NOT NULL")
	}
	return subject{}, b.spanOf(expr).refuse(RuleComparison, "each condition must test a column against a literal")
}

func (b *binder) call(name token, arguments []sqlparser.Expr) (subject, error) {
	next := step{function: stepFunctions[functionName(name)]}
	if n := len(arguments); next.function == 0 || next.function == fnExtract && n != 3 && n != 4 || next.function != fnExtract && n != 1 {
		return subject{}, name.refuse(RuleFunction, "%s cannot be used here, or with this number of arguments", strings.ToUpper(name.text))
	}
	s, err := b.subject(arguments[0], true)
	if err != nil {
		return s, err
	}
	if input := s.result(); !input.Type.isText() || input.MultiValue {
		return s, name.refuse(RuleColumnType, "%s needs single-value text, but column %q gives %s",
			functionNames[next.function], input.Name, input.typeName())
	}
	if next.function == fnExtract {
		literals, err := b.literals(arguments[1:])
		if err != nil {
			return s, err
		}
		if next.extract, err = bindExtraction(s.column.Name, literals); err != nil {
			return s, err
		}
		b.note(next.extract.fallback == nil, noteExtract)
	}
	s.steps = append(s.steps, next)
	return s, nil
}
