package keyfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/segpurge/segpurge/predicate"
)

func (c *collector) readParquet(source *io.SectionReader) (err error) {
	defer survive(&err, "Parquet")
	// The library allocates whatever size the footer declares.
	var tail [8]byte
	if _, err := source.ReadAt(tail[:], source.Size()-8); err != nil || int64(binary.LittleEndian.Uint32(tail[:])) > source.Size() {
		return damaged("Parquet")
	}
	file, err := parquet.OpenFile(source, source.Size(), parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true), parquet.ReadBufferSize(1<<20))
	if err != nil {
		return damaged("Parquet")
	}
	var names []string
	var types []format.LogicalTypeValue
	for i, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		if leaf.MaxRepetitionLevel > 0 {
			return refuse("field %d is a list or a map; give each key a row of its own", i+1)
		}
		names, types = append(names, strings.Join(path, ".")), append(types, nil)
		if logical := leaf.Node.Type().LogicalType(); logical != nil {
			types[i] = logical.Value
		}
	}
	if err := c.begin(names); err != nil {
		return err
	}
	for _, group := range file.RowGroups() {
		if err := c.readRowGroup(group, types); err != nil {
			return predicate.Within(fmt.Sprintf("row %d", c.rowsRead()+1), err)
		}
	}
	if int64(c.rowsRead()) != file.NumRows() {
		return damaged("Parquet")
	}
	return nil
}

func (c *collector) readRowGroup(group parquet.RowGroup, types []format.LogicalTypeValue) error {
	rows := group.Rows()
	defer rows.Close()
	batch := make([]parquet.Row, 1024)
	for {
		count, readErr := rows.ReadRows(batch)
		for _, row := range batch[:count] {
			if len(row) != len(types) {
				return damaged("Parquet")
			}
			for field, value := range row {
				if err := c.setTyped(field, parquetValue(value, types[field])); err != nil {
					return err
				}
			}
			if err := c.add(); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil || count == 0 {
			return damaged("Parquet")
		}
	}
}

const secondsPerDay = 24 * 60 * 60

func parquetValue(v parquet.Value, logical format.LogicalTypeValue) any {
	if v.IsNull() {
		return nil
	}
	switch t := logical.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return string(v.ByteArray())
	case *format.UUIDType:
		return uuid.UUID(v.ByteArray()).String()
	case *format.DateType:
		return date(time.Unix(int64(v.Int32())*secondsPerDay, 0))
	case *format.TimestampType:
		perSecond := int64(time.Second / t.Unit.Value.Duration())
		at := time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(t.Unit.Value.Duration()))
		if !t.IsAdjustedToUTC {
			return localTime(at)
		}
		return at
	case *format.DecimalType:
		unscaled := v.Bytes()
		if n, ok := physicalValue(v).(int64); ok {
			unscaled = binary.BigEndian.AppendUint64(nil, uint64(n))
		}
		return decimal(predicate.DecimalText(predicate.AppendDecimal(nil, unscaled, int(t.Scale))))
	case *format.IntType:
		if !t.IsSigned && v.Kind() == parquet.Int32 {
			return int64(v.Uint32())
		} else if !t.IsSigned {
			return v.Uint64()
		}
	case nil:
	default:
		return t
	}
	return physicalValue(v)
}

func physicalValue(v parquet.Value) any {
	switch v.Kind() {
	case parquet.Boolean:
		return v.Boolean()
	case parquet.Int32:
		return int64(v.Int32())
	case parquet.Int64:
		return v.Int64()
	case parquet.Int96:
		// Spark's timestamp: nanoseconds of the day, then the Julian day.
		const julianDayOf1970 = 2440588
		parts := v.Int96()
		return time.Unix((int64(parts[2])-julianDayOf1970)*secondsPerDay, int64(parts[1])<<32|int64(parts[0]))
	case parquet.Float:
		return v.Float()
	case parquet.Double:
		return v.Double()
	default:
		return v.ByteArray()
	}
}
