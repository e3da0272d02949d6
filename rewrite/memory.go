package rewrite

import (
	"runtime"
	"slices"

	"github.com/segpurge/segpurge/segment"
)

const (
	// compressorMemory covers a core's deflate tables and buffers, and the part-filled pages of its arenas.
	compressorMemory = 16 << 20
	idSize           = 4
	// Filtering a JSON index and building a star-tree use the heap, which the collector lets grow to twice what is live.
	jsonIndexCopies       = 4
	starTreeBytesPerValue = 32
)

// workingMemory estimates the bytes that rewriting a column needs beside the old one.
func workingMemory(c *segment.ColumnInfo, docs int) int64 {
	ids := 0
	for kind, each := range map[segment.IndexKind]int{segment.Dictionary: 1, segment.Inverted: 1, segment.Range: 2} {
		if c.Has(kind) {
			ids += each * c.Entries
		}
	}
	if c.HasDictionary {
		ids += 2*c.Cardinality + min(c.Entries-docs, docs)
	}
	return c.Size() + jsonIndexCopies*c.Indexes[segment.JSON] + idSize*int64(max(ids, 0))
}

// PeakMemory estimates the most bytes that opening the segment and rewriting it with Options.Consume hold at once.
func PeakMemory(m *segment.Metadata) int64 {
	working := make([]int64, len(m.Columns))
	for i := range m.Columns {
		working[i] = workingMemory(&m.Columns[i], m.Docs) + compressorMemory
	}
	slices.Sort(working)
	peak := m.Memory() + 2*idSize*int64(m.Docs)
	for _, tree := range m.StarTrees {
		peak += starTreeBytesPerValue * int64(m.Docs) * int64(len(tree.Dimensions)+len(tree.Aggregations)) / int64(len(m.StarTrees))
	}
	for _, bytes := range working[max(len(working)-runtime.GOMAXPROCS(0), 0):] {
		peak += bytes
	}
	return peak
}
