package rewrite

import (
	"math"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// checkPoints makes sure that servers can rebuild an H3 index. Under continueOnError, ingestion lets through values
// that are not points, on which a rebuild fails; the metadata shows only those that are empty.
func (c *change) checkPoints(old *segment.Column) error {
	return old.Scan(nil, func(block *segment.Block) error {
		for _, doc := range within(c.kept, block.First, block.End) {
			if first, end := block.Row(int(doc)); end != first+1 || !isPoint(block.Value(first)) {
				return old.Wrap(fault.Unsupported("servers cannot rebuild the %s, as doc %d is not a point; %s", segment.H3, doc, rebuildRemedy))
			}
		}
		return nil
	})
}

// isPoint knows Pinot's form: a type byte, whose top bit marks geography, and two DOUBLE coordinates.
func isPoint(value []byte) bool {
	finite := func(coordinate []byte) bool { return math.Abs(stored.Float64(coordinate)) <= math.MaxFloat64 }
	return len(value) == 17 && value[0]&0x7F == 0 && finite(value[1:9]) && finite(value[9:])
}
