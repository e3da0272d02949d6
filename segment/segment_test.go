package segment_test

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func firstOf(t testing.TB, table string) []byte {
	return segmenttest.Read(t, fixture.Path(t, "pinot/store/"+table+"/"+table+"_0.tar.gz"))
}

func column(t *testing.T, s *segment.Segment, name string) *segment.Column {
	c, err := s.Column(name)
	require.NoError(t, err)
	return c
}

// Pinot wrote each index and its rows apart, so they agree here only if both are read rightly.
func TestPinotsSegmentsPassTheCheck(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "testdata/pinot/store/*/*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		archive := segmenttest.Read(t, path)
		s := segmenttest.Open(t, archive)
		require.NoError(t, s.Check())
		require.Empty(t, s.Strays)
		m, err := segment.ReadMetadata(bytes.NewReader(archive), path)
		require.NoError(t, err)
		require.Equal(t, s.Metadata, m)
	}
}

func TestFourEncodingsDumpTheRowsThatPinotDoes(t *testing.T) {
	want := segmenttest.Rows(t, segmenttest.Open(t, firstOf(t, "types_plain")))
	require.Len(t, want, 700)
	require.Equal(t, `{"at":1763233200000,"b":"f562","d":-112.5,"dec":"-11.5","f":-48.25,"flag":null,"i":34,"id":2,"l":-228,`+
		`"mb":["f6"],"md":[1.0E300,230.875],"mf":[17.0,0.5,-9.0,4.5,-11.875,-22.875],"mi":[-4],"ml":[142,-279,106,-136,218,257],`+
		`"ms":[""],"s":"line\nbreak","ts":1763078402000}`, want[2])
	for _, row := range want {
		require.True(t, json.Valid([]byte(row)))
	}
	for _, table := range []string{"types_indexed", "types_raw", "types_v1"} {
		require.Equal(t, want, segmenttest.Rows(t, segmenttest.Open(t, firstOf(t, table))), table)
	}
}

func TestMetadata(t *testing.T) {
	s := segmenttest.Open(t, firstOf(t, "spans"))
	require.Equal(t, []any{"spans_0", "spans", 3000, segment.V3, "startTimeMs", time.Millisecond},
		[]any{s.Name, s.Table, s.Docs, s.Layout, s.TimeColumn, s.TimeUnit})
	require.Equal(t, []int64{1763078400031, 1763081998803}, []int64{s.Start.UnixMilli(), s.End.UnixMilli()})
	require.Equal(t, `{"http.method":"GET","net.peer.port":10004,"retry":2}`, string(column(t, s, "attributes").Min))

	d, err := s.Describe()
	require.NoError(t, err)
	described, err := json.Marshal(d.Columns[slices.IndexFunc(d.Columns, func(c segment.ColumnDescription) bool { return c.Name == "durationUs" })])
	require.NoError(t, err)
	require.JSONEq(t, `{"name":"durationUs","type":"LONG","role":"METRIC","multiValue":false,"encoding":"raw","codec":"PASS_THROUGH",
		"writerVersion":4,"cardinality":2572,"nulls":0,"min":"20","max":"459165","rangeVersion":2,
		"indexes":{"forward_index":24052,"range_index":41724}}`, string(described))

	partitioned := segmenttest.Open(t, firstOf(t, "partitioned"))
	require.Equal(t, &segment.Partition{Function: "Murmur", Count: 4, Values: []string{"0", "1", "2", "3"}}, column(t, partitioned, "n").Partition)
	require.True(t, column(t, partitioned, "attrs.user.id").Has(segment.Forward))
}

func TestEarlyPinot(t *testing.T) {
	s := segmenttest.Open(t, segmenttest.Read(t, fixture.Path(t, "pinot/old/paddingNull.tar.gz")))
	require.NoError(t, s.Check())
	require.Len(t, segmenttest.Rows(t, s), 5)
	_, err := segment.Open(bytes.NewReader(segmenttest.Read(t, fixture.Path(t, "pinot/old/paddingPercent.tar.gz"))), "old")
	require.ErrorIs(t, err, segment.ErrUnsupported)
	require.ErrorContains(t, err, `padded with "%"`)
}

func scan(t *testing.T, c *segment.Column, wanted func(b *segment.Block, i int) bool) *roaring.Bitmap {
	docs := roaring.New()
	require.NoError(t, c.Scan(nil, func(b *segment.Block) error {
		for doc := b.First; doc < b.End; doc++ {
			for i, end := b.Row(doc); i < end; i++ {
				if wanted(b, i) {
					docs.AddInt(doc)
				}
			}
		}
		return nil
	}))
	return docs
}

