package iceberg

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

const day = 24 * time.Hour

// digest is a short name for some values, from which they cannot be read back.
func digest(values ...any) string {
	hash := sha256.New()
	for _, value := range values {
		_, _ = fmt.Fprintf(hash, "%v\x00", value)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// partitionValue converts what the library decodes from a manifest. It gives nil for a null.
func partitionValue(decoded any) (*predicate.Value, error) {
	var value predicate.Value
	switch v := decoded.(type) {
	case nil:
		return nil, nil
	case bool:
		if v {
			value.Int = 1
		}
	case int:
		value.Int = int64(v)
	case int32:
		value.Int = int64(v)
	case int64:
		value.Int = v
	case ice.Date:
		value.Int = int64(v)
	case ice.Time:
		value.Int = int64(v)
	case ice.Timestamp:
		value.Int = int64(v)
	case ice.TimestampNano:
		value.Int = int64(v)
	case float32:
		value.Float = float64(v)
	case float64:
		value.Float = v
	case string:
		value.Bytes = []byte(v)
	case []byte:
		value.Bytes = v
	case uuid.UUID:
		value.Bytes = v[:]
	case ice.DecimalLiteral:
		value.Bytes = predicate.AppendDecimal(nil, twosComplement(v.Val.BigInt()), v.Scale)
	default:
		return nil, table.Refuse("iceberg-partition", "a manifest has a partition value of the unknown kind %T", decoded)
	}
	return &value, nil
}

// twosComplement is the shortest big-endian form.
func twosComplement(number *big.Int) []byte {
	if number.Sign() >= 0 {
		return number.FillBytes(make([]byte, number.BitLen()/8+1))
	}
	encoded := twosComplement(new(big.Int).Not(number))
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
	return encoded
}

// decodeBound reads a bound, which may date from before the column was widened. It gives nil if it is of no use.
func (c *column) decodeBound(stored []byte) *predicate.Value {
	if stored == nil {
		return nil
	}
	switch c.Type {
	case predicate.Boolean:
		if len(stored) == 1 {
			return &predicate.Value{Int: int64(min(stored[0], 1))}
		}
	case predicate.Int, predicate.Long, predicate.Date, predicate.Timestamp:
		return c.decodeCount(stored)
	case predicate.Float, predicate.Double:
		number := math.NaN()
		if len(stored) == 4 {
			number = float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))
		} else if len(stored) == 8 {
			number = math.Float64frombits(binary.LittleEndian.Uint64(stored))
		}
		if !math.IsNaN(number) {
			return &predicate.Value{Float: number}
		}
	case predicate.Decimal:
		if len(stored) > 0 {
			return &predicate.Value{Bytes: predicate.AppendDecimal(nil, stored, c.kind.(ice.DecimalType).Scale())}
		}
	case predicate.String, predicate.Bytes, predicate.UUID:
		return &predicate.Value{Bytes: stored}
	}
	return nil
}

func (c *column) decodeCount(stored []byte) *predicate.Value {
	switch {
	case len(stored) == 8:
		return &predicate.Value{Int: int64(binary.LittleEndian.Uint64(stored))}
	case len(stored) == 4 && c.Type == predicate.Timestamp:
		return c.instant(time.Unix(0, 0).UTC().AddDate(0, 0, int(int32(binary.LittleEndian.Uint32(stored)))))
	case len(stored) == 4:
		return &predicate.Value{Int: int64(int32(binary.LittleEndian.Uint32(stored)))}
	}
	return nil
}

// encodeBound is the inverse of decodeBound.
func (c *column) encodeBound(value *predicate.Value) []byte {
	switch c.Type {
	case predicate.Boolean:
		return []byte{byte(value.Int)}
	case predicate.Int, predicate.Date:
		return binary.LittleEndian.AppendUint32(nil, uint32(value.Int))
	case predicate.Long, predicate.Timestamp:
		return binary.LittleEndian.AppendUint64(nil, uint64(value.Int))
	case predicate.Float:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(value.Float)))
	case predicate.Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(value.Float))
	case predicate.Decimal:
		return bytes.Clone(value.Bytes[2:])
	}
	return append([]byte{}, value.Bytes...)
}

// instant gives a moment as a value of a date or timestamp column, rounded down, or nil if it does not fit.
func (c *column) instant(moment time.Time) *predicate.Value {
	const secondsInDay = int64(day / time.Second)
	seconds := moment.Unix()
	if c.Type == predicate.Date {
		return &predicate.Value{Int: (seconds - (seconds%secondsInDay+secondsInDay)%secondsInDay) / secondsInDay}
	}
	perSecond := int64(time.Second / c.Time.Unit)
	if limit := math.MaxInt64/perSecond - 1; seconds > limit || seconds < -limit {
		return nil
	}
	return &predicate.Value{Int: seconds*perSecond + int64(time.Duration(moment.Nanosecond())/c.Time.Unit)}
}

// initialDefault is the column's value in the files from before it was added, or nil for a null.
func (c *column) initialDefault() (*predicate.Value, error) {
	if c.initial.Type == gjson.Null {
		return nil, nil
	}
	text := c.initial.Raw
	if c.initial.Type == gjson.String {
		text = c.initial.Str
	}
	value, err := c.parse(text)
	if err != nil || value == nil {
		return nil, damaged("the initial-default of column %s is not a %s", c.Name, c.kind)
	}
	return value, nil
}

// parse reads Iceberg's JSON form of one value.
func (c *column) parse(text string) (_ *predicate.Value, err error) {
	var value predicate.Value
	switch kind := c.kind.(type) {
	case ice.BooleanType:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return nil, err
		}
		return partitionValue(truth)
	case ice.Int32Type, ice.Int64Type:
		value.Int, err = strconv.ParseInt(text, 10, 64)
	case ice.Float32Type:
		value.Float, err = strconv.ParseFloat(text, 32)
	case ice.Float64Type:
		value.Float, err = strconv.ParseFloat(text, 64)
	case ice.StringType:
		value.Bytes = []byte(text)
	case ice.BinaryType, ice.FixedType:
		value.Bytes, err = hex.DecodeString(text)
	case ice.UUIDType:
		id, err := uuid.Parse(text)
		return &predicate.Value{Bytes: id[:]}, err
	case ice.DecimalType:
		literal, err := ice.StringLiteral(text).To(kind)
		if err != nil {
			return nil, err
		}
		return partitionValue(literal)
	case ice.TimeType:
		clock, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return &predicate.Value{Int: clock.UnixMicro()}, err
	case ice.DateType, ice.TimestampType, ice.TimestampNsType, ice.TimestampTzType, ice.TimestampTzNsType:
		return c.parseInstant(text)
	}
	return &value, err
}

// parseInstant takes a date for a timestamp too, as the column may have been widened.
func (c *column) parseInstant(text string) (_ *predicate.Value, err error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04:05", time.RFC3339} {
		var moment time.Time
		if moment, err = time.Parse(layout, text); err == nil {
			return c.instant(moment), nil
		}
	}
	return nil, err
}
