package bloom

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/stored"
)

func TestHoldsWhatWasAddedAndLittleElse(t *testing.T) {
	const count = 2000
	written := New(ShapeFor(count), stored.Long)
	for n := range int64(count) {
		written.Add(stored.FromLong(n))
	}
	filter, err := Open(written.Bytes(), stored.Long)
	require.NoError(t, err)
	falsePositives := 0
	for n := range int64(count) {
		require.True(t, filter.MayHold(stored.FromLong(n)))
		if filter.MayHold(stored.FromLong(-1 - n)) {
			falsePositives++
		}
	}
	require.InDelta(t, defaultFalsePositives, float64(falsePositives)/count, 0.02)
}

func FuzzOpen(f *testing.F) {
	f.Add(New(ShapeFor(3), stored.String).Bytes())
	f.Add([]byte(preamble + "\x01\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		filter, err := Open(append([]byte{}, payload...), stored.String)
		if err != nil {
			require.Regexp(t, "^(corrupt|unsupported): ", err)
			return
		}
		filter.Add([]byte("value"))
		require.True(t, filter.MayHold([]byte("value")))
	})
}
