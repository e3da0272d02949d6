package parquetfile

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go/format"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Written describes a file that Remove wrote.
type Written struct {
	Rows, Bytes int64
	// GroupOffsets has where each row group starts.
	GroupOffsets []int64
	// Columns has an entry for each leaf, in the schema's order.
	Columns []ColumnStats
}

// ColumnStats describes one leaf of a written file.
type ColumnStats struct {
	Path []string
	// ID is the field id, if HasID is set.
	ID    int
	HasID bool
	// InList says that the leaf lies inside a list or a map.
	InList bool
	// Values counts nulls and NaNs too. Bytes is the compressed size.
	Values, Nulls, NaNs, Bytes int64
	// Min and Max are in the PLAIN encoding of the Physical type, without a length. They leave out NaN, and are nil if
	// there is nothing to bound or the type has no order. Those of a long string may be loose.
	Min, Max []byte
	Physical format.Type

	leaf *node
}

// Bounds gives Min and Max as values of a table's column, or nil if the leaf cannot be read as that column.
func (c ColumnStats) Bounds(column predicate.Column) (low, high *predicate.Value) {
	leaf := *c.leaf
	leaf.maxRep = 0
	if convert, err := newConverter(&leaf, column); err == nil {
		return convert.bound(c.Min), convert.bound(c.Max)
	}
	return nil, nil
}

// Stats finds the leaf that a Ref names in the file that was read.
func (w *Written) Stats(f *File, ref Ref) (ColumnStats, bool) {
	if n := f.find(ref); n != nil && n.isLeaf() {
		return w.Columns[n.column], true
	}
	return ColumnStats{}, false
}

// Remove writes the file without the rows at the given positions. The schema, codecs and encodings stay as they are.
//
// A row group that loses no row is copied byte for byte, with its page indexes and bloom filters. In any other, the
// pages that lose a row are encoded anew, each dictionary keeps only the entries still in use, and the statistics, page
// indexes and bloom filters are computed from the surviving values. Size and geospatial statistics are dropped.
func (f *File) Remove(ctx context.Context, positions *roaring64.Bitmap, out io.Writer, lineage ...Lineage) (*Written, error) {
	if !positions.IsEmpty() && positions.Maximum() >= uint64(f.Rows()) {
		return nil, table.Refuse("position-out-of-range",
			"position %d is marked as deleted in a file of %d rows", positions.Maximum(), f.Rows())
	}
	w, err := newRewriter(f, out, lineage)
	if err != nil {
		return nil, err
	}
	w.write([]byte(magic))
	iterator := positions.Iterator()
	var first uint64
	var dropped []int32
	for g := range f.footer.Groups {
		group := &f.footer.Groups[g]
		for dropped = dropped[:0]; iterator.HasNext() && iterator.PeekNext() < first+uint64(group.Rows); {
			dropped = append(dropped, int32(iterator.Next()-first))
		}
		if int64(len(dropped)) < group.Rows {
			if err := w.writeGroup(ctx, group, int64(first), dropped); err != nil {
				return nil, fmt.Errorf("row group %d: %w", g, err)
			}
		}
		first += uint64(group.Rows)
	}
	return w.finish()
}

// rewriter writes the new file. It remembers the first failure to write.
type rewriter struct {
	file   *File
	out    *bufio.Writer
	offset int64
	footer footer
	// leaves are the file's, then the added ones. lineage and totals have an entry for each.
	leaves  []*node
	lineage []*Lineage
	totals  []summary
	// indexes has an entry for each chunk written, in order.
	indexes []pageIndex
	buffer  []byte
}

func newRewriter(f *File, out io.Writer, lineage []Lineage) (*rewriter, error) {
	for _, element := range f.footer.Schema {
		if element.Logical.Valid && element.Logical.V.Value == nil {
			return nil, unsupported("an unknown logical type in column %s", element.Name)
		}
	}
	if slices.Contains(f.footer.ColumnOrders, columnOrder{}) {
		return nil, unsupported("an unknown column order")
	}
	w := &rewriter{
		file: f, out: bufio.NewWriterSize(out, 64<<10), footer: f.footer,
		leaves: slices.Clone(f.leaves), lineage: make([]*Lineage, len(f.leaves)),
	}
	w.footer.Rows, w.footer.Groups = 0, []rowGroup{}
	for i := range lineage {
		if err := w.addLineage(&lineage[i]); err != nil {
			return nil, err
		}
	}
	w.totals = make([]summary, len(w.leaves))
	return w, nil
}

