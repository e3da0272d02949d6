package parquetfile

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// rowsPerCheck is how often a walk over rows looks at its context.
const rowsPerCheck = 1 << 14

// Cell is one field of one row.
type Cell struct {
	predicate.Value
	Null bool
}

// Each visits every row in order, with a cell for each field. The cells and their bytes last until visit returns.
func (f *File) Each(ctx context.Context, fields []Field, visit func(position uint64, cells []Cell) error) error {
	bound := make([]*binding, len(fields))
	for i, field := range fields {
		if field.Column.Type == predicate.Opaque {
			return table.Refuse("parquet-column-type", "the values of column %s cannot be compared", field.Column.Name)
		}
		var err error
		if bound[i], err = f.bind(field); err != nil {
			return err
		}
	}
	var first uint64
	for g := range f.footer.Groups {
		if err := f.eachInGroup(ctx, &f.footer.Groups[g], bound, first, visit); err != nil {
			return err
		}
		first += uint64(f.footer.Groups[g].Rows)
	}
	return nil
}

func (f *File) eachInGroup(ctx context.Context, group *rowGroup, bound []*binding, first uint64, visit func(uint64, []Cell) error) (err error) {
	all := make(cursors, len(bound))
	defer all.release()
	for i, b := range bound {
		if b.node != nil && group.Rows > 0 {
			if all[i], err = f.openCursor(group, f.leaves[b.node.column]); err != nil {
				return err
			}
		}
	}
	cells := make([]Cell, len(bound))
	var scratch []byte
	for row := range uint64(group.Rows) {
		if row%rowsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		scratch = scratch[:0]
		for i, b := range bound {
			cells[i] = b.cell(all[i], &scratch)
		}
		if err := all.failure(); err != nil {
			return err
		}
		if err := visit(first+row, cells); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) cell(c *cursor, scratch *[]byte) Cell {
	if b.convert != nil {
		if stored, ok := c.take(); ok {
			return Cell{Value: b.convert.value(scratch, stored)}
		}
		return Cell{Null: true}
	}
	present := b.Default != nil
	if c != nil {
		present = present && c.def() >= b.node.presentLevel()
		for c.take(); c.rep() > 0; {
			c.take()
		}
	}
	if !present {
		return Cell{Null: true}
	}
	return Cell{Value: *b.Default}
}

// AppendKey appends a form of the cells that is equal for two rows exactly if all their fields are, however each file
// stores them. As in an Iceberg equality delete, null equals null and NaN equals NaN, but -0 does not equal 0.
// Decimals must have one scale.
func AppendKey(dst []byte, fields []Field, cells []Cell) []byte {
	for i, cell := range cells {
		if cell.Null {
			dst = append(dst, 0)
			continue
		}
		dst = append(dst, 1)
		data := cell.Bytes
		switch fields[i].Column.Type {
		case predicate.Float, predicate.Double:
			if math.IsNaN(cell.Float) {
				cell.Float = math.NaN()
			}
			dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(cell.Float))
		case predicate.Decimal:
			dst, data = append(dst, data[:2]...), shortest(data[2:])
			fallthrough
		case predicate.String, predicate.JSON, predicate.Bytes, predicate.UUID:
			dst = append(binary.AppendUvarint(dst, uint64(len(data))), data...)
		default:
			dst = binary.AppendVarint(dst, cell.Int)
		}
	}
	return dst
}
