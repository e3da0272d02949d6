// Package raw reads and writes forward indexes that hold values instead of dictionary ids. Each doc has one cell: its
// value, or for a multi-value column its serialized row. Cells are compressed in chunks, in one of two layouts.
//
// Counted chunks hold a fixed number of docs. They serve single fixed-width values, and all else up to version 3:
//
//	int32 version, chunks, docs per chunk, longest cell; from version 2: docs, codec, 28
//	an offset for each chunk: int32, or int64 from version 3
//	chunk: the cells, after docs-per-chunk int32 offsets if their width varies
//
// Sized chunks hold what fits a target size. They serve all else in versions 4 and 5:
//
//	int32 version, target size, codec, offset of the first chunk
//	for each chunk, little-endian: int32 first doc (top bit: one bare, huge cell), uint32 offset from the first chunk
//	chunk: little-endian int32 count and count offsets, then the cells
package raw

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	maxVersion        = 5
	firstSizedVersion = 4
	shortHeaderSize   = 16
	countedHeaderSize = 28
	hugeFlag          = 1 << 31
)

var be, le = binary.BigEndian, binary.LittleEndian

// Format is what a new index must share with an old one for the same servers to read it.
type Format struct {
	Version int
	Codec   codec.ID
	// DocsPerChunk and LongestCell describe counted chunks. A writer raises LongestCell as needed.
	DocsPerChunk, LongestCell int
	// TargetChunkSize describes sized chunks.
	TargetChunkSize int
}

// Sized reports whether the format has sized chunks for cells of the given width, 0 meaning that widths vary.
func (f Format) Sized(width int) bool { return width == 0 && f.Version >= firstSizedVersion }

// Index is a view of a raw forward index. It is safe for concurrent use.
type Index struct {
	Format
	payload []byte
	width   int
	// Chunk i is payload[offsets[i]:offsets[i+1]] and holds the docs from firsts[i] up to firsts[i+1].
	offsets, firsts []int
	huge            []bool
}

// Open reads the header and chunk table. width is that of every cell, or 0 if widths vary.
func Open(payload []byte, docs, width int) (*Index, error) {
	if len(payload) < shortHeaderSize {
		return nil, fault.Corrupt("the raw forward index has only %d bytes", len(payload))
	}
	x := &Index{Format: Format{Version: field(payload, 0)}, payload: payload, width: width}
	if x.Version < 1 || x.Version > maxVersion {
		return nil, fault.Unsupported("raw forward index version %d", x.Version)
	}
	open := x.openCounted
	if x.Sized(width) {
		open = x.openSized
	}
	if err := open(docs); err != nil {
		return nil, err
	}
	if !x.Codec.Known() {
		return nil, fault.Unsupported("compression codec %d", int(x.Codec))
	}
	x.offsets, x.firsts = append(x.offsets, len(payload)), append(x.firsts, docs)
	for i := range x.Chunks() {
		if x.offsets[i] < 0 || x.offsets[i] > x.offsets[i+1] || x.firsts[i] >= x.firsts[i+1] {
			return nil, fault.Corrupt("the raw forward index has a bad entry for chunk %d", i)
		}
	}
	if x.firsts[0] != 0 {
		return nil, fault.Corrupt("the raw forward index does not start at doc 0")
	}
	return x, nil
}

func field(header []byte, i int) int { return int(be.Uint32(header[4*i:])) }

func (f Format) offsetSize() int {
	if f.Version <= 2 {
		return 4
	}
	return 8
}

func (x *Index) openCounted(docs int) error {
	chunks, table := field(x.payload, 1), shortHeaderSize
	x.DocsPerChunk, x.LongestCell, x.Codec = field(x.payload, 2), field(x.payload, 3), codec.Snappy
	if x.Version > 1 {
		if len(x.payload) < countedHeaderSize {
			return fault.Corrupt("the raw forward index has only %d bytes", len(x.payload))
		}
		x.Codec, table = codec.ID(field(x.payload, 5)), field(x.payload, 6)
	}
	if x.DocsPerChunk < 1 || x.DocsPerChunk > codec.MaxChunkSize/4 || chunks != (docs+x.DocsPerChunk-1)/x.DocsPerChunk ||
		table+chunks*x.offsetSize() > len(x.payload) || x.width > 0 && x.LongestCell != x.width {
		return fault.Corrupt("the raw forward index's header does not fit %d docs", docs)
	}
	for i := range chunks {
		x.firsts = append(x.firsts, i*x.DocsPerChunk)
		if x.offsetSize() == 4 {
			x.offsets = append(x.offsets, field(x.payload[table:], i))
		} else {
			x.offsets = append(x.offsets, int(be.Uint64(x.payload[table+8*i:])))
		}
	}
	return nil
}

