// Package segmenttest helps tests take segments apart and put them together. It packs and unpacks with the standard
// library, and not with the code under test.
package segmenttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
)

// T is the part of testing.T and rapid.T that is needed.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// Files is an archive's files by their full paths.
type Files map[string][]byte

// Read returns a file's bytes.
func Read(t T, path string) []byte {
	t.Helper()
	archive, err := os.ReadFile(path)
	require.NoError(t, err)
	return archive
}

// Open opens an archive until the test ends.
func Open(t T, archive []byte) *segment.Segment {
	t.Helper()
	s, err := segment.Open(bytes.NewReader(archive), "test")
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// Bytes copies a new archive and closes it.
func Bytes(t T, archive *segment.Archive) []byte {
	t.Helper()
	defer archive.Close()
	var out bytes.Buffer
	_, err := archive.WriteTo(&out)
	require.NoError(t, err)
	require.EqualValues(t, out.Len(), archive.Size())
	return out.Bytes()
}

// Build returns the archive of a new segment.
func Build(t T, spec segment.Spec) []byte {
	t.Helper()
	archive, err := segment.Build(spec)
	require.NoError(t, err)
	return Bytes(t, archive)
}

// Rows returns the lines of Dump.
func Rows(t T, s *segment.Segment) []string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, s.Dump(&out))
	rows := strings.Split(out.String(), "\n")
	return rows[:len(rows)-1]
}

// Unpack requires what a server does: one gzip member, whose first entry is the top folder.
func Unpack(t T, archive []byte) Files {
	t.Helper()
	source := bytes.NewReader(archive)
	plain, err := gzip.NewReader(source)
	require.NoError(t, err)
	plain.Multistream(false)
	entries, files := tar.NewReader(plain), Files{}
	top, err := entries.Next()
	require.NoError(t, err)
	require.Equal(t, byte(tar.TypeDir), top.Typeflag)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(header.Name, top.Name), header.Name)
		if header.Typeflag == tar.TypeReg {
			files[header.Name], err = io.ReadAll(entries)
			require.NoError(t, err)
		}
	}
	_, err = io.Copy(io.Discard, plain)
	require.NoError(t, err)
	require.Zero(t, source.Len(), "bytes follow the first gzip member")
	return files
}

// Tar writes the files in order of name, with no entries for folders.
func (f Files) Tar(t T) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o644}))
		_, err := w.Write(f[name])
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

// Pack makes a tar.gz of the files.
func (f Files) Pack(t T) []byte { return Gzip(t, f.Tar(t)) }

// Replace changes the first place where a file has some text, which it must.
func (f Files) Replace(t T, name, from, to string) {
	t.Helper()
	require.True(t, bytes.Contains(f[name], []byte(from)), "%s lacks %q", name, from)
	f[name] = bytes.Replace(f[name], []byte(from), []byte(to), 1)
}

// Holding names the files in which the bytes occur.
func (f Files) Holding(value []byte) []string {
	var names []string
	for name, content := range f {
		if bytes.Contains(content, value) {
			names = append(names, name)
		}
	}
	return names
}

// Gzip wraps bytes without compressing them.
func Gzip(t T, plain []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, gzip.NoCompression)
	require.NoError(t, err)
	_, err = w.Write(plain)
	require.NoError(t, errors.Join(err, w.Close()))
	return out.Bytes()
}
