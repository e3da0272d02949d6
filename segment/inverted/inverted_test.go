package inverted

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment/fault"
)

// Doc 0 holds ids 2, 0 and 2; doc 1 holds 1; doc 2 holds 0.
var ids, rows = []uint32{2, 0, 2, 1, 0}, []uint32{0, 3, 4, 5}

func collect(payload []byte) (Postings, error) {
	index, err := Open(payload, 3, 3)
	if err != nil {
		return Postings{}, err
	}
	return Collect(3, len(ids), index.Docs, nil)
}

func TestPostingsMatchOnlyTheirOwnRows(t *testing.T) {
	postings, err := collect(Append(nil, 3, Group(ids, rows, 3, nil).Docs))
	require.NoError(t, err)
	require.Equal(t, [][]uint32{{0, 2}, {1}, {0}}, [][]uint32{postings.Docs(0), postings.Docs(1), postings.Docs(2)})
	require.True(t, postings.Match(ids, rows, nil))
	for i := range ids {
		other := slices.Clone(ids)
		other[i] = map[uint32]uint32{0: 2, 1: 0, 2: 1}[other[i]]
		require.False(t, postings.Match(other, rows, nil), "value %d", i)
	}
	gotIDs, gotRows := postings.Rows(3)
	require.Equal(t, [][]uint32{{0, 2, 1, 0}, {0, 2, 3, 4}}, [][]uint32{gotIDs, gotRows})

	single := Group([]uint32{1, 0, 1}, nil, 2, nil)
	require.True(t, single.Match([]uint32{1, 0, 1}, nil, nil))
	require.False(t, single.Match([]uint32{1, 0, 0}, nil, nil))
}

func FuzzOpen(f *testing.F) {
	f.Add(Append(nil, 3, Group(ids, rows, 3, nil).Docs))
	f.Add(make([]byte, 16))
	f.Fuzz(func(t *testing.T, payload []byte) {
		postings, err := collect(payload)
		if err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
			return
		}
		gotIDs, gotRows := postings.Rows(3)
		require.True(t, postings.Match(gotIDs, gotRows, nil))
	})
}
