package predicate

import (
	"bytes"
	"math"
	"slices"
)

// maxProbedMembers is the size of set up to which each member is held against a column's bounds.
const maxProbedMembers = 4096

// MayMatch is false only if no row with such statistics can be selected. It reads no data.
func (p *Predicate) MayMatch(stats func(Column) Stats) bool { return p.root.mayMatch(stats, p.lake) }

func (n *node) mayMatch(stats func(Column) Stats, lake bool) bool {
	switch n.op {
	case opAnd, opKeys:
		return !slices.ContainsFunc(n.children, func(c *node) bool { return !c.mayMatch(stats, lake) })
	case opOr:
		return slices.ContainsFunc(n.children, func(c *node) bool { return c.mayMatch(stats, lake) })
	}
	s := stats(n.column)
	switch {
	case n.selectsNulls() && !s.NoNulls:
		return true
	case s.AllNull:
		return false
	case s.Constant != nil:
		t := newTester(n, lake)
		return t.test(*s.Constant) == verdictOf(!n.negated) || t.err != nil
	case len(n.steps) > 0:
		return true
	case n.negated:
		return !n.allPass(s, lake)
	}
	return !n.nonePass(s, lake)
}

func (n *node) selectsNulls() bool { return n.op == opNotNull && n.negated }

// usable drops bounds that say nothing: some writers let NaN into them.
func (s Stats) usable(t Type) Stats {
	if t.isFloat() && (s.Min != nil && math.IsNaN(s.Min.Float) || s.Max != nil && math.IsNaN(s.Max.Float)) {
		s.Min, s.Max = nil, nil
	}
	return s
}

// exceeds reports whether v is greater than every value, or at least as great if orEqual.
func (s Stats) exceeds(o order, v Value, orEqual bool) bool {
	if s.Max == nil || s.MaxIsPrefix && bytes.HasPrefix(v.Bytes, s.Max.Bytes) {
		return false
	}
	c := o.compare(v, *s.Max)
	return c > 0 || c == 0 && orEqual
}

// nonePass reports that no value within the bounds passes the test of a leaf without functions.
func (n *node) nonePass(s Stats, lake bool) bool {
	o := order{n.column.Type, lake}
	s = s.usable(o.typ)
	mayHaveNaN := o.typ.isFloat() && !s.NoNaN
	under := func(v Value) bool { return s.Min != nil && o.compare(v, *s.Min) < 0 }
	switch r := n.interval; {
	case n.op == opRange && mayHaveNaN && r.high == nil:
		return false
	case n.op == opRange:
		return s.Min != nil && r.above(o, *s.Min) || r.low != nil && s.exceeds(o, *r.low, r.lowOpen)
	case n.op != opIn, mayHaveNaN && math.IsNaN(n.set.max.Float):
		return false
	case n.set.len() > 0 && (under(n.set.max) || s.exceeds(o, n.set.min, false)):
		return true
	case n.set.len() > maxProbedMembers:
		return false
	}
	for i := range n.set.len() {
		if v := n.set.value(i); !under(v) && !s.exceeds(o, v, false) && (s.MayHold == nil || s.MayHold(v)) {
			return false
		}
	}
	return true
}

// allPass reports that every row that is not null passes the test of a leaf without functions.
func (n *node) allPass(s Stats, lake bool) bool {
	if n.op == opNotNull {
		return true
	}
	o := order{n.column.Type, lake}
	s = s.usable(o.typ)
	if s.Min == nil || s.Max == nil || s.MaxIsPrefix || n.column.MultiValue || o.typ.isFloat() && !s.NoNaN {
		return false
	}
	if n.op == opIn {
		return o.compare(*s.Min, *s.Max) == 0 && n.set.find(*s.Min, new([]byte)) >= 0
	}
	return n.op == opRange && n.interval.contains(o, *s.Min) && n.interval.contains(o, *s.Max)
}
