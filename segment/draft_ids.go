package segment

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/rangeindex"
	"github.com/segpurge/segpurge/segment/stored"
)

// DraftKept makes the column of the given number of docs that the runs pick from one that has a dictionary.
func (w *Workspace) DraftKept(old *Column, runs []bitpack.Run, docs int) (*Draft, error) {
	packed := old.Packed()
	if packed == nil {
		ids, err := old.AllIDs(&w.Scratch)
		if err != nil {
			return nil, err
		}
		draft, err := w.DraftIDs(old.ColumnInfo, old.Encoding, old.dictionary, ids.Keep(runs))
		return draft, old.Wrap(err)
	}
	draft, err := w.draftPacked(old, packed.Keep(runs, docs, &w.Out), docs)
	return draft, old.Wrap(err)
}

// draftPacked unpacks the kept ids only if they must be renumbered, or an index is built from them.
func (w *Workspace) draftPacked(old *Column, kept *forward.Packed, docs int) (*Draft, error) {
	if !old.wantsAllIDs() && old.bits == bitpack.Width(old.Cardinality-1) {
		marks, err := used(kept, docs, old.Cardinality, &w.Scratch)
		if err != nil {
			return nil, err
		}
		if bytes.IndexByte(marks, 0) < 0 {
			draft, err := w.draftDictionary(old.ColumnInfo, old.Encoding, old.dictionary, marks)
			if err == nil {
				draft.docs, draft.info.Entries, draft.info.longestRow, draft.payloads[Forward] = docs, docs, 0, kept.Bytes()
			}
			return draft, cmp.Or(err, kept.Check())
		}
	}
	ids := forward.IDs{IDs: arena.Make[uint32](&w.Scratch, docs)}
	if err := kept.Read(&ids, 0, docs); err != nil {
		return nil, err
	}
	return w.DraftIDs(old.ColumnInfo, old.Encoding, old.dictionary, ids)
}

// DraftIDs encodes at least one row as ids into sorted values. Values that no row holds are left out, and ids is
// renumbered in place to suit.
func (w *Workspace) DraftIDs(info ColumnInfo, encoding Encoding, values stored.Values, ids forward.IDs) (*Draft, error) {
	marks, err := used(forward.IDs{IDs: ids.IDs}, len(ids.IDs), values.Len(), &w.Scratch)
	if err != nil {
		return nil, err
	}
	info.Entries, info.longestRow = len(ids.IDs), longestRow(ids.Rows)
	info.Sorted = encoding.Storage == SortedIDs && ids.Rows == nil && slices.IsSorted(ids.IDs)
	d, err := w.draftDictionary(info, encoding, values, marks)
	if err != nil {
		return nil, err
	}
	count := d.info.Cardinality
	if count < len(marks) {
		renumber(ids.IDs, marks, &w.Scratch)
	}
	if d.docs = ids.Docs(); encoding.Storage != NoForward {
		d.payloads[Forward] = w.encodeForward(&d.info, encoding.Storage, ids)
	}
	if encoding.Inverted || encoding.Storage == NoForward {
		postings := inverted.Group(ids.IDs, ids.Rows, count, &w.Scratch)
		d.payloads[Inverted] = inverted.Append(w.Out.Bytes(postings.MaxSize(d.docs))[:0], count, postings.Docs)
	}
	if encoding.RangeVersion != 0 {
		d.payloads[Range] = rangeindex.Build(encoding.RangeVersion, idNumbers(ids, &w.Scratch), &w.Out, &w.Scratch)
	}
	if len(d.payloads[Inverted]) > math.MaxUint32 {
		return nil, fault.Unsupported("an inverted index too large for its offsets")
	}
	return d, nil
}

// draftDictionary starts a draft with all that follows from its distinct values, which are the marked ones.
func (w *Workspace) draftDictionary(info ColumnInfo, encoding Encoding, values stored.Values, marks []byte) (*Draft, error) {
	isNumber := info.Type.Width() > 0
	if isNumber {
		values = marked(values, marks, &w.Out)
	} else if bytes.IndexByte(marks, 0) >= 0 {
		values = marked(values, marks, &w.Scratch)
	}
	count := values.Len()
	info.HasDictionary, info.Cardinality, info.bits = true, count, bitpack.Width(count-1)
	info.Min, info.Max = cloneValue(values.At(0)), cloneValue(values.At(count-1))
	info.longestValue = dictionary.Longest(&values, info.Type)

	d := &Draft{info: info, payloads: map[IndexKind][]byte{}}
	varLength := !isNumber && encoding.VarLengthDictionary || dictionary.NeedsVarLength(&values, info.Type, info.longestValue)
	switch size := dictionary.MaxSize(&values, info.longestValue, varLength); {
	case isNumber:
		d.payloads[Dictionary] = values.Data
	case varLength:
		d.payloads[Dictionary] = dictionary.AppendVarLength(w.Out.Bytes(size)[:0], &values)
	default:
		d.payloads[Dictionary] = dictionary.AppendFixed(w.Out.Bytes(size)[:0], &values, info.longestValue)
	}
	if varLength && len(d.payloads[Dictionary]) > math.MaxInt32 {
		return nil, fault.Unsupported("a dictionary too large for its offsets")
	}
	if encoding.Bloom.Words > 0 {
		filter := bloom.New(encoding.Bloom, info.Type)
		for id := range count {
			filter.Add(values.At(id))
		}
		d.payloads[Bloom] = filter.Bytes()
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

// used has a 1 for each of count ids that the single-value docs hold, and a 0 for each other.
func used(ids forward.Reader, docs, count int, scratch *arena.Arena) ([]byte, error) {
	marks := scratch.Bytes(count)
	clear(marks)
	block := forward.IDs{IDs: arena.Make[uint32](scratch, min(docs, blockDocs))}
	// In most columns every id has shown up long before the end.
	for first, unseen := 0, 0; first < docs; first += blockDocs {
		if err := ids.Read(&block, first, min(first+blockDocs, docs)); err != nil {
			return nil, err
		}
		for _, id := range block.IDs {
			marks[id] = 1
		}
		seen := bytes.IndexByte(marks[unseen:], 0)
		if seen < 0 {
			break
		}
		unseen += seen
	}
	return marks, nil
}

// marked copies the values that have a mark. It never sorts them again, which keeps Pinot's own order.
func marked(values stored.Values, marks []byte, memory *arena.Arena) stored.Values {
	kept := stored.Values{Data: memory.Bytes(len(values.Data))[:0], Width: values.Width, Padded: values.Padded}
	if kept.Width == 0 {
		kept.Offsets = arena.Make[uint32](memory, len(marks)+1)[:0]
	}
	first := 0
	for run := range bytes.SplitSeq(marks, []byte{0}) {
		kept.AppendFrom(&values, first, first+len(run))
		first += len(run) + 1
	}
	return kept
}

// renumber closes the gaps that unmarked ids leave.
func renumber(ids []uint32, marks []byte, scratch *arena.Arena) {
	renumbered, next := arena.Make[uint32](scratch, len(marks)), uint32(0)
	for id, mark := range marks {
		renumbered[id], next = next, next+uint32(mark)
	}
	for i, id := range ids {
		ids[i] = renumbered[id]
	}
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
