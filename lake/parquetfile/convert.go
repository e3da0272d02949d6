package parquetfile

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

const (
	day            = 24 * time.Hour
	julianEpochDay = 2440588
)

// converter turns stored values into those of a table's column, which may have been widened since.
type converter struct {
	// One of integer, float and bytes is set.
	integer func(stored []byte) int64
	float   func(stored []byte) float64
	// bytes returns a view of stored, or of what it has appended to scratch.
	bytes func(scratch *[]byte, stored []byte) []byte
	// verbatim says that the stored values are int64s that need no change.
	verbatim bool
	// stored, if set, gives the only bytes that can stand for a value.
	stored func(predicate.Value) []byte
}

func (c *converter) value(scratch *[]byte, stored []byte) predicate.Value {
	switch {
	case c.integer != nil:
		return predicate.Value{Int: c.integer(stored)}
	case c.float != nil:
		return predicate.Value{Float: c.float(stored)}
	}
	return predicate.Value{Bytes: c.bytes(scratch, stored)}
}

func (c *converter) bound(stored []byte) *predicate.Value {
	if stored == nil {
		return nil
	}
	value := c.value(new([]byte), stored)
	return &value
}

func newConverter(leaf *node, column predicate.Column) (*converter, error) {
	var c converter
	if leaf.isLeaf() && leaf.maxRep == 0 {
		c = convertLeaf(leaf, column)
	}
	if c.integer == nil && c.float == nil && c.bytes == nil {
		return nil, table.Refuse("parquet-column-type",
			"the Parquet file does not store column %s in a form that can be read as %s", column.Name, column.Type)
	}
	return &c, nil
}

func convertLeaf(leaf *node, column predicate.Column) converter {
	physical := leaf.Type.V
	scale, decimal := leaf.scale()
	integer := integerOf(leaf)
	switch column.Type {
	case predicate.Boolean:
		if physical == format.Boolean {
			return converter{integer: func(stored []byte) int64 { return int64(stored[0]) }}
		}
	case predicate.Int, predicate.Long, predicate.Date, predicate.Timestamp:
		if !decimal {
			return convertCount(leaf, column)
		}
	case predicate.Float, predicate.Double:
		if physical == format.Float || (physical == format.Double && column.Type == predicate.Double) {
			return converter{float: floatOf}
		}
		if integer != nil && !decimal && column.Type == predicate.Double {
			return converter{float: func(stored []byte) float64 { return float64(integer(stored)) }}
		}
	case predicate.Decimal:
		if integer != nil || (decimal && leaf.order == bigSigned) {
			return converter{bytes: decimalOf(integer, scale)}
		}
	case predicate.String, predicate.JSON, predicate.Bytes, predicate.UUID:
		if !decimal && (physical == format.ByteArray || physical == format.FixedLenByteArray) &&
			(column.Type != predicate.UUID || leaf.width == 16) {
			return converter{
				bytes:  func(_ *[]byte, stored []byte) []byte { return stored },
				stored: func(value predicate.Value) []byte { return value.Bytes },
			}
		}
	}
	return converter{}
}

// integerOf is nil unless every value of the leaf fits an int64.
func integerOf(leaf *node) func([]byte) int64 {
	switch {
	case leaf.order == signed:
		return signedOf
	case leaf.order == unsigned && leaf.width == 4:
		return func(stored []byte) int64 { return int64(unsignedOf(stored)) }
	}
	return nil
}

// convertCount reads integers, and counts of time in the column's unit.
func convertCount(leaf *node, column predicate.Column) converter {
	from, to := leaf.timeUnit(), column.Time.Unit
	switch {
	case column.Type == predicate.Date:
		to = day
	case column.Type == predicate.Timestamp && to == 0:
		to = time.Millisecond
	}
	integer := integerOf(leaf)
	switch {
	case leaf.order == julian && column.Type == predicate.Timestamp:
		return converter{integer: func(stored []byte) int64 { return int96Count(stored, to) }}
	case integer == nil:
		return converter{}
	case from == 0 || to == 0 || from == to:
		return converter{integer: integer, verbatim: leaf.width == 8, stored: func(value predicate.Value) []byte {
			return binary.LittleEndian.AppendUint64(nil, uint64(value.Int))[:leaf.width]
		}}
	}
	return converter{integer: func(stored []byte) int64 { return rescale(integer(stored), from, to) }}
}

// int96Count reads nanoseconds of the day, then a Julian day.
func int96Count(stored []byte, unit time.Duration) int64 {
	days := rescale(signedOf(stored[8:])-julianEpochDay, day, unit)
	if days == math.MaxInt64 || days == math.MinInt64 {
		return days
	}
	return days + rescale(signedOf(stored[:8]), time.Nanosecond, unit)
}

// rescale rounds down, and stops at the ends of the range, so that it keeps the order of counts.
func rescale(count int64, from, to time.Duration) int64 {
	if from < to {
		factor := int64(to / from)
		if count%factor < 0 {
			return count/factor - 1
		}
		return count / factor
	}
	factor := int64(from / to)
	switch {
	case count > math.MaxInt64/factor:
		return math.MaxInt64
	case count < math.MinInt64/factor:
		return math.MinInt64
	}
	return count * factor
}

// timeUnit is 0 unless the leaf is marked as a date, a time or a timestamp.
func (n *node) timeUnit() time.Duration {
	if stamp, ok := logical[*format.TimestampType](n); ok && stamp.Unit.Value != nil {
		return stamp.Unit.Value.Duration()
	}
	if clock, ok := logical[*format.TimeType](n); ok && clock.Unit.Value != nil {
		return clock.Unit.Value.Duration()
	}
	switch {
	case is[*format.DateType](n), n.converted(deprecated.Date):
		return day
	case n.converted(deprecated.TimestampMillis, deprecated.TimeMillis):
		return time.Millisecond
	case n.converted(deprecated.TimestampMicros, deprecated.TimeMicros):
		return time.Microsecond
	}
	return 0
}

func decimalOf(integer func([]byte) int64, scale int) func(*[]byte, []byte) []byte {
	return func(scratch *[]byte, stored []byte) []byte {
		var word [8]byte
		unscaled := stored
		if integer != nil {
			binary.BigEndian.PutUint64(word[:], uint64(integer(stored)))
			unscaled = word[:]
		}
		start := len(*scratch)
		*scratch = predicate.AppendDecimal(*scratch, shortest(unscaled), scale)
		return (*scratch)[start:]
	}
}

// shortest drops the leading bytes that only repeat the sign of a big-endian number.
func shortest(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}

// bigOf reads big-endian two's complement.
func bigOf(number []byte) *big.Int {
	value := new(big.Int).SetBytes(number)
	if len(number) > 0 && number[0] >= 0x80 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(len(number))*8))
	}
	return value
}

// DecimalText spells out the bytes of a decimal predicate.Value.
func DecimalText(value []byte) string {
	scale := int64(int16(binary.BigEndian.Uint16(value)))
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(scale, -scale)), nil)
	if scale < 0 {
		return power.Mul(power, bigOf(value[2:])).String()
	}
	return new(big.Rat).SetFrac(bigOf(value[2:]), power).FloatString(int(scale))
}
