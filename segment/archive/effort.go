package archive

import (
	"math"

	"github.com/klauspost/compress/flate"
)

const (
	// A sample has a stretch from each part of the text, since one index can hold offsets, terms and bitmaps in turn.
	// A stretch is one deflate window, so that matches get their chance.
	stretchSize  = 32 << 10
	stretchEvery = 768 << 10
	// One stretch does for a text that is shorter than shortText.
	shortText  = 256 << 10
	quickLevel = 2
)

// dearerLevels are tried on text that the quick level shrinks to below a share of its size: the more it repeats, the
// more a longer search finds. A level is taken if its result is below a share of the best so far.
var dearerLevels = []struct {
	level               int
	tryBelow, takeBelow float64
}{{5, 0.6, 0.92}, {7, 0.15, 0.93}}

// effortFor tries a sample, and picks the cheapest level whose result is within a few percent of the next dearer one's.
// Searching for matches costs several times what Huffman coding does, and finds little in packed ids or LZ4 chunks.
func effortFor(bench *workbench, text []byte) int {
	sample := bench.sampleOf(text)
	size := func(level int) float64 {
		deflated, _ := bench.deflate(sample, level) // The real pass reports any error.
		return float64(len(deflated))
	}
	plain, coded, quick := float64(len(sample)), huffmanSize(sample), size(quickLevel)
	switch {
	case min(coded, quick) > 0.93*plain:
		return flate.NoCompression
	case quick > 0.95*coded:
		return flate.HuffmanOnly
	}
	level, best := quickLevel, quick
	for _, dearer := range dearerLevels {
		if quick >= dearer.tryBelow*plain {
			break
		}
		tried := size(dearer.level)
		if tried > 0.97*best {
			break // There is nothing more to find.
		}
		if tried < dearer.takeBelow*best {
			level, best = dearer.level, tried
		}
	}
	return level
}

func (b *workbench) sampleOf(text []byte) []byte {
	stretches := max(len(text)/stretchEvery, min(len(text)/shortText, 1)) + 1
	if len(text) <= stretches*stretchSize {
		return text
	}
	b.sample = b.sample[:0]
	for i := range stretches {
		middle := (2*i + 1) * len(text) / (2 * stretches)
		b.sample = append(b.sample, text[middle-stretchSize/2:][:stretchSize]...)
	}
	return b.sample
}

// huffmanSize estimates the bytes that text takes with a code for each byte value, which is at least a bit long.
func huffmanSize(text []byte) float64 {
	var counts [256]int
	for _, b := range text {
		counts[b]++
	}
	var bits float64
	for _, n := range counts {
		if n > 0 {
			bits += float64(n) * max(math.Log2(float64(len(text))/float64(n)), 1)
		}
	}
	return bits / 8
}

// textEffort is for metadata and small indexes, where size costs more than time, and for the markers between indexes.
func textEffort(_ *workbench, text []byte) int {
	if len(text) < 32 {
		return flate.NoCompression
	}
	return 7
}
