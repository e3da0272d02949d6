// Package dv encodes deletion vectors: the positions, from 0, of a data file's deleted rows.
//
// Iceberg's deletion-vector-v1 blob and a frame of a Delta vector file are the same bytes:
//
//	length    uint32, big-endian: the size of the payload
//	payload   the magic D1 D3 39 64, then a portable 64-bit Roaring bitmap
//	checksum  uint32, big-endian: the CRC-32 of the payload
//
// Delta's inline vectors are the payload alone.
package dv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const (
	// MaxFrameBytes bounds a frame. Both formats keep its size in a signed 32-bit number.
	MaxFrameBytes = math.MaxInt32
	// FrameOverhead is what a frame adds to its payload.
	FrameOverhead = lengthBytes + checksumBytes

	magic         = "\xd1\xd3\x39\x64"
	lengthBytes   = 4
	checksumBytes = 4
	envelopeBytes = lengthBytes + len(magic)
	// A bitmap is a count of buckets, then for each a 32-bit key and a 32-bit bitmap of at least 8 bytes.
	bucketCountBytes = 8
	minBucketBytes   = 4 + 8
	minFrameBytes    = FrameOverhead + len(magic) + bucketCountBytes
)

// ErrCorrupt marks bytes that are not a deletion vector.
var ErrCorrupt = errors.New("damaged deletion vector")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Encode returns the frame for the positions, which it leaves unchanged.
func Encode(positions *roaring64.Bitmap) ([]byte, error) {
	compact := positions.Clone()
	compact.RunOptimize()
	payloadBytes := uint64(len(magic)) + compact.GetSerializedSizeInBytes()
	if payloadBytes > MaxFrameBytes-FrameOverhead {
		return nil, fmt.Errorf("a deletion vector of %d bytes is over the limit of %d", payloadBytes, MaxFrameBytes)
	}
	frame := bytes.NewBuffer(make([]byte, lengthBytes, payloadBytes+FrameOverhead))
	frame.WriteString(magic)
	if _, err := compact.WriteTo(frame); err != nil {
		return nil, fmt.Errorf("encode a deletion vector: %w", err)
	}
	written := frame.Bytes()
	binary.BigEndian.PutUint32(written, uint32(len(written)-lengthBytes))
	return binary.BigEndian.AppendUint32(written, crc32.ChecksumIEEE(written[lengthBytes:])), nil
}

// Decode reads exactly one frame. The result does not refer to its bytes.
func Decode(frame []byte) (*roaring64.Bitmap, error) {
	if err := checkSize(int64(len(frame))); err != nil {
		return nil, err
	}
	if err := checkEnvelope(frame, int64(len(frame))); err != nil {
		return nil, err
	}
	end := len(frame) - checksumBytes
	payload := frame[lengthBytes:end]
	if stored, actual := binary.BigEndian.Uint32(frame[end:]), crc32.ChecksumIEEE(payload); stored != actual {
		return nil, corrupt("its CRC is %08x, but %08x is stored", actual, stored)
	}
	return DecodePayload(payload)
}

// Read decodes the frame of the given size at an offset. It peeks at the envelope before it allocates that size.
func Read(file io.ReaderAt, offset, size int64) (*roaring64.Bitmap, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, corrupt("its offset is %d", offset)
	}
	// A small frame is cheaper to read whole than to peek at, above all on an object store.
	const peekBytes = 64 << 10
	frame := make([]byte, min(size, peekBytes))
	if err := readAt(file, frame, offset); err != nil {
		return nil, err
	}
	if err := checkEnvelope(frame, size); err != nil {
		return nil, err
	}
	if size > peekBytes {
		if err := readAt(file, make([]byte, 1), offset+size-1); err != nil {
			return nil, err
		}
		frame = append(frame, make([]byte, size-peekBytes)...)
		if err := readAt(file, frame[peekBytes:], offset+peekBytes); err != nil {
			return nil, err
		}
	}
	return Decode(frame)
}

// DecodePayload reads the magic and the bitmap, with no length or checksum around them.
func DecodePayload(payload []byte) (*roaring64.Bitmap, error) {
	bitmap, ok := bytes.CutPrefix(payload, []byte(magic))
	if !ok {
		return nil, corrupt("its magic number is wrong")
	}
	if len(bitmap) < bucketCountBytes {
		return nil, corrupt("it ends before its bitmap")
	}
	if buckets := binary.LittleEndian.Uint64(bitmap); buckets > uint64(len(bitmap)/minBucketBytes) {
		return nil, corrupt("it declares %d buckets in %d bytes", buckets, len(bitmap))
	}
	return decodeBuckets(bitmap)
}

func readAt(file io.ReaderAt, into []byte, offset int64) error {
	n, err := file.ReadAt(into, offset)
	switch {
	case n == len(into):
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return corrupt("it runs past the end of its file")
	default:
		return fmt.Errorf("read a deletion vector: %w", err)
	}
}

func checkSize(size int64) error {
	if size < int64(minFrameBytes) || size > MaxFrameBytes {
		return corrupt("its size is %d bytes, outside %d to %d", size, minFrameBytes, MaxFrameBytes)
	}
	return nil
}

func checkEnvelope(start []byte, size int64) error {
	if declared := int64(binary.BigEndian.Uint32(start)); declared != size-FrameOverhead {
		return corrupt("its length field says %d bytes, but %d are there", declared, size-FrameOverhead)
	}
	if string(start[lengthBytes:envelopeBytes]) != magic {
		return corrupt("its magic number is wrong")
	}
	return nil
}
