package archive

import (
	"bytes"
	"io"
	"sort"

	"github.com/klauspost/compress/flate"

	"github.com/segpurge/segpurge/segment/arena"
)

const (
	// window is how far back a deflate block may refer.
	window = 32 << 10
	// A block of less text than minBlockText costs more to keep and find than to make again.
	minBlockText = 4 << 10
	maxBlockSize = 256 << 10
	// keepFrom is the size of the smallest file of which blocks are kept.
	keepFrom = 4 * window
)

// KeptSize bounds the memory that KeepBlocks takes for files of a total size.
func KeptSize(size int64) int64 { return size/7 + poorRoom(size) }

// poorRoom is the part of that which blocks may take that shrink their text by less than half.
func poorRoom(size int64) int64 { return min(size/16, 8<<20) }

// Blocks is some of the deflate blocks that held a file.
type Blocks struct {
	// bits has the blocks in deflate's order, which is from each byte's lowest bit up.
	bits   []byte
	blocks []block
}

// block inflates to the text from start up to end, given the window before it. It lies from firstBit up to endBit.
type block struct{ start, end, firstBit, endBit int64 }

// KeepBlocks has blocks kept in the arena while the file is read, for Packer.Reuse. It must come before any read.
func (f File) KeepBlocks(memory *arena.Arena) *Blocks {
	kept := new(Blocks)
	if r := f.recorder; r != nil && r.gunzip != nil && f.Size >= keepFrom {
		kept.bits = memory.Bytes(int(KeptSize(f.Size)))[:0]
		r.into, r.fileStart, r.fileEnd = kept, r.gunzip.end, r.gunzip.end+f.Size
	}
	return kept
}

// Original is a stretch of a file, with the blocks that lie wholly in it.
type Original struct {
	Blocks
	text   []byte
	offset int64
}

// Of pairs the blocks with the file's text from an offset on.
func (b *Blocks) Of(text []byte, offset int64) Original {
	first := sort.Search(len(b.blocks), func(i int) bool { return b.blocks[i].start-window >= offset })
	end := sort.Search(len(b.blocks), func(i int) bool { return b.blocks[i].end > offset+int64(len(text)) })
	return Original{Blocks{b.bits, b.blocks[first:max(first, end)]}, text, offset}
}

// Held is the memory that only the original's blocks use.
func (o Original) Held() []byte {
	if len(o.blocks) == 0 {
		return nil
	}
	return o.bits[(o.blocks[0].firstBit+7)/8 : o.blocks[len(o.blocks)-1].endBit/8]
}

// recorder passes an archive's bytes on, and remembers the latest until the block that they belong to ends.
type recorder struct {
	source io.Reader
	// err is the source's own failure.
	err    error
	gunzip *gunzip
	recent bytes.Buffer
	read   int64

	into               *Blocks
	fileStart, fileEnd int64
	// keptUpTo is the archive's bit at which the latest kept block ends.
	keptUpTo int64
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && err != io.EOF { // Only a bare io.EOF is a clean end.
		r.err = err
	}
	r.forgetBefore(r.read - maxBlockSize - 2*readBufferSize)
	r.recent.Write(p[:n])
	r.read += int64(n)
	return n, err
}

func (r *recorder) forgetBefore(offset int64) {
	r.recent.Next(max(r.recent.Len()-int(r.read-offset), 0))
}

// beginMember returns what to call after each block of a member, whose text starts at an offset of the whole.
func (r *recorder) beginMember(textStart int64, unread int) func(flate.InflateCheckpoint) {
	memberBit := 8 * (r.read - int64(unread))
	b := block{end: textStart, endBit: memberBit}
	return func(at flate.InflateCheckpoint) {
		b = block{b.end, textStart + at.UncompressedOffset, b.endBit, memberBit + 8*at.CompressedOffset + int64(at.BitOffset)}
		if r.forgetBefore(b.firstBit / 8); !at.Final {
			r.keep(b)
		}
	}
}

// hasRoomFor favours the blocks that shrink their text most, which save the most time for each byte that is kept. There is
// never room for a stored block, which could not be moved to another bit.
func (r *recorder) hasRoomFor(size, textSize int64) bool {
	filled, fileSize := int64(len(r.into.bits))+size, r.fileEnd-r.fileStart
	return textSize >= minBlockText && size <= maxBlockSize &&
		(size <= textSize/2 && filled <= KeptSize(fileSize) || size <= textSize*3/4 && filled <= poorRoom(fileSize))
}

func (r *recorder) keep(b block) {
	kept, size := r.into, (b.endBit+7)/8-b.firstBit/8
	if kept == nil || b.start-window < r.fileStart || b.end > r.fileEnd || !r.hasRoomFor(size, b.end-b.start) {
		return
	}
	firstBit := 8*int64(len(kept.bits)) + b.firstBit%8
	if last := len(kept.blocks) - 1; last >= 0 && r.keptUpTo == b.firstBit {
		firstBit = kept.blocks[last].endBit // The two share a byte.
	}
	kept.bits = append(kept.bits[:firstBit/8], r.recent.Bytes()[:size]...)
	kept.blocks = append(kept.blocks, block{b.start - r.fileStart, b.end - r.fileStart, firstBit, firstBit + b.endBit - b.firstBit})
	r.keptUpTo = b.endBit
}
