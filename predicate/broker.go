package predicate

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// maxQueryValues and maxQueryBytes bound the list in one query, which a broker parses and sends to every server.
	maxQueryValues = 50_000
	maxQueryBytes  = 2 << 20
	// maxExactKeys bounds the keys of several fields that are spelt out one by one, each costing servers a filter.
	maxExactKeys = 1000
	// maxChain bounds a run of AND or OR, which Pinot's parser handles by recursion.
	maxChain = 64
)

// Rendering is a predicate as SQL for the single-stage engine of Pinot 0.11 to 1.5, with null handling off. It holds
// the literals.
type Rendering struct {
	// Clauses are conditions without the word WHERE, one for each query. Together they select every row that Eval
	// does. There is none if no row can match.
	Clauses []string
	// Exact says that they select no other row, and no row twice, so that their counts add up to Eval's.
	Exact bool
}

// BrokerSQL renders the predicate from its tree. No text of the user's is copied into it unquoted.
func (p *Predicate) BrokerSQL() Rendering {
	r := &renderer{exact: true}
	var rendering Rendering
	for _, part := range r.split(p.root) {
		if clause := r.node(part); clause != nothing {
			rendering.Clauses = append(rendering.Clauses, clause)
		}
	}
	rendering.Exact = r.exact
	return rendering
}

// Conditions that are never sent, because some versions reject a constant or an empty range.
const (
	nothing    = "FALSE"
	everything = "TRUE"
)

// renderer may widen any leaf: with NOT at the leaves, that can only widen the whole.
type renderer struct{ exact bool }

func (r *renderer) widen(condition string) string {
	r.exact = false
	return condition
}

func (s *set) isLarge() bool { return s.len() > maxQueryValues || len(s.blob) > maxQueryBytes }

// split gives nodes small enough for one query each, which together select what n does.
func (r *renderer) split(n *node) []*node {
	switch {
	case n.op == opIn && !n.negated && n.set.isLarge():
		r.exact = r.exact && !n.column.MultiValue
		return n.chunks()
	case n.op == opKeys && n.set.len() > maxExactKeys:
		r.exact = false
		return n.keyChunks()
	case n.op != opAnd && n.op != opOr:
		return []*node{n}
	}
	var whole, parts []*node
	for _, child := range n.children {
		// Under AND only one list is split, or the queries would multiply.
		if len(parts) > 0 && n.op == opAnd {
			whole = append(whole, child)
		} else if pieces := r.split(child); len(pieces) == 1 {
			whole = append(whole, pieces[0])
		} else {
			parts = append(parts, pieces...)
		}
	}
	switch {
	case len(whole) == 0 && n.op == opOr:
		r.exact = false
	case len(parts) == 0 || n.op == opOr:
		r.exact = r.exact && len(parts) == 0
		parts = append(parts, &node{op: n.op, children: whole})
	default:
		for i, part := range parts {
			parts[i] = &node{op: opAnd, children: append(slices.Clip(whole), part)}
		}
	}
	return parts
}

// with is the same leaf with other members.
func (n *node) with(keys *list) *node {
	leaf := *n
	leaf.set, _ = newSet(n.set.order, keys)
	*keys = list{}
	return &leaf
}

func (l *list) isFull(next []byte) bool {
	return l.len() == maxQueryValues || l.len() > 0 && len(l.blob)+len(next) > maxQueryBytes
}

func (n *node) chunks() []*node {
	var chunks []*node
	var keys list
	for i := range n.set.len() {
		if keys.isFull(n.set.at(i)) {
			chunks = append(chunks, n.with(&keys))
		}
		keys.add(Bytes, Value{Bytes: n.set.at(i)})
	}
	return append(chunks, n.with(&keys))
}

// keyChunks asks, for each group of keys, only that every field is in some key of the group.
func (n *node) keyChunks() []*node {
	var chunks []*node
	fields := make([]list, len(n.children))
	flush := func() {
		chunk := &node{op: opAnd}
		for i, child := range n.children {
			chunk.children = append(chunk.children, child.with(&fields[i]))
		}
		chunks = append(chunks, chunk)
	}
	member := func(key, field int) []byte { return n.children[field].set.at(n.place(key, field)) }
	for key := range n.set.len() {
		for i := range fields {
			if fields[i].isFull(member(key, i)) {
				flush()
			}
		}
		for i := range fields {
			fields[i].add(Bytes, Value{Bytes: member(key, i)})
		}
	}
	flush()
	return chunks
}

func (r *renderer) node(n *node) string {
	if len(n.children) == 0 {
		return r.leaf(n)
	}
	if n.op == opKeys && n.set.len() <= maxExactKeys {
		return r.keys(n)
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = r.node(child)
	}
	switch n.op {
	case opOr:
		return anyOf(parts...)
	case opKeys:
		return r.widen(allOf(parts...))
	default:
		return allOf(parts...)
	}
}

// keys groups the keys by all but their most varied field, so that one tenant's users make one IN list.
func (r *renderer) keys(n *node) string {
	varied := slices.MaxFunc(n.children, func(a, b *node) int { return cmp.Compare(a.set.len(), b.set.len()) })
	var order []string
	groups := map[string]*list{}
	for key := range n.set.len() {
		var others []string
		var value []byte
		for field, child := range n.children {
			member := child.set.at(n.place(key, field))
			if child == varied {
				value = member
			} else {
				others = append(others, r.leaf(child.with(&list{member, []uint32{uint32(len(member))}})))
			}
		}
		group := allOf(others...)
		if groups[group] == nil {
			groups[group], order = &list{}, append(order, group)
		}
		groups[group].add(Bytes, Value{Bytes: value})
	}
	for i, group := range order {
		order[i] = allOf(group, r.leaf(varied.with(groups[group])))
	}
	return anyOf(order...)
}

func allOf(parts ...string) string { return chain(" AND ", everything, nothing, parts) }

func anyOf(parts ...string) string { return chain(" OR ", nothing, everything, parts) }

func chain(separator, neutral, decisive string, parts []string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == neutral })
	switch {
	case len(parts) == 0:
		return neutral
	case len(parts) == 1:
		return parts[0]
	case slices.Contains(parts, decisive):
		return decisive
	case len(parts) > maxChain:
		half := len(parts) / 2
		parts = []string{chain(separator, neutral, decisive, parts[:half]), chain(separator, neutral, decisive, parts[half:])}
	}
	return "(" + strings.Join(parts, separator) + ")"
}

func not(condition string) string {
	switch condition {
	case nothing:
		return everything
	case everything:
		return nothing
	}
	return "NOT (" + condition + ")"
}
