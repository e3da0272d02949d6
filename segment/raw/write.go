package raw

import (
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// Writer builds a raw forward index cell by cell. It remembers its first error for Finish.
type Writer struct {
	format Format
	// out starts with room for the header, whose size is not known until the end.
	out     []byte
	room    int
	chunks  []chunkEntry
	docs    int
	pending stored.Values
	plain   []byte
	err     error
}

type chunkEntry struct {
	first, offset int
	huge          bool
}

// NewWriter starts an index in the buffer's capacity, moving to the heap if that runs out. width is that of every
// cell, or 0 if widths vary. chunks is a guess at their number; guessing low costs one copy.
func NewWriter(buffer []byte, format Format, width, chunks int) *Writer {
	room := HeaderRoom(chunks)
	if format.Sized(width) && format.Codec == codec.LZ4 {
		format.Codec = codec.LZ4LengthPrefixed // A huge chunk must state its size.
	}
	if width > 0 {
		format.LongestCell = width
	}
	return &Writer{format: format, out: slices.Grow(buffer[:0], room)[:room], room: room, pending: stored.Values{Width: width}}
}

// HeaderRoom bounds the size of the header of an index with the given number of chunks.
func HeaderRoom(chunks int) int { return countedHeaderSize + 8*chunks }

func (w *Writer) sized() bool { return w.format.Sized(w.pending.Width) }

// Add appends one doc's cell.
func (w *Writer) Add(cell []byte) {
	if !w.sized() {
		w.format.LongestCell = max(w.format.LongestCell, len(cell))
		if w.pending.Append(cell); w.pending.Len() == w.format.DocsPerChunk {
			w.flush()
		}
		return
	}
	if 4+4*(w.pending.Len()+1)+len(w.pending.Data)+len(cell) > w.format.TargetChunkSize {
		w.flush()
		if 8+len(cell) > w.format.TargetChunkSize {
			w.compress(cell, 1, true)
			return
		}
	}
	w.pending.Append(cell)
}

// AddFixed appends cells of the writer's fixed width that lie back to back.
func (w *Writer) AddFixed(cells []byte) {
	full := w.format.DocsPerChunk * w.pending.Width
	for len(cells) > 0 {
		n := min(len(cells), full-len(w.pending.Data))
		w.pending.Data, cells = append(w.pending.Data, cells[:n]...), cells[n:]
		if len(w.pending.Data) == full {
			w.flush()
		}
	}
}

// Copy appends a whole chunk of an index of the same format without compressing it again. It returns false, having
// done nothing, where counted chunks would not line up.
func (w *Writer) Copy(from *Index, chunk int) bool {
	first, end := from.Span(chunk)
	if !w.sized() && (w.pending.Len() > 0 || end-first != w.format.DocsPerChunk) || from.Codec != w.format.Codec {
		return false
	}
	w.flush()
	compressed, huge := from.Compressed(chunk)
	w.begin(end-first, huge)
	w.out = append(w.out, compressed...)
	return true
}

func (w *Writer) begin(docs int, huge bool) {
	w.chunks = append(w.chunks, chunkEntry{first: w.docs, offset: len(w.out) - w.room, huge: huge})
	w.docs += docs
}

func (w *Writer) compress(plain []byte, docs int, huge bool) {
	if w.begin(docs, huge); w.err != nil {
		return
	}
	if w.sized() {
		w.out, w.err = w.format.Codec.Compress(w.out, plain, le)
	} else {
		w.out, w.err = w.format.Codec.Compress(w.out, plain, be)
	}
}

func (w *Writer) flush() {
	count := w.pending.Len()
	if count == 0 {
		return
	}
	plain := w.pending.Data
	if w.pending.Width == 0 {
		w.plain = append(w.appendOffsets(w.plain[:0]), w.pending.Data...)
		plain = w.plain
	}
	w.compress(plain, count, false)
	w.pending.Reset()
}

func (w *Writer) appendOffsets(dst []byte) []byte {
	count := w.pending.Len()
	if w.sized() {
		dst = le.AppendUint32(dst, uint32(count))
		for _, offset := range w.pending.Offsets[:count] {
			dst = le.AppendUint32(dst, uint32(4+4*count)+offset)
		}
		return dst
	}
	for _, offset := range w.pending.Offsets[:count] {
		dst = be.AppendUint32(dst, uint32(4*w.format.DocsPerChunk)+offset)
	}
	return append(dst, make([]byte, 4*(w.format.DocsPerChunk-count))...)
}

// Finish returns the index.
func (w *Writer) Finish() ([]byte, error) {
	if w.flush(); w.err != nil {
		return nil, w.err
	}
	header, limit := w.countedHeader(), math.MaxInt
	if w.sized() {
		header, limit = w.sizedHeader(), math.MaxUint32
	} else if w.format.offsetSize() == 4 {
		limit = math.MaxInt32
	}
	if len(header)+len(w.out)-w.room > limit {
		return nil, fault.Unsupported("a raw forward index too large for version %d", w.format.Version)
	}
	if len(header) > w.room {
		return append(header, w.out[w.room:]...), nil
	}
	index := w.out[w.room-len(header):]
	copy(index, header)
	return index, nil
}

func appendFields(dst []byte, fields ...int) []byte {
	for _, f := range fields {
		dst = be.AppendUint32(dst, uint32(f))
	}
	return dst
}

func (w *Writer) countedHeader() []byte {
	f := w.format
	header := appendFields(nil, f.Version, len(w.chunks), f.DocsPerChunk, f.LongestCell)
	if f.Version > 1 {
		header = appendFields(header, w.docs, int(f.Codec), countedHeaderSize)
	}
	body := len(header) + len(w.chunks)*f.offsetSize()
	for _, c := range w.chunks {
		if f.offsetSize() == 4 {
			header = appendFields(header, body+c.offset)
		} else {
			header = be.AppendUint64(header, uint64(body+c.offset))
		}
	}
	return header
}

func (w *Writer) sizedHeader() []byte {
	header := appendFields(nil, w.format.Version, w.format.TargetChunkSize, int(w.format.Codec), shortHeaderSize+8*len(w.chunks))
	for _, c := range w.chunks {
		first := uint32(c.first)
		if c.huge {
			first |= hugeFlag
		}
		header = le.AppendUint32(le.AppendUint32(header, first), uint32(c.offset))
	}
	return header
}
