package predicate

import (
	"bytes"
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

// Cells copies the values of some rows of a single-value column, in order of row. A null is nil.
func Cells(ctx context.Context, source Source, column Column, rows *roaring.Bitmap) ([]*Value, error) {
	if column.MultiValue || column.Type == Opaque {
		return nil, refuse(RuleColumnType, "column %q does not hold one plain value in each row", column.Name)
	}
	e := &evaluation{ctx: ctx, source: source, columns: map[string]*ColumnData{}}
	data, err := e.open(column)
	if err != nil {
		return nil, err
	}
	values := make([]Value, 0, rows.GetCardinality())
	cells := make([]*Value, cap(values))
	if data.Stats.AllNull {
		return cells, nil
	}
	add := func(row uint32, v Value) {
		v.Bytes = bytes.Clone(v.Bytes)
		if values = append(values, v); data.Nulls == nil || !data.Nulls.Contains(row) {
			cells[len(values)-1] = &values[len(values)-1]
		}
	}
	if data.Stats.Constant != nil {
		for row := range roaring.Values(rows) {
			add(row, *data.Stats.Constant)
		}
		return cells, nil
	}
	err = e.scanRows(data, rows, func(b *Block, batch []uint32) {
		for _, row := range batch {
			if i, end := b.valuesOf(row); i < end {
				add(row, data.valueAt(b, i))
			} else {
				values = append(values, Value{})
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", column.Name, err)
	}
	return cells, nil
}

func (d *ColumnData) valueAt(b *Block, i int) Value {
	if len(b.IDs) > 0 {
		return d.Dictionary.At(int(b.IDs[i]))
	}
	return b.value(i)
}
