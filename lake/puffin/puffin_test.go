package puffin_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/puffin"
)

func printed(file []byte, mode puffin.Mode) (string, error) {
	var out strings.Builder
	err := puffin.Print(&out, bytes.NewReader(file), int64(len(file)), mode)
	return out.String(), err
}

func readFixture(t *testing.T, name string) ([]byte, puffin.Footer) {
	file, err := os.ReadFile(fixture.Path(t, "lakehouse/puffin/"+name))
	require.NoError(t, err)
	footer, err := puffin.ReadFooter(bytes.NewReader(file), int64(len(file)))
	require.NoError(t, err)
	return file, footer
}

// sample has two vectors. It is returned as the bytes before the footer, and the footer's entries.
func sample(t testing.TB) ([]byte, []puffin.Blob) {
	file, blobs, err := puffin.Encode([]puffin.Vector{
		{DataFile: `a"b.parquet`, Positions: roaring64.BitmapOf(0, 1<<40)},
		{DataFile: "c.parquet", Positions: roaring64.New()},
	})
	require.NoError(t, err)
	return file[:blobs[1].Offset+blobs[1].Length], blobs
}

const sampleLines = `{"referenced_data_file":"a\"b.parquet","deleted_rows":[0,1099511627776]}
{"referenced_data_file":"c.parquet","deleted_rows":[]}
`

func assemble(body, footer []byte, flags uint32) []byte {
	file := append(append(bytes.Clone(body), "PFA1"...), footer...)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(footer)))
	return append(binary.LittleEndian.AppendUint32(file, flags), "PFA1"...)
}

func footerOf(t testing.TB, blobs []puffin.Blob) []byte {
	text, err := json.Marshal(puffin.Footer{Blobs: blobs})
	require.NoError(t, err)
	return text
}

