package rewrite

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/startree"
	"github.com/segpurge/segpurge/segment/stored"
)

// buildStarTrees reads the new columns, so nothing of a dropped row can reach an aggregate.
func (j *job) buildStarTrees(ctx context.Context, trees []startree.Tree) error {
	built, err := startree.Build(ctx, trees, startree.Source{Docs: j.docs, DictIDs: j.dimension, Values: j.metric})
	if errors.Is(err, startree.ErrFailedCheck) {
		err = fmt.Errorf("%w: %w", segment.ErrFailedCheck, err)
	}
	if err != nil {
		return fmt.Errorf("segment %s: %w", j.old.Name, err)
	}
	return j.writer.SetStarTrees(built)
}

func (j *job) dimension(name string) ([]uint32, int, error) {
	c, err := j.writer.Retained(name)
	if err != nil || !c.HasDictionary || c.MultiValue {
		return nil, 0, fault.Corrupt("star-tree dimension %s is not a single-value column with a dictionary", name)
	}
	ids, err := c.AllIDs(nil)
	return ids.IDs, c.Cardinality, err
}

func (j *job) metric(name string) (startree.Values, error) {
	c, err := j.writer.Retained(name)
	if err != nil {
		return startree.Values{}, fault.Corrupt("a star-tree aggregates %s, which is not a column", name)
	}
	var values startree.Values
	if c.MultiValue {
		values.Starts = make([]uint32, 1, j.docs+1)
	}
	if isNumber(c.Type) {
		values.Numbers = make([]float64, 0, c.Entries)
	}
	err = c.Scan(nil, func(block *segment.Block) error {
		for i := 1; i < len(block.Rows); i++ {
			values.Starts = append(values.Starts, values.Starts[block.First]+block.Rows[i])
		}
		for i := 0; values.Numbers != nil && i < block.Len(); i++ {
			values.Numbers = append(values.Numbers, asFloat(c.Type, block.Value(i)))
		}
		return nil
	})
	return values, err
}

func isNumber(t stored.Type) bool { return t.Width() > 0 || t == stored.BigDecimal }

// asFloat is the nearest DOUBLE, which is what Pinot aggregates.
func asFloat(t stored.Type, value []byte) float64 {
	switch t {
	case stored.Float, stored.Double:
		return stored.Float64(value)
	case stored.BigDecimal:
		nearest, _ := strconv.ParseFloat(string(t.AppendText(nil, value)), 64) // Out of range, it is an infinity, as in Java.
		return nearest
	}
	return float64(stored.Int64(value))
}
