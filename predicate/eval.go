package predicate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// Eval gives the rows for which the predicate is TRUE. The result shares no memory with the source.
func (p *Predicate) Eval(ctx context.Context, source Source) (*roaring.Bitmap, error) {
	e := &evaluation{ctx: ctx, source: source, lake: p.lake, columns: map[string]*ColumnData{}}
	all := roaring.New()
	all.AddRange(0, uint64(source.NumRows()))
	rows, err := e.among(all, p.root)
	if err != nil {
		return nil, err
	}
	rows.CloneCopyOnWriteContainers()
	return rows, nil
}

type evaluation struct {
	ctx     context.Context
	source  Source
	lake    bool
	columns map[string]*ColumnData
}

func (e *evaluation) open(c Column) (*ColumnData, error) {
	if data, ok := e.columns[c.Name]; ok {
		return data, nil
	}
	data, err := e.source.Column(c)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", c.Name, err)
	}
	e.columns[c.Name] = data
	return data, nil
}

// among gives those of the rows that the node selects. It changes no bitmap, and may return the one it was given.
func (e *evaluation) among(rows *roaring.Bitmap, n *node) (*roaring.Bitmap, error) {
	if err := e.ctx.Err(); err != nil || rows.IsEmpty() {
		return rows, err
	}
	if len(n.children) == 0 {
		return e.leaf(rows, n)
	}
	children, err := e.cheapestFirst(n.children)
	if err != nil {
		return nil, err
	}
	selected := roaring.New()
	for _, child := range children {
		found, err := e.among(rows, child)
		if err != nil {
			return nil, err
		}
		if n.op == opOr {
			selected.Or(found)
			rows = roaring.AndNot(rows, found)
		} else {
			selected, rows = found, found
		}
	}
	if n.op == opKeys && !selected.IsEmpty() {
		return e.wholeKeys(selected, n)
	}
	return selected, nil
}

func (e *evaluation) cheapestFirst(nodes []*node) ([]*node, error) {
	costs := make(map[*node]int, len(nodes))
	var err error
	for _, n := range nodes {
		n.walk(func(leaf *node) {
			if len(leaf.children) == 0 && err == nil {
				var cost int
				cost, err = e.cost(leaf)
				costs[n] += cost
			}
		})
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(costs[a], costs[b]) }), err
}

// cost is a rough ratio of the work that leaves take.
func (e *evaluation) cost(leaf *node) (int, error) {
	cost := 4
	if !leaf.isLookup() {
		cost = 64
	}
	if e.lake { // Opening a Parquet column may mean reading it.
		return cost, nil
	}
	data, err := e.open(leaf.column)
	switch {
	case err != nil:
		return 0, err
	case data.Stats.Constant != nil, len(leaf.steps) == 0 && (leaf.op == opNotNull || leaf.nonePass(data.Stats, e.lake)):
		return 0, nil
	case data.Postings != nil || data.RangeIndex != nil:
		return cost / 4, nil
	case data.Dictionary == nil:
		return cost * 4, nil
	}
	return cost, nil
}

// isLookup is true of a leaf that a sorted dictionary can answer without being read whole.
func (n *node) isLookup() bool { return len(n.steps) == 0 && (n.op == opIn || n.op == opRange) }

func (e *evaluation) leaf(rows *roaring.Bitmap, n *node) (*roaring.Bitmap, error) {
	data, err := e.open(n.column)
	if err != nil {
		return nil, err
	}
	valued := rows
	if data.Stats.AllNull {
		valued = roaring.New()
	} else if data.Nulls != nil {
		valued = roaring.AndNot(rows, data.Nulls)
	}
	// A negated leaf takes the rows that do not pass, unless its test has a third answer.
	s := search{evaluation: e, data: data, tester: newTester(n, e.lake), want: pass}
	if n.negated && (len(n.steps) > 0 || n.op == opJSONMatch) {
		s.want = fail
	}
	found, err := s.find(valued)
	if err = cmp.Or(err, s.tester.err); err != nil {
		return nil, fmt.Errorf("column %q: %w", n.column.Name, err)
	}
	if n.negated && s.want == pass {
		found = roaring.AndNot(valued, found)
	}
	if n.selectsNulls() {
		found = roaring.Or(found, roaring.AndNot(rows, valued))
	}
	return found, nil
}
