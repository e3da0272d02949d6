// Package puffin reads and writes Puffin files, in which Iceberg keeps deletion vectors:
//
//	"PFA1", blobs, "PFA1", footer JSON, the JSON's length (int32, little-endian), 4 bytes of flags, "PFA1"
//
// If bit 0 of the flags is set, the JSON is one LZ4 frame. Errors name a blob by its number, never by the data file
// that it refers to, because a path can hold partition values.
package puffin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/pierrec/lz4/v4"

	"github.com/segpurge/segpurge/lake/dv"
)

const (
	// VectorType is the blob type of a deletion vector.
	VectorType = "deletion-vector-v1"
	// MaxFooterBytes bounds the footer, as stored and once decompressed. That is room for some 200,000 vectors.
	MaxFooterBytes = 64 << 20
	// MaxFooterRatio bounds how many times larger a footer may become when it is decompressed.
	MaxFooterRatio = 100

	magic               = "PFA1"
	trailerBytes        = 4 + 4 + len(magic)
	flagCompressed      = 1
	dataFileProperty    = "referenced-data-file"
	cardinalityProperty = "cardinality"
	// inherited is the snapshot id and sequence number of a vector, which takes both from its manifest entry.
	inherited = -1
)

// ErrCorrupt marks a file that breaks the format, or one of this package's limits.
var ErrCorrupt = errors.New("not a valid Puffin file")

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Footer lists a file's blobs.
type Footer struct {
	Blobs      []Blob            `json:"blobs"`
	Properties map[string]string `json:"properties,omitempty"`
}

// Blob is one entry of a footer.
type Blob struct {
	Type           string            `json:"type"`
	Fields         []int32           `json:"fields"`
	SnapshotID     int64             `json:"snapshot-id"`
	SequenceNumber int64             `json:"sequence-number"`
	Offset         int64             `json:"offset"`
	Length         int64             `json:"length"`
	Codec          string            `json:"compression-codec,omitempty"`
	Properties     map[string]string `json:"properties,omitempty"`
}

// DataFile is the path of the data file that a vector belongs to.
func (b Blob) DataFile() string { return b.Properties[dataFileProperty] }

// Cardinality is the number of positions that a vector declares, or -1 if it declares no such number.
func (b Blob) Cardinality() int64 {
	cardinality, err := strconv.ParseUint(b.Properties[cardinalityProperty], 10, 63)
	if err != nil {
		return -1
	}
	return int64(cardinality)
}

// ReadFooter reads and validates a file's footer. It reads no blob.
func ReadFooter(file io.ReaderAt, size int64) (Footer, error) {
	text, blobsEnd, err := footerText(file, size)
	if err != nil {
		return Footer{}, err
	}
	// Blobs are decoded one by one, so that a long list of tiny entries fails at its first.
	var listed struct {
		Blobs      json.RawMessage   `json:"blobs"`
		Properties map[string]string `json:"properties"`
	}
	if err := json.Unmarshal(text, &listed); err != nil {
		return Footer{}, corrupt("its footer is not the JSON expected: %v", err)
	}
	entries := json.NewDecoder(bytes.NewReader(listed.Blobs))
	if open, _ := entries.Token(); open != json.Delim('[') {
		return Footer{}, corrupt("its footer has no list of blobs")
	}
	footer := Footer{Properties: listed.Properties}
	for entries.More() {
		var blob Blob
		err := entries.Decode(&blob)
		if err == nil {
			err = blob.validate(blobsEnd)
		}
		if err != nil {
			return Footer{}, corrupt("blob %d: %v", len(footer.Blobs), err)
		}
		footer.Blobs = append(footer.Blobs, blob)
	}
	return footer, nil
}

func (b Blob) validate(blobsEnd int64) error {
	switch {
	case b.Type == "":
		return errors.New("it has no type")
	case b.Offset < int64(len(magic)) || b.Length < 0 || b.Length > blobsEnd-b.Offset:
		return fmt.Errorf("its %d bytes at offset %d lie outside the file's blobs", b.Length, b.Offset)
	case b.Type != VectorType:
		return nil
	case b.Length > dv.MaxFrameBytes:
		return fmt.Errorf("its length of %d bytes is over the limit of 2 GiB", b.Length)
	case b.Codec != "":
		return fmt.Errorf("a deletion vector is never compressed, but its compression-codec is %q", b.Codec)
	case b.SnapshotID != inherited || b.SequenceNumber != inherited:
		return errors.New("a deletion vector's snapshot-id and sequence-number must be -1")
	case b.DataFile() == "":
		return fmt.Errorf("its %s property is missing or empty", dataFileProperty)
	case b.Cardinality() < 0:
		return fmt.Errorf("its %s property is missing, or is not a whole number from 0 up", cardinalityProperty)
	}
	return nil
}

// footerText returns the footer's JSON, and the offset at which the blobs end.
func footerText(file io.ReaderAt, size int64) ([]byte, int64, error) {
	const frameBytes = int64(2*len(magic) + trailerBytes)
	if size < frameBytes {
		return nil, 0, corrupt("it has only %d bytes", size)
	}
	head, err := read(file, 0, int64(len(magic)))
	if err != nil {
		return nil, 0, err
	}
	trailer, err := read(file, size-int64(trailerBytes), int64(trailerBytes))
	if err != nil {
		return nil, 0, err
	}
	length, flags := int64(int32(binary.LittleEndian.Uint32(trailer))), binary.LittleEndian.Uint32(trailer[4:])
	switch {
	case string(head) != magic || string(trailer[8:]) != magic:
		return nil, 0, corrupt("it does not start and end with the magic %s", magic)
	case flags&^flagCompressed != 0:
		return nil, 0, corrupt("its footer has the unknown flags %#x", flags)
	case length > MaxFooterBytes:
		return nil, 0, corrupt("its footer of %d bytes is over the limit of %d", length, MaxFooterBytes)
	case length <= 0 || length > size-frameBytes:
		return nil, 0, corrupt("its footer declares %d bytes, in a file of %d", length, size)
	}
	start := size - int64(trailerBytes) - length - int64(len(magic))
	stored, err := read(file, start, int64(len(magic))+length)
	if err != nil {
		return nil, 0, err
	}
	text, ok := bytes.CutPrefix(stored, []byte(magic))
	if !ok {
		return nil, 0, corrupt("its footer does not start with the magic %s", magic)
	}
	if flags&flagCompressed != 0 {
		text, err = decompress(text)
	}
	return text, start, err
}

// decompress grows its buffer only as real output arrives, whatever size the frame declares.
func decompress(frame []byte) ([]byte, error) {
	limit := min(MaxFooterBytes, int64(len(frame))*MaxFooterRatio)
	text, err := io.ReadAll(io.LimitReader(lz4.NewReader(bytes.NewReader(frame)), limit+1))
	if err != nil {
		return nil, corrupt("its footer is not an LZ4 frame: %v", err)
	}
	if int64(len(text)) > limit {
		return nil, corrupt("its footer expands past the limit of %d times its size, or %d bytes", MaxFooterRatio, MaxFooterBytes)
	}
	return text, nil
}

func read(file io.ReaderAt, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	if n, err := file.ReadAt(data, offset); n < len(data) {
		return nil, fmt.Errorf("read a Puffin file: %w", err)
	}
	return data, nil
}
