package predicate

import (
	"errors"
	"fmt"
	"strings"
)

var fieldOperators = map[string]string{"==": "=", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}

// Fields compares each named column with the value in the same place. The comparison is ==, !=, <, <=, > or >=. The
// logical operator is && or ||, and may be empty only if there is one condition.
func Fields(schema Schema, names, values []string, comparisonOperator, logicalOperator string) (*Predicate, error) {
	operator, known := fieldOperators[comparisonOperator]
	switch {
	case len(names) == 0 || len(names) != len(values):
		return nil, refuse(RuleFields, "each field name needs one value, but there are %d names and %d values", len(names), len(values))
	case len(names) > MaxTokens:
		return nil, refuse(RuleTooLarge, "there may be at most %d field conditions", MaxTokens)
	case !known:
		return nil, refuse(RuleFields, "the comparison operator has no default, and must be ==, !=, <, <=, > or >=")
	case logicalOperator != "&&" && logicalOperator != "||" && (logicalOperator != "" || len(names) > 1):
		return nil, refuse(RuleFields, "the logical operator has no default, and must be && or ||")
	}
	conditions := make([]*node, len(names))
	for i, name := range names {
		c, err := schema.Resolve(strings.TrimSpace(name))
		if err != nil {
			return nil, Within(fmt.Sprintf("field %d", i+1), err)
		}
		value := strings.TrimSpace(values[i])
		if value == "" || value != values[i] && c.Type.isText() {
			return nil, refuse(RuleFields, "the value for field %d (%q) is empty or has spaces around it; "+
				"if that is meant, use a SQL predicate", i+1, c.Name)
		}
		if conditions[i], err = comparison(subject{column: c}, operator, literal{kind: litText, text: value}, schema.Lake); err != nil {
			return nil, Within(fmt.Sprintf("field %d", i+1), err)
		}
	}
	if logicalOperator == "||" {
		return &Predicate{root: join(opOr, conditions), lake: schema.Lake}, nil
	}
	return &Predicate{root: join(opAnd, conditions), lake: schema.Lake}, nil
}

// Segments selects every row of the named Pinot segments.
func Segments(schema Schema, names []string) (*Predicate, error) {
	if schema.Lake {
		return nil, refuse(RuleSegments, "only a Pinot table has segments")
	}
	if len(names) == 0 {
		return nil, refuse(RuleSegments, "the segment list is empty")
	}
	literals := make([]literal, len(names))
	for i, name := range names {
		if literals[i] = (literal{kind: litText, text: strings.TrimSpace(name)}); literals[i].text == "" {
			return nil, refuse(RuleSegments, "name %d of the segment list is empty", i+1)
		}
	}
	root, err := membership(subject{column: Column{Name: SegmentName, Type: String}}, literals, false)
	if err != nil {
		return nil, err
	}
	return &Predicate{root: root}, nil
}

// Within puts a place, such as a file and line, before an error's message. An *Error stays one.
func Within(place string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return refuse(e.Rule, "%s: %s", place, e.Message)
	}
	return fmt.Errorf("%s: %w", place, err)
}
