package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// order is how a column's values sort.
type order uint8

const (
	unordered order = iota
	signed
	unsigned
	floating
	lexical
	bigSigned
	// julian is the order of INT96 timestamps, which Parquet's own statistics do not define.
	julian
)

func orderOf(leaf *node) order {
	switch leaf.Type.V {
	case format.Int32, format.Int64:
		if leaf.unsigned() {
			return unsigned
		}
		return signed
	case format.Float, format.Double:
		return floating
	case format.Int96:
		return julian
	}
	if _, decimal := leaf.scale(); decimal {
		return bigSigned
	}
	if leaf.converted(deprecated.Interval) || is[*format.Float16Type](leaf) ||
		is[*format.GeometryType](leaf) || is[*format.GeographyType](leaf) {
		return unordered
	}
	return lexical
}

func signedOf(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

func unsignedOf(value []byte) uint64 {
	if len(value) == 4 {
		return uint64(binary.LittleEndian.Uint32(value))
	}
	return binary.LittleEndian.Uint64(value)
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

func (o order) compare(a, b []byte) int {
	switch o {
	case signed:
		return cmp.Compare(signedOf(a), signedOf(b))
	case unsigned:
		return cmp.Compare(unsignedOf(a), unsignedOf(b))
	case floating:
		return cmp.Compare(floatOf(a), floatOf(b))
	case julian:
		return cmp.Or(cmp.Compare(signedOf(a[8:]), signedOf(b[8:])), cmp.Compare(signedOf(a[:8]), signedOf(b[:8])))
	case bigSigned:
		if len(a) != len(b) || len(a) == 0 {
			return bigOf(a).Cmp(bigOf(b))
		}
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a[1:], b[1:]))
	}
	return bytes.Compare(a, b)
}

// summary describes some slots of a column. Its bounds leave out NaN, are nil if there is nothing to bound, and own
// their memory.
type summary struct {
	slots, nulls, nans int64
	min, max           []byte
}

func (s *summary) merge(o order, other summary) {
	s.slots, s.nulls, s.nans = s.slots+other.slots, s.nulls+other.nulls, s.nans+other.nans
	if other.min == nil {
		return
	}
	if s.min == nil || o.compare(other.min, s.min) < 0 {
		s.min = other.min
	}
	if s.max == nil || o.compare(other.max, s.max) > 0 {
		s.max = other.max
	}
}

// summarize describes a page. If it is indexed, each id that it uses is marked in used.
func summarize(o order, p *page, dictionary *values, used []bool) summary {
	s := summary{slots: int64(p.slots), nulls: int64(p.slots - p.valueCount())}
	v, ids := p.plain, []int32(nil)
	if p.indexed {
		v, ids = dictionary, p.ids
		for _, id := range ids {
			used[id] = true
		}
	}
	low, high := -1, -1
	switch {
	case p.valueCount() == 0 || o == unordered:
	case o == signed && v.width == 4:
		low, high, _ = extremes[int32](v.data, ids)
	case o == signed:
		low, high, _ = extremes[int64](v.data, ids)
	case o == floating && v.width == 4:
		low, high, s.nans = extremes[float32](v.data, ids)
	case o == floating:
		low, high, s.nans = extremes[float64](v.data, ids)
	default:
		low, high = extremesBy(o, v, distinct(ids, v.len()))
	}
	if low >= 0 {
		s.min, s.max = append([]byte{}, v.at(low)...), append([]byte{}, v.at(high)...)
	}
	if low >= 0 && o == floating {
		widenZeros(s.min, s.max)
	}
	return s
}

// widenZeros makes the bounds hold for readers that sort -0 before +0.
func widenZeros(low, high []byte) {
	if floatOf(low) == 0 {
		low[len(low)-1] = 0x80
	}
	if floatOf(high) == 0 {
		high[len(high)-1] = 0
	}
}

// extremes finds the least and greatest of the numbers at ids, or of all if ids is nil. It gives -1 if all are NaN.
func extremes[T int32 | int64 | float32 | float64](data []byte, ids []int32) (low, high int, nans int64) {
	numbers := unsafecast.Slice[T](data)
	count := len(numbers)
	if ids != nil {
		count = len(ids)
	}
	low, high = -1, -1
	var least, greatest T
	for i := range count {
		if ids != nil {
			i = int(ids[i])
		}
		switch number := numbers[i]; {
		case low >= 0 && number >= least && number <= greatest:
		case math.IsNaN(float64(number)):
			nans++
		case low < 0:
			low, high, least, greatest = i, i, number, number
		case number < least:
			low, least = i, number
		default:
			high, greatest = i, number
		}
	}
	return low, high, nans
}

// distinct drops repeated ids where the dictionary is small enough for that to save comparisons.
func distinct(ids []int32, size int) []int32 {
	if len(ids) < 2*size {
		return ids
	}
	seen, out := make([]bool, size), make([]int32, 0, size)
	for _, id := range ids {
		if !seen[id] {
			seen[id], out = true, append(out, id)
		}
	}
	return out
}

func extremesBy(o order, v *values, ids []int32) (low, high int) {
	count := v.len()
	if ids != nil {
		count, low, high = len(ids), int(ids[0]), int(ids[0])
	}
	least, greatest := v.at(low), v.at(high)
	floor, ceiling := prefixOf(least), prefixOf(greatest)
	for i := range count {
		if ids != nil {
			i = int(ids[i])
		}
		value := v.at(i)
		switch prefix := prefixOf(value); {
		case o == lexical && prefix > floor && prefix < ceiling:
		case o.compare(value, greatest) > 0:
			high, greatest, ceiling = i, value, prefix
		case o.compare(value, least) < 0:
			low, least, floor = i, value, prefix
		}
	}
	return low, high
}

// prefixOf is a number that never falls as values rise in byte order, which settles most comparisons.
func prefixOf(value []byte) uint64 {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	var padded [8]byte
	copy(padded[:], value)
	return binary.BigEndian.Uint64(padded[:])
}

// typeOrdered reports whether readers take the column's min_value and max_value to be in its type's order.
func (f *File) typeOrdered(leaf *node) bool {
	orders := f.footer.ColumnOrders
	return leaf.order != unordered && leaf.order != julian &&
		leaf.column < len(orders) && orders[leaf.column].TypeDefined.Valid
}

// storedBounds returns a chunk's bounds from the footer, or nil if they cannot be trusted.
func (f *File) storedBounds(leaf *node, stats *statistics) (low, high []byte) {
	switch {
	case f.typeOrdered(leaf) && stats.Min.Valid && stats.Max.Valid:
		low, high = stats.Min.V, stats.Max.V
	case leaf.order == signed && stats.SignedMin.Valid && stats.SignedMax.Valid:
		low, high = stats.SignedMin.V, stats.SignedMax.V
	default:
		return nil, nil
	}
	if leaf.width > 0 && (len(low) != leaf.width || len(high) != leaf.width) {
		return nil, nil
	}
	if leaf.order == floating && (math.IsNaN(floatOf(low)) || math.IsNaN(floatOf(high))) {
		return nil, nil
	}
	if leaf.order.compare(low, high) > 0 {
		return nil, nil
	}
	return append([]byte{}, low...), append([]byte{}, high...)
}
