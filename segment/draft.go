package segment

import (
	"bytes"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/rangeindex"
	"github.com/segpurge/segpurge/segment/stored"
)

// Workspace is the memory in which one goroutine writes one column after another. The zero value is ready.
type Workspace struct {
	// Out holds a draft's bytes until Writer.Add returns. Scratch holds the rest until Writer.Add starts.
	Out, Scratch arena.Arena
}

// Free returns the memory to the system.
func (w *Workspace) Free() {
	w.Out.Free()
	w.Scratch.Free()
}

// Draft is a new column that has not been checked.
type Draft struct {
	info     ColumnInfo
	docs     int
	payloads map[IndexKind][]byte
}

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

// DraftIDs encodes at least one row as ids into sorted values. Values that no row holds are left out, and ids is
// renumbered in place to suit.
func (w *Workspace) DraftIDs(info ColumnInfo, encoding Encoding, values stored.Values, ids forward.IDs) (*Draft, error) {
	values = w.compact(values, ids.IDs)
	count := values.Len()
	info.HasDictionary, info.Cardinality, info.bits = true, count, bitpack.Width(count-1)
	info.Entries, info.longestRow = len(ids.IDs), longestRow(ids.Rows)
	info.Min, info.Max = cloneValue(values.At(0)), cloneValue(values.At(count-1))
	info.Sorted = encoding.Storage == SortedIDs && ids.Rows == nil && slices.IsSorted(ids.IDs)
	info.longestValue = dictionary.Longest(&values, info.Type)

	d := &Draft{info: info, docs: ids.Docs(), payloads: map[IndexKind][]byte{}}
	varLength := info.Type.Width() == 0 && encoding.VarLengthDictionary || dictionary.NeedsVarLength(&values, info.Type, info.longestValue)
	room := w.Out.Bytes(dictionary.MaxSize(&values, info.longestValue, varLength))[:0]
	if varLength {
		d.payloads[Dictionary] = dictionary.AppendVarLength(room, &values)
	} else {
		d.payloads[Dictionary] = dictionary.AppendFixed(room, &values, info.longestValue)
	}
	if encoding.Storage != NoForward {
		d.payloads[Forward] = w.encodeForward(&info, encoding.Storage, ids)
	}
	if encoding.Inverted || encoding.Storage == NoForward {
		postings := inverted.Group(ids.IDs, ids.Rows, count, &w.Scratch)
		d.payloads[Inverted] = inverted.Append(w.Out.Bytes(postings.MaxSize(d.docs))[:0], count, postings.Docs)
	}
	if encoding.RangeVersion != 0 {
		d.payloads[Range] = rangeindex.Build(encoding.RangeVersion, idNumbers(ids, &w.Scratch), &w.Out, &w.Scratch)
	}
	if encoding.Bloom.Words > 0 {
		filter := bloom.New(encoding.Bloom, info.Type)
		for id := range count {
			filter.Add(values.At(id))
		}
		d.payloads[Bloom] = filter.Bytes()
	}
	if len(d.payloads[Inverted]) > math.MaxUint32 || varLength && len(d.payloads[Dictionary]) > math.MaxInt32 {
		return nil, fault.Unsupported("a dictionary or inverted index too large for its offsets")
	}
	return d, nil
}

// cloneValue never returns nil, which would mean no value.
func cloneValue(value []byte) []byte { return append([]byte{}, value...) }

func longestRow(rows []uint32) int {
	var longest uint32
	for i := 1; i < len(rows); i++ {
		longest = max(longest, rows[i]-rows[i-1])
	}
	return int(longest)
}

// used has a 1 for each id that a row holds, and a 0 for each other.
func used(ids []uint32, count int, scratch *arena.Arena) []byte {
	marks := scratch.Bytes(count)
	clear(marks)
	// In most columns every id has shown up long before the end.
	for batch := range slices.Chunk(ids, max(blockDocs, count)) {
		for _, id := range batch {
			marks[id] = 1
		}
		if bytes.IndexByte(marks, 0) < 0 {
			break
		}
	}
	return marks
}

// compact filters the values and never sorts them again, which keeps Pinot's own order.
func (w *Workspace) compact(values stored.Values, ids []uint32) stored.Values {
	marks := used(ids, values.Len(), &w.Scratch)
	if bytes.IndexByte(marks, 0) < 0 {
		return values
	}
	kept := stored.Values{Data: w.Scratch.Bytes(len(values.Data))[:0], Width: values.Width, Padded: values.Padded}
	if kept.Width == 0 {
		kept.Offsets = arena.Make[uint32](&w.Scratch, len(marks)+1)[:0]
	}
	values.Padded = false // Padding is copied along.
	renumbered, next := arena.Make[uint32](&w.Scratch, len(marks)), uint32(0)
	for id, mark := range marks {
		renumbered[id] = next
		if mark == 1 {
			kept.Append(values.At(id))
			next++
		}
	}
	for i, id := range ids {
		ids[i] = renumbered[id]
	}
	return kept
}

func (w *Workspace) encodeForward(info *ColumnInfo, storage Storage, ids forward.IDs) []byte {
	switch {
	case info.Sorted:
		return forward.AppendSorted(w.Out.Bytes(forward.SortedEntrySize * info.Cardinality)[:0], ids.IDs)
	case ids.Rows == nil:
		return bitpack.Append(w.Out.Bytes(bitpack.Size(len(ids.IDs), info.bits) + bitpack.Slack)[:0], ids.IDs, info.bits)
	case storage == EntryIDs:
		return forward.AppendEntries(nil, ids, info.bits)
	}
	return forward.AppendMulti(w.Out.Bytes(forward.MultiSize(ids, info.bits))[:0], ids, info.bits)
}

func idNumbers(ids forward.IDs, scratch *arena.Arena) rangeindex.Numbers {
	ranks := arena.Make[int64](scratch, len(ids.IDs))
	for i, id := range ids.IDs {
		ranks[i] = int64(id)
	}
	return rangeindex.Numbers{Type: stored.Int, Ranks: ranks, Rows: ids.Rows}
}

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
