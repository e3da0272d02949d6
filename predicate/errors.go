package predicate

import (
	"errors"
	"fmt"
)

// The rules by which a predicate is refused.
const (
	RuleEmpty            = "empty-clause"
	RuleSyntax           = "syntax"
	RuleSelect           = "full-select"
	RuleJoin             = "join"
	RuleSubquery         = "subquery"
	RuleAggregate        = "aggregate"
	RuleGroupBy          = "group-by"
	RuleHaving           = "having"
	RuleDistinct         = "distinct"
	RuleOrderBy          = "order-by"
	RuleLimit            = "limit"
	RuleTrailingClause   = "trailing-clause"
	RuleSecondStatement  = "second-statement"
	RuleNullLiteral      = "null-literal"
	RuleFunction         = "unsupported-function"
	RuleOperator         = "unsupported-operator"
	RuleNotDeterministic = "not-deterministic"
	RuleComparison       = "column-and-literal"
	RuleUnknownColumn    = "unknown-column"
	RuleAmbiguousColumn  = "ambiguous-column"
	RuleColumnType       = "column-type"
	RuleLiteral          = "literal-type"
	RulePattern          = "pattern"
	RuleJSON             = "json-path"
	RuleTooLarge         = "too-large"
	RuleFields           = "field-conditions"
	RuleWindow           = "time-window"
	RuleSegments         = "segment-list"
	RuleKeyFile          = "key-file"
	RuleSchemaChanged    = "schema-changed"
)

// Error is a refusal. Its text never holds a literal or a key, so it may be logged and stored.
type Error struct {
	Rule    string
	Message string
	// Offset and Length mark the bytes of the SQL that are at fault. Length is 0 where there is nothing to mark.
	Offset, Length int
}

func (e *Error) Error() string {
	if e.Length > 0 {
		return fmt.Sprintf("%s (at byte %d, rule %s)", e.Message, e.Offset, e.Rule)
	}
	return fmt.Sprintf("%s (rule %s)", e.Message, e.Rule)
}

func refuse(rule, format string, args ...any) error {
	return &Error{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// span is a stretch of the user's SQL.
type span struct{ start, end int }

func (s span) refuse(rule, format string, args ...any) error {
	return s.mark(refuse(rule, format, args...))
}

// mark places a refusal at the span.
func (s span) mark(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Offset, e.Length = s.start, s.end-s.start
	}
	return err
}
