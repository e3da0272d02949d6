// Package predicate turns SQL, key files and field conditions into one typed tree, and evaluates or renders it.
//
// A row is selected only where the predicate is TRUE in three-valued logic. A Predicate holds personal data: of all
// that it returns, only Marshal and BrokerSQL contain its literals.
//
//	p, err := predicate.Parse("userId = 'u1'", schema)
//	if p.MayMatch(statsOf) {
//		rows, err := p.Eval(ctx, segment)
//	}
package predicate

import (
	"fmt"
	"slices"
)

// The limits on a predicate. Anything larger is refused by RuleTooLarge.
const (
	// MaxLength is the bytes of a SQL clause.
	MaxLength = 128 << 20
	// MaxDepth is the nesting of parentheses and NOT.
	MaxDepth = 200
	// MaxTokens is the words and signs of a SQL clause, where a whole IN list counts as one.
	MaxTokens = 500_000
	// MaxKeys is the items of an IN list, or the keys of a key set.
	MaxKeys = 10_000_000
	// MaxKeyBytes is the size of all the values of a list or key set. Redis stores no more than 512 MiB under a key.
	MaxKeyBytes = 384 << 20
	// MaxPatternLength is the bytes of a LIKE pattern, a regular expression or a JSON path.
	MaxPatternLength = 64 << 10
)

// Predicate is a condition on rows, bound to a schema. It is immutable and safe to share between goroutines.
type Predicate struct {
	root  *node
	lake  bool
	notes []string
}

// And selects the rows that all the predicates select. They must be bound to one schema. A nil is passed over, and if
// there is nothing else the result is nil.
func And(predicates ...*Predicate) *Predicate { return combine(opAnd, predicates) }

// Or selects the rows that any of the predicates selects, on the same terms as And.
func Or(predicates ...*Predicate) *Predicate { return combine(opOr, predicates) }

func combine(op op, predicates []*Predicate) *Predicate {
	var (
		result   Predicate
		children []*node
	)
	for _, p := range predicates {
		if p != nil {
			children = append(children, p.root)
			result.lake = p.lake
			result.notes = appendNew(result.notes, p.notes...)
		}
	}
	if len(children) == 0 {
		return nil
	}
	result.root = join(op, children)
	return &result
}

func appendNew(notes []string, more ...string) []string {
	for _, note := range more {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// WithNote returns the same predicate with one more note for the plan. The note must hold no literal.
func (p *Predicate) WithNote(note string) *Predicate {
	return &Predicate{root: p.root, lake: p.lake, notes: appendNew(p.Notes(), note)}
}

// Notes are the facts about the predicate's meaning that a plan should show.
func (p *Predicate) Notes() []string { return slices.Clone(p.notes) }

// Columns are the columns that the predicate reads, SegmentName included, each once and in order of appearance.
func (p *Predicate) Columns() []Column {
	var columns []Column
	seen := map[string]bool{}
	p.root.walk(func(n *node) {
		if n.column.Type != 0 && !seen[n.column.Name] {
			seen[n.column.Name] = true
			columns = append(columns, n.column)
		}
	})
	return columns
}

// NamesOnly reports whether the predicate reads no other column than this one.
func (p *Predicate) NamesOnly(column string) bool {
	columns := p.Columns()
	return len(columns) == 1 && columns[0].Name == column
}

// Bounds reports whether every selected row has the column among given values, or beyond a given value.
func (p *Predicate) Bounds(column string) bool { return p.root.bounds(column) }

func (n *node) bounds(column string) bool {
	switch n.op {
	case opAnd, opKeys:
		return slices.ContainsFunc(n.children, func(c *node) bool { return c.bounds(column) })
	case opOr:
		return !slices.ContainsFunc(n.children, func(c *node) bool { return !c.bounds(column) })
	case opIn, opRange:
		oneSided := n.op == opRange && (n.interval.low == nil || n.interval.high == nil)
		return n.column.Name == column && len(n.steps) == 0 && (!n.negated || oneSided)
	default:
		return false
	}
}

// CheckSchema refuses if a column that the predicate reads is gone from the schema, or now has another meaning.
func (p *Predicate) CheckSchema(schema Schema) error {
	for _, old := range p.Columns() {
		found := schema.named(old.Name)
		if len(found) != 1 || found[0].Name != old.Name {
			return refuse(RuleSchemaChanged, "column %q is no longer in the table", old.Name)
		}
		switch now := found[0]; {
		case now.Type != old.Type || now.MultiValue != old.MultiValue:
			return refuse(RuleSchemaChanged, "column %q was %s and is now %s", old.Name, old.typeName(), now.typeName())
		case now.Time != old.Time:
			return refuse(RuleSchemaChanged, "the time format of column %q has changed", old.Name)
		case now.FSTIndex && !old.FSTIndex, old.JSONIndex && !now.JSONIndex:
			return refuse(RuleSchemaChanged, "the FST or JSON index of column %q has changed", old.Name)
		}
	}
	return nil
}

func (c Column) typeName() string {
	if c.MultiValue {
		return fmt.Sprintf("multi-value %s", c.Type)
	}
	return c.Type.String()
}

// String is Shape, so that printing a predicate by mistake shows no literal.
func (p *Predicate) String() string { return p.Shape() }
