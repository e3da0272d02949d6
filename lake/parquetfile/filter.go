package parquetfile

import (
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"
)

// chunkFilter removes rows from one chunk.
type chunkFilter struct {
	reader  *chunkReader
	encoder *pageEncoder
	// dropped are the rows to remove, in rising order.
	dropped []int32
	// used marks the dictionary entries that surviving rows refer to.
	used  []bool
	bloom bloom.SplitBlockFilter
	pages []newPage
	// indexed are the pages whose encoding waits until the dictionary is known.
	indexed []indexedPage

	bloomHeader *format.BloomFilterHeader
	// dictionary is nil if no page is left that needs one.
	dictionary *storedPage
	err        error
}

type indexedPage struct {
	stored *storedPage
	// place is in chunkFilter.pages.
	place, firstRow int
	changed         bool
	highestID       int32
}

func (f *chunkFilter) run(file *File, group *rowGroup, leaf *node) (err error) {
	if f.bloomHeader, _, err = file.bloomHeader(&group.Chunks[leaf.column].Meta); err != nil {
		return err
	}
	if f.reader, err = file.openChunk(group, leaf); err != nil {
		return err
	}
	f.encoder, f.used = newPageEncoder(leaf, f.reader.codec), make([]bool, f.reader.dictionary.len())
	if f.bloomHeader != nil && leaf.Type.V != format.Boolean {
		f.bloom = make(bloom.SplitBlockFilter, f.bloomHeader.NumBytes/bloom.BlockSize)
	}
	if err := f.reader.each(f.filterPage); err != nil {
		return err
	}
	f.dictionary, err = f.compactDictionary()
	return err
}

func (f *chunkFilter) release() {
	if f.reader != nil {
		f.reader.release()
		f.encoder.release()
	}
}

func (w *rewriter) writeFiltered(f *chunkFilter, old *columnChunk) (writtenChunk, error) {
	defer f.release()
	if f.err != nil {
		return writtenChunk{}, f.err
	}
	chunk := w.writePages(f.reader.leaf, f.reader.codec, f.dictionary, f.pages, old.OffsetIndexOffset != 0)
	if f.bloom != nil {
		chunk.bloom = append(marshal(f.bloomHeader), f.bloom.Bytes()...)
	}
	return chunk, nil
}

func (f *chunkFilter) filterPage(stored *storedPage, p *page, firstRow int) (err error) {
	kept := f.survivors(p, firstRow)
	if kept.slots == 0 {
		return nil
	}
	out := newPage{
		storedPage: *stored, rows: kept.rows(), splitsRow: len(kept.rep) > 0 && kept.rep[0] != 0,
		summary: summarize(f.reader.leaf.order, kept, &f.reader.dictionary, f.used),
	}
	switch encoding := stored.encoding(); {
	case kept.indexed && len(kept.ids) > 0:
		f.indexed = append(f.indexed, indexedPage{
			stored: stored, place: len(f.pages), firstRow: firstRow, changed: kept != p, highestID: p.highestID,
		})
	case kept.indexed:
		// Only nulls are left, and perhaps no dictionary.
		nulls := &page{slots: kept.slots, rep: kept.rep, def: kept.def, plain: &values{offsets: []uint32{0}}}
		out.storedPage, err = f.encoder.encode(stored.pageHeader, nulls, format.Plain)
	case kept != p || (encoding != format.Plain && encoding != format.ByteStreamSplit):
		// The padding of a packed encoding may hold leftovers of the page before, so it is never copied.
		out.storedPage, err = f.encoder.encode(stored.pageHeader, kept, encoding)
	}
	if !kept.indexed {
		f.addToBloom(kept.plain)
	}
	f.pages = append(f.pages, out)
	return err
}

func (f *chunkFilter) addToBloom(v *values) {
	for i := 0; f.bloom != nil && i < v.len(); i++ {
		f.bloom.Insert(xxhash.Sum64(v.at(i)))
	}
}

