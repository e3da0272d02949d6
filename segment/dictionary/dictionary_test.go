package dictionary

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

func list(texts ...string) *stored.Values {
	var values stored.Values
	for _, text := range texts {
		values.Append([]byte(text))
	}
	return &values
}

func TestLayouts(t *testing.T) {
	values := list("", "ab", "c")
	fixed, varLength := AppendFixed([]byte("stale bytes")[:0], values, 2), AppendVarLength(nil, values)
	require.Equal(t, "\x00\x00abc\x00", string(fixed))
	require.Equal(t, ".vl;\x00\x00\x00\x01\x00\x00\x00\x03\x00\x00\x00\x10"+
		"\x00\x00\x00\x20\x00\x00\x00\x20\x00\x00\x00\x22\x00\x00\x00\x23abc", string(varLength))
	for _, payload := range [][]byte{fixed, varLength} {
		got, err := Read(payload, stored.String, 3, 2)
		require.NoError(t, err)
		require.Equal(t, []string{"", "ab", "c"}, []string{string(got.At(0)), string(got.At(1)), string(got.At(2))})
	}
}

func TestNeedsVarLength(t *testing.T) {
	require.False(t, NeedsVarLength(list("a", "bc"), stored.String, 2))
	require.False(t, NeedsVarLength(list("a\x00", "bc"), stored.Bytes, 2))
	require.True(t, NeedsVarLength(list("a\x00", "bc"), stored.String, 2), "padding would cut it")
	require.True(t, NeedsVarLength(list("a", "bc"), stored.Bytes, 2), "bytes are never unpadded")
	require.True(t, NeedsVarLength(list(varLengthMagic+"looks the part"), stored.Bytes, 22))
}

func TestRefusesWhatWouldMisleadASearch(t *testing.T) {
	_, err := Read([]byte("ba"), stored.String, 2, 1)
	require.ErrorContains(t, err, "out of order at id 1")
	_, err = Read(append(stored.FromInt(1), stored.FromInt(-1)...), stored.Int, 2, 0)
	require.ErrorContains(t, err, "out of order at id 1")
	_, err = Read(AppendVarLength(nil, list("a")), stored.String, 2, 1)
	require.ErrorIs(t, err, fault.ErrCorrupt)
}

func FuzzRead(f *testing.F) {
	f.Add(AppendVarLength(nil, list("\x00\x00\x01", "\x00\x00\x02")), uint8(2), uint8(3))
	f.Add([]byte("abcdefgh"), uint8(2), uint8(4))
	f.Fuzz(func(t *testing.T, payload []byte, count, longest uint8) {
		for kind := stored.Int; kind <= stored.Bytes; kind++ {
			values, err := Read(payload, kind, int(count), int(longest))
			if err != nil {
				require.ErrorIs(t, err, fault.ErrCorrupt)
			}
			for id := 0; err == nil && id < int(count); id++ {
				require.True(t, kind.Valid(values.At(id)))
			}
		}
	})
}

func TestWhatLiesInThePaddingIsNotWrittenAgain(t *testing.T) {
	for _, old := range []string{"abcdb\x00\x00\x00", "abcdb\x00x\x00", "abcdb\x00\x00x"} {
		values, err := Read([]byte(old), stored.String, 2, 4)
		require.NoError(t, err)
		require.Equal(t, "abcdb\x00\x00\x00", string(AppendFixed(nil, &values, Longest(&values, stored.String))))
	}
}
