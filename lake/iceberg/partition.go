package iceberg

import (
	"encoding/binary"
	"math"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
)

// partition is a file's values under the spec that it was written with.
type partition struct {
	fields []ice.PartitionField
	// values has an entry for each field, which is nil for a null.
	values []*predicate.Value
	// key is equal for files of the same spec and values.
	key string
}

func specFields(spec *ice.PartitionSpec) []ice.PartitionField {
	var fields []ice.PartitionField
	for _, field := range spec.Fields() {
		fields = append(fields, field)
	}
	return fields
}

func newPartition(specID int32, fields []ice.PartitionField, decoded map[int]any) (partition, error) {
	p := partition{fields: fields, values: make([]*predicate.Value, len(fields))}
	key := binary.AppendVarint(nil, int64(specID))
	for i, field := range fields {
		stored, ok := decoded[field.FieldID]
		if !ok && !isVoid(field) {
			return p, damaged("a manifest has no value for the partition field %s", field.Name)
		}
		value, err := partitionValue(stored)
		if err != nil {
			return p, err
		}
		if p.values[i] = value; value == nil {
			key = append(key, 0)
			continue
		}
		key = binary.AppendUvarint(binary.AppendVarint(append(key, 1), value.Int), math.Float64bits(value.Float))
		key = append(binary.AppendUvarint(key, uint64(len(value.Bytes))), value.Bytes...)
	}
	p.key = string(key)
	return p, nil
}

func isVoid(field ice.PartitionField) bool {
	_, void := field.Transform.(ice.VoidTransform)
	return void
}

func isIdentity(field ice.PartitionField) bool {
	_, identity := field.Transform.(ice.IdentityTransform)
	return identity
}

// unpartitioned makes an equality delete apply to every partition.
func (p partition) unpartitioned() bool {
	for _, field := range p.fields {
		if !isVoid(field) {
			return false
		}
	}
	return true
}

// identity gives the value that the column has in every row of the partition, if there is such a value.
func (p partition) identity(c *column) (value *predicate.Value, constant bool) {
	for i, field := range p.fields {
		if isIdentity(field) && field.SourceID() == c.id {
			return p.values[i], true
		}
	}
	return nil, false
}

// spells reports whether a partition field shows a column's value, or the start of it, and so may a file's path.
func spells(field ice.PartitionField, c *column) bool {
	_, truncates := field.Transform.(ice.TruncateTransform)
	return field.SourceID() == c.id && (truncates || isIdentity(field))
}

// sourceRange bounds a column in the rows whose partition values lie from low to high. Either result may be nil.
func sourceRange(transform ice.Transform, c *column, low, high *predicate.Value) (from, to *predicate.Value) {
	if low == nil || high == nil {
		return nil, nil
	}
	switch transform := transform.(type) {
	case ice.IdentityTransform:
		return low, high
	case ice.TruncateTransform:
		width := int64(transform.Width)
		switch c.Type {
		case predicate.String, predicate.Bytes:
			return low, high // Every upper bound of a string is taken as a prefix.
		case predicate.Int, predicate.Long:
			// Truncating the lowest numbers wraps around to the highest.
			if wraps := high.Int > math.MaxInt32-width && (high.Int <= math.MaxInt32 || high.Int > math.MaxInt64-width); !wraps {
				return low, &predicate.Value{Int: high.Int + width - 1}
			}
		}
	case ice.TimeTransform:
		if c.Type == predicate.Date || c.Type == predicate.Timestamp {
			// Old writers put a moment before 1970 into the next period.
			first := low.Int
			if first <= 0 {
				first--
			}
			return c.instant(periodStart(transform, first)), c.instant(periodStart(transform, high.Int+1).Add(-1))
		}
	}
	return nil, nil
}

func periodStart(transform ice.TimeTransform, count int64) time.Time {
	years, months, days, hours := 0, 0, 0, 0
	switch transform.(type) {
	case ice.YearTransform:
		years = int(count)
	case ice.MonthTransform:
		months = int(count)
	case ice.DayTransform:
		days = int(count)
	default:
		hours = int(count)
	}
	return time.Date(1970+years, time.January+time.Month(months), 1+days, hours, 0, 0, 0, time.UTC)
}

func bucketOf(transform ice.BucketTransform, c *column, value predicate.Value) (number int64, known bool) {
	var literal ice.Literal
	switch {
	case c.Type == predicate.Timestamp && c.Time.Unit == time.Nanosecond:
		literal = ice.TimestampNsLiteral(value.Int)
	case c.Type == predicate.Int, c.Type == predicate.Long, c.Type == predicate.Date, c.Type == predicate.Timestamp:
		literal = ice.Int64Literal(value.Int)
	case isText(c), c.Type == predicate.UUID:
		literal = ice.BinaryLiteral(value.Bytes)
	case c.Type == predicate.Decimal:
		literal, _ = ice.StringLiteral(parquetfile.DecimalText(value.Bytes)).To(c.kind)
	}
	hashed := transform.Apply(ice.Optional[ice.Literal]{Val: literal, Valid: literal != nil})
	bucket, known := hashed.Val.(ice.Int32Literal)
	return int64(bucket), known && hashed.Valid
}
