package dv_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/dv"
)

func TestIcebergJavasVectors(t *testing.T) {
	const high = 1 << 32
	all := roaring64.BitmapOf(5, 7, high+10, high+20)
	all.AddRange(65537, 66536)
	all.AddRange(131073, 196607)
	all.AddRange(high+65546, high+66036)
	all.AddRange(high+131073, high+196607)
	require.EqualValues(t, 132561, all.GetCardinality())

	for name, want := range map[string]*roaring64.Bitmap{
		"empty":                    roaring64.New(),
		"small-alternating-values": roaring64.BitmapOf(1, 3, 5, 7, 9),
		"small-and-large-values":   roaring64.BitmapOf(100, 101, 2147483747, 2147483748),
		"all-container-types":      all,
	} {
		t.Run(name, func(t *testing.T) {
			frame, err := os.ReadFile(fixture.Path(t, "lakehouse/iceberg-dv/"+name+"-position-index.bin"))
			require.NoError(t, err)
			got, err := dv.Decode(frame)
			require.NoError(t, err)
			require.True(t, want.Equals(got))
			ours, err := dv.Encode(want)
			require.NoError(t, err)
			require.Equal(t, frame, ours)
		})
	}
}

func TestReadReturnsWhatWasEncoded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := roaring64.BitmapOf(rapid.SliceOf(rapid.Uint64Range(0, 1<<40)).Draw(t, "positions")...)
		for i := range rapid.SampledFrom([]uint64{0, 40_000}).Draw(t, "spread") {
			want.Add(i * 101)
		}
		frame, err := dv.Encode(want)
		require.NoError(t, err)
		got, err := dv.Read(bytes.NewReader(append([]byte{1}, frame...)), 1, int64(len(frame)))
		require.NoError(t, err)
		require.True(t, want.Equals(got))
	})
}

func TestEveryDamagedOrMissingByteIsNoticed(t *testing.T) {
	frame, err := dv.Encode(roaring64.BitmapOf(1, 2, 1<<33))
	require.NoError(t, err)
	for i := range frame {
		damaged := bytes.Clone(frame)
		damaged[i] ^= 0x10
		_, err := dv.Decode(damaged)
		require.ErrorIs(t, err, dv.ErrCorrupt)
		_, err = dv.Read(bytes.NewReader(frame[:i]), 0, int64(len(frame)))
		require.ErrorIs(t, err, dv.ErrCorrupt)
	}
}

func TestDeclaredSizesAreCheckedBeforeAllocating(t *testing.T) {
	_, err := dv.Read(bytes.NewReader(nil), 0, dv.MaxFrameBytes+1)
	require.ErrorContains(t, err, "outside")
	_, err = dv.DecodePayload(binary.LittleEndian.AppendUint64([]byte("\xd1\xd3\x39\x64"), 1<<60))
	require.ErrorContains(t, err, "buckets")
}

func TestEmptyBucketsAreDropped(t *testing.T) {
	const emptyBitmap = "\x3a\x30\x00\x00\x00\x00\x00\x00"
	got, err := dv.DecodePayload([]byte("\xd1\xd3\x39\x64\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + emptyBitmap))
	require.NoError(t, err)
	require.True(t, got.IsEmpty())
}

func FuzzDecodePayload(f *testing.F) {
	dense := roaring64.BitmapOf(3, 1<<35)
	dense.AddRange(100, 70_000)
	for _, seed := range []*roaring64.Bitmap{roaring64.New(), dense} {
		frame, err := dv.Encode(seed)
		require.NoError(f, err)
		f.Add(frame[4 : len(frame)-4])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		positions, err := dv.DecodePayload(payload)
		if err != nil {
			require.ErrorIs(t, err, dv.ErrCorrupt)
			return
		}
		frame, err := dv.Encode(positions)
		require.NoError(t, err)
		again, err := dv.Decode(frame)
		require.NoError(t, err)
		require.True(t, positions.Equals(again))
	})
}
