package lake_test

import (
	"io/fs"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

func TestMatcherReadsOnlyWhatItDoesNotRemember(t *testing.T) {
	var matcher lake.Matcher
	reads := func(file string, digests ...string) (count int) {
		var requests []table.Request
		for _, digest := range digests {
			requests = append(requests, table.Request{Digest: digest})
		}
		matches, err := matcher.Match(file, requests, func(predicates []*predicate.Predicate) (found []*roaring64.Bitmap, _ error) {
			for count = range len(predicates) {
				found = append(found, roaring64.BitmapOf(1))
			}
			count++
			return found, nil
		})
		require.NoError(t, err)
		require.Len(t, matches, len(digests))
		return count
	}
	require.Equal(t, []int{2, 1, 0, 1, 1, 1}, []int{reads("f", "a", "b"), reads("f", "b", "c"), reads("f", "a"), reads("g", "a"), reads("f", ""), reads("f", "")})
	large := string(make([]byte, lake.MatcherBytes-400))
	reads(large, "a")
	require.Equal(t, 1, reads("f", "a"), "the bound on memory pushed it out")
}

func TestShare(t *testing.T) {
	hidden := roaring64.BitmapOf(1, 9)
	rows, gone := lake.Share([]*roaring64.Bitmap{roaring64.BitmapOf(1, 2), roaring64.BitmapOf(2, 3, 1<<40)}, hidden)
	require.Equal(t, []int64{1, 2}, rows)
	require.Equal(t, []uint64{1, 2, 3, 9, 1 << 40}, gone.ToArray())
	require.Equal(t, []uint64{1, 9}, hidden.ToArray())
}

func TestNamesHidePartitionValues(t *testing.T) {
	require.NotEqual(t, lake.FileName("user=ann/a.parquet"), lake.FileName("user=bob/a.parquet"))
	err := lake.FileError("user=ann b/a.parquet", &fs.PathError{Op: "open", Path: "/t/user=ann b/a.parquet", Err: fs.ErrNotExist})
	require.NotContains(t, err.Error(), "ann")
	require.ErrorContains(t, err, "missing-file")
}
