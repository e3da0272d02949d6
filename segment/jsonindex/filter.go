package jsonindex

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/stored"
)

func without(payload []byte, docs int, taken *roaring.Bitmap, closeGaps bool) ([]byte, error) {
	x, err := open(payload, docs)
	if err != nil {
		return nil, named(err)
	}
	renumbered, recordDocs := x.renumber(taken, closeGaps)
	terms, bitmaps, err := x.keepTerms(renumbered)
	if err != nil {
		return nil, named(err)
	}

	out := make([]byte, headerSize, len(payload))
	be.PutUint32(out, x.version)
	be.PutUint32(out[4:], uint32(dictionary.Longest(&terms, stored.String)))
	out = dictionary.AppendVarLength(out, &terms)
	termsEnd := len(out)
	out = appendPostings(out, &bitmaps)
	for i, size := range []int{termsEnd - headerSize, len(out) - termsEnd, len(recordDocs)} {
		be.PutUint64(out[8+8*i:], uint64(size))
	}
	return append(out, recordDocs...), nil
}

// renumber gives each record's new number, and the new last section.
func (x *index) renumber(taken *roaring.Bitmap, closeGaps bool) (renumbered []uint32, recordDocs []byte) {
	renumbered, recordDocs = make([]uint32, x.records()), make([]byte, 0, len(x.recordDocs))
	ahead, passed := taken.Iterator(), uint32(0)
	for record := range renumbered {
		doc := x.docOf(record)
		for ahead.HasNext() && ahead.PeekNext() < doc {
			ahead.Next()
			passed++
		}
		if ahead.HasNext() && ahead.PeekNext() == doc {
			renumbered[record] = gone
			continue
		}
		if closeGaps {
			doc -= passed
		}
		renumbered[record] = uint32(len(recordDocs) / 4)
		recordDocs = le.AppendUint32(recordDocs, doc)
	}
	return renumbered, recordDocs
}

// keepTerms returns the terms that a kept record has, each with the bitmap of those records.
func (x *index) keepTerms(renumbered []uint32) (terms, bitmaps stored.Values, err error) {
	terms.Data = make([]byte, 0, len(x.terms.Data))
	var records []uint32
	var bitmap []byte
	for id := range x.terms.Len() {
		if records, err = x.postings.Docs(records[:0], id); err != nil {
			return terms, bitmaps, err
		}
		kept := records[:0]
		for _, record := range records {
			if now := renumbered[record]; now != gone {
				kept = append(kept, now)
			}
		}
		if len(kept) > 0 {
			bitmap = docset.Append(bitmap[:0], kept)
			terms.Append(x.terms.At(id))
			bitmaps.Append(bitmap)
		}
	}
	return terms, bitmaps, nil
}

// appendPostings writes an inverted index of bitmaps that are already serialized, which for terms that most records
// share are far smaller than the lists that inverted.Append takes.
func appendPostings(dst []byte, bitmaps *stored.Values) []byte {
	offset := 4 * (bitmaps.Len() + 1)
	for id := range bitmaps.Len() {
		dst = be.AppendUint32(dst, uint32(offset))
		offset += len(bitmaps.At(id))
	}
	return append(be.AppendUint32(dst, uint32(offset)), bitmaps.Data...)
}
