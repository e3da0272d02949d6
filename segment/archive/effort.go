package archive

import (
	"math"

	"github.com/klauspost/compress/flate"
)

const (
	// sampleSize is two deflate windows, so that matches get their chance.
	sampleSize    = 64 << 10
	quickLevel    = 2
	thoroughLevel = 5
)

// effortFor tries a sample, and picks the cheapest level whose result is within a few percent of the next dearer one's.
// Searching for matches costs several times what Huffman coding does, and finds little in packed ids or LZ4 chunks.
func effortFor(bench *workbench, text []byte) int {
	sample := text[max(len(text)-sampleSize, 0)/2:][:min(len(text), sampleSize)]
	size := func(level int) float64 {
		deflated, _ := bench.deflate(sample, level) // The real pass reports any error.
		return float64(len(deflated))
	}
	plain, coded, quick := float64(len(sample)), huffmanSize(sample), size(quickLevel)
	switch {
	case min(coded, quick) > 0.96*plain:
		return flate.NoCompression
	case quick > 0.95*coded:
		return flate.HuffmanOnly
	case quick < 0.6*plain && size(thoroughLevel) < 0.92*quick:
		return thoroughLevel
	}
	return quickLevel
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
