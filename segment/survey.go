package segment

import (
	"bytes"
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/rangeindex"
	"github.com/segpurge/segpurge/segment/stored"
)

// survey is one pass over a raw column that gathers whatever is asked for.
type survey struct {
	statistics, numbers bool
	// each, if set, is called with every value that differs from the one before it.
	each func(value []byte)

	entries, longestRow int
	min, max            []byte
	// sorted says that the column claims to be sorted, and is.
	sorted bool
	found  rangeindex.Numbers

	t                stored.Type
	compare          func(a, b []byte) int
	last             []byte
	ranks            []int64
	minRank, maxRank int64
}

func (s *survey) run(c *Column, scratch *arena.Arena) error {
	s.t, s.compare, s.sorted = c.Type.Stored(), c.Type.Comparer(), c.Sorted
	s.minRank, s.maxRank = math.MaxInt64, math.MinInt64
	if s.numbers {
		s.found = rangeindex.Numbers{Type: s.t, Ranks: arena.Make[int64](scratch, max(c.Entries, c.docs))[:0]}
		if c.MultiValue {
			s.found.Rows = append(arena.Make[uint32](scratch, c.docs+1)[:0], 0)
		}
	}
	return c.Scan(nil, func(b *Block) error {
		s.visit(b)
		return nil
	})
}

func (s *survey) visit(b *Block) {
	values, count := &b.Values, b.Len()
	for i := 1; s.numbers && i < len(b.Rows); i++ {
		s.found.Rows = append(s.found.Rows, uint32(s.entries)+b.Rows[i])
	}
	s.entries, s.longestRow = s.entries+count, max(s.longestRow, longestRow(b.Rows))
	if count == 0 || s.t == stored.Map {
		return
	}
	if values.Width > 0 {
		s.visitNumbers(values)
	} else if s.statistics {
		s.visitBounds(values, count)
	}
	previous := s.last
	for i := 0; i < count && (s.sorted || s.each != nil); i++ {
		value := values.At(i)
		if previous != nil && bytes.Equal(previous, value) {
			continue
		}
		s.sorted = s.sorted && (previous == nil || s.compare(previous, value) <= 0)
		if s.each != nil {
			s.each(value)
		}
		previous = value
	}
	s.last = cloneValue(values.At(count - 1))
}

func (s *survey) visitNumbers(values *stored.Values) {
	s.ranks = s.t.AppendRanks(s.ranks[:0], values.Data)
	if s.numbers {
		s.found.Ranks = append(s.found.Ranks, s.ranks...)
	}
	if low := slices.Min(s.ranks); low < s.minRank || s.min == nil {
		s.minRank, s.min = low, append(s.min[:0], values.At(slices.Index(s.ranks, low))...)
	}
	if high := slices.Max(s.ranks); high > s.maxRank || s.max == nil {
		s.maxRank, s.max = high, append(s.max[:0], values.At(slices.Index(s.ranks, high))...)
	}
}

func (s *survey) visitBounds(values *stored.Values, count int) {
	if s.min == nil {
		s.min, s.max = cloneValue(values.At(0)), cloneValue(values.At(0))
	}
	bytewise := s.t.OrdersByBytes(s.min) && s.t.OrdersByBytes(s.max)
	for i := 0; i < count; i++ {
		if bytewise {
			if i = values.FirstOutside(i, s.min, s.max); i == count {
				break
			}
		}
		value := values.At(i)
		if s.compare(value, s.min) < 0 {
			s.min = append(s.min[:0], value...)
		} else if s.compare(value, s.max) > 0 {
			s.max = append(s.max[:0], value...)
		}
		bytewise = bytewise && s.t.OrdersByBytes(value)
	}
}
