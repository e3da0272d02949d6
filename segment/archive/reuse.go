package archive

import (
	"bytes"
	"encoding/binary"
)

const (
	// A block that has moved is looked for this far from where the one before it was found, by its first probeSize bytes.
	reach     = 16 << 10
	probeSize = 256
	// Where much has changed, only some blocks are looked for.
	searchEvery = 8
	// storedLength ends an empty stored block, which brings a piece to a byte's border.
	storedLength     = "\x00\x00\xFF\xFF"
	storedHeaderBits = 3
)

// Reused is the pieces of a text that need not be deflated, in order.
type Reused []stretch

// stretch is the text from start up to end, and its piece if that is known.
type stretch struct {
	start, end int
	deflated   []byte
}

// Reuse copies those of the original's blocks whose text, with all of the window before it, is in the new text too. Such
// a block holds nothing but what the new text does. The original is not needed afterwards.
func (p *Packer) Reuse(text []byte, original Original) (reused Reused) {
	var run block
	shift, misses := -original.offset, 0
	flush := func() {
		if run.end-run.start >= window { // A piece carries a copy of its window.
			reused = append(reused, stretch{int(run.start), int(run.end), p.moveBits(original.bits, run.firstBit, run.endBit)})
		}
	}
	for _, b := range original.blocks {
		start, found := original.find(b, text, b.start+shift, misses < searchEvery || misses%searchEvery == 0)
		if !found || start < run.end {
			misses++
			continue
		}
		shift, misses = start-b.start, 0
		if start != run.end || b.firstBit != run.endBit || run.end-run.start >= pieceSize {
			flush()
			run = block{start: start, firstBit: b.firstBit}
		}
		run.end, run.endBit = b.end+shift, b.endBit
	}
	flush()
	return reused
}

// find gives the start of a block's text in a new one. It tries a likely place, then as far from the end as before, and
// then, if asked to search, the surroundings of the first.
func (o Original) find(b block, text []byte, likely int64, search bool) (start int64, found bool) {
	wanted, size := o.text[b.start-window-o.offset:b.end-o.offset], int64(len(text))
	isAt := func(start int64) bool {
		return start >= window && start <= size && bytes.HasPrefix(text[start-window:], wanted)
	}
	for _, start := range [...]int64{likely, b.start - o.offset + size - int64(len(o.text))} {
		if isAt(start) {
			return start, true
		}
	}
	from, to := max(likely-reach, 0), min(likely+reach, size)
	if !search || from >= to {
		return 0, false
	}
	start = from + int64(bytes.Index(text[from:to], wanted[window:min(window+probeSize, len(wanted))]))
	return start, isAt(start)
}

// moveBits makes a piece of the blocks that lie from one bit up to another.
func (p *Packer) moveBits(bits []byte, firstBit, endBit int64) []byte {
	size, shift := int(endBit-firstBit), uint(firstBit%8)
	src, piece := bits[firstBit/8:(endBit+7)/8], p.room((size+storedHeaderBits+7)/8+len(storedLength))
	at := 0
	for ; 8*(at+7) < size; at += 7 {
		binary.LittleEndian.PutUint64(piece[at:], binary.LittleEndian.Uint64(src[at:])>>shift)
	}
	var last [8]byte
	copy(last[:], src[at:])
	binary.LittleEndian.PutUint64(last[:], binary.LittleEndian.Uint64(last[:])>>shift&(1<<(size-8*at)-1))
	copy(piece[at:], last[:])
	copy(piece[len(piece)-len(storedLength):], storedLength)
	return piece
}
