package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// verify reads the old column afresh, and holds every row and null of the reopened new one against it.
func (c *change) verify(old, now *segment.Column, scratch *arena.Arena) error {
	for kind := range old.Indexes {
		if kind != segment.NullVector && now.Has(kind) != canWrite(&old.ColumnInfo, kind, c.edit) {
			return fmt.Errorf("its %s is not as planned", kind)
		}
	}
	if err := c.verifyNulls(old.Nulls(), now.Nulls()); err != nil {
		return err
	}
	if c.edit != nil {
		if err := holds(now, c.edit.Docs, c.edit.value(&old.ColumnInfo)); err != nil {
			return err
		}
	}
	if old.HasDictionary {
		return c.verifyIDs(old, now, scratch)
	}
	return c.verifyValues(old, now)
}

func (c *change) verifyNulls(old, now *roaring.Bitmap) error {
	differences := roaring.Xor(old, renumber(now, func(docs []uint32) {
		for i, doc := range docs {
			docs[i] = c.kept[doc]
		}
	}))
	differences.AndNot(c.dropped)
	if c.edit != nil {
		differences.AndNot(c.edit.Docs)
		if nulls := now.AndCardinality(c.edit.Docs); c.edit.Null && nulls < c.edit.Docs.GetCardinality() || !c.edit.Null && nulls > 0 {
			return errors.New("an edited doc's null flag is wrong")
		}
	}
	if !differences.IsEmpty() {
		return fmt.Errorf("old doc %d changed its null flag", differences.Minimum())
	}
	return nil
}

// holds checks that each of the docs has one value, which is the given one.
func holds(c *segment.Column, docs *roaring.Bitmap, value []byte) error {
	cursor := c.Cursor()
	for doc := range roaring.Values(docs) {
		block, err := cursor.Seek(int(doc))
		if err != nil {
			return err
		}
		if first, end := block.Row(int(doc)); end != first+1 || !bytes.Equal(block.Value(first), value) {
			return fmt.Errorf("doc %d lacks the value that it was given", doc)
		}
	}
	return nil
}

// verifyRow compares one kept doc by value, unless it was edited.
func (c *change) verifyRow(old, now *segment.Block, doc int) error {
	oldFirst, oldEnd := old.Row(int(c.kept[doc]))
	first, end := now.Row(doc)
	same := end-first == oldEnd-oldFirst
	for i := 0; same && i < end-first; i++ {
		same = bytes.Equal(old.Value(oldFirst+i), now.Value(first+i))
	}
	if same || c.edit != nil && c.edit.Docs.Contains(uint32(doc)) {
		return nil
	}
	return fmt.Errorf("doc %d is not what doc %d was", doc, c.kept[doc])
}

// oldIDs finds the old id of each new one by the values' bytes, without trusting the writer's renumbering.
func oldIDs(t stored.Type, old, now *stored.Values, scratch *arena.Arena) []uint32 {
	ids, compare, count := arena.Make[uint32](scratch, now.Len())[:0], t.Comparer(), old.Len()
	for next := 0; len(ids) < cap(ids); {
		for range now.Alike(len(ids), old, next) {
			ids, next = append(ids, uint32(next)), next+1
		}
		switch id := len(ids); {
		case id == cap(ids):
		case next < count && bytes.Equal(old.At(next), now.At(id)):
			ids, next = append(ids, uint32(next)), next+1
		case next < count && compare(old.At(next), now.At(id)) <= 0:
			next++
		default:
			ids = append(ids, math.MaxUint32)
		}
	}
	return ids
}

// movedAsBits reports whether the new column has the old dictionary, and bit for bit the kept docs' ids.
func (c *change) movedAsBits(old, now *segment.Column) bool {
	if old.Packed() == nil || now.Packed() == nil || now.Dictionary().Alike(0, old.Dictionary(), 0) != now.Cardinality {
		return false
	}
	doc := uint32(0)
	for _, run := range c.runs { // The writer's runs are not taken on trust either.
		if c.kept[doc] != run.First || c.kept[doc+run.Count-1] != run.First+run.Count-1 {
			return false
		}
		doc += run.Count
	}
	return int(doc) == now.Docs() && now.Packed().Holds(old.Packed(), c.runs)
}

