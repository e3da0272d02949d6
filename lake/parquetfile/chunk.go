package parquetfile

import (
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Longer bounds are left out of the footer and of the column index.
const (
	maxChunkBoundBytes = 4096
	maxPageBoundBytes  = 256
)

// newPage is a data page on its way into the new file.
type newPage struct {
	storedPage
	summary summary
	rows    int
	// splitsRow says that the page opens inside a row, which a page index cannot express.
	splitsRow bool
}

// pageIndex is a chunk's encoded offset index and column index. Either may be nil.
type pageIndex struct{ offsets, bounds []byte }

// writtenChunk is what remains to be written once a chunk's pages are.
type writtenChunk struct {
	meta    chunkMeta
	summary summary
	index   pageIndex
	bloom   []byte
}

func (w *rewriter) writePages(leaf *node, codec format.CompressionCodec, dictionary *storedPage, pages []newPage, index bool) writtenChunk {
	chunk := writtenChunk{meta: chunkMeta{
		Type: leaf.Type.V, Path: leaf.path, Codec: codec, Encodings: []format.Encoding{format.RLE},
	}}
	meta := &chunk.meta
	if dictionary != nil {
		meta.DictionaryOffset = w.offset
		w.writePage(meta, dictionary)
	}
	meta.DataOffset = w.offset
	var offsets format.OffsetIndex
	var row int64
	for i := range pages {
		start := w.offset
		w.writePage(meta, &pages[i].storedPage)
		offsets.PageLocations = append(offsets.PageLocations,
			format.PageLocation{Offset: start, CompressedPageSize: int32(w.offset - start), FirstRowIndex: row})
		row += int64(pages[i].rows)
		chunk.summary.merge(leaf.order, pages[i].summary)
		index = index && !pages[i].splitsRow
	}
	meta.Values = chunk.summary.slots
	ordered := leaf.order != unordered && leaf.order != julian &&
		(leaf.column >= len(w.footer.ColumnOrders) || w.footer.ColumnOrders[leaf.column].TypeDefined.Valid)
	meta.Statistics.Set(chunk.summary.statistics(leaf, ordered))
	if index {
		chunk.index.offsets = marshal(&offsets)
	}
	if index && ordered {
		chunk.index.bounds = columnIndex(leaf.order, pages)
	}
	return chunk
}

func (w *rewriter) writePage(meta *chunkMeta, p *storedPage) {
	header := marshal(&p.pageHeader)
	w.write(header)
	w.write(p.body)
	meta.Bytes += int64(len(header)) + int64(p.Bytes)
	meta.CompressedBytes += int64(len(header) + len(p.body))
	if !slices.Contains(meta.Encodings, p.encoding()) {
		meta.Encodings = append(meta.Encodings, p.encoding())
	}
	at := slices.IndexFunc(meta.PageCounts, func(c format.PageEncodingStats) bool {
		return c.PageType == p.Type && c.Encoding == p.encoding()
	})
	if at < 0 {
		at = len(meta.PageCounts)
		meta.PageCounts = append(meta.PageCounts, format.PageEncodingStats{PageType: p.Type, Encoding: p.encoding()})
	}
	meta.PageCounts[at].Count++
}

// statistics gives no bounds beside a NaN, as some readers sort it above every number and would skip it.
func (s *summary) statistics(leaf *node, ordered bool) statistics {
	stats := statistics{Nulls: thrift.New(s.nulls)}
	if !ordered || s.min == nil || s.nans > 0 || len(s.min)+len(s.max) > maxChunkBoundBytes {
		return stats
	}
	stats.Min, stats.Max = thrift.New(s.min), thrift.New(s.max)
	stats.MinExact, stats.MaxExact = thrift.New(true), thrift.New(true)
	if leaf.order == signed {
		stats.SignedMin, stats.SignedMax = stats.Min, stats.Max
	}
	return stats
}

func columnIndex(o order, pages []newPage) []byte {
	var index format.ColumnIndex
	rising, falling := true, true
	var previous *summary
	for i := range pages {
		s := &pages[i].summary
		if s.nans > 0 || max(len(s.min), len(s.max)) > maxPageBoundBytes {
			return nil
		}
		index.NullPages = append(index.NullPages, s.min == nil)
		index.NullCounts = append(index.NullCounts, s.nulls)
		index.MinValues, index.MaxValues = append(index.MinValues, s.min), append(index.MaxValues, s.max)
		if s.min == nil {
			continue
		}
		if previous != nil {
			low, high := o.compare(previous.min, s.min), o.compare(previous.max, s.max)
			rising, falling = rising && low <= 0 && high <= 0, falling && low >= 0 && high >= 0
		}
		previous = s
	}
	// Bounds that are equal as floats may differ in the sign of zero.
	switch {
	case o == floating:
	case rising:
		index.BoundaryOrder = format.Ascending
	case falling:
		index.BoundaryOrder = format.Descending
	}
	return marshal(&index)
}
