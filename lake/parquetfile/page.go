package parquetfile

import (
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/parquet-go/parquet-go/format"
)

// plainDictionary is the older name of both dictionary encodings, which Spark still writes.
const plainDictionary format.Encoding = 2

// storedPage is a page as it lies in the file.
type storedPage struct {
	pageHeader
	body []byte
}

func (h *pageHeader) encoding() format.Encoding {
	switch h.Type {
	case format.DictionaryPage:
		return h.Dictionary.V.Encoding
	case format.DataPageV2:
		return h.V2.V.Encoding
	}
	return h.V1.V.Encoding
}

func (h *pageHeader) count() int {
	switch h.Type {
	case format.DictionaryPage:
		return int(h.Dictionary.V.NumValues)
	case format.DataPageV2:
		return int(h.V2.V.Values)
	}
	return int(h.V1.V.Values)
}

func (h *pageHeader) indexed() bool {
	return h.encoding() == format.RLEDictionary || h.encoding() == plainDictionary
}

// page is a decoded data page. It has a slot for each value, null or empty list.
type page struct {
	slots int
	// rep is empty outside lists, and def if every slot has a value.
	rep, def []int32
	// The values are ids in the dictionary if indexed is set, and otherwise plain.
	indexed bool
	ids     []int32
	plain   *values
	// highestID is set only by decoding.
	highestID int32
}

func (p *page) valueCount() int {
	if p.indexed {
		return len(p.ids)
	}
	return p.plain.len()
}

// rows counts the rows that start in the page.
func (p *page) rows() int {
	if len(p.rep) == 0 {
		return p.slots
	}
	return countOf(p.rep, 0)
}

func countOf(levels []int32, level int32) int {
	count := 0
	for _, l := range levels {
		if l == level {
			count++
		}
	}
	return count
}

// chunkReader decodes one column of one row group. What it returns is valid until its next call, and its dictionary
// until it is released.
type chunkReader struct {
	leaf  *node
	codec format.CompressionCodec
	rows  int
	// pages are the data pages.
	pages      []storedPage
	stored     *storedPage
	dictionary values

	raw, dictionaryBytes, pageBytes []byte
	page                            page
	view, owned                     values
}

var chunkReaders = sync.Pool{New: func() any { return new(chunkReader) }}

func (r *chunkReader) release() { chunkReaders.Put(r) }

// openChunk reads a chunk, and decodes its dictionary.
func (f *File) openChunk(group *rowGroup, leaf *node) (*chunkReader, error) {
	meta := &group.Chunks[leaf.column].Meta
	r := chunkReaders.Get().(*chunkReader)
	r.leaf, r.codec, r.rows, r.pages, r.stored = leaf, meta.Codec, int(group.Rows), r.pages[:0], nil
	r.dictionary.reset(leaf.width)
	var err error
	if r.raw, err = f.readAt(r.raw, meta.start(), meta.CompressedBytes); err == nil {
		err = r.split(meta.Values)
	}
	if err == nil && r.stored != nil {
		err = r.decodeDictionary()
	}
	if err != nil {
		r.release()
		return nil, fmt.Errorf("column %s: %w", leaf, err)
	}
	return r, nil
}

func (r *chunkReader) split(slots int64) error {
	for rest := r.raw; slots > 0; {
		var p storedPage
		n, err := unmarshal(rest, &p.pageHeader, "page header")
		switch {
		case err != nil:
			return err
		case p.CompressedBytes < 0 || int(p.CompressedBytes) > len(rest)-n || p.Bytes < 0 || p.count() < 0:
			return damaged("a page lies outside its column")
		case p.Bytes > MaxPageBytes:
			return tooLarge("page's size", int64(p.Bytes), MaxPageBytes)
		case p.count() > MaxPageValues:
			return tooLarge("page's value count", int64(p.count()), MaxPageValues)
		}
		p.body, rest = rest[n:n+int(p.CompressedBytes)], rest[n+int(p.CompressedBytes):]
		if p.CRC.Valid && uint32(p.CRC.V) != crc32.ChecksumIEEE(p.body) {
			return damaged("a page fails its checksum")
		}
		switch {
		case p.Type == format.DictionaryPage && p.Dictionary.Valid && r.stored == nil && len(r.pages) == 0:
			r.stored = &p
		case p.Type == format.DataPage && p.V1.Valid, p.Type == format.DataPageV2 && p.V2.Valid:
			if slots -= int64(p.count()); slots < 0 {
				return damaged("its pages hold more values than it declares")
			}
			if p.count() > 0 {
				r.pages = append(r.pages, p)
			}
		default:
			return damaged("it has an unexpected page of type %d", int(p.Type))
		}
	}
	return nil
}

