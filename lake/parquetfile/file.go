// Package parquetfile finds rows in a Parquet file and removes them, working on pages so that physical types, field ids
// and nesting pass through untouched.
//
// Positions count a file's physical rows from 0. A File is safe for concurrent use. A damaged, encrypted or unknown
// file gives a *table.Refusal; any other error is the reader's or the writer's own. No error holds a value.
package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/segpurge/segpurge/table"
)

// Limits on what a file may declare.
const (
	// MaxFooterBytes bounds the footer, and each page index and bloom filter.
	MaxFooterBytes = 256 << 20
	// MaxPageBytes bounds a page once it is decompressed and decoded.
	MaxPageBytes = 1 << 30
	// MaxPageValues bounds the values in a page.
	MaxPageValues = 1 << 27
	// MaxGroupRows bounds the rows in a row group.
	MaxGroupRows = 1<<31 - 1
	// MaxDepth bounds the nesting of the schema.
	MaxDepth = 200
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8
	// tailBytes is read at first, in the hope that it holds the footer and saves a request.
	tailBytes = 32 << 10
)

// File is an open Parquet file. It holds nothing that needs closing.
type File struct {
	source io.ReaderAt
	size   int64
	// tail is the end of the file.
	tail   []byte
	read   atomic.Int64
	footer footer
	root   *node
	leaves []*node
}

// Open reads the footer. The source must stay usable for as long as the File is.
func Open(source io.ReaderAt, size int64) (*File, error) {
	f := &File{source: source, size: size}
	if size < int64(len(magic)+trailerBytes) {
		return nil, damaged("it has only %d bytes", size)
	}
	tail, err := f.readAt(nil, size-min(size, tailBytes), min(size, tailBytes))
	if err != nil {
		return nil, err
	}
	f.tail = tail
	trailer := tail[len(tail)-trailerBytes:]
	switch string(trailer[4:]) {
	case magic:
	case encryptedMagic:
		return nil, errEncrypted()
	default:
		return nil, damaged("it does not end in %s", magic)
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length > MaxFooterBytes {
		return nil, tooLarge("footer", length, MaxFooterBytes)
	}
	data, err := f.readAt(nil, size-trailerBytes-length, length)
	if err != nil {
		return nil, err
	}
	if _, err := unmarshal(data, &f.footer, "footer"); err != nil {
		return nil, err
	}
	if f.footer.Encryption.Valid {
		return nil, errEncrypted()
	}
	if err := f.buildSchema(); err != nil {
		return nil, err
	}
	if err := f.checkGroups(); err != nil {
		return nil, err
	}
	return f, nil
}

// Rows is the number of physical rows.
func (f *File) Rows() int64 { return f.footer.Rows }

// BytesRead is how much has been read from the source so far.
func (f *File) BytesRead() int64 { return f.read.Load() }

func (f *File) checkGroups() error {
	var rows int64
	for g, group := range f.footer.Groups {
		if group.Rows > MaxGroupRows {
			return tooLarge("row group's row count", group.Rows, MaxGroupRows)
		}
		if group.Rows < 0 || len(group.Chunks) != len(f.leaves) {
			return damaged("row group %d does not fit the schema", g)
		}
		for i := range group.Chunks {
			chunk := &group.Chunks[i]
			switch {
			case chunk.Encryption.Valid:
				return errEncrypted()
			case chunk.ExternalPath != "":
				return unsupported("a column kept in another file")
			case chunk.Meta.Type != f.leaves[i].Type.V, chunk.Meta.Values < group.Rows,
				f.leaves[i].maxRep == 0 && chunk.Meta.Values != group.Rows:
				return damaged("column %s of row group %d does not fit the schema", f.leaves[i], g)
			}
		}
		rows += group.Rows
	}
	if rows != f.footer.Rows {
		return damaged("its row groups hold %d rows, but it declares %d", rows, f.footer.Rows)
	}
	return nil
}

// readAt reads a range into buffer, which it grows as needed.
func (f *File) readAt(buffer []byte, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || offset > f.size || length > f.size-offset {
		return nil, damaged("%d bytes at offset %d lie outside it", length, offset)
	}
	buffer = resize(buffer, int(length))
	if tailStart := f.size - int64(len(f.tail)); offset >= tailStart {
		copy(buffer, f.tail[offset-tailStart:])
		return buffer, nil
	}
	n, err := f.source.ReadAt(buffer, offset)
	f.read.Add(int64(n))
	switch {
	case n == len(buffer):
		return buffer, nil
	case errors.Is(err, io.EOF):
		return nil, damaged("it is shorter than its stated %d bytes", f.size)
	}
	return nil, fmt.Errorf("reading %d bytes at offset %d: %w", length, offset, err)
}

// padding is spare capacity after every buffer, which the vectorised bit unpackers may read.
const padding = 64

// resize returns a slice of length n with any contents, reusing buffer if it can.
func resize[T any](buffer []T, n int) []T {
	if cap(buffer) < n+padding {
		return make([]T, n, n+n/8+padding)
	}
	return buffer[:n]
}

func damaged(format string, args ...any) error {
	return table.Refuse("parquet-damaged", "damaged Parquet file: "+format, args...)
}

func unsupported(format string, args ...any) error {
	return table.Refuse("parquet-unsupported", "the Parquet file uses "+format+", which is not supported", args...)
}

func tooLarge(what string, size, limit int64) error {
	return table.Refuse("parquet-limit", "the Parquet %s is %d, over the limit of %d", what, size, limit)
}

func errEncrypted() error {
	return table.Refuse("parquet-encrypted", "the file uses Parquet modular encryption, which is not supported")
}
