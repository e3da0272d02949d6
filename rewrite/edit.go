package rewrite

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/stored"
)

// Edit gives some docs of one column a new value. A multi-value row becomes that one value.
type Edit struct {
	Column string
	Docs   *roaring.Bitmap
	// Value is in the form of package stored. nil means the column's default null value.
	Value []byte
	// Null puts the docs in the null vector. Otherwise they are taken out of it.
	Null bool
	// IfAbsent describes the column in case the segment lacks it. Without it, that is an error.
	IfAbsent *NewColumn
}

// NewColumn is a single-value dimension to add, as a server would from the schema.
type NewColumn struct {
	Type stored.Type
	// Default is what the other docs hold; nil means the type's default null value.
	Default []byte
	// Nullable makes the other docs null.
	Nullable bool
}

func (e *Edit) value(c *segment.ColumnInfo) []byte {
	if e.Value == nil {
		return c.DefaultNull
	}
	return e.Value
}

func (e *Edit) newColumn() segment.ColumnInfo {
	return segment.NewColumnInfo(e.Column, e.IfAbsent.Type, segment.Dimension, false, e.IfAbsent.Default)
}

func (e *Edit) check(m *segment.Metadata) error {
	c, listed := m.Info(e.Column)
	if !listed && e.IfAbsent == nil {
		return segment.ErrNoColumn
	}
	if !listed {
		c = new(e.newColumn())
	}
	switch {
	case c.Partition != nil:
		return errors.New("a partition column cannot be edited, as its rows would leave their partition")
	case !c.Type.Valid(e.value(c)) || !c.Type.Valid(c.DefaultNull):
		return fmt.Errorf("the new value is not of type %s", c.Type)
	}
	return nil
}

// PlanEdits is Plan for Apply. It does not read the edits' Docs.
func PlanEdits(m *segment.Metadata, edits []Edit, servers Servers) ([]LeftOut, error) {
	byColumn := map[string]*Edit{}
	for i := range edits {
		err := edits[i].check(m)
		if byColumn[edits[i].Column] != nil {
			err = errors.New("it has two edits")
		}
		if err != nil {
			return nil, fmt.Errorf("segment %s: column %s: %w", m.Name, edits[i].Column, err)
		}
		byColumn[edits[i].Column] = &edits[i]
	}
	return plan(m, servers, func(c *segment.ColumnInfo) (*Edit, bool) { return byColumn[c.Name], byColumn[c.Name] != nil })
}

// Apply makes the segment with the same docs in the same order, and the edits made, at most one for each column. No
// index of an edited column keeps a value that was replaced. Other columns are copied with all of their indexes.
func Apply(ctx context.Context, old *segment.Segment, edits []Edit, options Options) (*Result, error) {
	leftOut, err := PlanEdits(old.Metadata, edits, options.Servers)
	if err != nil {
		return nil, err
	}
	var memory arena.Arena
	defer memory.Free()
	unchanged, changes := dropping(roaring.New(), old.Docs, &memory), map[string]*change{}
	var steps []step
	for i := range edits {
		if err := checkDocs(old.Metadata, edits[i].Docs); err != nil {
			return nil, err
		}
		c := unchanged.editing(&edits[i])
		changes[c.edit.Column] = c
		if _, listed := old.Info(c.edit.Column); !listed {
			steps = append(steps, step{column: c.edit.Column, change: c})
		}
	}
	if old.Docs == 0 {
		return Empty(old.Metadata, options)
	}
	for i := range old.Columns {
		c := &old.Columns[i]
		steps = append(steps, newStep(c, old.Docs, changes[c.Name]))
	}
	return (&job{old: old, options: options, docs: old.Docs, leftOut: leftOut}).run(ctx, steps)
}

// addColumn writes the column that a server would have added, with the edit made.
func (j *job) addColumn(c *change, space *segment.Workspace) error {
	info := c.edit.newColumn()
	values, ids := stored.Values{Width: info.Type.Width()}, forward.IDs{IDs: arena.Make[uint32](&space.Scratch, j.docs)}
	values.Append(info.DefaultNull)
	clear(ids.IDs)
	values, ids = c.editIDs(&info, values, ids, &space.Scratch)
	draft, err := space.DraftIDs(info, segment.Encoding{Storage: segment.PackedIDs}, values, ids)
	if err != nil {
		return err
	}
	nulls := roaring.New()
	if c.edit.IfAbsent.Nullable {
		nulls.AddRange(0, uint64(j.docs))
	}
	draft.SetNulls(c.nulls(nulls))
	return j.writer.Add(draft, space, func(now *segment.Column) error {
		return errors.Join(holds(now, c.edit.Docs, c.edit.value(&info)),
			holds(now, roaring.Flip(c.edit.Docs, 0, uint64(j.docs)), info.DefaultNull), c.verifyNulls(nulls, now.Nulls()))
	})
}
