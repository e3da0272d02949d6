package predicate

import "math"

type op uint8

const (
	opAnd op = iota + 1
	opOr
	// opKeys has an opIn child for each field of a key, and the combinations of their members that are keys.
	opKeys
	opNotNull
	opIn
	opRange
	opPattern
	opJSONMatch
)

// node is a predicate with NOT pushed down to the leaves, so a row that is not TRUE needs no further distinction.
//
// A leaf is TRUE for a row that is not null if any of its values passes the test; a negated leaf, if none does. Only a
// negated opNotNull is TRUE for a null row.
type node struct {
	op       op
	children []*node

	subject
	negated  bool
	set      *set
	interval interval
	pattern  *pattern
	filter   *jsonFilter
}

// subject is what a leaf tests: a column, passed through functions from the first step to the last.
type subject struct {
	column Column
	steps  []step
}

type function uint8

const (
	fnLower function = iota + 1
	fnUpper
	fnTrim
	fnLength
	fnExtract
)

var functionNames = [...]string{
	fnLower: "LOWER", fnUpper: "UPPER", fnTrim: "TRIM", fnLength: "LENGTH", fnExtract: "JSON_EXTRACT_SCALAR",
}

type step struct {
	function function
	extract  *extraction
}

// result describes the values that the subject yields.
func (s subject) result() Column {
	if len(s.steps) == 0 {
		return s.column
	}
	result := Column{Name: s.column.Name, Type: String}
	switch last := s.steps[len(s.steps)-1]; last.function {
	case fnLength:
		result.Type = Int
	case fnExtract:
		result.Type = last.extract.result
	}
	return result
}

// interval is a range of values. A nil end is unbounded.
type interval struct {
	low, high         *Value
	lowOpen, highOpen bool
}

func (r interval) above(o order, v Value) bool {
	if r.high == nil {
		return false
	}
	c := o.compare(v, *r.high)
	return c > 0 || c == 0 && r.highOpen
}

func (r interval) below(o order, v Value) bool {
	if r.low == nil {
		return false
	}
	c := o.compare(v, *r.low)
	return c < 0 || c == 0 && r.lowOpen
}

func (r interval) contains(o order, v Value) bool { return !r.below(o, v) && !r.above(o, v) }

// closed gives the least and greatest number of an integer or float type in the range, or false if it has none.
func (r interval) closed(t Type) (low, high Value, ok bool) {
	least, greatest := extremes(t)
	low, high = least, greatest
	o := order{typ: t}
	if r.low != nil {
		if low = *r.low; r.lowOpen {
			if o.compare(low, greatest) >= 0 {
				return low, high, false
			}
			low = next(t, low, 1)
		}
	}
	if r.high != nil {
		if high = *r.high; r.highOpen {
			if o.compare(high, least) <= 0 {
				return low, high, false
			}
			high = next(t, high, -1)
		}
	}
	return low, high, o.compare(low, high) <= 0
}

func extremes(t Type) (least, greatest Value) {
	switch t {
	case Float, Double:
		return Value{Float: math.Inf(-1)}, Value{Float: math.Inf(1)}
	case Boolean:
		return Value{}, Value{Int: 1}
	case Int, Date:
		return Value{Int: math.MinInt32}, Value{Int: math.MaxInt32}
	default:
		return Value{Int: math.MinInt64}, Value{Int: math.MaxInt64}
	}
}

func next(t Type, v Value, direction int) Value {
	switch t {
	case Float:
		return Value{Float: float64(math.Nextafter32(float32(v.Float), float32(math.Inf(direction))))}
	case Double:
		return Value{Float: math.Nextafter(v.Float, math.Inf(direction))}
	default:
		return Value{Int: v.Int + int64(direction)}
	}
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

// join makes a flat AND or OR. It turns `a = 1 OR a = 2`, and `a <> 1 AND a <> 2`, into one look-up.
func join(op op, operands []*node) *node {
	var children []*node
	first, sets := map[string]int{}, map[int][]*set{}
	add := func(n *node) {
		if n.op == opIn && len(n.steps) == 0 && n.negated == (op == opAnd) {
			at, seen := first[n.column.Name]
			if !seen {
				at = len(children)
				first[n.column.Name] = at
			}
			if sets[at] = append(sets[at], n.set); seen {
				return
			}
		}
		children = append(children, n)
	}
	for _, n := range operands {
		if n.op != op {
			add(n)
			continue
		}
		for _, child := range n.children {
			add(child)
		}
	}
	for at, same := range sets {
		if len(same) > 1 {
			merged := *children[at]
			merged.set = union(same)
			children[at] = &merged
		}
	}
	if len(children) == 1 {
		return children[0]
	}
	return &node{op: op, children: children}
}
