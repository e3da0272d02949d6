package predicate

import (
	"slices"
	"strconv"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// condition is one test of an operand against literals, before any type is known.
type condition struct {
	operand sqlparser.Expr
	// operator is =, <, <=, >, >=, IN, BETWEEN, LIKE, REGEXPLIKE, JSONMATCH, IS NULL, IS TRUE, IS FALSE, or empty
	// for an operand that stands alone.
	operator string
	negated  bool
	literals []literal
}

// tokenOf gives the token that a name, function or literal stands for.
func (c *clause) tokenOf(expr sqlparser.SQLNode) token {
	number := ""
	switch e := expr.(type) {
	case *sqlparser.ColName:
		number = e.Name.String()
	case *sqlparser.FuncExpr:
		number = e.Name.String()
	case *sqlparser.Literal:
		number = e.Val
	}
	if i, err := strconv.Atoi(strings.TrimLeft(number, "cf")); err == nil {
		return c.token(i)
	}
	return token{}
}

// spanOf runs from an expression's first name or literal to its last.
func (c *clause) spanOf(expr sqlparser.Expr) span {
	var s span
	_ = sqlparser.Walk(func(n sqlparser.SQLNode) (bool, error) { // The visitor never fails.
		if t := c.tokenOf(n); t.kind != tokenEnd && s.end == 0 {
			s = t.span
		} else if t.kind != tokenEnd {
			s = span{min(s.start, t.start), max(s.end, t.end)}
		}
		return true, nil
	}, expr)
	return s
}

// operands flattens a chain of AND or of OR. For any other expression, the op is 0.
func operands(expr sqlparser.Expr) (op, []sqlparser.Expr) {
	var chain op
	var reversed []sqlparser.Expr
	for {
		if e, ok := expr.(*sqlparser.AndExpr); ok && chain != opOr {
			chain, expr, reversed = opAnd, e.Left, append(reversed, e.Right)
		} else if e, ok := expr.(*sqlparser.OrExpr); ok && chain != opAnd {
			chain, expr, reversed = opOr, e.Left, append(reversed, e.Right)
		} else {
			reversed = append(reversed, expr)
			slices.Reverse(reversed)
			return chain, reversed
		}
	}
}

var comparisons = map[sqlparser.ComparisonExprOperator]condition{
	sqlparser.EqualOp: {operator: "="}, sqlparser.NotEqualOp: {operator: "=", negated: true},
	sqlparser.LessThanOp: {operator: "<"}, sqlparser.LessEqualOp: {operator: "<="},
	sqlparser.GreaterThanOp: {operator: ">"}, sqlparser.GreaterEqualOp: {operator: ">="},
	sqlparser.InOp: {operator: "IN"}, sqlparser.NotInOp: {operator: "IN", negated: true},
	sqlparser.LikeOp: {operator: "LIKE"}, sqlparser.NotLikeOp: {operator: "LIKE", negated: true},
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

var isTests = map[sqlparser.IsExprOperator]condition{
	sqlparser.IsNullOp: {operator: "IS NULL"}, sqlparser.IsNotNullOp: {operator: "IS NULL", negated: true},
	sqlparser.IsTrueOp: {operator: "IS TRUE"}, sqlparser.IsNotTrueOp: {operator: "IS TRUE", negated: true},
	sqlparser.IsFalseOp: {operator: "IS FALSE"}, sqlparser.IsNotFalseOp: {operator: "IS FALSE", negated: true},
}

func (c *clause) condition(expr sqlparser.Expr) (condition, error) {
	found, values := condition{operand: expr}, []sqlparser.Expr(nil)
	switch e := expr.(type) {
	case *sqlparser.ComparisonExpr:
		found = comparisons[e.Operator]
		found.operand, values = e.Left, []sqlparser.Expr{e.Right}
		if mirror, ok := mirrored[found.operator]; ok && c.tokenOf(e.Left).kind == tokenLiteral {
			found.operator, found.operand, values[0] = mirror, e.Right, e.Left
		}
		if items, ok := e.Right.(sqlparser.ValTuple); ok && found.operator == "IN" {
			values = items
		}
	case *sqlparser.BetweenExpr:
		found, values = condition{operand: e.Left, operator: "BETWEEN", negated: !e.IsBetween}, []sqlparser.Expr{e.From, e.To}
	case *sqlparser.IsExpr:
		found = isTests[e.Right]
		found.operand = e.Left
	case *sqlparser.FuncExpr:
		name := functionName(c.tokenOf(e))
		if n := len(e.Exprs); n == 2 && name == "JSONMATCH" || (n == 2 || n == 3) && name == "REGEXPLIKE" {
			found, values = condition{operand: e.Exprs[0], operator: name}, e.Exprs[1:]
		}
	}
	var err error
	found.literals, err = c.literals(values)
	return found, err
}

func (c *clause) literals(exprs []sqlparser.Expr) ([]literal, error) {
	var literals []literal
	for _, expr := range exprs {
		switch t := c.tokenOf(expr); t.kind {
		case tokenList:
			return t.literals, nil
		case tokenLiteral:
			literals = append(literals, t.asLiteral())
		default:
			return nil, c.spanOf(expr).refuse(RuleComparison,
				"a column can be compared only with a literal; text goes in single quotes, and double quotes make a column's name")
		}
	}
	return literals, nil
}

// requireText refuses any literal that is not a quoted string.
func requireText(what string, literals ...literal) error {
	for _, l := range literals {
		if l.kind == litNull {
			return l.refuse(RuleNullLiteral, "%s cannot be NULL", what)
		}
		if l.kind != litText {
			return l.refuse(RuleLiteral, "%s goes in single quotes", what)
		}
	}
	return nil
}
