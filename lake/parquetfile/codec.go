package parquetfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	pqbrotli "github.com/parquet-go/parquet-go/compress/brotli"
	pqgzip "github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// hadoopBlockBytes stays under the buffer that Hadoop's LZ4 codec decodes a block into.
const hadoopBlockBytes = 128 << 10

var (
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
	})
	gzipEncoder   = pqgzip.Codec{Level: pqgzip.DefaultCompression}
	brotliEncoder = pqbrotli.Codec{Quality: brotli.DefaultCompression}
)

// decompress fills dst exactly, and never allocates for more than that.
func decompress(codec format.CompressionCodec, dst, src []byte) error {
	if dst == nil {
		dst = []byte{} // The LZ4 decoder's bounds check wraps around at a nil address.
	}
	var ok bool
	switch codec {
	case format.Uncompressed:
		ok = copy(dst, src) == len(src) && len(dst) == len(src)
	case format.Snappy:
		if n, err := s2.DecodedLen(src); err == nil && n == len(dst) {
			_, err = s2.Decode(dst, src)
			ok = err == nil
		}
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		out, err := decoder.DecodeAll(src, dst[:0])
		ok = err == nil && len(out) == len(dst) && (len(out) == 0 || &out[0] == &dst[0])
	case format.Gzip:
		reader, err := gzip.NewReader(bytes.NewReader(src))
		ok = err == nil && readExactly(reader, dst)
	case format.Brotli:
		ok = readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case format.Lz4Raw:
		n, err := lz4.UncompressBlock(src, dst)
		ok = err == nil && n == len(dst)
	case format.Lz4:
		ok = decodeHadoopLZ4(dst, src)
	default:
		return unsupported("compression codec %d (%s)", int(codec), codec)
	}
	if !ok {
		return damaged("a %s page cannot be decompressed", codec)
	}
	return nil
}

func readExactly(reader io.Reader, dst []byte) bool {
	if _, err := io.ReadFull(reader, dst); err != nil {
		return false
	}
	extra, err := io.ReadAll(io.LimitReader(reader, 1))
	return err == nil && len(extra) == 0
}

// decodeHadoopLZ4 reads frames: a decoded size, then blocks that add up to it, each after its own size.
func decodeHadoopLZ4(dst, src []byte) bool {
	for len(src) >= 4 {
		left := int(binary.BigEndian.Uint32(src))
		for src = src[4:]; left > 0; {
			if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], dst)
			if err != nil {
				return false
			}
			src, dst, left = src[end:], dst[n:], left-n
		}
	}
	return len(src) == 0 && len(dst) == 0
}

// compress may reuse buffer.
func compress(codec format.CompressionCodec, buffer, src []byte) ([]byte, error) {
	switch codec {
	case format.Uncompressed:
		return append(buffer[:0], src...), nil
	case format.Snappy:
		return s2.EncodeSnappy(resize(buffer, s2.MaxEncodedLen(len(src))), src), nil
	case format.Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(src, buffer[:0]), nil
	case format.Gzip:
		return gzipEncoder.Encode(buffer, src)
	case format.Brotli:
		return brotliEncoder.Encode(buffer, src)
	case format.Lz4Raw:
		return encodeLZ4(buffer, src)
	case format.Lz4:
		return encodeHadoopLZ4(buffer[:0], src)
	}
	return nil, unsupported("compression codec %d (%s)", int(codec), codec)
}

func encodeLZ4(buffer, src []byte) ([]byte, error) {
	buffer = resize(buffer, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, buffer, nil)
	return buffer[:n], err
}

func encodeHadoopLZ4(dst, src []byte) ([]byte, error) {
	var block []byte
	for len(src) > 0 {
		n := min(len(src), hadoopBlockBytes)
		var err error
		if block, err = encodeLZ4(block, src[:n]); err != nil {
			return nil, err
		}
		dst = binary.BigEndian.AppendUint32(dst, uint32(n))
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(block)))
		dst, src = append(dst, block...), src[n:]
	}
	return dst, nil
}
