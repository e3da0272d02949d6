package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/segment/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func noise(size int, mask byte) []byte {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for i := range text {
		text[i] &= mask
	}
	return text
}

func logLines(size int) []byte {
	var text []byte
	for random := rand.New(rand.NewPCG(1, 1)); len(text) < size; {
		text = fmt.Appendf(text, "level=info service=checkout-%d status=200 took=%dms\n", random.IntN(40), random.IntN(900))
	}
	return text
}

func contents(walk func(func(File) error) (string, error)) (map[string]string, error) {
	files := map[string]string{}
	_, err := walk(func(f File) error {
		content, err := io.ReadAll(f)
		files[f.Path] = string(content)
		return err
	})
	return files, err
}

func unpack(r io.Reader) (map[string]string, error) {
	return contents(func(visit func(File) error) (string, error) { return Walk(r, visit) })
}

func TestJoinedPiecesAreOneGzipMember(t *testing.T) {
	var packer Packer
	defer packer.Free()
	long := "deep/" + strings.Repeat("name", 40)
	texts := map[string][][]byte{"empty": {}, long: {[]byte("small")}, "mixed": {noise(2*pieceSize+1, 0xFF), []byte("-"), noise(packFrom, 0x3F), logLines(100_000)}}
	want := map[string]string{}
	var entries []Entry
	for _, path := range []string{"mixed", "empty", long} {
		entry := Entry{Path: path}
		for _, text := range texts[path] {
			content, err := packer.Pack(text, nil)
			require.NoError(t, err)
			entry.Content = append(entry.Content, content...)
		}
		want[path] = string(bytes.Join(texts[path], nil))
		require.Equal(t, adler32.Checksum([]byte(want[path])), entry.Content.Adler())
		entries = append(entries, entry)
	}
	joined, err := packer.Join("top", time.Unix(1e9, 5), entries)
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = joined.WriteTo(&file)
	require.NoError(t, err)
	read, err := io.ReadAll(io.NewSectionReader(joined, 0, joined.Size()+1))
	require.NoError(t, err)
	require.True(t, bytes.Equal(file.Bytes(), read))

	member, err := gzip.NewReader(&file)
	require.NoError(t, err)
	member.Multistream(false)
	plain, err := io.ReadAll(member)
	require.NoError(t, err)
	require.Zero(t, file.Len())
	var names []string
	for entries := tar.NewReader(bytes.NewReader(plain)); len(names) < 5; {
		header, err := entries.Next()
		require.NoError(t, err)
		names = append(names, header.Name)
	}
	require.Equal(t, []string{"top/", "top/mixed", "top/empty", "top/deep/", "top/" + long}, names)

	for _, walk := range []func(func(File) error) (string, error){
		joined.Walk, func(visit func(File) error) (string, error) { return Walk(bytes.NewReader(read), visit) },
	} {
		got, err := contents(walk)
		require.NoError(t, err)
		require.True(t, fmt.Sprint(want) == fmt.Sprint(got))
	}
}

func TestEffortFollowsContent(t *testing.T) {
	bench := workbenches.Get().(*workbench)
	require.Equal(t, flate.NoCompression, effortFor(bench, noise(1<<20, 0xFF)))
	require.Equal(t, flate.HuffmanOnly, effortFor(bench, noise(1<<20, 0x3F)))
	require.Positive(t, effortFor(bench, logLines(1<<20)))
}

func TestSizeStaysNearThatOfPinotsLevel(t *testing.T) {
	var smallLongs []byte
	for random := rand.New(rand.NewPCG(1, 1)); len(smallLongs) < 400_000; {
		smallLongs = append(smallLongs, 0, 0, 0, 0, 0, 0, 0, byte(3*random.ExpFloat64()))
	}
	for name, text := range map[string][]byte{"logs": logLines(400_000), "small LONGs": smallLongs, "packed ids": noise(400_000, 0x3F)} {
		var packer Packer
		content, err := packer.Pack(text, nil)
		require.NoError(t, err)
		require.LessOrEqual(t, float64(len(content[0].bytes)), 1.10*float64(len(compressed(t, text)["gzip"])), name)
		packer.Free()
	}
}

