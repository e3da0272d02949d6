package rewrite

import (
	"context"
	"hash/adler32"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

var dynamicStarTrees = Options{Servers: Servers{BuildStarTrees: true}}

func firstOf(t testing.TB, table string) []byte {
	return segmenttest.Read(t, fixture.Path(t, "pinot/store/"+table+"/"+table+"_0.tar.gz"))
}

func eachTable(t *testing.T, test func(t *testing.T, archive []byte)) {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "testdata/pinot/store/*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, firstOf(t, filepath.Base(path))) })
	}
}

func column(t *testing.T, s *segment.Segment, name string) *segment.Column {
	c, err := s.Column(name)
	require.NoError(t, err)
	return c
}

func TestDropFromPinotsSegments(t *testing.T) {
	eachTable(t, func(t *testing.T, before []byte) {
		old := segmenttest.Open(t, before)
		dropped := roaring.BitmapOf(0, 17, uint32(old.Docs-1))
		after := drop(t, before, dropped, dynamicStarTrees)
		now := segmenttest.Open(t, after)
		require.NoError(t, now.Check())
		rows := segmenttest.Rows(t, old)
		require.Equal(t, slices.Delete(rows[1:old.Docs-1], 16, 17), segmenttest.Rows(t, now))
		require.Equal(t, []any{old.Name, old.Created, old.Start, old.End}, []any{now.Name, now.Created, now.Start, now.End})
		require.LessOrEqual(t, float64(len(after)), 1.10*float64(len(before)))
	})
}

// With nothing dropped, every index that has only one right spelling must come out as Pinot wrote it.
func TestWritersGivePinotsOwnBytes(t *testing.T) {
	eachTable(t, func(t *testing.T, before []byte) {
		old, now := segmenttest.Open(t, before), segmenttest.Open(t, drop(t, before, roaring.New(), dynamicStarTrees))
		for _, info := range old.Columns {
			was, is := column(t, old, info.Name), column(t, now, info.Name)
			require.Equal(t, []any{was.Min, was.Max, was.Cardinality, was.Sorted, was.Partition}, []any{is.Min, is.Max, is.Cardinality, is.Sorted, is.Partition}, info.Name)
			kinds := []segment.IndexKind{segment.Dictionary}
			if was.Encoding.Bloom.Words > 0 {
				kinds = append(kinds, segment.Bloom)
			}
			// Pinot leaves spare bytes in an entry dictionary, and compressors differ.
			if storage := was.Encoding.Storage; storage != segment.EntryIDs && storage != segment.CLP && was.Encoding.Chunks.Codec == codec.PassThrough {
				kinds = append(kinds, segment.Forward)
			}
			for _, kind := range kinds {
				require.True(t, slices.Equal(was.Payload(kind), is.Payload(kind)), "%s of %s", kind, info.Name)
			}
		}
	})
}

func TestCRCIsPinotsSumAndAlwaysNew(t *testing.T) {
	sum := func(archive []byte) int64 {
		files := segmenttest.Unpack(t, archive)
		return int64(adler32.Checksum(slices.Concat(files["spans_0/v3/columns.psf"], files["spans_0/v3/index_map"], files["spans_0/v3/metadata.properties"])))
	}
	before := firstOf(t, "spans")
	require.Equal(t, sum(before), segmenttest.Open(t, before).CRC)
	once := drop(t, before, roaring.New(), Options{})
	require.Equal(t, sum(once), segmenttest.Open(t, once).CRC)
	require.Len(t, segmenttest.Unpack(t, once)["spans_0/v3/creation.meta"], 16, "the old data CRC must not survive")
	twice := drop(t, once, roaring.New(), Options{})
	require.Equal(t, sum(once), sum(twice))
	require.NotEqual(t, segmenttest.Open(t, once).CRC, segmenttest.Open(t, twice).CRC)
}

