package arena

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuffersNeverOverlap(t *testing.T) {
	var a Arena
	defer a.Free()
	for range 2 {
		var buffers [][]byte
		for i, size := range []int{1, 0, 13, firstBlock, 3 * mapFrom, 5, mapFrom + 1, 7} {
			buffer := a.Bytes(size)
			require.Equal(t, size, cap(buffer))
			copy(buffer, bytes.Repeat([]byte{byte(i + 1)}, size))
			buffers = append(buffers, buffer)
		}
		for i, buffer := range buffers {
			require.Equal(t, len(buffer), bytes.Count(buffer, []byte{byte(i + 1)}))
		}
		a.Reset()
		require.Same(t, &buffers[0][0], &a.Bytes(1)[0], "the memory is used again")
		a.Reset()
	}
}

func TestDiscardSparesNeighbours(t *testing.T) {
	var a Arena
	defer a.Free()
	all := a.Bytes(4 * mapFrom)
	copy(all, bytes.Repeat([]byte{1}, len(all)))
	from, to := mapFrom+100, 3*mapFrom+100
	a.Discard(all[from:to])
	a.Discard(make([]byte, mapFrom))
	require.NotContains(t, string(all[:from])+string(all[to:]), "\x00")
}

func TestAdoptedMemoryIsHandedOutFirstAndAligned(t *testing.T) {
	var a Arena
	defer a.Free()
	lent := make([]byte, 64)
	a.Adopt(lent[3:])
	require.Equal(t, 56, a.Adopted())
	require.Same(t, &lent[8], &a.Bytes(50)[0])
	require.Zero(t, a.Adopted())
	a.Bytes(1)[0] = 1
	require.NotContains(t, lent, byte(1))
}

func TestFillKeepsEveryByteAndStopsWithItsReader(t *testing.T) {
	var a Arena
	defer a.Free()
	text := bytes.Repeat([]byte{1}, 2*fillStep+5)
	buffer := a.Bytes(len(text))
	require.NoError(t, Fill(buffer, bytes.NewReader(text)))
	require.True(t, bytes.Equal(text, buffer))
	require.Error(t, Fill(buffer, bytes.NewReader(text[:fillStep-1])))
	require.Equal(t, text[2*fillStep:], buffer[2*fillStep:], "pages far ahead of the reader were touched")
}
