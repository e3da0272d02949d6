package parquetfile_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type address struct {
	City  *string   `parquet:"city,dict,id(21)"`
	Lines [][]int32 `parquet:"lines,list"`
}

type person struct {
	ID      int64            `parquet:"id,delta,id(1)"`
	Small   int32            `parquet:"small,delta,id(2)"`
	Email   string           `parquet:"email,dict,id(3)"`
	Note    *string          `parquet:"note,plain,id(4)"`
	Path    string           `parquet:"path,delta,id(5)"`
	Score   float64          `parquet:"score,split,id(6)"`
	Active  *bool            `parquet:"active,id(7)"`
	Token   [16]byte         `parquet:"token,id(8)"`
	Tags    []string         `parquet:"tags,list,id(9)"`
	Counts  map[string]int64 `parquet:"counts,id(10)"`
	Address *address         `parquet:"address,id(20)"`
}

func people(count int) []person {
	rows := make([]person, count)
	for i := range rows {
		p := person{
			ID: int64(i), Small: int32(i*i*7919) - 50, Email: fmt.Sprintf("user-%04d@x", i), Path: fmt.Sprintf("/home/%04d/", i),
			Score: float64(i) / 4, Token: [16]byte{15: byte(i)}, Tags: []string{}, Counts: map[string]int64{},
		}
		for tag := range i % 4 {
			p.Tags, p.Counts[fmt.Sprint("k", tag)] = append(p.Tags, fmt.Sprintf("tag-%04d-%d", i, tag)), int64(i)
		}
		if i%3 != 0 {
			p.Note, p.Active = new(fmt.Sprintf("note-%04d.", i)), new(i%2 == 0)
		}
		if i%5 != 0 {
			p.Address = &address{Lines: [][]int32{{int32(i)}, {}, {1, 2}}[:i%4]}
		}
		if i%5 > 1 {
			p.Address.City = new(fmt.Sprint("city-", i%7))
		}
		rows[i] = p
	}
	return rows
}