func (x *Index) openSized(int) error {
	x.TargetChunkSize, x.Codec = field(x.payload, 1), codec.ID(field(x.payload, 2))
	body := field(x.payload, 3)
	if body < shortHeaderSize || body > len(x.payload) || body%8 != 0 {
		return fault.Corrupt("the raw forward index's chunk table is out of place")
	}
	for at := shortHeaderSize; at < body; at += 8 {
		first := le.Uint32(x.payload[at:])
		x.firsts, x.huge = append(x.firsts, int(first&^hugeFlag)), append(x.huge, first&hugeFlag != 0)
		x.offsets = append(x.offsets, body+int(le.Uint32(x.payload[at+4:])))
	}
	return nil
}

// Chunks is the number of chunks.
func (x *Index) Chunks() int { return len(x.firsts) - 1 }

// Size is the size of the index in bytes.
func (x *Index) Size() int { return len(x.payload) }

// Span gives the docs of a chunk: from first up to, but not including, end.
func (x *Index) Span(chunk int) (first, end int) { return x.firsts[chunk], x.firsts[chunk+1] }

// ChunkOf finds the chunk that holds a doc.
func (x *Index) ChunkOf(doc int) int {
	after, _ := slices.BinarySearch(x.firsts, doc+1)
	return after - 1
}

// Compressed returns a view of a chunk as it is stored, and whether it is one bare cell.
func (x *Index) Compressed(chunk int) (bytes []byte, huge bool) {
	return x.payload[x.offsets[chunk]:x.offsets[chunk+1]], x.huge != nil && x.huge[chunk]
}

// Buffer holds one expanded chunk. The zero value is ready.
type Buffer struct {
	plain   []byte
	offsets []uint32
}

// Cells expands a chunk. The result is valid until the buffer's next use.
func (x *Index) Cells(chunk int, buffer *Buffer) (stored.Values, error) {
	first, end := x.Span(chunk)
	compressed, huge := x.Compressed(chunk)
	limit, order := x.plainLimit(huge)
	plain, err := x.Codec.Expand(&buffer.plain, compressed, limit, order)
	if err != nil {
		return stored.Values{}, err
	}
	count, ok := end-first, false
	switch {
	case x.width > 0:
		ok = len(plain) == count*x.width
	case huge:
		buffer.offsets, ok = append(buffer.offsets[:0], 0, uint32(len(plain))), count == 1
	case x.Sized(x.width):
		ok = len(plain) >= 4+4*count && int(le.Uint32(plain)) == count && buffer.readOffsets(plain, 4, 4+4*count, count, false)
	default:
		ok = len(plain) >= 4*x.DocsPerChunk && buffer.readOffsets(plain, 0, 4*x.DocsPerChunk, count, true)
	}
	if !ok {
		return stored.Values{}, fault.Corrupt("chunk %d of the raw forward index does not hold its %d docs", chunk, count)
	}
	return stored.Values{Data: plain, Width: x.width, Offsets: buffer.offsets}, nil
}

// plainLimit is the size of the buffer into which Pinot expands a chunk.
func (x *Index) plainLimit(huge bool) (int, binary.ByteOrder) {
	switch {
	case huge || x.Codec == codec.PassThrough:
		return math.MaxInt32, le
	case x.Sized(x.width):
		return x.TargetChunkSize, le
	case x.width > 0:
		return x.DocsPerChunk * x.width, be
	}
	return x.DocsPerChunk * (4 + x.LongestCell), be
}

func (b *Buffer) readOffsets(plain []byte, table, cells, count int, bigEndian bool) bool {
	b.offsets = slices.Grow(b.offsets[:0], count+1)[:count+1]
	previous := uint32(cells)
	for i := range count {
		offset := le.Uint32(plain[table+4*i:])
		if bigEndian {
			offset = be.Uint32(plain[table+4*i:])
		}
		if offset < previous {
			return false
		}
		b.offsets[i], previous = offset, offset
	}
	b.offsets[count] = uint32(len(plain))
	return int(b.offsets[0]) == cells && int(previous) <= len(plain)
}
