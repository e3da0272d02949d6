package predicate

import (
	"regexp"
	"slices"
	"strings"
)

// respelt finds the JSON values whose text differs between versions of Pinot: objects, arrays and fractions.
const respelt = `^[\x7B\x5B]|^-?[0-9]+[.eE]`

var isRespelt = regexp.MustCompile(respelt)

func (s *set) hasRespelt() bool {
	for i := range s.len() {
		if isRespelt.Match(s.at(i)) {
			return true
		}
	}
	return false
}

// extraction always gives JSON_EXTRACT_SCALAR a default, because without one a missing path fails the query.
func (r *renderer) extraction(n *node) string {
	e, rest := n.steps[0].extract, n.steps[1:]
	if e == nil || !travels(e.source) || slices.ContainsFunc(rest, func(s step) bool { return s.function == fnExtract }) ||
		e.fallback != nil && !travels(string(e.fallback.Bytes)) && e.result == String {
		return r.widen(everything)
	}
	call := func(t Type, fallback string) string {
		return "JSON_EXTRACT_SCALAR(" + quoteName(n.column.Name) + ", " + quoteText(e.source) + ", '" + t.String() + "', " + fallback + ")"
	}
	// Only a missing value follows the default wherever it goes.
	found := anyOf(call(String, "'a'")+" <> 'a'", call(String, "'b'")+" <> 'b'")
	fallback := "'0'"
	if e.fallback != nil {
		found, fallback = everything, brokerLiteral(e.result, *e.fallback)
	}
	// Pinot and Eval differ on values that are not of the type asked for.
	r.exact = r.exact && e.result == String
	switch {
	case n.selectsNulls():
		return not(found)
	case n.op == opNotNull, e.result == Boolean, e.result == Timestamp:
		return found
	}
	test := r.test(n, applySteps(call(e.result, fallback), rest))
	if e.result == String && (n.op != opIn || n.result().Type != String || n.set.hasRespelt()) {
		test = r.widen(anyOf(test, "REGEXP_LIKE("+call(String, "'a'")+", '"+respelt+"')"))
	}
	return allOf(test, found)
}

// jsonMatch needs an index, and sends only the tests that every version's index answers alike.
func (r *renderer) jsonMatch(n *node) string {
	inner := &renderer{exact: true}
	filter := inner.jsonNode(n.filter, n.filter.root)
	if n.filter.absent {
		filter = quoteName(n.filter.tests[0].path) + " IS NULL"
	}
	if !n.column.JSONIndex || !travels(filter) || len(filter) > maxQueryBytes || n.negated && !inner.exact {
		return r.widen(everything)
	}
	r.exact = r.exact && inner.exact
	test := "JSON_MATCH(" + quoteName(n.column.Name) + ", " + quoteText(filter) + ")"
	if n.negated {
		return not(test)
	}
	return test
}

func (r *renderer) jsonNode(f *jsonFilter, n *jsonNode) string {
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = r.jsonNode(f, child)
	}
	switch n.op {
	case opAnd:
		return allOf(parts...)
	case opOr:
		return anyOf(parts...)
	}
	path, leaf := quoteName(f.tests[n.test].path), f.tests[n.test].leaf
	if leaf.op == opNotNull {
		return path + " IS NOT NULL"
	}
	if leaf.op != opIn || leaf.negated || leaf.set.hasRespelt() {
		return r.widen(path + " IS NOT NULL")
	}
	for _, v := range leaf.set.sorted() {
		if parts = append(parts, quoteText(string(v.Bytes))); !travels(parts[len(parts)-1]) {
			return r.widen(path + " IS NOT NULL")
		}
	}
	return path + " IN (" + strings.Join(parts, ", ") + ")"
}