func TestLookUpsInPinotsIndexesAgreeWithScans(t *testing.T) {
	lookUps := 0
	agree := func(want, got *roaring.Bitmap, exact bool, err error) {
		require.NoError(t, err)
		require.False(t, want.IsEmpty())
		require.True(t, roaring.AndNot(want, got).IsEmpty() && (!exact || want.Equals(got)))
		lookUps++
	}
	for _, table := range []string{"types_indexed", "types_v1", "types_raw"} {
		columns, err := segmenttest.Open(t, firstOf(t, table)).OpenColumns()
		require.NoError(t, err)
		for _, c := range columns {
			low, high := c.Cardinality/3, c.Cardinality/2
			byID := func(b *segment.Block, i int) bool { return int(b.IDs[i]) >= low && int(b.IDs[i]) <= high }
			if c.HasPostings() {
				got, err := c.Postings(low, high)
				agree(scan(t, c, byID), got, true, err)
			}
			switch {
			case !c.HasRangeIndex():
			case c.HasDictionary:
				got, exact, err := c.IntsBetween(int64(low), int64(high))
				agree(scan(t, c, byID), got, exact, err)
			case c.Type == stored.Float || c.Type == stored.Double:
				got, exact, err := c.FloatsBetween(0, 20.5)
				agree(scan(t, c, func(b *segment.Block, i int) bool { f := stored.Float64(b.Value(i)); return f >= 0 && f <= 20.5 }), got, exact, err)
			default:
				got, exact, err := c.IntsBetween(-5, 20)
				agree(scan(t, c, func(b *segment.Block, i int) bool { n := stored.Int64(b.Value(i)); return n >= -5 && n <= 20 }), got, exact, err)
			}
		}
	}
	require.Greater(t, lookUps, 20)
}

func TestScanSkipsBlocksWithNoWantedDoc(t *testing.T) {
	var firsts []int
	c := column(t, segmenttest.Open(t, firstOf(t, "spans")), "bytesOut")
	require.NoError(t, c.Scan(roaring.BitmapOf(3, 5, 2999, 9000), func(b *segment.Block) error {
		firsts = append(firsts, b.First)
		return nil
	}))
	require.Equal(t, []int{0, 2048}, firsts)
}

func TestNothingCanBeOpenedOrReadOnceFreed(t *testing.T) {
	archive, err := segment.Build(sampleSpec())
	require.NoError(t, err)
	s, err := segment.Open(archive.Reader(), "sample")
	require.NoError(t, err)
	_, err = s.Column("absent")
	require.ErrorIs(t, err, segment.ErrNoColumn)
	w := segment.NewWriter(s.Metadata, s.Docs, nil)
	defer w.Close()
	w.Consume(s, "user")
	_, err = s.Column("user")
	require.ErrorContains(t, err, "no longer in memory")
	require.NoError(t, s.Close())
	require.NoError(t, s.Close())
	require.ErrorContains(t, s.Dump(io.Discard), "no longer in memory")

	require.NoError(t, archive.Close())
	_, err = io.ReadAll(archive.Reader())
	require.ErrorIs(t, err, fs.ErrClosed)
}

func TestPeekStopsEarlyInOurArchives(t *testing.T) {
	values := make([][]byte, 200_000)
	for i := range values {
		values[i] = stored.FromLong(int64(i) * 0x1E3779B97F4A7C15)
	}
	spec := segment.Spec{Name: "s", Columns: []segment.ColumnSpec{{Name: "n", Type: stored.Long, Values: values, Encoding: segment.Encoding{Storage: segment.Raw}}}}
	archive := segmenttest.Build(t, spec)
	source := bytes.NewReader(archive)
	m, err := segment.Peek(source, "s")
	require.NoError(t, err)
	require.Equal(t, []any{segmenttest.Open(t, archive).CRC, len(values)}, []any{m.CRC, m.Docs})
	require.Greater(t, source.Len(), len(archive)/2)
}

func TestBuildRefusesWhatItCannotWrite(t *testing.T) {
	for cause, spoil := range map[string]func(*segment.Spec){
		"plain name":        func(s *segment.Spec) { s.Name = "../s" },
		"one name":          func(s *segment.Spec) { s.Columns[1].Name = "time" },
		"has 2 rows":        func(s *segment.Spec) { s.Columns[1].Values = s.Columns[1].Values[1:] },
		"not of type INT":   func(s *segment.Spec) { s.Columns[1].Type = stored.Int },
		"time column":       func(s *segment.Spec) { s.TimeColumn = "user" },
		"none may be empty": func(s *segment.Spec) { s.Columns[1].Rows = []uint32{0, 0, 1, 3} },
	} {
		spec := sampleSpec()
		spoil(&spec)
		_, err := segment.Build(spec)
		require.ErrorContains(t, err, cause)
	}
}
