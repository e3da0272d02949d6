// Package bloom reads and writes Pinot's bloom filters, which are Guava's:
//
//	int32 1  int32 1  u8 strategy 1  u8 hashes  int32 words  words × int64
//
// The key is a value's text as Java prints it, so only types whose text is certain are supported.
package bloom

import (
	"encoding/binary"
	"math"

	"github.com/twmb/murmur3"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	preamble   = "\x00\x00\x00\x01\x00\x00\x00\x01\x01"
	headerSize = len(preamble) + 5
	// defaultFalsePositives is Pinot's default rate.
	defaultFalsePositives = 0.05
)

// Supports reports whether values of the type have one text in every Java release. Floats do not.
func Supports(t stored.Type) bool { return t != stored.Float && t != stored.Double && t != stored.Map }

// Shape is a filter's size. The zero value means no filter.
type Shape struct{ Hashes, Words int }

// ShapeFor sizes a filter for a number of distinct values at Pinot's default false-positive rate.
func ShapeFor(distinct int) Shape {
	bitsEach := -math.Log(defaultFalsePositives) / (math.Ln2 * math.Ln2)
	return Shape{Hashes: int(math.Round(bitsEach * math.Ln2)), Words: int(bitsEach*float64(distinct))/64 + 1}
}

// Filter is a view of a filter's bytes. It is not safe for concurrent use.
type Filter struct {
	Shape
	payload []byte
	t       stored.Type
	text    []byte
}

// New makes an empty filter.
func New(shape Shape, t stored.Type) *Filter {
	payload := make([]byte, headerSize+8*shape.Words)
	payload[copy(payload, preamble)] = byte(shape.Hashes)
	binary.BigEndian.PutUint32(payload[headerSize-4:], uint32(shape.Words))
	return &Filter{Shape: shape, payload: payload, t: t}
}

// Open reads a filter's header.
func Open(payload []byte, t stored.Type) (*Filter, error) {
	if len(payload) < headerSize {
		return nil, fault.Corrupt("the bloom filter has only %d bytes", len(payload))
	}
	if string(payload[:len(preamble)]) != preamble {
		return nil, fault.Unsupported("a bloom filter of another type, version or strategy than 1")
	}
	shape := Shape{Hashes: int(payload[len(preamble)]), Words: int(binary.BigEndian.Uint32(payload[headerSize-4:]))}
	if shape.Hashes == 0 || shape.Words == 0 || len(payload) != headerSize+8*shape.Words {
		return nil, fault.Corrupt("the bloom filter's header does not fit its %d bytes", len(payload))
	}
	return &Filter{Shape: shape, payload: payload, t: t}, nil
}

// Bytes returns the filter's payload.
func (f *Filter) Bytes() []byte { return f.payload }

func (f *Filter) hash(value []byte) (uint64, uint64) {
	f.text = f.t.AppendJavaText(f.text[:0], value)
	return murmur3.Sum128(f.text)
}

// locate finds a hash's bit. Words are big-endian, so their lowest byte is last.
func (f *Filter) locate(hash uint64) (*byte, byte) {
	bit := hash & math.MaxInt64 % uint64(64*f.Words)
	return &f.payload[uint64(headerSize)+(bit/8^7)], 1 << (bit % 8)
}

// Add sets a value's bits.
func (f *Filter) Add(value []byte) {
	hash, step := f.hash(value)
	for range f.Hashes {
		at, mask := f.locate(hash)
		*at |= mask
		hash += step
	}
}

// MayHold reports whether all of a value's bits are set.
func (f *Filter) MayHold(value []byte) bool {
	hash, step := f.hash(value)
	for range f.Hashes {
		if at, mask := f.locate(hash); *at&mask == 0 {
			return false
		}
		hash += step
	}
	return true
}
