package dataset

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
)

// Built returns segments from our own builder, for sizes that would take Pinot too long, and builds them if the cache
// lacks them. Building takes about a kilobyte of memory for each row of a segment.
func Built(shape Shape, segments, rows int) (Set, error) {
	if len(shape.indexing) > 0 {
		return Set{}, fmt.Errorf("only Pinot can build the indexes of %s", shape.Name)
	}
	return cached("own", Set{Shape: shape, Segments: segments, Rows: rows}, buildSegment)
}

func buildSegment(set Set, number int) error {
	columns := make([]columnData, len(set.Shape.Columns))
	for i, column := range set.Shape.Columns {
		if err := columns[i].start(column); err != nil {
			return err
		}
	}
	for row := range set.Shape.Rows(number, set.Rows) {
		for i := range columns {
			if err := columns[i].add(row[columns[i].spec.Name]); err != nil {
				return fmt.Errorf("column %s: %w", columns[i].spec.Name, err)
			}
		}
	}
	spec := segment.Spec{
		Name: set.segmentName(number), Table: set.Shape.Name, TimeColumn: set.Shape.TimeColumn, Created: time.UnixMilli(FirstMillis),
	}
	for i := range columns {
		spec.Columns = append(spec.Columns, columns[i].finish())
	}
	built, err := segment.Build(spec)
	if err != nil {
		return err
	}
	defer built.Close()
	file, err := os.Create(set.Archive(number))
	if err != nil {
		return err
	}
	_, err = built.WriteTo(file)
	return errors.Join(err, file.Close())
}

// columnData gathers a column's values in one buffer, which the garbage collector need not scan.
type columnData struct {
	spec   segment.ColumnSpec
	values stored.Values
}

func (c *columnData) start(column Column) error {
	dataType, err := stored.ParseType(column.Type)
	c.values.Width = dataType.Width()
	c.spec = segment.ColumnSpec{Name: column.Name, Type: dataType, Metric: column.Metric, Bloom: column.Bloom, Nulls: roaring.New()}
	c.spec.Encoding.Inverted = column.Inverted
	if column.Raw {
		c.spec.Encoding.Storage = segment.Raw
	}
	if column.Range {
		c.spec.Encoding.RangeVersion = 2
	}
	if column.MultiValue {
		c.spec.Rows = []uint32{0}
	}
	return err
}

func (c *columnData) add(cell any) error {
	switch cell := cell.(type) {
	case nil:
		c.spec.Nulls.AddInt(c.values.Len())
		c.values.Append(c.spec.Type.DefaultNull(c.spec.Metric))
	case bool:
		c.values.Append(stored.FromBool(cell))
	case []string:
		for _, item := range cell {
			c.values.Append([]byte(item))
		}
		c.spec.Rows = append(c.spec.Rows, uint32(c.values.Len()))
	default:
		value, err := c.spec.Type.ParseText(fmt.Sprint(cell))
		if err != nil {
			return err
		}
		c.values.Append(value)
	}
	return nil
}

func (c *columnData) finish() segment.ColumnSpec {
	c.spec.Values = make([][]byte, c.values.Len())
	for i := range c.spec.Values {
		c.spec.Values[i] = c.values.At(i)
	}
	return c.spec
}
