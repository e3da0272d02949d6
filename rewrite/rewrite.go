// Package rewrite makes a new Pinot segment from an old one, column by column: without some docs, or with some cells
// changed. It never materialises a row, and the same input always gives the same archive.
//
// Dictionaries lose the values that no row holds any longer. Forward indexes keep their encoding, codec and version;
// packed ids move as bits, and raw chunks that hold no changed doc are copied. Null vectors and JSON indexes are
// renumbered. Inverted and range indexes, bloom filters, bounds and star-trees are built again from the new rows. Any
// other index of a changed column is left out for servers to rebuild, or the rewrite is refused; a stale one is never
// copied. See Plan.
//
// Each new column is reopened, checked and compared with the old one before it is packed, and the archive is read back
// before it is returned. A fault there is segment.ErrFailedCheck.
package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/arena"
)

// Options are the choices of one rewrite. The zero value is safe for any table.
type Options struct {
	Servers Servers
	// Retain names columns that can then be opened on the result's Segment, to evaluate a predicate on the new rows.
	// Names that the segment lacks are ignored.
	Retain []string
	// Consume frees each old column as soon as it is done with, which keeps peak memory near the unpacked size. Nothing
	// else may use the old segment's columns from the call on, even if it fails. It must still be closed.
	Consume bool
	// Workers bounds the columns in progress; the default is one for each core.
	Workers int
}

// Result is a checked segment in memory, to be uploaded and then closed. Its Segment has the new CRC and docs.
type Result struct {
	*segment.Archive
	// LeftOut are the indexes that servers will rebuild.
	LeftOut []LeftOut
}

// Drop makes the segment without the given docs. If those are all of them, the result is that of Empty.
func Drop(ctx context.Context, old *segment.Segment, docs *roaring.Bitmap, options Options) (*Result, error) {
	if err := checkDocs(old.Metadata, docs); err != nil {
		return nil, err
	}
	count := old.Docs - int(docs.GetCardinality())
	if count == 0 {
		return Empty(old.Metadata, options)
	}
	leftOut, err := Plan(old.Metadata, options.Servers)
	if err != nil {
		return nil, err
	}
	var memory arena.Arena
	defer memory.Free()
	change := dropping(docs, old.Docs, &memory)
	var steps []step
	for i := range old.Columns {
		steps = append(steps, newStep(&old.Columns[i], old.Docs, change))
	}
	return (&job{old: old, options: options, docs: count, leftOut: leftOut}).run(ctx, steps)
}

// Empty makes the segment with no rows. It keeps its columns' definitions, its time range and its partition values.
func Empty(old *segment.Metadata, options Options) (*Result, error) {
	w := segment.NewWriter(old, 0, options.Retain)
	for _, info := range old.Columns {
		if err := w.AddEmpty(info); err != nil {
			w.Close()
			return nil, err
		}
	}
	return finish(w, nil)
}

func finish(w *segment.Writer, leftOut []LeftOut) (*Result, error) {
	archive, err := w.Finish()
	if err != nil {
		w.Close()
		return nil, err
	}
	return &Result{Archive: archive, LeftOut: leftOut}, nil
}

func checkDocs(m *segment.Metadata, docs *roaring.Bitmap) error {
	if !docs.IsEmpty() && int(docs.Maximum()) >= m.Docs {
		return fmt.Errorf("segment %s: there is no doc %d of %d", m.Name, docs.Maximum(), m.Docs)
	}
	return nil
}

// step is the work on one column. With no change, the column is copied.
type step struct {
	column string
	// size is the old column's, and memory what the step needs beside it.
	size, memory int64
	change       *change
}

func newStep(c *segment.ColumnInfo, docs int, change *change) step {
	return step{column: c.Name, size: c.Size(), memory: workingMemory(c, docs), change: change}
}

type job struct {
	old     *segment.Segment
	options Options
	docs    int
	leftOut []LeftOut
	writer  *segment.Writer
}

func (j *job) run(ctx context.Context, steps []step) (*Result, error) {
	trees := j.old.StarTrees
	if slices.ContainsFunc(j.leftOut, func(l LeftOut) bool { return l.Index == starTree }) {
		trees = nil
	}
	retain := slices.Clone(j.options.Retain)
	for _, tree := range trees {
		retain = append(retain, tree.Columns()...)
	}
	j.writer = segment.NewWriter(j.old.Metadata, j.docs, retain)
	err := j.runSteps(ctx, steps)
	if err == nil && len(trees) > 0 {
		err = j.buildStarTrees(ctx, trees)
	}
	if err != nil {
		j.writer.Close()
		return nil, err
	}
	return finish(j.writer, j.leftOut)
}

func (j *job) runSteps(ctx context.Context, steps []step) error {
	queue := newQueue(steps, j.old.UnpackedSize)
	workers := min(cmp.Or(max(j.options.Workers, 0), runtime.GOMAXPROCS(0)), len(steps))
	return onCores(ctx, workers, func(ctx context.Context, space *segment.Workspace) error {
		for s, ok := queue.next(step{}); ok; s, ok = queue.next(s) {
			if err := j.runStep(ctx, s, space); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) runStep(ctx context.Context, s step, space *segment.Workspace) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if j.options.Consume {
		defer j.writer.Consume(j.old, s.column)
	}
	if s.change == nil {
		return j.writer.Copy(j.old, s.column)
	}
	if _, listed := j.old.Info(s.column); !listed {
		return j.addColumn(s.change, space)
	}
	old, err := j.old.Column(s.column)
	if err != nil {
		return err
	}
	draft, err := s.change.apply(ctx, old, space)
	if err != nil {
		return err
	}
	return j.writer.Add(draft, space, func(now *segment.Column) error {
		if j.options.Consume {
			defer j.writer.Consume(j.old, s.column) // Before the new column is deflated, which needs room of its own.
		}
		return s.change.verify(old, now, &space.Scratch)
	})
}
