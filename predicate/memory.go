package predicate

import (
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

// Memory is a Source of rows held in memory. A row maps a column's exact name to nil, a Value, a []Value for a
// multi-value column, or an int, int64, bool, float64, string or []byte in place of a Value. An absent name is null.
type Memory []map[string]any

// NumRows implements Source.
func (m Memory) NumRows() int { return len(m) }

// Column implements Source.
func (m Memory) Column(c Column) (*ColumnData, error) {
	nulls, block := roaring.New(), &Block{Offsets: []uint32{0}}
	for i, row := range m {
		values, isList := row[c.Name].([]Value)
		switch cell := row[c.Name]; {
		case cell == nil:
			nulls.AddInt(i)
		case !isList && c.Type != Opaque:
			v, err := valueOf(cell, c.Type)
			if err != nil {
				return nil, fmt.Errorf("row %d: %w", i, err)
			}
			values = []Value{v}
		}
		for _, v := range values {
			switch {
			case c.Type.isInteger():
				block.Ints = append(block.Ints, v.Int)
			case c.Type.isFloat():
				block.Floats = append(block.Floats, v.Float)
			default:
				block.Bytes = append(block.Bytes, v.Bytes)
			}
		}
		block.Offsets = append(block.Offsets, uint32(block.values()))
	}
	return &ColumnData{Nulls: nulls, Scan: func(_ *roaring.Bitmap, visit func(*Block) error) error { return visit(block) }}, nil
}

func valueOf(cell any, t Type) (Value, error) {
	var v Value
	fits := t.isInteger()
	switch cell := cell.(type) {
	case Value:
		return cell, nil
	case int:
		v.Int = int64(cell)
	case int64:
		v.Int = cell
	case bool:
		if cell {
			v.Int = 1
		}
	case float64:
		v.Float, fits = cell, t.isFloat()
	case string:
		v.Bytes, fits = []byte(cell), t.isText()
	case []byte:
		v.Bytes, fits = cell, !t.isInteger() && !t.isFloat()
	default:
		fits = false
	}
	if !fits {
		return v, errors.New("the value is not of the column's type")
	}
	return v, nil
}
