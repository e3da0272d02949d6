package dv

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// decodeBuckets checks a 64-bit bitmap bucket by bucket. Java writes an empty bucket for each key below its highest,
// which roaring64 would keep although its operations assume that there is none, so they are dropped first.
func decodeBuckets(bitmap []byte) (*roaring64.Bitmap, error) {
	rest := bitmap[bucketCountBytes:]
	filled := make([]byte, bucketCountBytes, len(bitmap))
	var filledCount uint64
	previous := int64(-1)
	for range binary.LittleEndian.Uint64(bitmap) {
		if len(rest) < minBucketBytes {
			return nil, corrupt("it ends inside its bitmap")
		}
		key := int64(binary.LittleEndian.Uint32(rest))
		if key <= previous || key > math.MaxInt32 {
			return nil, corrupt("its bucket key %d is out of order or too large", key)
		}
		previous = key
		bucket := roaring.New()
		size, err := bucket.ReadFrom(bytes.NewReader(rest[4:]))
		if err == nil {
			err = bucket.Validate()
		}
		if err != nil {
			return nil, corrupt("bucket %d: %v", key, err)
		}
		if !bucket.IsEmpty() {
			filled = append(filled, rest[:4+size]...)
			filledCount++
		}
		rest = rest[4+size:]
	}
	if len(rest) > 0 {
		return nil, corrupt("%d bytes follow its bitmap", len(rest))
	}
	binary.LittleEndian.PutUint64(filled, filledCount)
	positions := roaring64.New()
	if err := positions.UnmarshalBinary(filled); err != nil {
		return nil, corrupt("%v", err)
	}
	return positions, nil
}
