package parquetfile

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageEncoder encodes one chunk's pages, whose bodies last until it is released.
type pageEncoder struct {
	leaf  *node
	codec format.CompressionCodec

	page                               page
	plain                              values
	content, ids, compressed, finished []byte
}

var pageEncoders = sync.Pool{New: func() any { return new(pageEncoder) }}

func newPageEncoder(leaf *node, codec format.CompressionCodec) *pageEncoder {
	e := pageEncoders.Get().(*pageEncoder)
	e.leaf, e.codec, e.finished = leaf, codec, e.finished[:0]
	return e
}

func (e *pageEncoder) release() { pageEncoders.Put(e) }

// emptyPage returns a page to fill, which lasts until the next call.
func (e *pageEncoder) emptyPage(indexed bool) *page {
	e.plain.reset(e.leaf.width)
	e.page = page{indexed: indexed, rep: e.page.rep[:0], def: e.page.def[:0], ids: e.page.ids[:0], plain: &e.plain}
	return &e.page
}

// encode writes p as a page of the same version as the one whose header is given.
func (e *pageEncoder) encode(header pageHeader, p *page, encoding format.Encoding) (storedPage, error) {
	v2 := header.Type == format.DataPageV2
	e.content = e.content[:0]
	repBytes, err := e.appendLevels(p.rep, p.slots, e.leaf.maxRep, !v2)
	if err != nil {
		return storedPage{}, err
	}
	defBytes, err := e.appendLevels(p.def, p.slots, e.leaf.maxDef, !v2)
	if err != nil {
		return storedPage{}, err
	}
	var data []byte
	if p.indexed {
		data, err = e.encodeIDs(p.ids)
	} else {
		data, err = p.plain.encode(e.leaf.Type.V, encoding)
	}
	if err != nil {
		return storedPage{}, err
	}
	if !v2 {
		header.V1.Set(pageHeaderV1{Values: int32(p.slots), Encoding: encoding, DefEncoding: format.RLE, RepEncoding: format.RLE})
		e.content = append(e.content, data...)
		return e.finish(header, nil, e.content)
	}
	header.V2.Set(pageHeaderV2{
		Values: int32(p.slots), Nulls: int32(p.slots - p.valueCount()), Rows: int32(p.rows()), Encoding: encoding,
		RepBytes: repBytes, DefBytes: defBytes, Compressed: thrift.New(e.codec != format.Uncompressed),
	})
	return e.finish(header, e.content, data)
}

func (e *pageEncoder) appendLevels(levels []int32, count int, highest int32, sized bool) (int32, error) {
	if highest == 0 {
		return 0, nil
	}
	encoded, err := appendLevels(nil, levels, count, highest)
	if sized {
		e.content = appendSize(e.content, len(encoded))
	}
	e.content = append(e.content, encoded...)
	return int32(len(encoded)), err
}

func appendSize(dst []byte, size int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(size))
}

// encodeIDs packs ids in one pass where runs are rare, which is several times faster than looking for them.
func (e *pageEncoder) encodeIDs(ids []int32) (_ []byte, err error) {
	const group, groupsPerRun = 8, 63
	var all int32
	runs := 0
	for i, id := range ids {
		if all |= id; i%group == group-1 && id == ids[i-1] && id == ids[i-group+1] {
			runs++
		}
	}
	if all == 0 || runs*group*32 > len(ids) {
		e.ids, err = new(rle.DictionaryEncoding).EncodeInt32(e.ids, ids)
		return e.ids, err
	}
	width := bits.Len32(uint32(all))
	out := append(e.ids[:0], byte(width))
	for run := range slices.Chunk(ids, group*groupsPerRun) {
		groups := (len(run) + group - 1) / group
		run = append(run, make([]int32, groups*group-len(run))...)
		out = append(out, byte(groups<<1|1))
		start := len(out)
		out = append(out, make([]byte, groups*width+padding)...)
		bitpack.Pack(out[start:], run, uint(width))
		out = out[:start+groups*width]
	}
	e.ids = out
	return out, nil
}

func (e *pageEncoder) encodeDictionary(header pageHeader, entries *values) (storedPage, error) {
	header.Dictionary.V.NumValues, header.Dictionary.V.IsSorted = int32(entries.len()), false
	return e.finish(header, nil, entries.data)
}

// finish makes a body of the levels as they are and the data compressed.
func (e *pageEncoder) finish(header pageHeader, levels, data []byte) (_ storedPage, err error) {
	if e.compressed, err = compress(e.codec, e.compressed, data); err != nil {
		return storedPage{}, err
	}
	start := len(e.finished)
	e.finished = append(append(e.finished, levels...), e.compressed...)
	body := e.finished[start:]
	header.Bytes, header.CompressedBytes = int32(len(levels)+len(data)), int32(len(body))
	if header.CRC.Valid {
		header.CRC.V = int32(crc32.ChecksumIEEE(body))
	}
	return storedPage{pageHeader: header, body: body}, nil
}
