package forward

import (
	"math/bits"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/fault"
)

const valuesPerChunk = 2048

// Multi is the usual layout of a multi-value column:
//
//	for each chunk of docs, the int32 position of its first value
//	a bit for each value, set where a row starts
//	the fixed-bit array of all values
//
// No row can be empty.
type Multi struct {
	shape           Shape
	docsPerChunk    int
	chunks, markers []byte
	ids             array
}

// multiSizes works out the chunking, which is not stored.
func multiSizes(docs, entries int) (docsPerChunk, chunkBytes, markerBytes int) {
	average := entries / docs
	docsPerChunk = (valuesPerChunk + average - 1) / average
	return docsPerChunk, 4 * ((docs + docsPerChunk - 1) / docsPerChunk), (entries + 7) / 8
}

// OpenMulti checks a Multi index's size, and that its chunk table agrees with its row markers.
func OpenMulti(payload []byte, shape Shape) (*Multi, error) {
	if shape.Entries < shape.Docs || shape.Docs == 0 {
		return nil, fault.Corrupt("the column has %d values for %d multi-value rows", shape.Entries, shape.Docs)
	}
	docsPerChunk, chunkBytes, markerBytes := multiSizes(shape.Docs, shape.Entries)
	values := chunkBytes + markerBytes
	if len(payload) < values+bitpack.Size(shape.Entries, shape.Bits) {
		return nil, fault.Corrupt("the forward index has %d bytes for %d values of %d bits", len(payload), shape.Entries, shape.Bits)
	}
	m := &Multi{shape, docsPerChunk, payload[:chunkBytes], payload[chunkBytes:values], array{payload[values:], shape.Bits, shape.Cardinality}}
	if used := shape.Entries % 8; used > 0 && m.markers[markerBytes-1]<<used != 0 {
		return nil, fault.Corrupt("the forward index marks a row after its last value")
	}
	var rows []uint32
	position := uint32(0)
	for first := 0; first < shape.Docs; first += docsPerChunk {
		docs := min(docsPerChunk, shape.Docs-first)
		rows = m.starts(rows[:0], position, docs+1)
		if len(rows) <= docs || rows[0] != position || position != be.Uint32(m.chunks[first/docsPerChunk*4:]) {
			return nil, fault.Corrupt("the forward index's row markers disagree with its chunk at doc %d", first)
		}
		position = rows[docs]
	}
	if int(position) != shape.Entries {
		return nil, fault.Corrupt("the forward index has more rows than the segment has docs")
	}
	return m, nil
}

// starts appends up to n row starts at or after a position. The end of the values counts as the last one.
func (m *Multi) starts(dst []uint32, position uint32, n int) []uint32 {
	want := len(dst) + n
	for at := int(position / 8); at < len(m.markers) && len(dst) < want; at += 8 {
		var window [8]byte
		copy(window[:], m.markers[at:])
		word := bits.Reverse64(be.Uint64(window[:]))
		if at == int(position/8) {
			word &^= 1<<(position%8) - 1
		}
		for ; word != 0 && len(dst) < want; word &= word - 1 {
			dst = append(dst, uint32(8*at+bits.TrailingZeros64(word)))
		}
	}
	if len(dst) < want {
		dst = append(dst, uint32(m.shape.Entries))
	}
	return dst
}

// Read implements Reader.
func (m *Multi) Read(into *IDs, first, end int) (err error) {
	position := be.Uint32(m.chunks[first/m.docsPerChunk*4:])
	if skip := first % m.docsPerChunk; skip > 0 {
		position = m.starts(into.Rows[:0], position, skip+1)[skip]
	}
	into.Rows = m.starts(into.Rows[:0], position, end-first+1)
	into.IDs, err = m.ids.read(into.IDs, int(position), int(into.Rows[end-first]))
	for i := range into.Rows {
		into.Rows[i] -= position
	}
	return err
}

// MultiSize is the capacity that AppendMulti needs.
func MultiSize(ids IDs, width int) int {
	_, chunkBytes, markerBytes := multiSizes(ids.Docs(), len(ids.IDs))
	return chunkBytes + markerBytes + bitpack.Size(len(ids.IDs), width) + bitpack.Slack
}

// AppendMulti appends the Multi layout of at least one row, none of them empty.
func AppendMulti(dst []byte, ids IDs, width int) []byte {
	docsPerChunk, _, markerBytes := multiSizes(ids.Docs(), len(ids.IDs))
	for doc := 0; doc < ids.Docs(); doc += docsPerChunk {
		dst = be.AppendUint32(dst, ids.Rows[doc])
	}
	dst = append(dst, make([]byte, markerBytes)...)
	markers := dst[len(dst)-markerBytes:]
	for _, start := range ids.Rows[:ids.Docs()] {
		markers[start/8] |= 0x80 >> (start % 8)
	}
	return bitpack.Append(dst, ids.IDs, width)
}
