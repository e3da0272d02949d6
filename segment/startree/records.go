package startree

import (
	"cmp"
	"math"
	"slices"
)

// operator combines two values of a lane. Go's min and max treat NaN and the zeros as Java's do.
type operator int

const (
	add operator = iota + 1
	least
	greatest
)

// lane is one number for each record. Counts are lanes too: a float64 holds them exactly up to 2^53.
type lane struct {
	operator operator
	values   []float64
}

// fold combines values[i] for each i of a non-empty group.
func (o operator) fold(values []float64, group []uint32) float64 {
	result := values[group[0]]
	for _, i := range group[1:] {
		result = o.apply(result, values[i])
	}
	return result
}

func (o operator) apply(a, b float64) float64 {
	switch o {
	case least:
		return min(a, b)
	case greatest:
		return max(a, b)
	default:
		return a + b
	}
}

func (o operator) identity() float64 {
	switch o {
	case least:
		return math.Inf(1)
	case greatest:
		return math.Inf(-1)
	default:
		return 0
	}
}

// records are a segment's rows, or a tree's pre-aggregated ones, column by column.
type records struct {
	dimensions [][]uint32
	lanes      []lane
}

func (r *records) len() int { return len(r.dimensions[0]) }

// starID fills a dimension that a record has summed over. Pinot never reads it.
const starID = 0

// appendGroup adds one record that stands for a group of from's. Dimensions in [starFrom, starTo) are summed over,
// and the group agrees on the rest.
func (r *records) appendGroup(from *records, group []uint32, starFrom, starTo int) {
	for d, ids := range from.dimensions {
		id := ids[group[0]]
		if starFrom <= d && d < starTo {
			id = starID
		}
		r.dimensions[d] = append(r.dimensions[d], id)
	}
	for i, l := range from.lanes {
		r.lanes[i].values = append(r.lanes[i].values, l.operator.fold(l.values, group))
	}
}

func compareRecords(dimensions [][]uint32, a, b uint32) int {
	for _, ids := range dimensions {
		if ids[a] != ids[b] {
			return cmp.Compare(ids[a], ids[b])
		}
	}
	return 0
}

const (
	digitBits = 11
	// Below this many records, clearing the radix sort's counters costs more than comparing does.
	radixThreshold = 256
)

// sorter orders ranges of records by their dimensions, and reuses its memory.
type sorter struct{ order, spare []uint32 }

// span lists the records in [start, end). The list is valid until the sorter's next use.
func (s *sorter) span(start, end int) []uint32 {
	s.order = slices.Grow(s.order[:0], end-start)[:end-start]
	for i := range s.order {
		s.order[i] = uint32(start + i)
	}
	return s.order
}

// sorted is span in a stable order of dimensions, whose ids have the given widths in bits.
func (s *sorter) sorted(start, end int, dimensions [][]uint32, widths []int) []uint32 {
	if order := s.span(start, end); len(order) < radixThreshold {
		slices.SortStableFunc(order, func(a, b uint32) int { return compareRecords(dimensions, a, b) })
		return order
	}
	s.spare = slices.Grow(s.spare[:0], end-start)[:end-start]
	for d, ids := range slices.Backward(dimensions) {
		for shift := 0; shift < widths[d]; shift += digitBits {
			s.sortByDigit(ids, shift)
		}
	}
	return s.order
}

func (s *sorter) sortByDigit(ids []uint32, shift int) {
	const mask = 1<<digitBits - 1
	var next [mask + 1]uint32
	for _, i := range s.order {
		next[ids[i]>>shift&mask]++
	}
	var total uint32
	for digit, count := range next {
		next[digit], total = total, total+count
	}
	for _, i := range s.order {
		digit := ids[i] >> shift & mask
		s.spare[next[digit]] = i
		next[digit]++
	}
	s.order, s.spare = s.spare, s.order
}
