package forward

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
)

var small = IDs{IDs: []uint32{2, 0, 1, 2, 0}, Rows: []uint32{0, 2, 3, 5}}

func TestMultiLayout(t *testing.T) {
	require.Equal(t, []byte{0, 0, 0, 0, 0b10110000, 0b10000110, 0b00000000}, AppendMulti(nil, small, 2))
}

func TestAnyRangeOfRowsReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs, longest := rapid.IntRange(1, 5000).Draw(t, "docs"), rapid.SampledFrom([]int{1, 3, 70}).Draw(t, "longest")
		all := IDs{Rows: []uint32{0}}
		for doc := range docs {
			for i := range 1 + doc*7%longest {
				all.IDs = append(all.IDs, uint32(doc+i)%11)
			}
			all.Rows = append(all.Rows, uint32(len(all.IDs)))
		}
		shape := Shape{Docs: docs, Entries: len(all.IDs), Cardinality: 11, Bits: 4}
		multi, err := OpenMulti(AppendMulti(nil, all, 4), shape)
		require.NoError(t, err)
		entries, err := OpenEntries(AppendEntries(nil, all, 4), shape)
		require.NoError(t, err)
		first := rapid.IntRange(0, docs-1).Draw(t, "first")
		end := rapid.IntRange(first+1, docs).Draw(t, "end")
		for _, reader := range []Reader{multi, entries, all} {
			var got IDs
			require.NoError(t, reader.Read(&got, first, end))
			require.True(t, slices.Equal(all.IDs[all.Rows[first]:all.Rows[end]], got.IDs))
			for i, row := range all.Rows[first : end+1] {
				require.True(t, got.Rows[i] == row-all.Rows[first])
			}
		}
	})
}

func TestSortedMustCoverEachDocOnce(t *testing.T) {
	payload := AppendSorted(nil, []uint32{0, 0, 1})
	require.Equal(t, []byte{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 2}, payload)
	_, err := OpenSorted(payload, Shape{Docs: 4, Cardinality: 2})
	require.ErrorContains(t, err, "covers 3 of 4 docs")
	payload[11] = 1
	_, err = OpenSorted(payload, Shape{Docs: 3, Cardinality: 2})
	require.ErrorContains(t, err, "overlap at id 1")
}

func TestSortedIDThatNoDocHolds(t *testing.T) {
	const unused = "\x7F\xFF\xFF\xFF\x80\x00\x00\x00"
	sorted, err := OpenSorted([]byte(unused+string(AppendSorted(nil, []uint32{0, 0}))+unused), Shape{Docs: 2, Cardinality: 3})
	require.NoError(t, err)
	var got IDs
	require.NoError(t, sorted.Read(&got, 0, 2))
	start, end := sorted.Span(0, 2)
	require.Equal(t, []any{[]uint32{1, 1}, 0, 2}, []any{got.IDs, start, end})
}

func FuzzOpen(f *testing.F) {
	f.Add(AppendMulti(nil, small, 2))
	f.Add(AppendEntries(nil, small, 2))
	f.Add(AppendSorted(nil, []uint32{0, 1, 2}))
	f.Add(bitpack.Append(nil, []uint32{0, 3, 2}, 2))
	shape := Shape{Docs: 3, Entries: 5, Cardinality: 3, Bits: 2}
	f.Fuzz(func(t *testing.T, payload []byte) {
		read := func(reader Reader, err error) {
			var got IDs
			if err == nil {
				err = reader.Read(&got, 1, shape.Docs)
			}
			if err == nil {
				require.Equal(t, shape.Docs-1, got.Docs())
				require.False(t, slices.ContainsFunc(got.IDs, func(id uint32) bool { return id >= 3 }))
			} else if !IsEntries(payload) {
				require.ErrorIs(t, err, fault.ErrCorrupt)
			}
		}
		read(OpenPacked(payload, shape))
		read(OpenSorted(payload, shape))
		read(OpenMulti(payload, shape))
		if IsEntries(payload) {
			read(OpenEntries(payload, shape))
		}
	})
}
