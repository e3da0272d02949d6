package segment

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// blockDocs is the size of a block where the storage has no chunks of its own. Its ids fit the fastest cache.
const blockDocs = 4096

// Block is the values of consecutive docs. A null row holds the column's DefaultNull.
type Block struct {
	// The block has the docs from First up to End.
	First, End int
	// Rows is nil for a single-value column. Otherwise doc First+i has the values from Rows[i] up to Rows[i+1].
	Rows []uint32
	// IDs is nil for a raw column, whose values are in Values. Otherwise Values is the dictionary.
	IDs    []uint32
	Values stored.Values
}

// Len is the number of values.
func (b *Block) Len() int {
	if b.Rows != nil {
		return int(b.Rows[b.End-b.First])
	}
	return b.End - b.First
}

// Value is the i-th value, whatever the storage.
func (b *Block) Value(i int) []byte {
	if b.IDs != nil {
		i = int(b.IDs[i])
	}
	return b.Values.At(i)
}

// Row gives the positions of a doc's values: from first up to end.
func (b *Block) Row(doc int) (first, end int) {
	if b.Rows != nil {
		return int(b.Rows[doc-b.First]), int(b.Rows[doc-b.First+1])
	}
	return doc - b.First, doc - b.First + 1
}

// Cursor reads a column one block at a time, in any order.
type Cursor struct {
	column *Column
	block  Block
	buffer raw.Buffer
}

// Cursor starts reading the column.
func (c *Column) Cursor() *Cursor { return &Cursor{column: c} }

// Seek returns the block that holds a doc. It is valid until the next call.
func (r *Cursor) Seek(doc int) (*Block, error) {
	if doc < r.block.First || doc >= r.block.End {
		if err := r.load(doc); err != nil {
			return nil, r.column.Wrap(err)
		}
	}
	return &r.block, nil
}

func (r *Cursor) load(doc int) (err error) {
	c, b := r.column, &r.block
	b.First = doc - doc%blockDocs
	b.End = min(b.First+blockDocs, c.docs)
	switch {
	case doc < 0 || doc >= c.docs:
		err = fmt.Errorf("there is no doc %d of %d", doc, c.docs)
	case c.ids != nil:
		ids := forward.IDs{IDs: b.IDs, Rows: b.Rows}
		err = c.ids.Read(&ids, b.First, b.End)
		b.IDs, b.Rows, b.Values = ids.IDs, ids.Rows, c.dictionary
	case c.messages != nil:
		b.Values.Reset()
		err = c.messages.Values(b.First, b.End, &b.Values)
	case c.chunks != nil:
		err = r.loadChunk(c.chunks.ChunkOf(doc))
	default:
		err = errUnreadable
	}
	if err != nil {
		b.End = b.First
	}
	return err
}

func (r *Cursor) loadChunk(chunk int) error {
	c, b := r.column, &r.block
	b.First, b.End = c.chunks.Span(chunk)
	cells, err := c.chunks.Cells(chunk, &r.buffer)
	if err != nil {
		return err
	}
	if c.MultiValue {
		b.Values.Reset()
		b.Values.Width, b.Rows = c.Type.Width(), append(b.Rows[:0], 0)
		for i := range cells.Len() {
			if err := c.chunks.SplitRow(&b.Values, cells.At(i)); err != nil {
				return err
			}
			b.Rows = append(b.Rows, uint32(b.Values.Len()))
		}
	} else {
		b.Values = cells
	}
	for i := 0; c.Type == stored.BigDecimal && i < b.Values.Len(); i++ {
		if !c.Type.Valid(b.Values.At(i)) {
			return fault.Corrupt("chunk %d holds a value too short for a %s", chunk, c.Type)
		}
	}
	return nil
}

// Scan visits, in order, the blocks that hold any of the docs, or all blocks if docs is nil. It returns visit's error
// as it is. A block is valid only during its visit.
func (c *Column) Scan(docs *roaring.Bitmap, visit func(*Block) error) error {
	cursor := c.Cursor()
	var wanted roaring.IntPeekable
	if docs != nil {
		wanted = docs.Iterator()
	}
	for doc := 0; doc < c.docs; doc = cursor.block.End {
		if wanted != nil {
			if wanted.AdvanceIfNeeded(uint32(doc)); !wanted.HasNext() || int(wanted.PeekNext()) >= c.docs {
				break
			}
			doc = int(wanted.PeekNext())
		}
		block, err := cursor.Seek(doc)
		if err != nil {
			return err
		}
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

// AllIDs reads every row of a column that has a dictionary into the arena, which may be nil.
func (c *Column) AllIDs(memory *arena.Arena) (forward.IDs, error) {
	if all, loaded := c.ids.(forward.IDs); loaded {
		return all, nil
	}
	if c.ids == nil {
		return forward.IDs{}, c.Wrap(fmt.Errorf("it has no %s", Dictionary))
	}
	all := forward.IDs{IDs: arena.Make[uint32](memory, c.Entries)}
	if c.MultiValue {
		all.Rows = arena.Make[uint32](memory, c.docs+1)
	}
	err := c.ids.Read(&all, 0, c.docs)
	return all, c.Wrap(err)
}
