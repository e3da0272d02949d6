package predicate

import (
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"
)

// Value is one value of a column. The column's type says which field holds it.
type Value struct {
	// Int holds INT, LONG, BOOLEAN (0 or 1), DATE (days) and TIMESTAMP (in the column's unit).
	Int int64
	// Float holds DOUBLE, and FLOAT widened.
	Float float64
	// Bytes holds STRING and JSON (UTF-8), BYTES, UUID (16 bytes) and BIG_DECIMAL (see AppendDecimal).
	Bytes []byte
}

// AppendDecimal appends a decimal as Value.Bytes holds it, which is also how Pinot stores it: an int16 scale, then the
// unscaled value in two's complement of any length, both big-endian.
func AppendDecimal(dst, unscaled []byte, scale int) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(scale)), unscaled...)
}

// Source is rows to evaluate a predicate on, numbered from 0: a Pinot segment or a Parquet row group.
type Source interface {
	NumRows() int
	// Column opens a column, SegmentName included. Eval asks once for each, and only if it needs it. The source must
	// fail if it cannot give the values as the column's type.
	Column(column Column) (*ColumnData, error)
}

// Stats is what is known of a column without reading it. The zero value means that nothing is.
type Stats struct {
	// Min and Max, each optional, bound the values that are neither null nor NaN. They may be loose, but must hold:
	// an upper bound that was cut short and not rounded up needs MaxIsPrefix.
	Min, Max *Value
	// MaxIsPrefix says that values may also begin with Max.
	MaxIsPrefix bool
	// NoNulls, AllNull and NoNaN are set only where they are known to be true.
	NoNulls, AllNull, NoNaN bool
	// Constant, if set, is the one value of every row that is not null.
	Constant *Value
	// MayHold, if set, is false for a value that no row has, as a hash partition or a bloom filter can tell.
	MayHold func(Value) bool
}

// ConstantColumn is a column with one value in every row, or a null in every row if value is nil.
func ConstantColumn(value *Value) *ColumnData {
	return &ColumnData{Stats: Stats{Constant: value, NoNulls: value != nil, AllNull: value == nil}}
}

// ColumnData is the ways in which one column can be read. Eval changes nothing that it is given.
type ColumnData struct {
	Stats Stats
	// Nulls is the null rows, or nil if there are none. Whatever the other fields say of those rows is ignored.
	Nulls *roaring.Bitmap
	// Dictionary is nil for a column of raw values.
	Dictionary *Dictionary
	// Postings, if set, gives the rows that hold an id from first to last inclusive, from an inverted or sorted index.
	Postings func(first, last int) (*roaring.Bitmap, error)
	// RangeIndex, if set, gives the rows with a number from low to high inclusive, or if not exact a superset of them.
	// The numbers are ids (in Value.Int) if there is a dictionary, which must then be sorted, and otherwise values.
	// The bounds may lie outside the column's own.
	RangeIndex func(low, high Value) (rows *roaring.Bitmap, exact bool, err error)
	// Candidates, if set, gives a superset of the rows that hold one of a few values, faster than Scan could.
	Candidates func(values []Value) (*roaring.Bitmap, error)
	// Scan visits blocks in rising order that cover at least the given rows, and returns visit's error as it is.
	// It is required, unless the column is Opaque, Constant or AllNull, and may be called more than once.
	Scan func(rows *roaring.Bitmap, visit func(*Block) error) error
	// ScansAtOnce says that several goroutines may call Scan at the same time.
	ScansAtOnce bool
}

// Dictionary is a column's distinct values, by id.
type Dictionary struct {
	Len int
	// Sorted says that the values rise with their ids, in the schema's order.
	Sorted bool
	// At gives a value, whose bytes need last only until the next call.
	At func(id int) Value
}

// Block is the values of consecutive rows, in exactly one of IDs, Ints, Floats and Bytes. A null row of a single-value
// column still takes a place. A block and its bytes need last only until visit returns.
type Block struct {
	// First is the number of the first row.
	First uint32
	// Offsets is nil for a single-value column. Otherwise row First+i has the values from Offsets[i] to Offsets[i+1].
	Offsets []uint32
	// IDs refer to the dictionary. A column that has one may still give some blocks as values.
	IDs    []uint32
	Ints   []int64
	Floats []float64
	Bytes  [][]byte
}

func (b *Block) values() int { return len(b.IDs) + len(b.Ints) + len(b.Floats) + len(b.Bytes) }

func (b *Block) rows() int {
	if b.Offsets != nil {
		return max(len(b.Offsets)-1, 0)
	}
	return b.values()
}

func (b *Block) value(i int) Value {
	switch {
	case len(b.Ints) > 0:
		return Value{Int: b.Ints[i]}
	case len(b.Floats) > 0:
		return Value{Float: b.Floats[i]}
	}
	return Value{Bytes: b.Bytes[i]}
}
