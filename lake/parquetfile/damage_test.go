package parquetfile_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/table"
)

func unchecked(t testing.TB, pageVersion int) []byte {
	data := write(t, people(9), parquet.DataPageVersion(pageVersion))
	return parquetfile.WithoutChecksums(open(t, data), data)
}

// exercise wants every use of a file to succeed or be refused, and reports whether a row could be removed.
func exercise(t *testing.T, data []byte) bool {
	succeeded := func(err error) bool {
		if err != nil {
			require.ErrorAs(t, err, new(*table.Refusal))
		}
		return err == nil
	}
	file, err := parquetfile.Open(bytes.NewReader(data), int64(len(data)))
	if !succeeded(err) || file.Rows() > 1000 {
		return false
	}
	_, err = file.Match(t.Context(), personFields, parse(t, personFields, "email > 'user-0005' OR note IS NULL OR id = 4 OR town = 'city-0'"))
	succeeded(err)
	succeeded(file.EachJSON(t.Context(), func([]string) bool { return true }, func([]byte) error { return nil }))
	var out bytes.Buffer
	if _, err := file.Remove(t.Context(), roaring64.BitmapOf(2), &out); !succeeded(err) {
		return false
	}
	require.Equal(t, file.Rows()-1, open(t, out.Bytes()).Rows())
	return true
}

func TestDamageToAnyByteIsSurvived(t *testing.T) {
	for version, mask := range map[int]byte{1: 0x02, 2: 0x7f} {
		data := unchecked(t, version)
		require.True(t, exercise(t, data))
		for i := range data {
			damaged := slices.Clone(data)
			damaged[i] ^= mask
			exercise(t, damaged)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(unchecked(f, 1))
	f.Add(unchecked(f, 2))
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, data) })
}
