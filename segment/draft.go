package segment

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/rangeindex"
)

// Workspace is the memory in which one goroutine writes one column after another. The zero value is ready.
type Workspace struct {
	// Out holds a draft's bytes until Writer.Add returns. Scratch holds the rest until Writer.Add starts.
	Out, Scratch arena.Arena
}

// Reset makes room for the next column.
func (w *Workspace) Reset() {
	w.Out.Reset()
	w.Scratch.Reset()
}

// Free returns the memory to the system.
func (w *Workspace) Free() {
	w.Out.Free()
	w.Scratch.Free()
}

// Draft is a new column that has not been checked.
type Draft struct {
	info      ColumnInfo
	docs      int
	payloads  map[IndexKind][]byte
	originals map[IndexKind]archive.Original
}

// Replaces names the column that the draft was made from, so that what it left as it was need not be deflated again.
func (d *Draft) Replaces(old *Column) { d.originals = old.originals }

// SetNulls adds a null vector, unless there are no nulls.
func (d *Draft) SetNulls(docs *roaring.Bitmap) {
	if docs != nil && !docs.IsEmpty() {
		var memory arena.Arena
		defer memory.Free()
		all := arena.Make[uint32](&memory, int(docs.GetCardinality()))
		docs.ManyIterator().NextMany(all)
		d.payloads[NullVector] = docset.Append(nil, all)
	}
}

// SetJSONIndex adds a JSON index.
func (d *Draft) SetJSONIndex(payload []byte) { d.payloads[JSON] = payload }

// DraftRaw makes a column of a finished raw or CLP forward index, which it reads in full for the bounds and the other
// indexes. Counting distinct values would cost more than all the rest, so info.Cardinality is only lowered to the
// number of values; servers take it as an estimate.
func (w *Workspace) DraftRaw(info ColumnInfo, encoding Encoding, docs int, forwardIndex []byte) (*Draft, error) {
	info.HasDictionary, info.longestValue = false, 0
	d := &Draft{docs: docs, payloads: map[IndexKind][]byte{Forward: forwardIndex}}
	c, err := openColumn("being written", info, docs, d.payloads)
	if err != nil {
		return nil, err
	}
	s := survey{statistics: true, numbers: encoding.RangeVersion != 0}
	var filter *bloom.Filter
	if encoding.Bloom.Words > 0 {
		filter = bloom.New(encoding.Bloom, info.Type)
		s.each = filter.Add
	}
	if err := s.run(c, &w.Scratch); err != nil {
		return nil, err
	}
	if filter != nil {
		d.payloads[Bloom] = filter.Bytes()
	}
	if s.numbers && s.entries > 0 {
		d.payloads[Range] = rangeindex.Build(encoding.RangeVersion, s.found, &w.Out, &w.Scratch)
	}
	info.Min, info.Max, info.Sorted, info.Entries, info.longestRow = s.min, s.max, s.sorted, s.entries, s.longestRow
	if info.Cardinality >= 0 {
		info.Cardinality = min(info.Cardinality, s.entries)
		info.bits = bitpack.Width(info.Cardinality - 1)
	}
	d.info = info
	return d, nil
}
