package startree

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/fault"
)

// measure is what a lane takes from each row.
type measure int

const (
	rowCount measure = iota + 1
	valueCount
	sum
	minimum
	maximum
)

func (m measure) isCount() bool { return m == rowCount || m == valueCount }

func (m measure) operator() operator {
	switch m {
	case minimum:
		return least
	case maximum:
		return greatest
	default:
		return add
	}
}

// function is the measures that make up one stored cell, each as eight bytes: an int64 for a count, else a float64.
type function []measure

const countRows = "count"

// functions are named as the metadata names them. Pinot treats a single value as a list of one, so that the
// multi-value forms store the same as the others.
var functions = map[string]function{
	countRows: {rowCount}, "countMV": {valueCount},
	"sum": {sum}, "sumMV": {sum},
	"min": {minimum}, "max": {maximum},
	"avg": {sum, valueCount}, "avgMV": {sum, valueCount},
}

func (f function) readsNumbers() bool {
	return slices.ContainsFunc(f, func(m measure) bool { return !m.isCount() })
}

func (f function) cellSize() int { return 8 * len(f) }

// width is that of the forward index's cells. Pinot stores a pair as BYTES, whose width may vary.
func (f function) width() int {
	if len(f) > 1 {
		return 0
	}
	return f.cellSize()
}

func (m measure) appendStored(dst []byte, value float64) []byte {
	if m.isCount() {
		return binary.BigEndian.AppendUint64(dst, uint64(value))
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(value))
}

// perDoc takes the measure of each row.
func (m measure) perDoc(column Values, docs int) ([]float64, error) {
	if err := column.check(docs, !m.isCount()); err != nil {
		return nil, err
	}
	if column.Starts == nil && !m.isCount() {
		return column.Numbers, nil
	}
	measured, combine := make([]float64, docs), m.operator()
	for doc := range measured {
		switch {
		case column.Starts == nil:
			measured[doc] = 1
		case m.isCount():
			measured[doc] = float64(column.Starts[doc+1] - column.Starts[doc])
		default:
			measured[doc] = combine.identity()
			for _, value := range column.Numbers[column.Starts[doc]:column.Starts[doc+1]] {
				measured[doc] = combine.apply(measured[doc], value)
			}
		}
	}
	return measured, nil
}

func (v Values) check(docs int, needNumbers bool) error {
	count := docs
	if v.Starts != nil {
		if len(v.Starts) != docs+1 || !slices.IsSorted(v.Starts) {
			return fault.Corrupt("its rows do not number %d", docs)
		}
		count = int(v.Starts[docs])
	}
	if needNumbers && len(v.Numbers) != count {
		return fault.Corrupt("it has %d numbers, not %d", len(v.Numbers), count)
	}
	return nil
}
