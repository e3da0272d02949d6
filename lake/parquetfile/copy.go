package parquetfile

import (
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/format"
)

const (
	copyBytes = 8 << 20
	// bloomHeaderBytes is more than a bloom filter's header takes.
	bloomHeaderBytes = 64
)

// copyChunk moves a chunk that loses no row.
func (w *rewriter) copyChunk(group *rowGroup, leaf *node) (chunk writtenChunk, err error) {
	old := &group.Chunks[leaf.column]
	start, shift := old.Meta.start(), w.offset-old.Meta.start()
	if old.Meta.CompressedBytes <= 0 {
		return chunk, damaged("column %s has no pages", leaf)
	}
	for done := int64(0); done < old.Meta.CompressedBytes; done += copyBytes {
		if w.buffer, err = w.file.readAt(w.buffer, start+done, min(copyBytes, old.Meta.CompressedBytes-done)); err != nil {
			return chunk, err
		}
		w.write(w.buffer)
	}
	chunk.meta = old.Meta
	chunk.meta.DataOffset += shift
	chunk.meta.DictionaryOffset, chunk.meta.BloomOffset, chunk.meta.BloomLength = 0, 0, 0
	if start != old.Meta.DataOffset {
		chunk.meta.DictionaryOffset = start + shift
	}
	if chunk.summary, err = w.file.summarizeChunk(group, leaf); err != nil {
		return chunk, err
	}
	if chunk.index, err = w.file.movedIndex(old, shift); err != nil {
		return chunk, err
	}
	header, size, err := w.file.bloomHeader(&old.Meta)
	if header != nil {
		chunk.bloom, err = w.file.readAt(nil, old.Meta.BloomOffset, int64(size)+int64(header.NumBytes))
	}
	return chunk, err
}

// summarizeChunk takes what the footer says if that is all there is to know, and otherwise decodes the chunk.
func (f *File) summarizeChunk(group *rowGroup, leaf *node) (summary, error) {
	meta := &group.Chunks[leaf.column].Meta
	stored := &meta.Statistics.V
	s := summary{slots: meta.Values, nulls: stored.Nulls.V}
	s.min, s.max = f.storedBounds(leaf, stored)
	if stored.Nulls.Valid && leaf.maxRep == 0 && (s.nulls == s.slots || (s.min != nil && leaf.order != floating)) {
		return s, nil
	}
	reader, err := f.openChunk(group, leaf)
	if err != nil {
		return s, err
	}
	defer reader.release()
	s = summary{}
	used := make([]bool, reader.dictionary.len())
	err = reader.each(func(_ *storedPage, p *page, _ int) error {
		s.merge(leaf.order, summarize(leaf.order, p, &reader.dictionary, used))
		return nil
	})
	return s, err
}

func (f *File) movedIndex(chunk *columnChunk, shift int64) (index pageIndex, err error) {
	if chunk.OffsetIndexOffset == 0 {
		return index, nil
	}
	if size := int64(max(chunk.OffsetIndexLength, chunk.ColumnIndexLength)); size > MaxFooterBytes {
		return index, tooLarge("page index's size", size, MaxFooterBytes)
	}
	data, err := f.readAt(nil, chunk.OffsetIndexOffset, int64(chunk.OffsetIndexLength))
	if err != nil {
		return index, err
	}
	var offsets format.OffsetIndex
	if _, err := unmarshal(data, &offsets, "offset index"); err != nil {
		return index, err
	}
	for i := range offsets.PageLocations {
		offsets.PageLocations[i].Offset += shift
	}
	index.offsets = marshal(&offsets)
	if chunk.ColumnIndexOffset != 0 {
		index.bounds, err = f.readAt(nil, chunk.ColumnIndexOffset, int64(chunk.ColumnIndexLength))
	}
	return index, err
}

// bloomHeader returns the header of a chunk's bloom filter and its size, or nil if there is no filter of a known kind.
func (f *File) bloomHeader(meta *chunkMeta) (*format.BloomFilterHeader, int, error) {
	if meta.BloomOffset == 0 {
		return nil, 0, nil
	}
	data, err := f.readAt(nil, meta.BloomOffset, min(bloomHeaderBytes, f.size-meta.BloomOffset))
	if err != nil {
		return nil, 0, err
	}
	var header format.BloomFilterHeader
	size, err := unmarshal(data, &header, "bloom filter")
	_, plain := header.Compression.Value.(*format.BloomFilterUncompressed)
	switch length := int64(header.NumBytes); {
	case err != nil || !plain || header.Algorithm.Value == nil || header.Hash.Value == nil:
		return nil, 0, err
	case length > MaxFooterBytes:
		return nil, 0, tooLarge("bloom filter's size", length, MaxFooterBytes)
	case length <= 0 || length%bloom.BlockSize != 0 || length > f.size:
		return nil, 0, damaged("a bloom filter declares %d bytes", length)
	}
	return &header, size, nil
}