func compressed(t testing.TB, text []byte) []byte {
	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	_, err := w.Write(text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return frame.Bytes()
}

func TestVectorFixtures(t *testing.T) {
	const prefix = `{"referenced_data_file":"s3://warehouse/db/table/data/`
	for name, want := range map[string]string{
		"empty-puffin-uncompressed.bin":    "",
		"compressed-footer-lz4-cli.puffin": "",
		"single-blob-dv.puffin":            prefix + `00000-0-abc.parquet","deleted_rows":[1,3,5,7,9]}` + "\n",
		"multi-blob-dv.puffin": prefix + `file-001.parquet","deleted_rows":[0,100,200]}` + "\n" +
			prefix + `file-002.parquet","deleted_rows":[50,150]}` + "\n",
	} {
		file, _ := readFixture(t, name)
		got, err := printed(file, puffin.Vectors)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
	_, footer := readFixture(t, "compressed-footer-lz4-cli.puffin")
	require.Equal(t, map[string]string{"source": "lz4-cli"}, footer.Properties)
}

func TestOtherBlobTypesAreOnlyListed(t *testing.T) {
	for name, codec := range map[string]string{"sample-metric-data-uncompressed.bin": "", "sample-metric-data-compressed-zstd.bin": "zstd"} {
		file, footer := readFixture(t, name)
		require.Equal(t, "Test 1234", footer.Properties["created-by"])
		require.Equal(t, codec, footer.Blobs[0].Codec)
		require.Equal(t, footer.Blobs[0].Offset+footer.Blobs[0].Length, footer.Blobs[1].Offset)
		for _, mode := range []puffin.Mode{puffin.Vectors, puffin.PathsOnly} {
			_, err := printed(file, mode)
			require.ErrorContains(t, err, `"some-blob"`)
		}
		got, err := printed(file, puffin.Metadata)
		require.NoError(t, err)
		require.Regexp(t, `^{"type":"some-blob","fields":\[1\],.*"offset":4,.*\n{"type":"some-other-blob","fields":\[2\],.*\n$`, got)
	}
}

func TestPlainAndCompressedFootersAgree(t *testing.T) {
	body, blobs := sample(t)
	for _, file := range [][]byte{assemble(body, footerOf(t, blobs), 0), assemble(body, compressed(t, footerOf(t, blobs)), 1)} {
		got, err := printed(file, puffin.Vectors)
		require.NoError(t, err)
		require.Equal(t, sampleLines, got)
	}
}

func TestBadFooterEntriesAreRejectedInEveryMode(t *testing.T) {
	for want, damage := range map[string]func(*puffin.Blob){
		"cardinality property is missing": func(b *puffin.Blob) { delete(b.Properties, "cardinality") },
		"not a whole number":              func(b *puffin.Blob) { b.Properties["cardinality"] = "-1" },
		"referenced-data-file":            func(b *puffin.Blob) { b.Properties["referenced-data-file"] = "" },
		"never compressed":                func(b *puffin.Blob) { b.Codec = "zstd" },
		"must be -1":                      func(b *puffin.Blob) { b.SnapshotID = 7 },
		"outside":                         func(b *puffin.Blob) { b.Length++ },
		"offset 9223372036854775807":      func(b *puffin.Blob) { b.Offset = 1<<63 - 1 },
		"no type":                         func(b *puffin.Blob) { b.Type = "" },
	} {
		body, blobs := sample(t)
		damage(&blobs[1])
		for _, mode := range []puffin.Mode{puffin.Vectors, puffin.PathsOnly, puffin.Metadata} {
			got, err := printed(assemble(body, footerOf(t, blobs), 0), mode)
			require.ErrorIs(t, err, puffin.ErrCorrupt)
			require.ErrorContains(t, err, want)
			require.Empty(t, got)
		}
	}
}

func TestPathsOnlySkipsTheChecksOfPayloads(t *testing.T) {
	for want, damage := range map[string]func(body []byte, b *puffin.Blob){
		"CRC":            func(body []byte, _ *puffin.Blob) { body[len(body)-1]++ },
		"magic":          func(body []byte, b *puffin.Blob) { body[b.Offset+4]++ },
		"length field":   func(body []byte, b *puffin.Blob) { body[b.Offset]++ },
		"given as 3":     func(_ []byte, b *puffin.Blob) { b.Properties["cardinality"] = "3" },
		"over the limit": func(_ []byte, b *puffin.Blob) { b.Properties["cardinality"] = "100000001" },
		"overlap":        func(_ []byte, b *puffin.Blob) { b.Offset-- },
	} {
		body, blobs := sample(t)
		damage(body, &blobs[1])
		file := assemble(body, footerOf(t, blobs), 0)
		got, err := printed(file, puffin.Vectors)
		require.ErrorContains(t, err, want)
		require.Empty(t, got)
		got, err = printed(file, puffin.PathsOnly)
		require.NoError(t, err)
		require.Equal(t, `{"referenced_data_file":"a\"b.parquet"}`+"\n"+`{"referenced_data_file":"c.parquet"}`+"\n", got)
	}
}

func TestBadFootersAreRejected(t *testing.T) {
	body, empty := []byte("PFA1"), []byte(`{"blobs":[]}`)
	declaring := func(length uint32) []byte {
		file := assemble(body, empty, 0)
		binary.LittleEndian.PutUint32(file[len(file)-12:], length)
		return file
	}
	for want, file := range map[string][]byte{
		"only 0 bytes":     nil,
		"start and end":    assemble([]byte("PAR1"), empty, 0),
		"unknown flags":    assemble(body, empty, 2),
		"over the limit":   declaring(puffin.MaxFooterBytes + 1),
		"declares -1":      declaring(1<<32 - 1),
		"declares 13":      declaring(13),
		"does not start w": declaring(11),
		"not an LZ4":       assemble(body, empty, 1),
		"expands past":     assemble(body, compressed(t, append(bytes.Repeat([]byte(" "), 1<<20), empty...)), 1),
		"no list of blobs": assemble(body, []byte(`{}`), 0),
		"not the JSON":     assemble(body, []byte(`{"blobs":[]}x`), 0),
	} {
		_, err := printed(file, puffin.Metadata)
		require.ErrorIs(t, err, puffin.ErrCorrupt, want)
		require.ErrorContains(t, err, want)
	}
}

func FuzzPrint(f *testing.F) {
	body, blobs := sample(f)
	f.Add(assemble(body, footerOf(f, blobs), 0))
	f.Add(assemble(body, compressed(f, footerOf(f, blobs)), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := printed(file, puffin.Vectors)
		if err != nil {
			require.Empty(t, got)
		}
		for line := range strings.Lines(got) {
			require.True(t, json.Valid([]byte(line)))
		}
	})
}
