package segment_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/segmenttest"
)

const (
	metadata = "spans_0/v3/metadata.properties"
	indexMap = "spans_0/v3/index_map"
	columns  = "spans_0/v3/columns.psf"
)

type spoiler func(*testing.T, segmenttest.Files)

func replace(file, from, to string) spoiler {
	return func(t *testing.T, f segmenttest.Files) { f.Replace(t, file, from, to) }
}

func remove(file string) spoiler { return func(_ *testing.T, f segmenttest.Files) { delete(f, file) } }

// overwrite changes bytes of an index such as "userId.dictionary", at an offset from the end of its marker.
func overwrite(index string, offset int, with string) spoiler {
	return func(t *testing.T, f segmenttest.Files) {
		text, _ := properties.Parse(f[indexMap]).Get(index + ".startOffset")
		start, err := strconv.Atoi(text)
		require.NoError(t, err)
		copy(f[columns][start+8+offset:], with)
	}
}

func TestBadInputNamesTheSegmentAndTheCause(t *testing.T) {
	corrupt, unsupported := segment.ErrCorrupt, segment.ErrUnsupported
	for _, c := range []struct {
		spoil spoiler
		class error
		cause string
	}{
		{remove(metadata), corrupt, "no metadata.properties"},
		{remove("spans_0/v3/creation.meta"), corrupt, "creation.meta is missing"},
		{remove(columns), corrupt, "lacks index_map or columns.psf"},
		{func(_ *testing.T, f segmenttest.Files) { f[columns] = f[columns][:1000] }, corrupt, "lies outside columns.psf"},
		{func(_ *testing.T, f segmenttest.Files) { f["spans_0/v3/url.novel.idx"] = nil }, unsupported, `column url: unsupported: the index file "url.novel.idx"`},
		{replace(metadata, "version = v3", "version = v4"), unsupported, `segment version "v4"`},
		{replace(metadata, "segment.index.version = v3", ""), corrupt, "the files have the v3 layout"},
		{replace(metadata, "spanId.dataType = BYTES", "spanId.dataType = UUID"), unsupported, `column spanId: unsupported: data type "UUID"`},
		{replace(metadata, "column.host.isSorted", "column.host.forwardIndexEncoding = RAW\ncolumn.host.isSorted"), unsupported, "a dictionary beside a raw forward index"},
		{replace(metadata, "total.docs = 3000", "total.docs = 2999"), corrupt, "its totalDocs is not the segment's 2999"},
		{replace(metadata, "total.docs = 3000", "total.docs = 2000000000"), unsupported, "the limit is 268435456"},
		{replace(metadata, "host.cardinality = 300", "host.cardinality = 2000000000"), corrupt, "column host: corrupt: the dictionary has 2400 bytes"},
		{replace(metadata, "cpu.maxValue = 4.0", "cpu.maxValue = user-erase-me"), corrupt, "column cpu: corrupt: maxValue: the text is not of type DOUBLE"},
		{replace(indexMap, "tags.inverted_index.startOffset", "tags.novel_index.startOffset"), unsupported, `column tags: unsupported: index "novel_index"`},
		{replace(indexMap, "tags.inverted_index.size = 15666", "tags.inverted_index.size = 0"), unsupported, "stored outside the segment"},
		{replace(indexMap, "tags.inverted_index.size = 15666", "tags.inverted_index.size = 15667"), corrupt, "overlap"},
		{overwrite("region.dictionary", -8, "\x00"), corrupt, "column region: corrupt: its dictionary is not where index_map says"},
		{overwrite("url.forward_index", 3, "\x06"), unsupported, "column url: unsupported: raw forward index version 6"},
		{overwrite("url.forward_index", 11, "\x09"), unsupported, "compression codec 9"},
		{overwrite("url.forward_index", 200, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), corrupt, "column url: corrupt: "},
		{overwrite("statusCode.range_index", 3, "\x03"), unsupported, "range index version 3"},
		{overwrite("traceId.bloom_filter", 7, "\x02"), unsupported, "a bloom filter of another type"},
		{overwrite("userId.dictionary", 0, "z"), corrupt, "column userId: corrupt: the dictionary is out of order"},
		{overwrite("region.forward_index", 0, "\xFF"), corrupt, "holds id 3 of 3"},
		{overwrite("errorType.nullvalue_vector", 0, "\x00"), corrupt, "column errorType: corrupt: a bitmap is damaged"},

		// These are well formed, and show only against the rows.
		{overwrite("userId.forward_index", 0, "\x00\x00\x00"), corrupt, "column userId: corrupt: the inverted index disagrees"},
		{overwrite("durationUs.forward_index", 59, "\x77"), corrupt, "column durationUs: corrupt: the range index disagrees"},
		{overwrite("traceId.bloom_filter", 14, "\x00\x00\x00\x00"), corrupt, "the bloom filter denies a value"},
		{replace(metadata, "cpu.maxValue = 4.0", "cpu.maxValue = 5.0"), corrupt, "column cpu: corrupt: its minValue or maxValue"},
		{replace(metadata, "cpu.isSorted = false", "cpu.isSorted = true"), corrupt, "marked sorted"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			files := segmenttest.Unpack(t, firstOf(t, "spans"))
			c.spoil(t, files)
			s, err := segment.Open(bytes.NewReader(files.Pack(t)), "spans_0")
			if err == nil {
				defer s.Close()
				err = s.Check()
			}
			require.ErrorIs(t, err, c.class)
			require.ErrorContains(t, err, c.cause)
			require.Regexp(t, "^segment spans_0: ", err)
			require.NotContains(t, err.Error(), "user-")
		})
	}
}
