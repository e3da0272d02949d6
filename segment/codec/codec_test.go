package codec

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/fault"
)

var sample = bytes.Repeat([]byte("\xFF\xFF\xFF\xF0twelve, then"), 40)

func TestRoundTripWithinTheLimit(t *testing.T) {
	for id := PassThrough; id.Known(); id++ {
		for _, size := range []int{4, 8, 12, 16, 36, len(sample)} {
			chunk, err := id.Compress([]byte("kept"), sample[:size], binary.BigEndian)
			require.NoError(t, err)
			require.Equal(t, "kept", string(chunk[:4]))
			plain, err := id.Expand(new([]byte), chunk[4:], size, binary.BigEndian)
			require.NoError(t, err, "%s of %d", id, size)
			require.Equal(t, sample[:size], plain)
			_, err = id.Expand(new([]byte), chunk[4:], size-1, binary.BigEndian)
			require.ErrorIs(t, err, fault.ErrCorrupt, "%s of %d", id, size)
		}
	}
}

func TestSmallChunkCannotClaimALargeBuffer(t *testing.T) {
	var buffer []byte
	_, err := LZ4LengthPrefixed.Expand(&buffer, []byte{0, 0, 0, 0x20, 0, 0}, MaxChunkSize, binary.LittleEndian)
	require.ErrorIs(t, err, fault.ErrCorrupt)
	require.Zero(t, cap(buffer))
}

func FuzzExpand(f *testing.F) {
	for id := PassThrough; id.Known(); id++ {
		chunk, err := id.Compress(nil, sample, binary.BigEndian)
		require.NoError(f, err)
		f.Add(uint8(id), chunk)
		f.Add(uint8(id), chunk[:len(chunk)/2])
	}
	f.Fuzz(func(t *testing.T, id uint8, chunk []byte) {
		plain, err := ID(int(id)%len(names)).Expand(new([]byte), chunk, 1024, binary.BigEndian)
		if require.LessOrEqual(t, len(plain), 1024); err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
		}
	})
}