func write[T any](t require.TestingT, rows []T, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	writer := parquet.NewGenericWriter[T](&out, options...)
	for batch := range slices.Chunk(rows, 8) {
		_, err := writer.Write(batch)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func read[T any](t require.TestingT, data []byte) []T {
	rows, err := parquet.Read[T](bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return rows
}

func open(t require.TestingT, data []byte) *parquetfile.File {
	file, err := parquetfile.Open(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return file
}

func remove(t *testing.T, data []byte, positions []uint64, lineage ...parquetfile.Lineage) ([]byte, *parquetfile.Written) {
	var out bytes.Buffer
	written, err := open(t, data).Remove(t.Context(), roaring64.BitmapOf(positions...), &out, lineage...)
	require.NoError(t, err)
	require.EqualValues(t, out.Len(), written.Bytes)
	return out.Bytes(), written
}

func TestRemoveKeepsExactlyTheOtherRows(t *testing.T) {
	codecs := []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd, &parquet.Lz4Raw}
	rapid.Check(t, func(r *rapid.T) {
		rows := people(rapid.IntRange(1, 150).Draw(r, "rows"))
		data := write(r, rows,
			parquet.Compression(rapid.SampledFrom(codecs).Draw(r, "codec")),
			parquet.DataPageVersion(rapid.IntRange(1, 2).Draw(r, "pageVersion")),
			parquet.PageBufferSize(rapid.SampledFrom([]int{64, 4096}).Draw(r, "pageSize")),
			parquet.MaxRowsPerRowGroup(rapid.Int64Range(20, 200).Draw(r, "groupRows")))
		share := rapid.SampledFrom([]int{2, 50, 98, 100}).Draw(r, "percent")
		var positions []uint64
		kept := []person{}
		for i, row := range read[person](r, data) {
			if rapid.IntRange(0, 99).Draw(r, "roll") < share {
				positions = append(positions, uint64(i))
			} else {
				kept = append(kept, row)
			}
		}
		out, written := remove(t, data, positions)
		require.EqualValues(r, len(kept), written.Rows)
		require.Equal(r, kept, read[person](r, out))
		if len(kept) > 0 {
			require.Equal(r, []string{kept[0].Email, kept[len(kept)-1].Email}, []string{string(written.Columns[2].Min), string(written.Columns[2].Max)})
		}
	})
}

func TestRemoveFromALargeGroup(t *testing.T) {
	data := write(t, people(2000))
	out, _ := remove(t, data, []uint64{0})
	require.Equal(t, read[person](t, data)[1:], read[person](t, out))
	data[bytes.Index(data, []byte("user-0004"))] ^= 1
	_, err := open(t, data).Remove(t.Context(), roaring64.BitmapOf(1), io.Discard)
	requireRule(t, err, "parquet-damaged")
}

func TestRemoveWithTheSlowCodecs(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Gzip, &parquet.Brotli} {
		data := write(t, people(50), parquet.Compression(codec))
		out, _ := remove(t, data, []uint64{0})
		require.Equal(t, read[person](t, data)[1:], read[person](t, out))
	}
}

func TestRemovedValueSurvivesNowhere(t *testing.T) {
	data := write(t, people(300), parquet.MaxRowsPerRowGroup(100), parquet.PageBufferSize(256), parquet.DataPageStatistics(true),
		parquet.BloomFilters(parquet.SplitBlockFilter(64, "email"), parquet.SplitBlockFilter(64, "id")))
	// These rows hold a row group's least and greatest values.
	out, written := remove(t, data, []uint64{100, 199})
	for _, value := range []string{"user-0100", "user-0199", "note-0100", "note-0199", "tag-0199"} {
		require.Contains(t, string(data), value)
		require.NotContains(t, string(out), value)
	}
	file, err := parquet.OpenFile(bytes.NewReader(out), int64(len(out)))
	require.NoError(t, err)
	for id := range 300 {
		chunks := file.RowGroups()[id/100].ColumnChunks()
		for column, value := range map[int]any{0: int64(id), 2: fmt.Sprintf("user-%04d@x", id)} {
			found, err := chunks[column].BloomFilter().Check(parquet.ValueOf(value))
			require.NoError(t, err)
			require.Equal(t, id != 100 && id != 199, found, "bloom filter for %v", value)
		}
	}
	for g, least := range []int64{0, 101, 200} {
		index, err := file.RowGroups()[g].ColumnChunks()[0].ColumnIndex()
		require.NoError(t, err)
		require.Equal(t, least, index.MinValue(0).Int64())
		// Seeking goes by the offset index.
		rows := parquet.NewGenericRowGroupReader[person](file.RowGroups()[g])
		require.NoError(t, rows.SeekToRow(90))
		got := make([]person, 1)
		_, err = rows.Read(got)
		require.NoError(t, err)
		require.Equal(t, least+90, got[0].ID)
	}
	require.Equal(t, 3, written.Columns[2].ID)
	require.Len(t, written.GroupOffsets, 3)
}

func TestUntouchedGroupsAreCopied(t *testing.T) {
	data := write(t, people(300), parquet.MaxRowsPerRowGroup(100), parquet.Compression(&parquet.Zstd))
	out, _ := remove(t, data, []uint64{5})
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	last := file.Metadata().RowGroups[2]
	require.True(t, bytes.Contains(out, data[last.FileOffset:last.FileOffset+last.TotalCompressedSize]))
}

func TestWrittenStatistics(t *testing.T) {
	type row struct {
		Name  *string `parquet:"name,dict"`
		Score float64 `parquet:"score"`
	}
	data := write(t, []row{{new("z"), 9}, {new("m"), 2}, {nil, math.NaN()}, {new("b"), -3}}, parquet.MaxRowsPerRowGroup(2))
	_, written := remove(t, data, []uint64{0})
	name, score := written.Columns[0], written.Columns[1]
	require.Equal(t, []any{int64(3), int64(1), "b", "m"}, []any{name.Values, name.Nulls, string(name.Min), string(name.Max)})
	low, high := score.Bounds(predicate.Column{Type: predicate.Double})
	require.Equal(t, []any{int64(1), -3.0, 2.0}, []any{score.NaNs, low.Float, high.Float})
}

func TestLineageKeepsOldPositionsAcrossRewrites(t *testing.T) {
	type tracked struct {
		ID    int64  `parquet:"id"`
		RowID int64  `parquet:"_row_id,optional"`
		Kind  string `parquet:"kind,optional"`
	}
	data := write(t, people(5), parquet.MaxRowsPerRowGroup(2))
	data, _ = remove(t, data, []uint64{1}, parquetfile.Lineage{Name: "_row_id", ID: 99, HasID: true, Base: 100, Step: 1})
	data, _ = remove(t, data, []uint64{0},
		parquetfile.Lineage{Name: "_row_id", ID: 99, HasID: true, Base: 900, Step: 1}, parquetfile.Lineage{Name: "kind", Text: "x"})
	require.Equal(t, []tracked{{2, 102, "x"}, {3, 103, "x"}, {4, 104, "x"}}, read[tracked](t, data))
}

func requireRule(t *testing.T, err error, rule string) {
	t.Helper()
	var refusal *table.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, rule, refusal.Rule, err)
}

func TestRefusals(t *testing.T) {
	data := write(t, people(10))
	_, err := open(t, data).Remove(t.Context(), roaring64.BitmapOf(10), io.Discard)
	requireRule(t, err, "position-out-of-range")
	for rule, content := range map[string][]byte{
		"parquet-encrypted": append(slices.Clone(data[:len(data)-1]), 'E'),
		"parquet-damaged":   data[:len(data)-9],
		"parquet-limit":     []byte("PAR1....\xff\xff\xff\x7fPAR1"),
	} {
		_, err := parquetfile.Open(bytes.NewReader(content), int64(len(content)))
		requireRule(t, err, rule)
	}
	data[bytes.Index(data, []byte("user-0004"))] ^= 1
	_, err = open(t, data).Remove(t.Context(), roaring64.BitmapOf(1), io.Discard)
	requireRule(t, err, "parquet-damaged")
}
