package predicate

import (
	"regexp"
	"strconv"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// MaxJSONConditions bounds the conditions in one JSON_MATCH. A whole IN list is one.
const MaxJSONConditions = 64

// jsonFilter is the second argument of JSON_MATCH.
type jsonFilter struct {
	source string
	root   *jsonNode
	tests  []*jsonTest
	// absent inverts the result. It stands for IS NULL, which Pinot allows only alone.
	absent bool
}

// jsonNode is an AND, an OR, or the test with the given number.
type jsonNode struct {
	op       op
	children []*jsonNode
	test     int
}

// jsonTest is a condition on the text of one scalar.
type jsonTest struct {
	// leaf is on STRING, or on DOUBLE for a range of numbers.
	leaf *node
	// path is as the user wrote it, and key as Pinot flattens it: $.a[1].b is ".a..b", with index 1 after ".a".
	path, key string
	indexes   []arrayIndex
}

type arrayIndex struct{ keyLength, index int }

func parseJSONFilter(source string) (*jsonFilter, error) {
	f := &jsonFilter{source: source}
	c, err := parseClause(source, func(string) bool { return true })
	if err == nil {
		f.root, err = f.bind(c, c.expr)
	}
	if err != nil {
		return nil, Within("inside JSON_MATCH", err)
	}
	return f, nil
}

func (f *jsonFilter) bind(c *clause, expr sqlparser.Expr) (*jsonNode, error) {
	op, exprs := operands(expr)
	if op == 0 {
		test, err := f.bindTest(c, expr)
		if f.tests = append(f.tests, test); len(f.tests) > MaxJSONConditions {
			return nil, refuse(RuleTooLarge, "there may be at most %d conditions; use IN", MaxJSONConditions)
		}
		return &jsonNode{test: len(f.tests) - 1}, err
	}
	n := &jsonNode{op: op}
	for _, operand := range exprs {
		child, err := f.bind(c, operand)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (f *jsonFilter) bindTest(c *clause, expr sqlparser.Expr) (*jsonTest, error) {
	found, err := c.condition(expr)
	if err != nil {
		return nil, err
	}
	if _, ok := found.operand.(*sqlparser.ColName); !ok {
		return nil, refuse(RuleJSON, `each condition tests a path in double quotes, as in "$.user.id" = 7, and NOT is not allowed`)
	}
	test, err := newJSONTest(c.tokenOf(found.operand).text)
	if err != nil {
		return nil, err
	}
	if found.operator != "IS NULL" {
		test.leaf, err = jsonLeaf(found)
		return test, err
	}
	if test.leaf = (&node{op: opNotNull}); !found.negated {
		if f.absent = true; expr != c.expr {
			return nil, refuse(RuleJSON, "IS NULL must be the only condition; give it a JSON_MATCH of its own")
		}
	}
	return test, nil
}

func jsonLeaf(c condition) (n *node, err error) {
	text := subject{column: Column{Name: "path", Type: String}}
	switch c.operator {
	case "=", "IN":
		for i, l := range c.literals {
			switch l.kind {
			case litNumber:
				c.literals[i] = literal{kind: litText, text: javaNumber(l.text)}
			case litBoolean:
				c.literals[i] = literal{kind: litText, text: strings.ToLower(l.text)}
			}
		}
		if n, err = membership(text, c.literals, false); err == nil {
			n.negated = c.negated
		}
		return n, err
	case "<", "<=", ">", ">=", "BETWEEN":
		if c.literals[0].kind == litNumber {
			text.column.Type = Double
		}
		if c.operator != "BETWEEN" {
			return comparison(text, c.operator, c.literals[0], false)
		}
		if !c.negated {
			return (&binder{}).leaf(text, c)
		}
	case "REGEXPLIKE":
		kind, err := patternKindOf(c)
		if err != nil {
			return nil, err
		}
		p, err := newPattern(kind-patternRegexp+patternWhole, c.literals[0].text)
		if err != nil {
			return nil, err
		}
		return &node{op: opPattern, subject: text, pattern: p}, requireText("a pattern", c.literals...)
	}
	return nil, refuse(RuleJSON, "the tests are =, <>, <, <=, >, >=, BETWEEN, [NOT] IN, IS [NOT] NULL and REGEXP_LIKE")
}

var subscript = regexp.MustCompile(`^(?:\*|0|[1-9]\d{0,8})$`)

func newJSONTest(path string) (*jsonTest, error) {
	t := &jsonTest{path: path}
	rest, ok := strings.CutPrefix(path, "$")
	if !ok {
		rest = "." + path
	}
	for len(path) <= MaxPatternLength && !strings.Contains(rest, ".$index") {
		before, after, found := strings.Cut(rest, "[")
		if t.key += before; !found {
			return t, nil
		}
		var index string
		if index, rest, found = strings.Cut(after, "]"); !found || !subscript.MatchString(index) {
			break
		}
		if n, err := strconv.Atoi(index); err == nil {
			t.indexes = append(t.indexes, arrayIndex{len(t.key), n})
		}
		t.key += "."
	}
	return nil, refuse(RuleJSON, "a path is $ followed by .key, [0] and [*]")
}