// survivors returns p itself if it loses no slot, and otherwise a page that lasts until the next call.
func (f *chunkFilter) survivors(p *page, firstRow int) *page {
	// A page may open with the rest of the row before.
	row, end := firstRow, firstRow+p.rows()
	if len(p.rep) > 0 && p.rep[0] != 0 {
		row--
	}
	from, _ := slices.BinarySearch(f.dropped, int32(row))
	to, _ := slices.BinarySearch(f.dropped, int32(end))
	if from == to {
		return p
	}
	kept := f.encoder.emptyPage(p.indexed)
	walk := pageWalk{page: p, present: f.reader.leaf.maxDef, row: row}
	for _, dropped := range f.dropped[from:to] {
		walk.moveTo(int(dropped), kept)
		walk.moveTo(int(dropped)+1, nil)
	}
	walk.moveTo(end, kept)
	return kept
}

// pageWalk moves through a page row by row.
type pageWalk struct {
	page             *page
	present          int32
	row, slot, value int
}

// moveTo goes on to the start of a row, and appends what it passes to into, unless that is nil.
func (w *pageWalk) moveTo(row int, into *page) {
	p, slot := w.page, w.slot
	if len(p.rep) == 0 {
		slot += row - w.row
	}
	for left := row - w.row; left > 0 && len(p.rep) > 0; left-- {
		slot++
		for slot < p.slots && p.rep[slot] != 0 {
			slot++
		}
	}
	value := w.value + slot - w.slot
	if len(p.def) > 0 {
		value = w.value + countOf(p.def[w.slot:slot], w.present)
	}
	if into != nil {
		into.slots += slot - w.slot
		if len(p.rep) > 0 {
			into.rep = append(into.rep, p.rep[w.slot:slot]...)
		}
		if len(p.def) > 0 {
			into.def = append(into.def, p.def[w.slot:slot]...)
		}
		if p.indexed {
			into.ids = append(into.ids, p.ids[w.value:value]...)
		} else {
			into.plain.addRange(p.plain, w.value, value)
		}
	}
	w.row, w.slot, w.value = row, slot, value
}

// compactDictionary writes the dictionary without its unused entries, and the pages that refer to it. The last entries
// move into the gaps, so that most pages keep their ids and need no encoding.
func (f *chunkFilter) compactDictionary() (*storedPage, error) {
	if len(f.indexed) == 0 {
		return nil, nil
	}
	old, size := &f.reader.dictionary, 0
	for _, used := range f.used {
		if used {
			size++
		}
	}
	dictionary, entries := f.reader.stored, old
	// moved has the new id of each entry from size on.
	moved := make([]int32, old.len()-size)
	if size < old.len() {
		entries = f.encoder.emptyPage(false).plain
		from, last := 0, old.len()
		for id, used := range f.used[:size] {
			if used {
				continue
			}
			last--
			for !f.used[last] {
				last--
			}
			entries.addRange(old, from, id)
			entries.addRange(old, last, last+1)
			moved[last-size], from = int32(id), id+1
		}
		entries.addRange(old, from, size)
		encoded, err := f.encoder.encodeDictionary(dictionary.pageHeader, entries)
		if err != nil {
			return nil, err
		}
		dictionary = &encoded
	}
	f.addToBloom(entries)
	return dictionary, f.encodeIndexed(int32(size), moved)
}

func (f *chunkFilter) encodeIndexed(size int32, moved []int32) error {
	for _, waiting := range f.indexed {
		if !waiting.changed && waiting.highestID < size {
			continue
		}
		p, err := f.reader.decode(waiting.stored)
		if err != nil {
			return err
		}
		kept := f.survivors(p, waiting.firstRow)
		for i, id := range kept.ids {
			if id >= size {
				kept.ids[i] = moved[id-size]
			}
		}
		f.pages[waiting.place].storedPage, err = f.encoder.encode(waiting.stored.pageHeader, kept, waiting.stored.encoding())
		if err != nil {
			return err
		}
	}
	return nil
}
