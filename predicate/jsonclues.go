package predicate

import (
	"bytes"
	"slices"
)

// maxClues is the number of texts up to which looking for each beats parsing a document.
const maxClues = 16

// clues are texts of which a JSON document must hold one to pass a test, unless it has an escape. Nil rules out nothing.
type clues [][]byte

func (c clues) ruleOut(document []byte) bool {
	return c != nil && !slices.ContainsFunc(c, func(clue []byte) bool { return bytes.Contains(document, clue) }) &&
		bytes.IndexByte(document, '\\') < 0
}

// cluesOf gives none for a negated leaf, which must tell a document that fails from one that cannot be read.
func cluesOf(leaf *node) clues {
	switch {
	case leaf.negated:
	case leaf.op == opJSONMatch && len(leaf.steps) == 0 && !leaf.filter.absent:
		return leaf.filter.clues(leaf.filter.root)
	case len(leaf.steps) == 1 && leaf.steps[0].function == fnExtract && leaf.steps[0].extract.result == String:
		fallback := leaf.steps[0].extract.fallback
		// Numbers, objects and arrays are spelled anew.
		return memberClues(leaf, func(member []byte) bool {
			return startsWithAny(member, "-0123456789{[") || fallback != nil && bytes.Equal(member, fallback.Bytes)
		})
	}
	return nil
}

func (f *jsonFilter) clues(n *jsonNode) (all clues) {
	if n.op == 0 {
		// A number that is no integer is spelled anew, always with a point.
		return memberClues(f.tests[n.test].leaf, func(member []byte) bool {
			return startsWithAny(member, "-0123456789") && bytes.IndexByte(member, '.') >= 0
		})
	}
	for _, child := range n.children {
		found := f.clues(child)
		if n.op == opAnd && found != nil {
			return found
		}
		if all = append(all, found...); n.op == opOr && (found == nil || len(all) > maxClues) {
			return nil
		}
	}
	return all
}

// memberClues gives the members of a test for equality, unless a document could give one without holding its text.
func memberClues(leaf *node, canBeUnwritten func(member []byte) bool) (members clues) {
	if leaf.op != opIn || leaf.negated || leaf.set.len() > maxClues {
		return nil
	}
	for i := range leaf.set.len() {
		members = append(members, leaf.set.value(i).Bytes)
	}
	if slices.ContainsFunc(members, canBeUnwritten) {
		return nil
	}
	return members
}

func startsWithAny(text []byte, firstBytes string) bool {
	return len(text) > 0 && bytes.ContainsAny(text[:1], firstBytes)
}
