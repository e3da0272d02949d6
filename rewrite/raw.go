package rewrite

import (
	"context"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

func (c *change) draftRaw(ctx context.Context, old *segment.Column, info segment.ColumnInfo, space *segment.Workspace) (*segment.Draft, error) {
	var index []byte
	var err error
	switch messages := old.Messages(); {
	case messages == nil:
		index, err = c.rewriteChunks(ctx, old, space)
	case c.edit == nil:
		index, err = messages.Filter(c.dropped)
	default:
		index, err = messages.Replace(c.edit.Docs, c.edit.value(&info))
	}
	if err != nil {
		return nil, old.Wrap(err)
	}
	if c.edit != nil && info.Cardinality >= 0 {
		info.Cardinality++ // It must stay an upper bound: a 1.2 server that adds a dictionary sizes the ids by it.
	}
	// Copied chunks are expanded here for the first time, so damage that shows now is the old segment's.
	draft, err := space.DraftRaw(info, old.Encoding, len(c.kept), index)
	return draft, old.Wrap(err)
}

func (c *change) rewriteChunks(ctx context.Context, old *segment.Column, space *segment.Workspace) ([]byte, error) {
	from := old.Chunks()
	// Pages that are never touched cost nothing, so the room is generous.
	room := space.Out.Bytes(2*from.Size() + raw.HeaderRoom(from.Chunks()))
	w, replacement := raw.NewWriter(room, from.Format, old.CellWidth(), from.Chunks()), c.cell(old)
	var buffer raw.Buffer
	var gathered []byte
	for chunk := range from.Chunks() {
		first, end := from.Span(chunk)
		kept, edited := within(c.kept, first, end), within(c.edited, first, end)
		untouched := len(kept) == end-first && len(edited) == 0
		if len(kept) == 0 || untouched && w.Copy(from, chunk) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		cells, err := from.Cells(chunk, &buffer)
		switch {
		case err != nil:
			return nil, err
		case cells.Width > 0 && untouched:
			w.AddFixed(cells.Data)
		case cells.Width > 0 && len(edited) == 0:
			gathered = gatherFixed(gathered[:0], &cells, kept, first)
			w.AddFixed(gathered)
		default:
			for _, doc := range kept {
				cell := cells.At(int(doc) - first)
				if len(edited) > 0 && edited[0] == doc {
					cell, edited = replacement, edited[1:]
				}
				w.Add(cell)
			}
		}
	}
	return w.Finish()
}

// gatherFixed has a loop for each width, in which the copy is one move.
func gatherFixed(dst []byte, cells *stored.Values, docs []uint32, first int) []byte {
	if cells.Width == 4 {
		for _, doc := range docs {
			cell := cells.Data[4*(int(doc)-first):][:4]
			dst = append(dst, cell[0], cell[1], cell[2], cell[3])
		}
		return dst
	}
	for _, doc := range docs {
		cell := cells.Data[8*(int(doc)-first):][:8]
		dst = append(dst, cell[0], cell[1], cell[2], cell[3], cell[4], cell[5], cell[6], cell[7])
	}
	return dst
}

// cell is what the edited docs hold in a raw forward index.
func (c *change) cell(old *segment.Column) []byte {
	if c.edit == nil {
		return nil
	}
	value := c.edit.value(&old.ColumnInfo)
	if !old.MultiValue {
		return value
	}
	row := stored.Values{Width: old.Type.Width()}
	row.Append(value)
	return old.Chunks().AppendRow(nil, &row, 0, 1)
}
