package bitpack

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunsMoveAsTheirNumbersWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := 1; width <= MaxWidth; width++ {
		for _, longest := range []int{1, 3, 40, 300} {
			numbers := randomNumbers(min(5*longest, 301), width)
			src := slices.Clip(packBitByBit(numbers, width))
			var runs []Run
			var picked []uint32
			for first := random.IntN(2); first < len(numbers); first += 1 + random.IntN(3) {
				count := min(1+random.IntN(longest), len(numbers)-first)
				runs, picked = append(runs, Run{uint32(first), uint32(count)}), append(picked, numbers[first:first+count]...)
				first += count
			}
			dirty := bytes.Repeat([]byte{0xFF}, 2048)[:0]
			packed := slices.Clip(AppendRuns(dirty, src, runs, len(picked), width))
			require.Equal(t, packBitByBit(picked, width), packed, "width %d", width)
			require.True(t, HoldsRuns(packed, src, runs, width))
			for bit := range len(picked) * width {
				packed[bit/8] ^= 0x80 >> (bit % 8)
				if HoldsRuns(packed, src, runs, width) {
					t.Fatalf("width %d: a change to bit %d went unseen", width, bit)
				}
				packed[bit/8] ^= 0x80 >> (bit % 8)
			}
		}
	}
}

func TestAllBelowFindsOneNumberAtTheLimitAnywhere(t *testing.T) {
	for width := 1; width <= MaxWidth; width++ {
		for _, limit := range []int{1, 1 << (width - 1), 1<<width - 1} {
			numbers := slices.Repeat([]uint32{uint32(limit - 1)}, 1031)
			require.True(t, AllBelow(packBitByBit(numbers, width), len(numbers), width, limit), "width %d, limit %d", width, limit)
			for i := range numbers {
				numbers[i]++
				packed := slices.Clip(Append(nil, numbers, width))
				require.False(t, AllBelow(packed, len(numbers), width, limit), "width %d, limit %d, at %d", width, limit, i)
				require.True(t, AllBelow(packed, i, width, limit))
				require.True(t, AllBelow(packed, len(numbers), width, limit+1))
				numbers[i]--
			}
		}
	}
}