func TestOnlyWhatBelongsToTheSegmentIsCarriedOver(t *testing.T) {
	const secret = "user-erase-me"
	files := segmenttest.Unpack(t, firstOf(t, "spans"))
	for _, stray := range []string{"v3/validdocids.bitmap.snapshot", "v3/userId.dict", "userId.dict", "v3/url.sv.raw.fwd.tmp", "notes.txt"} {
		files["spans_0/"+stray] = []byte(secret)
	}
	files["spans_0/v3/columns.psf"] = append(files["spans_0/v3/columns.psf"], secret...)
	kept := "segment.realtime.endOffset = 12\ncustom.owners = a,b\\, c\n"
	files.Replace(t, "spans_0/v3/metadata.properties", "segment.name", "column.gone.maxValue = "+secret+"\n"+kept+"segment.name")
	before := files.Pack(t)
	users := column(t, segmenttest.Open(t, before), "userId")
	docs, err := users.Postings(users.Cardinality-1, users.Cardinality-1)
	require.NoError(t, err)
	require.EqualValues(t, 5, docs.GetCardinality())

	after := unpacked(t, drop(t, before, docs, Options{}))
	require.Empty(t, after.Holding([]byte(secret)))
	require.Contains(t, string(after["spans_0/v3/metadata.properties"]), kept)
}

func TestEmptyKeepsTimeRangeAndPartitions(t *testing.T) {
	for _, table := range []string{"partitioned", "sketchtree", "types_v1"} {
		old := segmenttest.Open(t, firstOf(t, table))
		result, err := Empty(old.Metadata, Options{})
		require.NoError(t, err)
		now := segmenttest.Open(t, segmenttest.Bytes(t, result.Archive))
		require.Equal(t, []any{0, old.Start, old.End, len(old.Columns)}, []any{now.Docs, now.Start, now.End, len(now.Columns)})
		require.Empty(t, now.StarTrees)
		for i, c := range now.Columns {
			require.Equal(t, old.Columns[i].Partition, c.Partition)
			require.True(t, c.Min == nil && c.Max == nil)
		}
	}
}

func TestPlan(t *testing.T) {
	const metadata, indexMap = "spans_0/v3/metadata.properties", "spans_0/v3/index_map"
	spans := func(change func(segmenttest.Files)) []byte {
		files := segmenttest.Unpack(t, firstOf(t, "spans"))
		change(files)
		return files.Pack(t)
	}
	for name, c := range map[string]struct {
		archive          []byte
		servers          Servers
		leftOut, refusal string
	}{
		"our own star-tree":   {archive: firstOf(t, "startree")},
		"text":                {archive: firstOf(t, "text"), leftOut: "text_index of column body, fst_index of column path"},
		"text, not rebuilt":   {archive: firstOf(t, "text"), servers: Servers{SkipPreprocess: true}, refusal: "the text_index of column body would be lost"},
		"float bloom":         {archive: firstOf(t, "types_indexed"), leftOut: "bloom_filter of column d"},
		"sketch":              {archive: firstOf(t, "sketchtree"), servers: Servers{BuildStarTrees: true}, leftOut: "star_tree"},
		"sketch, not rebuilt": {archive: firstOf(t, "sketchtree"), refusal: "enableDynamicStarTreeCreation"},
		"multi-column text": {leftOut: "multi_column_text", archive: spans(func(f segmenttest.Files) {
			f["spans_0/v3/multi_col_text_idx.lucene.v912.index/_0.cfs"] = nil
			f.Replace(t, metadata, "segment.name", "multicolumntext.columns = url\nsegment.name")
		})},
		"raw vectors": {refusal: "column cpu: unsupported: servers cannot rebuild the vector_index", archive: spans(func(f segmenttest.Files) {
			f["spans_0/v3/cpu.vector.v912.hnsw.index/_0.cfs"] = nil
		})},
		"text of JSON": {refusal: "column attributes: unsupported: servers cannot rebuild the text_index of a JSON column", archive: spans(func(f segmenttest.Files) {
			f["spans_0/v3/attributes.lucene.v912.index/_0.cfs"] = nil
		})},
		"unknown key": {refusal: "column url: unsupported: metadata keys that may depend on the rows: isAscii", archive: spans(func(f segmenttest.Files) {
			f.Replace(t, metadata, "segment.name", "column.url.isAscii = true\nsegment.name")
		})},
		"no rows to read": {refusal: "column host: unsupported: it has no forward index", archive: spans(func(f segmenttest.Files) {
			f.Replace(t, indexMap, "host.forward_index.startOffset", "#")
			f.Replace(t, indexMap, "host.forward_index.size", "#")
		})},
	} {
		t.Run(name, func(t *testing.T) {
			old := segmenttest.Open(t, c.archive)
			planned, planErr := Plan(old.Metadata, c.servers)
			result, err := Drop(context.Background(), old, roaring.BitmapOf(1), Options{Servers: c.servers})
			if c.refusal != "" {
				require.ErrorIs(t, planErr, segment.ErrUnsupported)
				require.ErrorContains(t, planErr, c.refusal)
				require.EqualError(t, err, planErr.Error())
				return
			}
			require.NoError(t, err)
			defer result.Close()
			require.Equal(t, planned, result.LeftOut)
			var phrases []string
			for _, l := range planned {
				phrases = append(phrases, l.String())
			}
			require.Equal(t, c.leftOut, strings.Join(phrases, ", "))
			left, err := Plan(result.Segment.Metadata, Servers{})
			require.NoError(t, err)
			require.Empty(t, left, "a stale index was copied")
			require.Equal(t, name == "our own star-tree", len(result.Segment.StarTrees) > 0)
		})
	}
}