func TestVerifyFindsADamagedPiece(t *testing.T) {
	bench, text := workbenches.Get().(*workbench), noise(50_000, 0x3F)
	for _, level := range []int{flate.NoCompression, flate.HuffmanOnly} {
		deflated, err := bench.deflate(text, level)
		require.NoError(t, err)
		require.NoError(t, bench.verify(piece{bytes: deflated}, text))
		require.Error(t, bench.verify(piece{bytes: append(slices.Clone(deflated), lastBlock...)}, text), "a piece must not end the stream")
		deflated[len(deflated)/2] ^= 1
		require.Error(t, bench.verify(piece{bytes: deflated}, text))
	}
}

func TestAdlerIsTheLibrarys(t *testing.T) {
	for _, text := range [][]byte{noise(3<<20+5, 0xFF), bytes.Repeat([]byte{0xFF}, 3<<20+5)} {
		for _, size := range []int{0, 1, 15, 16, 17, 5552, 1 << 20, len(text)} {
			require.Equal(t, adler32.Checksum(text[:size]), adlerOf(text[:size]), "%d bytes", size)
		}
	}
}

func tarOf(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, header := range headers {
		require.NoError(t, w.WriteHeader(&header))
		if header.Size > 100 {
			return out.Bytes()
		}
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func compressed(t testing.TB, plain []byte) map[string][]byte {
	files := map[string][]byte{}
	for name, open := range map[string]func(io.Writer) (io.WriteCloser, error){
		"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
		"lz4":  func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil },
		"zstd": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) },
	} {
		var out bytes.Buffer
		w, err := open(&out)
		require.NoError(t, err)
		_, err = w.Write(plain)
		require.NoError(t, errors.Join(err, w.Close()))
		files[name] = out.Bytes()
	}
	return files
}

func TestReadsEachCodecAndNoticesDamage(t *testing.T) {
	plain := tarOf(t, tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./._s"}, tar.Header{Name: "./s/v3/a", Size: 3})
	for name, file := range compressed(t, plain) {
		got, err := unpack(bytes.NewReader(file))
		require.NoError(t, err, name)
		require.Equal(t, map[string]string{"v3/a": "xxx"}, got)

		for size := range file {
			_, err := unpack(bytes.NewReader(file[:size]))
			require.ErrorIs(t, err, fault.ErrCorrupt, "%s cut to %d of %d bytes", name, size, len(file))
		}
		lost := errors.New("connection lost")
		_, err = unpack(io.MultiReader(bytes.NewReader(file[:30]), iotest.ErrReader(lost)))
		require.ErrorIs(t, err, lost)
		require.NotErrorIs(t, err, fault.ErrCorrupt)

		file[len(file)-map[string]int{"gzip": 5, "lz4": 1, "zstd": 1}[name]] ^= 1
		_, err = unpack(bytes.NewReader(file))
		require.ErrorIs(t, err, fault.ErrCorrupt, "%s with a wrong checksum", name)
	}
}

func TestRefusesEntriesThatAreNoPartOfOneFolder(t *testing.T) {
	for _, c := range []struct {
		entry tar.Header
		cause string
	}{
		{tar.Header{Name: "s/../../etc/x"}, "leaves the segment"},
		{tar.Header{Name: `s\..\..\x`}, "leaves the segment"},
		{tar.Header{Name: "/s/x"}, "leaves the segment"},
		{tar.Header{Name: "other/x"}, "outside the segment's one top folder"},
		{tar.Header{Name: "s/x", Typeflag: tar.TypeSymlink, Linkname: "a"}, "a link"},
		{tar.Header{Name: "s//a"}, "twice"},
		{tar.Header{Name: "s/x", Size: MaxUnpackedSize + 1}, "more than 32 GiB"},
	} {
		_, err := unpack(bytes.NewReader(compressed(t, tarOf(t, tar.Header{Name: "s/a"}, c.entry))["gzip"]))
		require.ErrorContains(t, err, c.cause, c.entry.Name)
	}
}

func FuzzWalk(f *testing.F) {
	for _, file := range compressed(f, tarOf(f, tar.Header{Name: "s/a", Size: 3})) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := Walk(bytes.NewReader(file), func(f File) error {
			require.NotContains(t, "/"+f.Path+"/", "/../")
			return nil
		})
		if err != nil {
			require.Regexp(t, "^(corrupt|unsupported): ", err)
		}
	})
}
