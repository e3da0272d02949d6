package docset

import (
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment/fault"
)

const limit = 6 << 16

func TestAgreesWithTheRoaringLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, random := roaring.New(), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for base := 0; base < limit; base += 1 << 16 {
			count := rapid.SampledFrom([]int{0, 0, 1, 3, maxArray, maxArray + 1, 1 << 16}).Draw(t, "count")
			step := rapid.SampledFrom([]int{1, 1, 2, 9}).Draw(t, "step")
			for i := 0; i < count && i*step < 1<<16; i++ {
				want.AddInt(base + i*step + random.IntN(step)%2*min(i%7, 1))
			}
		}
		want.RemoveRange(limit, limit+2)
		ours, got := Append([]byte{0xAA}, want.ToArray())[1:], roaring.New()
		require.LessOrEqual(t, len(ours), MaxSize(1, int(want.GetCardinality()), limit))
		require.NoError(t, got.UnmarshalBinary(ours))
		require.True(t, want.Equals(got))

		if rapid.Bool().Draw(t, "runs") {
			want.RunOptimize()
		}
		theirs, err := want.ToBytes()
		require.NoError(t, err)
		docs, err := Read(nil, theirs, limit)
		require.NoError(t, err)
		require.True(t, want.Equals(roaring.BitmapOf(docs...)))
	})
}

func TestRefusesDamage(t *testing.T) {
	whole := Append(nil, []uint32{1, 2, 3, 4, 5, 70000, 70009})
	for size := range whole {
		_, err := Read(nil, whole[:size], limit)
		require.ErrorIs(t, err, fault.ErrCorrupt)
	}
	_, err := Read(nil, whole, 70009)
	require.ErrorContains(t, err, "doc 70009 of 70009")
}

func FuzzRead(f *testing.F) {
	f.Add(Append(nil, nil))
	f.Add(Append(nil, []uint32{0, 9, 1 << 16}))
	f.Add(Append(nil, []uint32{4, 5, 6, 7, 8, 1 << 16, 2 << 16, 3 << 16}))
	f.Add([]byte("\x3B\x30\x00\x00\x01\x00\x00\x07\x00\x02\x00\x00\x00\x03\x00\x04\x00\x03\x00")) // Two runs that touch.
	f.Fuzz(func(t *testing.T, payload []byte) {
		docs, err := Read(nil, payload, limit)
		if err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
			return
		}
		for i, doc := range docs {
			require.True(t, doc < limit && (i == 0 || docs[i-1] < doc))
		}
		// The library keeps the containers as they were written, which need not be how it would write them.
		read, err := Bitmap(payload, limit)
		require.NoError(t, err)
		all, want := roaring.Flip(roaring.New(), 0, limit), roaring.BitmapOf(docs...)
		require.Equal(t, want.ToArray(), read.ToArray())
		require.Equal(t, want.ToArray(), roaring.And(all, read).ToArray())
		require.Equal(t, uint64(limit-len(docs)), roaring.AndNot(all, read).GetCardinality())
		require.False(t, roaring.AndNot(all, read).Intersects(want))
		require.True(t, roaring.Xor(read, want).IsEmpty())
	})
}