func (w *rewriter) write(data []byte) {
	_, _ = w.out.Write(data) // A bufio.Writer keeps its error for Flush.
	w.offset += int64(len(data))
}

func (w *rewriter) writeGroup(ctx context.Context, old *rowGroup, first int64, dropped []int32) error {
	group := rowGroup{Rows: old.Rows - int64(len(dropped)), Sorting: old.Sorting, Offset: w.offset}
	blooms := make([][]byte, len(w.leaves))
	filtered := &filters{file: w.file, group: old, dropped: dropped}
	defer filtered.stop()
	for i, leaf := range w.leaves {
		if w.lineage[i] == nil {
			filtered.waiting = append(filtered.waiting, leaf)
		}
	}
	for i, leaf := range w.leaves {
		if err := ctx.Err(); err != nil {
			return err
		}
		var chunk writtenChunk
		var err error
		switch {
		case w.lineage[i] != nil:
			chunk, err = w.writeLineage(old, leaf, first, dropped)
		case len(dropped) == 0:
			chunk, err = w.copyChunk(old, leaf)
		default:
			chunk, err = w.writeFiltered(filtered.next(), &old.Chunks[i])
		}
		if err != nil {
			return err
		}
		group.Chunks = append(group.Chunks, columnChunk{FileOffset: chunk.meta.start(), Meta: chunk.meta})
		group.Bytes += chunk.meta.Bytes
		group.CompressedBytes += chunk.meta.CompressedBytes
		w.totals[i].merge(leaf.order, chunk.summary)
		w.indexes, blooms[i] = append(w.indexes, chunk.index), chunk.bloom
	}
	for i, bloom := range blooms {
		if meta := &group.Chunks[i].Meta; bloom != nil {
			meta.BloomOffset, meta.BloomLength = w.offset, int32(len(bloom))
			w.write(bloom)
		}
	}
	w.footer.Groups = append(w.footer.Groups, group)
	w.footer.Rows += group.Rows
	return nil
}

func (w *rewriter) finish() (*Written, error) {
	chunkAt := func(i int) *columnChunk { return &w.footer.Groups[i/len(w.leaves)].Chunks[i%len(w.leaves)] }
	for i, index := range w.indexes {
		if index.bounds != nil {
			chunkAt(i).ColumnIndexOffset, chunkAt(i).ColumnIndexLength = w.offset, int32(len(index.bounds))
			w.write(index.bounds)
		}
	}
	for i, index := range w.indexes {
		if index.offsets != nil {
			chunkAt(i).OffsetIndexOffset, chunkAt(i).OffsetIndexLength = w.offset, int32(len(index.offsets))
			w.write(index.offsets)
		}
	}
	encoded := marshal(&w.footer)
	w.write(append(appendSize(encoded, len(encoded)), magic...))
	if err := w.out.Flush(); err != nil {
		return nil, fmt.Errorf("writing the new Parquet file: %w", err)
	}
	written := &Written{Rows: w.footer.Rows, Bytes: w.offset}
	for _, group := range w.footer.Groups {
		written.GroupOffsets = append(written.GroupOffsets, group.Offset)
	}
	for i, leaf := range w.leaves {
		total := w.totals[i]
		stats := ColumnStats{
			Path: leaf.path, ID: int(leaf.FieldID.V), HasID: leaf.FieldID.Valid, InList: leaf.maxRep > 0, leaf: leaf,
			Values: total.slots, Nulls: total.nulls, NaNs: total.nans, Min: total.min, Max: total.max, Physical: leaf.Type.V,
		}
		for _, group := range w.footer.Groups {
			stats.Bytes += group.Chunks[i].Meta.CompressedBytes
		}
		written.Columns = append(written.Columns, stats)
	}
	return written, nil
}
