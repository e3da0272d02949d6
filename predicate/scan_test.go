package predicate_test

import (
	"errors"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
)

// numbered is a raw text column whose every row holds its own number, but for each seventh, which is null.
type numbered struct {
	rows, damagedRow uint32
	scans            atomic.Int32
}

func (n *numbered) NumRows() int { return int(n.rows) }

func (n *numbered) Column(predicate.Column) (*predicate.ColumnData, error) {
	nulls := roaring.New()
	for row := uint32(0); row < n.rows; row += 7 {
		nulls.Add(row)
	}
	return &predicate.ColumnData{Nulls: nulls, ScansAtOnce: true, Scan: func(rows *roaring.Bitmap, visit func(*predicate.Block) error) (err error) {
		n.scans.Add(1)
		for row := rows.Minimum(); row <= rows.Maximum() && err == nil; row++ {
			if row == n.damagedRow {
				return errors.New("damaged")
			}
			err = visit(&predicate.Block{First: row, Bytes: [][]byte{strconv.AppendUint(nil, uint64(row), 10)}})
		}
		return err
	}}, nil
}

func TestAScanThatIsSharedAmongCoresTestsEveryRow(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for sql, passes := range map[string]func(row uint32) bool{
		"s LIKE '%3'": func(row uint32) bool { return row%10 == 3 }, "LENGTH(s) <> 0": func(uint32) bool { return true },
	} {
		p := mustParse(t, sql, caseSchema(false))
		source, want := &numbered{rows: 200_003, damagedRow: 200_003}, roaring.New()
		for row := range source.rows {
			if row%7 > 0 && passes(row) {
				want.Add(row)
			}
		}
		found, err := p.Eval(t.Context(), source)
		require.NoError(t, err)
		require.True(t, want.Equals(found), sql)
		require.EqualValues(t, 3, source.scans.Load())

		source.damagedRow = 100_001
		_, err = p.Eval(t.Context(), source)
		require.ErrorContains(t, err, "damaged")
	}
}
