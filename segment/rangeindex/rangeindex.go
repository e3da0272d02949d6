// Package rangeindex reads and writes Pinot's range indexes: version 1, of coarse buckets, and version 2, which is
// bit-sliced and exact. A column with a dictionary indexes its ids, as INT.
package rangeindex

import (
	"encoding/binary"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// The versions.
const (
	Bucketed = 1
	Sliced   = 2
)

var be, le = binary.BigEndian, binary.LittleEndian

// Numbers is what an index is built from.
type Numbers struct {
	// Type is INT, LONG, FLOAT or DOUBLE.
	Type stored.Type
	// Ranks has Type.Rank of each value, in doc order.
	Ranks []int64
	// Rows is nil for a single-value column. Otherwise doc d holds Ranks[Rows[d]:Rows[d+1]].
	Rows []uint32
}

// Index is a view of a range index. It is safe for concurrent use.
type Index interface {
	Version() int
	// Between gives the docs with a value from low to high inclusive, or if not exact a superset of them. The bounds
	// are LONG values for an index of integers, and DOUBLE values for one of floats.
	Between(low, high []byte) (docs *roaring.Bitmap, exact bool, err error)
	// Check holds the index against the numbers that it should have been built from.
	Check(numbers Numbers, scratch *arena.Arena) error
}

var errDisagrees = fault.Corrupt("the range index disagrees with the rows")

// Open reads an index of numbers of the given type.
func Open(payload []byte, t stored.Type, docs int) (Index, error) {
	if len(payload) < 4 || t.Width() == 0 {
		return nil, fault.Corrupt("a range index of %d bytes on raw %s values", len(payload), t)
	}
	switch version := be.Uint32(payload); version {
	case Bucketed:
		return openBuckets(payload, t, docs)
	case Sliced:
		return openSlices(payload, t, docs)
	default:
		return nil, fault.Unsupported("range index version %d", version)
	}
}

// Build writes an index of at least one number. Multi-value rows always get version 1, as in Pinot.
func Build(version int, numbers Numbers, out, scratch *arena.Arena) []byte {
	if version == Bucketed || numbers.Rows != nil {
		return buildBuckets(numbers, out, scratch)
	}
	return buildSlices(numbers, out)
}

func isFloat(t stored.Type) bool { return t == stored.Float || t == stored.Double }

func floatOfRank(rank int64) float64 {
	return math.Float64frombits(uint64(rank ^ (rank >> 63 & math.MaxInt64)))
}
