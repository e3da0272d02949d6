package predicate

import (
	"fmt"
	"regexp"
	"strings"
)

// Shape is the predicate as SQL with ? for every literal and JSON path, so it is safe to log and keep.
func (p *Predicate) Shape() string { return p.root.shape() }

func (n *node) shape() string {
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		switch {
		case n.op == opKeys:
			parts[i] = child.subject.shape()
		case child.op == opAnd || child.op == opOr:
			parts[i] = "(" + child.shape() + ")"
		default:
			parts[i] = child.shape()
		}
	}
	switch n.op {
	case opAnd:
		return strings.Join(parts, " AND ")
	case opOr:
		return strings.Join(parts, " OR ")
	case opKeys:
		return "(" + strings.Join(parts, ", ") + ") IN (?, ...)"
	}
	positive, negative := n.leafShapes()
	switch {
	case !n.negated:
		return fmt.Sprintf(positive, n.subject.shape())
	case negative == "":
		negative = "NOT (" + positive + ")"
	}
	return fmt.Sprintf(negative, n.subject.shape())
}

// leafShapes gives formats for the subject. The negative one is empty where it is only NOT before the positive.
func (n *node) leafShapes() (positive, negative string) {
	switch r := n.interval; {
	case n.op == opNotNull:
		return "%s IS NOT NULL", "%s IS NULL"
	case n.op == opIn && n.set.len() == 1:
		return "%s = ?", "%s <> ?"
	case n.op == opIn:
		return "%s IN (?, ...)", "%s NOT IN (?, ...)"
	case n.op == opJSONMatch:
		return "JSON_MATCH(%s, ?)", ""
	case n.op == opPattern && n.pattern.kind == patternLike:
		return "%s LIKE ?", "%s NOT LIKE ?"
	case n.op == opPattern && n.pattern.kind == patternRegexpFold:
		return "REGEXP_LIKE(%s, ?, 'i')", ""
	case n.op == opPattern:
		return "REGEXP_LIKE(%s, ?)", ""
	case r.low == nil:
		return "%s " + operator("<", r.highOpen) + " ?", ""
	case r.high == nil:
		return "%s " + operator(">", r.lowOpen) + " ?", ""
	case r.highOpen:
		return "? " + operator("<", r.lowOpen) + " %s < ?", ""
	}
	return "%s BETWEEN ? AND ?", "%s NOT BETWEEN ? AND ?"
}

func operator(sign string, open bool) string {
	if open {
		return sign
	}
	return sign + "="
}

var plainName = regexp.MustCompile(`^[\pL_$][\pL\d_$.]*$`)

func (s subject) shape() string {
	text := s.column.Name
	if !plainName.MatchString(text) {
		text = quoteName(text)
	}
	for _, step := range s.steps {
		if e := step.extract; e != nil {
			if text += ", ?, '" + e.result.String() + "'"; e.fallback != nil {
				text += ", ?"
			}
		}
		text = functionNames[step.function] + "(" + text + ")"
	}
	return text
}