func TestH3IndexIsLeftOutOnlyIfEveryKeptRowIsAPoint(t *testing.T) {
	point := slices.Concat([]byte{0x80}, stored.FromDouble(10.5), stored.FromDouble(59.9))
	files := segmenttest.Unpack(t, segmenttest.Build(t, segment.Spec{Name: "s", Layout: segment.V1, Columns: []segment.ColumnSpec{
		{Name: "place", Type: stored.Bytes, Values: [][]byte{point, []byte("no geometry"), point}},
	}}))
	files["s/place.h3.idx"] = []byte("cells")
	old := segmenttest.Open(t, files.Pack(t))
	_, err := Drop(context.Background(), old, roaring.BitmapOf(0), Options{})
	require.ErrorIs(t, err, segment.ErrUnsupported)
	require.ErrorContains(t, err, "column place: unsupported: servers cannot rebuild the h3_index, as doc 1 is not a point")
	result, err := Drop(context.Background(), old, roaring.BitmapOf(1), Options{})
	require.NoError(t, err)
	defer result.Close()
	require.Equal(t, []LeftOut{{"place", "h3_index"}}, result.LeftOut)
}

func TestEditCopiesTheIndexesOfOtherColumns(t *testing.T) {
	before := firstOf(t, "text")
	old := segmenttest.Open(t, before)
	result, err := Apply(context.Background(), old, []Edit{{Column: "path", Docs: roaring.BitmapOf(2), Null: true}}, Options{Retain: []string{"path", "absent"}})
	require.NoError(t, err)
	require.Equal(t, []LeftOut{{"path", "fst_index"}}, result.LeftOut)
	require.Equal(t, []uint32{2}, roaring.Xor(column(t, old, "path").Nulls(), column(t, result.Segment, "path").Nulls()).ToArray())
	_, err = result.Segment.Column("body")
	require.ErrorContains(t, err, "no longer in memory")
	const lucene = "text_0/v3/body.lucene.v912.index/_0.cfs"
	require.Equal(t, segmenttest.Unpack(t, before)[lucene], segmenttest.Unpack(t, segmenttest.Bytes(t, result.Archive))[lucene])
}

func TestEditedColumnIsNoLongerAutoGenerated(t *testing.T) {
	files := segmenttest.Unpack(t, firstOf(t, "spans"))
	files.Replace(t, "spans_0/v3/metadata.properties", "sampled.isAutoGenerated = false", "sampled.isAutoGenerated = true")
	edit := Edit{Column: "sampled", Docs: roaring.BitmapOf(2), Value: stored.FromBool(true)}
	result, err := Apply(context.Background(), segmenttest.Open(t, files.Pack(t)), []Edit{edit}, Options{})
	require.NoError(t, err)
	defer result.Close()
	info, _ := result.Segment.Info("sampled")
	require.False(t, info.AutoGenerated)
}

func TestRefusesBadRequests(t *testing.T) {
	old, docs := segmenttest.Open(t, firstOf(t, "partitioned")), roaring.BitmapOf(1)
	for cause, edits := range map[string][]Edit{
		"column absent: no such column": {{Column: "absent", Docs: docs}},
		"a partition column":            {{Column: "n", Docs: docs}},
		"not of type LONG":              {{Column: "ts", Docs: docs, Value: []byte("x")}},
		"two edits":                     {{Column: "id", Docs: docs}, {Column: "id", Docs: docs}},
		"there is no doc 9999":          {{Column: "id", Docs: roaring.BitmapOf(9999)}},
	} {
		_, err := Apply(context.Background(), old, edits, Options{})
		require.ErrorContains(t, err, cause)
	}
	_, err := Drop(context.Background(), old, roaring.BitmapOf(uint32(old.Docs)), Options{})
	require.ErrorContains(t, err, "there is no doc")
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err = Drop(ctx, old, docs, Options{})
	require.ErrorIs(t, err, context.Canceled)
}