func (r *chunkReader) decodeDictionary() error {
	if encoding := r.stored.encoding(); (encoding != format.Plain && encoding != plainDictionary) ||
		r.leaf.Type.V == format.Boolean {
		return unsupported("a %s dictionary in encoding %s", r.leaf.Type.V, encoding)
	}
	r.dictionaryBytes = resize(r.dictionaryBytes, int(r.stored.Bytes))
	if r.stored.count() > 0 {
		if err := decompress(r.codec, r.dictionaryBytes, r.stored.body); err != nil {
			return err
		}
	}
	return r.dictionary.viewPlain(r.dictionaryBytes, r.leaf.width, r.stored.count())
}

// each decodes every page in turn, and passes it with the number of rows that started before it.
func (r *chunkReader) each(visit func(stored *storedPage, p *page, firstRow int) error) error {
	row := 0
	for i := range r.pages {
		p, err := r.decode(&r.pages[i])
		if err != nil {
			return fmt.Errorf("column %s: %w", r.leaf, err)
		}
		rows := p.rows()
		if row+rows > r.rows || (row == 0 && len(p.rep) > 0 && p.rep[0] != 0) {
			return damaged("column %s does not have its row group's rows", r.leaf)
		}
		if err := visit(&r.pages[i], p, row); err != nil {
			return err
		}
		row += rows
	}
	if row != r.rows {
		return damaged("column %s has %d rows of its row group's %d", r.leaf, row, r.rows)
	}
	return nil
}

func (r *chunkReader) decode(stored *storedPage) (*page, error) {
	rep, def, data, err := r.sections(stored)
	if err != nil {
		return nil, err
	}
	p, leaf := &r.page, r.leaf
	p.slots, p.indexed, p.rep, p.def = stored.count(), stored.indexed(), p.rep[:0], p.def[:0]
	if leaf.maxRep > 0 {
		if p.rep, err = decodeLevels(p.rep, rep, p.slots, leaf.maxRep, false); err != nil {
			return nil, err
		}
	}
	if leaf.maxDef > 0 {
		if p.def, err = decodeLevels(p.def, def, p.slots, leaf.maxDef, true); err != nil {
			return nil, err
		}
	}
	count := p.slots
	if len(p.def) > 0 {
		count = countOf(p.def, leaf.maxDef)
	}
	switch {
	case p.indexed:
		return p, r.decodeIDs(data, count)
	case stored.encoding() == format.Plain && leaf.Type.V != format.Boolean:
		p.plain = &r.view
		return p, r.view.viewPlain(data, leaf.width, count)
	}
	p.plain = &r.owned
	return p, r.owned.decode(data, leaf, stored.encoding(), count)
}

func (r *chunkReader) decodeIDs(data []byte, count int) (err error) {
	r.page.ids = resize(r.page.ids, count)
	if count == 0 {
		return nil
	}
	if len(data) == 0 {
		return errShortPage()
	}
	if err := decodeHybrid(r.page.ids, data[1:], int(data[0])); err != nil {
		return err
	}
	r.page.highestID, err = highestBelow(r.page.ids, r.dictionary.len(), "dictionary id")
	return err
}

// sections decompresses a page, and splits it into its levels and its values.
func (r *chunkReader) sections(stored *storedPage) (rep, def, data []byte, err error) {
	if stored.Type == format.DataPageV2 {
		return r.sectionsV2(stored)
	}
	header := stored.V1.V
	if (r.leaf.maxRep > 0 && header.RepEncoding != format.RLE) || (r.leaf.maxDef > 0 && header.DefEncoding != format.RLE) {
		return nil, nil, nil, unsupported("levels in the old BIT_PACKED encoding")
	}
	r.pageBytes = resize(r.pageBytes, int(stored.Bytes))
	data, err = r.pageBytes, decompress(r.codec, r.pageBytes, stored.body)
	if err == nil && r.leaf.maxRep > 0 {
		rep, data, err = cutSized(data)
	}
	if err == nil && r.leaf.maxDef > 0 {
		def, data, err = cutSized(data)
	}
	return rep, def, data, err
}

func (r *chunkReader) sectionsV2(stored *storedPage) (rep, def, data []byte, err error) {
	header := stored.V2.V
	levels := int(header.RepBytes) + int(header.DefBytes)
	if header.RepBytes < 0 || header.DefBytes < 0 || levels > min(len(stored.body), int(stored.Bytes)) {
		return nil, nil, nil, errShortPage()
	}
	rep, def, data = stored.body[:header.RepBytes], stored.body[header.RepBytes:levels], stored.body[levels:]
	if len(data) == 0 || (header.Compressed.Valid && !header.Compressed.V) {
		return rep, def, data, nil
	}
	r.pageBytes = resize(r.pageBytes, int(stored.Bytes)-levels)
	return rep, def, r.pageBytes, decompress(r.codec, r.pageBytes, data)
}
