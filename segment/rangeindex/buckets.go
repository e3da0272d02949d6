package rangeindex

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/stored"
)

const bucketCount = 20

// buckets is version 1:
//
//	int32 1  int32 length and the type's name  int32 R
//	each bucket's lowest value, then the highest of all   (R+1) × int64 offset   R Roaring bitmaps
type buckets struct {
	t                stored.Type
	docs             int
	bounds           stored.Values
	payload, offsets []byte
}

func bucketsPreamble(t stored.Type) []byte {
	return append(be.AppendUint32(be.AppendUint32(nil, Bucketed), uint32(len(t.String()))), t.String()...)
}

func openBuckets(payload []byte, t stored.Type, docs int) (Index, error) {
	preamble := bucketsPreamble(t)
	at := len(preamble) + 4
	if len(payload) < at || !slices.Equal(payload[:len(preamble)], preamble) {
		return nil, fault.Corrupt("the range index is not of %s values", t)
	}
	count := int(be.Uint32(payload[at-4:]))
	table := at + (count+1)*t.Width()
	if count == 0 || len(payload) < table+8*(count+1) {
		return nil, fault.Corrupt("the range index is too short for %d buckets", count)
	}
	return &buckets{t, docs, stored.Values{Data: payload[at:table], Width: t.Width()}, payload, payload[table:]}, nil
}

func (b *buckets) Version() int { return Bucketed }

func (b *buckets) count() int { return b.bounds.Len() - 1 }

func (b *buckets) read(dst []uint32, bucket int) ([]uint32, error) {
	start, end := be.Uint64(b.offsets[8*bucket:]), be.Uint64(b.offsets[8*bucket+8:])
	if start > end || end > uint64(len(b.payload)) {
		return nil, fault.Corrupt("the range index has a bad offset for bucket %d", bucket)
	}
	return docset.Read(dst, b.payload[start:end], b.docs)
}

// approximate never reverses an order, which is all that a superset needs.
func (b *buckets) approximate(value []byte) float64 {
	if isFloat(b.t) {
		return stored.Float64(value)
	}
	return float64(stored.Int64(value))
}

func (b *buckets) Between(low, high []byte) (*roaring.Bitmap, bool, error) {
	found := roaring.New()
	var docs []uint32
	for i := range b.count() {
		if b.approximate(b.bounds.At(i)) > b.approximate(high) || b.approximate(b.bounds.At(i+1)) < b.approximate(low) {
			continue
		}
		var err error
		if docs, err = b.read(docs[:0], i); err != nil {
			return nil, false, err
		}
		found.Or(roaring.BitmapOf(docs...))
	}
	return found, false, nil
}

// assign finds each number's bucket: the last whose lowest value is not above it.
func assign(ranks, lowest []int64, scratch *arena.Arena) []uint32 {
	ids := arena.Make[uint32](scratch, len(ranks))
	for i, rank := range ranks {
		at, found := slices.BinarySearch(lowest, rank)
		if !found {
			at--
		}
		ids[i] = uint32(at)
	}
	return ids
}

func (b *buckets) Check(numbers Numbers, scratch *arena.Arena) error {
	lowest := make([]int64, b.count())
	for i := range lowest {
		lowest[i] = b.t.Rank(b.bounds.At(i))
	}
	if !slices.IsSorted(lowest) || lowest[0] != slices.Min(numbers.Ranks) || b.t.Rank(b.bounds.At(b.count())) != slices.Max(numbers.Ranks) {
		return errDisagrees
	}
	postings, err := inverted.Collect(b.count(), len(numbers.Ranks), b.read, scratch)
	if err == nil && !postings.Match(assign(numbers.Ranks, lowest, scratch), numbers.Rows, scratch) {
		return errDisagrees
	}
	return err
}

func buildBuckets(numbers Numbers, out, scratch *arena.Arena) []byte {
	sorted := arena.Make[int64](scratch, len(numbers.Ranks))
	copy(sorted, numbers.Ranks)
	slices.Sort(sorted)
	lowest, start := []int64{sorted[0]}, 0
	for i := 1; i < len(sorted); i++ {
		if i-start > len(sorted)/bucketCount && sorted[i] != sorted[i-1] {
			lowest, start = append(lowest, sorted[i]), i
		}
	}
	postings := inverted.Group(assign(numbers.Ranks, lowest, scratch), numbers.Rows, len(lowest), scratch)

	header := be.AppendUint32(bucketsPreamble(numbers.Type), uint32(len(lowest)))
	for _, rank := range append(slices.Clip(lowest), sorted[len(sorted)-1]) {
		header = append(header, valueOfRank(numbers.Type, rank)...)
	}
	table := len(header)
	header = append(header, make([]byte, 8*(len(lowest)+1))...)
	payload := append(out.Bytes(len(header) + postings.MaxSize(len(sorted)))[:0], header...)
	for i := range lowest {
		be.PutUint64(payload[table+8*i:], uint64(len(payload)))
		payload = docset.Append(payload, postings.Docs(i))
	}
	be.PutUint64(payload[table+8*len(lowest):], uint64(len(payload)))
	return payload
}

func valueOfRank(t stored.Type, rank int64) []byte {
	switch t {
	case stored.Int:
		return stored.FromInt(int32(rank))
	case stored.Float:
		return stored.FromFloat(float32(floatOfRank(rank)))
	case stored.Double:
		return stored.FromDouble(floatOfRank(rank))
	}
	return stored.FromLong(rank)
}
