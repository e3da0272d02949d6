package dvindex_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/dvindex"
)

// vectors come in falling order, ten to a Puffin file.
func vectors(n int) (all []iceberg.Vector) {
	for i := n - 1; i >= 0; i-- {
		all = append(all, iceberg.Vector{
			DataFile: fmt.Sprintf("/t/data/%07d.parquet", i), Puffin: fmt.Sprintf("/t/data/%d.puffin", i/10),
			Offset: int64(i % 10 * 50), Length: 50, PuffinBytes: 900, Cardinality: int64(i),
		})
	}
	return all
}

type counting struct {
	io.ReaderAt
	bytes int
}

func (c *counting) ReadAt(p []byte, at int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, at)
}

func TestALookupReadsOnlyWhatItNeeds(t *testing.T) {
	all := vectors(40_000)
	content, err := dvindex.Build("7", all)
	require.NoError(t, err)
	source := &counting{ReaderAt: bytes.NewReader(content)}
	index, err := dvindex.Open(source, int64(len(content)), "7")
	require.NoError(t, err)

	got, found, err := index.Lookup(all[100].DataFile)
	require.NoError(t, err)
	require.True(t, found)
	require.Equal(t, all[100], got)
	_, found, err = index.Lookup("/t/data/other.parquet")
	require.NoError(t, err)
	require.False(t, found)
	require.Less(t, source.bytes, len(content)/2)

	files, err := index.ByPuffin()
	require.NoError(t, err)
	require.Len(t, files, 4000)
	require.ElementsMatch(t, all[:10], files[all[0].Puffin])
}

func TestArrowFindsItSortedWithDictionariesAndBloomFilters(t *testing.T) {
	content, err := dvindex.Build("7", vectors(5000))
	require.NoError(t, err)
	reader, err := file.NewParquetReader(bytes.NewReader(content))
	require.NoError(t, err)
	require.Equal(t, 2, reader.NumRowGroups())
	for i := range reader.NumRowGroups() {
		group := reader.RowGroup(i)
		chunk, err := group.MetaData().ColumnChunk(0)
		require.NoError(t, err)
		require.Contains(t, chunk.Encodings(), parquet.Encodings.RLEDict)
		require.Positive(t, chunk.BloomFilterOffset())

		column, err := group.Column(0)
		require.NoError(t, err)
		values := make([]parquet.ByteArray, group.NumRows())
		_, n, err := column.(*file.ByteArrayColumnChunkReader).ReadBatch(group.NumRows(), values, nil, nil)
		require.NoError(t, err)
		require.Len(t, values, n)
		for j, value := range values {
			require.Equal(t, fmt.Sprintf("/t/data/%07d.parquet", i*4096+j), value.String())
		}
	}
}

func TestAnIndexMustBeWholeAndOfItsSnapshot(t *testing.T) {
	empty, err := dvindex.Build("7", nil)
	require.NoError(t, err)
	index, err := dvindex.Open(bytes.NewReader(empty), int64(len(empty)), "7")
	require.NoError(t, err)
	files, err := index.ByPuffin()
	require.NoError(t, err)
	require.Empty(t, files)

	_, err = dvindex.Open(bytes.NewReader(empty), int64(len(empty)), "8")
	require.ErrorIs(t, err, dvindex.ErrUnreadable)
	_, err = dvindex.Open(bytes.NewReader(empty), int64(len(empty)-1), "7")
	require.ErrorIs(t, err, dvindex.ErrUnreadable)
}

func FuzzOpen(f *testing.F) {
	content, err := dvindex.Build("7", vectors(20))
	require.NoError(f, err)
	f.Add(content)
	f.Add(content[20:])
	f.Fuzz(func(t *testing.T, content []byte) {
		index, err := dvindex.Open(bytes.NewReader(content), int64(len(content)), "7")
		if err == nil {
			_, err = index.ByPuffin()
		}
		if err != nil {
			require.ErrorIs(t, err, dvindex.ErrUnreadable)
		}
	})
}
