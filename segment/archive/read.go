// Package archive reads and writes the compressed tar files that hold segments.
//
// It reads gzip, LZ4 and Zstandard. It writes one gzip member, which every Pinot release reads, but joins it from
// pieces that were deflated on their own, so that columns can be packed in parallel and in any order. Where a long
// stretch of text is as it was in the archive that was read, its piece is made of that archive's own deflate blocks.
package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/segpurge/segpurge/segment/fault"
)

const (
	// MaxEntries bounds the files and folders in an archive.
	MaxEntries = 1 << 18
	// MaxUnpackedSize bounds the total size of an archive's files.
	MaxUnpackedSize = 32 << 30
	// maxPadding bounds what may follow the last file.
	maxPadding     = 16 << 20
	readBufferSize = 128 << 10
)

// File is one file of an archive, while it is being visited.
type File struct {
	// Path is relative to the segment's top folder.
	Path string
	Size int64
	io.Reader

	recorder *recorder
}

// Walk visits each file and returns the name of the top folder. A visit may return fs.SkipAll to stop early; otherwise
// the stream's checksum is verified. An error of the source itself is returned as it is, and is neither corrupt nor
// unsupported.
func Walk(r io.Reader, visit func(File) error) (root string, err error) {
	source := &recorder{source: r}
	root, err = walkCompressed(source, func(f File) error {
		f.recorder = source
		return visit(f)
	})
	switch {
	case errors.Is(err, fs.SkipAll):
		return root, nil
	case err != nil && source.err != nil:
		return "", fmt.Errorf("read the archive: %w", source.err)
	case err == nil || errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrUnsupported):
		return root, err
	}
	return "", fault.Corrupt("the archive is damaged or cut short: %s", err.Error())
}

func walkCompressed(r *recorder, visit func(File) error) (string, error) {
	plain, err := decompress(r)
	if err != nil {
		return "", err
	}
	defer plain.Close()
	root, err := walkTar(plain, visit)
	if err != nil {
		return root, err
	}
	// The checksum comes last. Like Pinot, ignore whatever follows a gzip member that passed it.
	padding, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding))
	if padding == maxPadding {
		return "", fault.Corrupt("the archive goes on long after its last file")
	}
	if errors.Is(err, gzip.ErrHeader) {
		err = nil
	}
	return root, err
}

func decompress(source *recorder) (io.ReadCloser, error) {
	r := bufio.NewReaderSize(source, readBufferSize)
	magic, err := r.Peek(4)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(magic, []byte(gzipHeader[:2])):
		source.gunzip = &gunzip{source: r, recorder: source}
		return io.NopCloser(source.gunzip), nil
	case string(magic) == "\x04\x22\x4D\x18":
		return io.NopCloser(struct{ io.Reader }{lz4.NewReader(r)}), nil
	case string(magic) == "\x28\xB5\x2F\xFD":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fault.Corrupt("the file is not a gzip, LZ4 or Zstandard archive")
}

func walkTar(plain io.Reader, visit func(File) error) (string, error) {
	entries, seen := tar.NewReader(plain), listing{files: map[string]bool{}}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return seen.root, nil
		}
		if err != nil {
			return "", err
		}
		name, err := seen.admit(header)
		if err == nil && name != "" {
			err = visit(File{Path: name, Size: header.Size, Reader: entries})
		}
		if err != nil {
			return seen.root, err
		}
	}
}

type listing struct {
	root    string
	files   map[string]bool
	entries int
	size    int64
}

// admit checks an entry, and returns its path within the segment if it is a file to visit.
func (l *listing) admit(header *tar.Header) (string, error) {
	if l.entries++; l.entries > MaxEntries {
		return "", fault.Unsupported("an archive of more than %d entries", MaxEntries)
	}
	if l.size += min(max(header.Size, 0), MaxUnpackedSize+1); l.size > MaxUnpackedSize {
		return "", fault.Unsupported("an archive that unpacks to more than %d GiB", MaxUnpackedSize>>30)
	}
	name := path.Clean(header.Name)
	if path.IsAbs(name) || strings.Contains("/"+strings.ReplaceAll(header.Name, `\`, "/")+"/", "/../") {
		return "", fault.Corrupt("the path of entry %.200q leaves the segment", header.Name)
	}
	// macOS adds a "._" file beside each entry.
	if header.Typeflag == tar.TypeXGlobalHeader || name == "." || strings.HasPrefix(path.Base(name), "._") {
		return "", nil
	}
	root, within, _ := strings.Cut(name, "/")
	if l.root == "" {
		l.root = root
	}
	switch {
	case root != l.root || within == "" && header.Typeflag != tar.TypeDir:
		return "", fault.Corrupt("entry %.200q is outside the segment's one top folder", header.Name)
	case header.Typeflag == tar.TypeDir:
		return "", nil
	case header.Typeflag != tar.TypeReg:
		return "", fault.Corrupt("entry %.200q is a link or another special file", header.Name)
	case l.files[within]:
		return "", fault.Corrupt("entry %.200q is in the archive twice", header.Name)
	}
	l.files[within] = true
	return within, nil
}
