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
