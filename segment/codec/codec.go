// Package codec compresses and expands the chunks of a raw forward index.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/segpurge/segpurge/segment/fault"
)

// ID is a codec's number in an index header.
type ID int

// The codecs.
const (
	PassThrough ID = iota
	Snappy
	Zstandard
	LZ4
	LZ4LengthPrefixed
	// Gzip is a zlib stream followed by the plain length.
	Gzip
	Delta
	DeltaDelta
)

// MaxChunkSize bounds a chunk's plain size.
const MaxChunkSize = 1 << 30

var names = []string{"PASS_THROUGH", "SNAPPY", "ZSTANDARD", "LZ4", "LZ4_LENGTH_PREFIXED", "GZIP", "DELTA", "DELTADELTA"}

// maxRatio is the most that each codec's format can expand, so that a small chunk cannot claim a large buffer.
var maxRatio = [...]int{PassThrough: 1, Snappy: 32, Zstandard: 1 << 16, LZ4: 256, LZ4LengthPrefixed: 256, Gzip: 1040, Delta: 256, DeltaDelta: 256}

// Parse reads Pinot's name for a codec.
func Parse(name string) (ID, error) {
	if i := slices.Index(names, name); i >= 0 {
		return ID(i), nil
	}
	return 0, fault.Unsupported("compression codec %.40q", name)
}

// Known reports whether the id is one of the codecs.
func (id ID) Known() bool { return id >= 0 && int(id) < len(names) }

// String gives Pinot's name for a known codec.
func (id ID) String() string { return names[id] }

var (
	errSize = errors.New("wrong size")

	lz4Compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}
	zlibWriters    = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
	zstdDecoder    = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(MaxChunkSize))
	})
	// A single-segment frame always states its size, which Pinot needs.
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithEncoderCRC(false))
	})
)

// Compress appends the compressed chunk to dst. order is that of Gzip's length, which differs between the layouts.
func (id ID) Compress(dst, plain []byte, order binary.AppendByteOrder) ([]byte, error) {
	switch id {
	case Snappy:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(plain)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], plain))], nil
	case Zstandard:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(plain, dst), nil
	case LZ4:
		return appendLZ4(dst, plain)
	case LZ4LengthPrefixed:
		return appendLZ4(binary.LittleEndian.AppendUint32(dst, uint32(len(plain))), plain)
	case Gzip:
		out, w := bytes.NewBuffer(dst), zlibWriters.Get().(*zlib.Writer)
		defer zlibWriters.Put(w)
		w.Reset(out)
		_, err := w.Write(plain)
		err = errors.Join(err, w.Close())
		return order.AppendUint32(out.Bytes(), uint32(len(plain))), err
	case Delta, DeltaDelta:
		return appendDelta(dst, plain, id.passes())
	}
	return append(dst, plain...), nil
}

func appendLZ4(dst, plain []byte) ([]byte, error) {
	compressor := lz4Compressors.Get().(*lz4.Compressor)
	defer lz4Compressors.Put(compressor)
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(plain)))
	n, err := compressor.CompressBlock(plain, dst[len(dst):cap(dst)])
	return dst[:len(dst)+n], err
}

// Expand returns a chunk's plain bytes, which must not exceed limit. They lie in *buffer, which grows as needed, or
// for PassThrough in the chunk itself.
func (id ID) Expand(buffer *[]byte, chunk []byte, limit int, order binary.ByteOrder) ([]byte, error) {
	limit = min(limit, MaxChunkSize, maxRatio[id]*len(chunk))
	size, err := id.plainSize(chunk, limit, order)
	plain := chunk
	if err == nil && size <= limit && id != PassThrough {
		*buffer = slices.Grow((*buffer)[:0], size)
		plain, err = id.expand((*buffer)[:size], chunk)
	}
	if err != nil || size > limit || len(plain) > limit {
		// The libraries' messages are left out, lest one quote the data.
		return nil, fault.Corrupt("a %s chunk is damaged or larger than its index allows", id)
	}
	return plain, nil
}

// plainSize is what the chunk says of its size. A bare LZ4 block says nothing.
func (id ID) plainSize(chunk []byte, limit int, order binary.ByteOrder) (int, error) {
	switch {
	case id == PassThrough:
		return len(chunk), nil
	case id == Snappy:
		return s2.DecodedLen(chunk)
	case id == Zstandard:
		var header zstd.Header
		err := header.Decode(chunk)
		return int(min(header.FrameContentSize, MaxChunkSize+1)), err
	case id == LZ4:
		return limit, nil
	case len(chunk) < 5:
		return 0, errSize
	case id == LZ4LengthPrefixed:
		return int(binary.LittleEndian.Uint32(chunk)), nil
	case id == Gzip:
		return int(order.Uint32(chunk[len(chunk)-4:])), nil
	}
	return deltaWidth(chunk) * int(binary.BigEndian.Uint32(chunk[1:])), nil
}

func (id ID) expand(plain, chunk []byte) ([]byte, error) {
	if plain == nil {
		plain = []byte{} // The LZ4 decoder's bounds check wraps around at a nil address.
	}
	switch id {
	case Snappy:
		return s2.Decode(plain, chunk)
	case Zstandard:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(chunk, plain[:0])
	case LZ4:
		n, err := lz4.UncompressBlock(chunk, plain)
		return plain[:max(n, 0)], err
	case LZ4LengthPrefixed:
		return plain, fillLZ4(plain, chunk[4:])
	case Gzip:
		return plain, fillZlib(plain, chunk[:len(chunk)-4])
	}
	return plain, fillDelta(plain, chunk, id.passes())
}

func fillLZ4(plain, block []byte) error {
	n, err := lz4.UncompressBlock(block, plain)
	if err == nil && n != len(plain) {
		return errSize
	}
	return err
}

func fillZlib(plain, stream []byte) error {
	r, err := zlib.NewReader(bytes.NewReader(stream))
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(r, plain); err != nil {
		return err
	}
	// Reading on to the end checks the stream's sum.
	if n, err := r.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return errSize
	}
	return nil
}
