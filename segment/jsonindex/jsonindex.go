// Package jsonindex takes docs out of a JSON index without parsing any JSON, so the result is right whatever settings
// the index was built with. Pinot flattens each doc into zero or more records, and indexes their terms:
//
//	int32 version, int32 longest term, int64 size of each of the three sections
//	a var-length dictionary of terms: "path", and "path NUL value"
//	an inverted index from term to records
//	for each record, its doc as a little-endian int32, ascending
//
// Versions 1 and 2 differ only in how they spell paths.
package jsonindex

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	headerSize = 32
	maxVersion = 2
	// gone is the new number of a record that is taken out.
	gone = math.MaxUint32
)

var be, le = binary.BigEndian, binary.LittleEndian

// Filter returns the index of a segment of the given number of docs, without the dropped ones. Later docs move down,
// and a term that only dropped docs had is gone.
func Filter(payload []byte, docs int, dropped *roaring.Bitmap) ([]byte, error) {
	return without(payload, docs, dropped, true)
}

// Blank is Filter for docs that keep their places: they are indexed as a JSON null is, with no records.
func Blank(payload []byte, docs int, blanked *roaring.Bitmap) ([]byte, error) {
	return without(payload, docs, blanked, false)
}

// Check reads the whole index, and reports what would make Pinot fail or answer wrongly, or a term that no doc has.
func Check(payload []byte, docs int) error {
	x, err := open(payload, docs)
	if err == nil {
		err = x.checkTerms()
	}
	return named(err)
}

func named(err error) error {
	if err != nil {
		return fmt.Errorf("JSON index: %w", err)
	}
	return nil
}

type index struct {
	version, longest uint32
	terms            stored.Values
	postings         *inverted.Index
	recordDocs       []byte
}

func open(payload []byte, docs int) (*index, error) {
	if len(payload) < headerSize {
		return nil, fault.Corrupt("it has only %d bytes", len(payload))
	}
	x := &index{version: be.Uint32(payload), longest: be.Uint32(payload[4:])}
	if x.version < 1 || x.version > maxVersion {
		return nil, fault.Unsupported("version %d", x.version)
	}
	var sections [3][]byte
	rest := payload[headerSize:]
	for i := range sections {
		size := be.Uint64(payload[8+8*i:])
		if size > uint64(len(rest)) {
			return nil, fault.Corrupt("section %d runs past the end", i)
		}
		sections[i], rest = rest[:size], rest[size:]
	}
	if x.recordDocs = sections[2]; len(rest) > 0 || len(x.recordDocs)%4 != 0 {
		return nil, fault.Corrupt("its sections do not add up to its size")
	}
	var err error
	if x.terms, err = dictionary.ReadVarLength(sections[0]); err != nil {
		return nil, err
	}
	if x.postings, err = inverted.Open(sections[1], x.terms.Len(), x.records()); err != nil {
		return nil, err
	}
	return x, x.checkRecords(docs)
}

func (x *index) records() int { return len(x.recordDocs) / 4 }

func (x *index) docOf(record int) uint32 { return le.Uint32(x.recordDocs[4*record:]) }

func (x *index) checkRecords(docs int) error {
	var previous uint32
	for record := range x.records() {
		doc := x.docOf(record)
		if doc < previous || int(doc) >= docs {
			return fault.Corrupt("record %d has a doc out of place", record)
		}
		previous = doc
	}
	return nil
}

// checkTerms leaves their order alone: Pinot sorts terms before it encodes them, and encodes a lone surrogate as "?",
// so its own dictionaries can be out of order.
func (x *index) checkTerms() (err error) {
	var records []uint32
	for id := range x.terms.Len() {
		if len(x.terms.At(id)) > int(x.longest) {
			return fault.Corrupt("term %d is longer than the header allows", id)
		}
		if records, err = x.postings.Docs(records[:0], id); err != nil {
			return err
		}
		if len(records) == 0 {
			return fault.Corrupt("no record has term %d", id)
		}
	}
	return nil
}