// verifyIDs compares bits, then ids if those differ, and values only for a doc whose ids differ.
func (c *change) verifyIDs(old, now *segment.Column, scratch *arena.Arena) error {
	if c.movedAsBits(old, now) {
		return nil
	}
	ids, err := now.AllIDs(scratch)
	if err != nil {
		return err
	}
	back := oldIDs(old.Type, old.Dictionary(), now.Dictionary(), scratch)
	whole := &segment.Block{End: len(c.kept), Rows: ids.Rows, IDs: ids.IDs, Values: *now.Dictionary()}
	done := 0
	return old.Scan(nil, func(block *segment.Block) error {
		kept := within(c.kept[done:], block.First, block.End)
		for from := 0; from < len(kept); from++ {
			if from += sameIDs(block, kept[from:], ids, done+from, back); from < len(kept) {
				if err := c.verifyRow(block, whole, done+from); err != nil {
					return err
				}
			}
		}
		done += len(kept)
		return nil
	})
}

// sameIDs counts the kept docs, up to the first that differs, whose ids are those of the new docs from start on.
func sameIDs(old *segment.Block, kept []uint32, now forward.IDs, start int, back []uint32) int {
	first, before := uint32(old.First), old.IDs
	if now.Rows == nil {
		for i, id := range now.IDs[start:][:len(kept)] {
			if back[id] != before[kept[i]-first] {
				return i
			}
		}
		return len(kept)
	}
	for i, doc := range kept {
		was, row := before[old.Rows[doc-first]:old.Rows[doc-first+1]], now.IDs[now.Rows[start+i]:now.Rows[start+i+1]]
		if len(was) != len(row) {
			return i
		}
		for k, id := range row {
			if back[id] != was[k] {
				return i
			}
		}
	}
	return len(kept)
}

func (c *change) verifyValues(old, now *segment.Column) error {
	before, after := old.Cursor(), now.Cursor()
	for doc := 0; doc < len(c.kept); {
		if copied := c.copiedDocs(old.Chunks(), now.Chunks(), doc); copied > 0 {
			doc += copied
			continue
		}
		block, err := after.Seek(doc)
		if err != nil {
			return err
		}
		for doc < block.End {
			was, err := before.Seek(int(c.kept[doc]))
			if err != nil {
				return err
			}
			end := doc + len(within(c.kept[doc:block.End], was.First, was.End))
			if err := c.verifyRows(was, block, doc, end); err != nil {
				return err
			}
			doc = end
		}
	}
	return nil
}

// verifyRows compares the new docs from first up to end, all of which the two blocks hold.
func (c *change) verifyRows(old, now *segment.Block, first, end int) error {
	width, from := now.Values.Width, int(c.kept[first])-old.First
	if adjacent := int(c.kept[end-1]-c.kept[first]) == end-1-first; adjacent && width > 0 && now.Rows == nil &&
		bytes.Equal(old.Values.Data[from*width:][:(end-first)*width], now.Values.Data[(first-now.First)*width:][:(end-first)*width]) {
		return nil
	}
	for doc := first; doc < end; doc++ {
		if now.Rows == nil && bytes.Equal(old.Values.At(int(c.kept[doc])-old.First), now.Values.At(doc-now.First)) {
			continue
		}
		if err := c.verifyRow(old, now, doc); err != nil {
			return err
		}
	}
	return nil
}

// copiedDocs is the number of docs in the new chunk that starts at a doc, if that is byte for byte the old chunk of the
// very same docs, and otherwise 0.
func (c *change) copiedDocs(old, now *raw.Index, doc int) int {
	if old == nil || now == nil || old.Codec != now.Codec || old.Version != now.Version || old.DocsPerChunk != now.DocsPerChunk {
		return 0
	}
	chunk, oldChunk := now.ChunkOf(doc), old.ChunkOf(int(c.kept[doc]))
	first, end := now.Span(chunk)
	oldFirst, oldEnd := old.Span(oldChunk)
	was, wasHuge := old.Compressed(oldChunk)
	is, isHuge := now.Compressed(chunk)
	if first != doc || end-first != oldEnd-oldFirst || int(c.kept[first]) != oldFirst || int(c.kept[end-1]) != oldEnd-1 ||
		wasHuge != isHuge || !bytes.Equal(was, is) {
		return 0
	}
	return end - first
}
