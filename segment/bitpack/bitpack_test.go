package bitpack

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomNumbers(count, width int) []uint32 {
	random, numbers := rand.New(rand.NewPCG(uint64(count), uint64(width))), make([]uint32, count)
	for i := range numbers {
		numbers[i] = random.Uint32() >> (MaxWidth - width)
	}
	return numbers
}

func packBitByBit(numbers []uint32, width int) []byte {
	packed := make([]byte, Size(len(numbers), width))
	for bit := range len(numbers) * width {
		packed[bit/8] |= byte(numbers[bit/width]>>(width-1-bit%width)&1) << (7 - bit%8)
	}
	return packed
}

func TestEveryWidthAndAlignment(t *testing.T) {
	for width := 1; width <= MaxWidth; width++ {
		for _, count := range []int{1, 2, 3, 7, 8, 9, 64, 133} {
			numbers := randomNumbers(count, width)
			dirty := bytes.Repeat([]byte{0xFF}, 1024)[:0]
			packed := Append(dirty, numbers, width)
			require.Equal(t, packBitByBit(numbers, width), packed, "width %d, count %d", width, count)
			for first := range min(count, 9) {
				got := make([]uint32, count-first)
				require.Equal(t, slices.Max(numbers[first:]), Unpack(got, slices.Clip(packed), first, width))
				require.Equal(t, numbers[first:], got, "width %d, from %d", width, first)
			}
		}
	}
}

func TestWidth(t *testing.T) {
	for largest, width := range map[int]int{-1: 1, 0: 1, 1: 1, 2: 2, 255: 8, 256: 9, 1<<31 - 1: 31} {
		require.Equal(t, width, Width(largest))
	}
}

func BenchmarkArrays(b *testing.B) {
	for _, width := range []int{3, 12, 17, 20} {
		numbers := randomNumbers(1<<16, width)
		packed := Append(nil, numbers, width)
		b.Run(fmt.Sprintf("unpack/bits=%d", width), func(b *testing.B) {
			for b.Loop() {
				Unpack(numbers, packed, 0, width)
			}
		})
		var runs []Run
		kept := 0
		for first, random := 0, rand.New(rand.NewPCG(1, 1)); first < len(numbers)-64; {
			count := 1 + bits.TrailingZeros32(random.Uint32())
			runs, kept, first = append(runs, Run{uint32(first), uint32(count)}), kept+count, first+count+2
		}
		half := AppendRuns(nil, packed, runs, kept, width)
		b.Run(fmt.Sprintf("keep-half/bits=%d", width), func(b *testing.B) {
			for b.Loop() {
				HoldsRuns(AppendRuns(half[:0], packed, runs, kept, width), packed, runs, width)
			}
		})
		b.Run(fmt.Sprintf("append/bits=%d", width), func(b *testing.B) {
			for b.Loop() {
				Append(packed[:0], numbers, width)
			}
		})
	}
}
