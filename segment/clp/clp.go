// Package clp reads and filters forward indexes of log messages in the Compressed Log Processor's encoding.
//
// A message is a log type, which is its text with a placeholder for each variable, and those variables: numbers packed
// into 64 bits, and words from a dictionary. "took 12 ms on node7" is the log type "took \x11 ms on \x12", the number
// 12 and the word "node7". After the magic, "CLP.v1" or "CLP.v2", come int32 fields and five sections:
//
//	                 version 1                          version 2
//	fields           1, word ids, longest log type,     2, 1, log types, words
//	                 longest word
//	                 then the size of each section      then the size of each section
//	log types        var-length dictionary              var-length dictionary
//	words            var-length dictionary              var-length dictionary
//	log type ids     fixed-bit                          raw int32
//	word ids         fixed-bit multi-value              raw multi-value int32
//	numbers          raw multi-value int64              raw multi-value int64
//
// Where messages barely repeat, version 2 has the fields 2 and 0 instead, and one section: the messages, raw.
package clp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	magicV1 = "CLP.v1"
	magicV2 = "CLP.v2"

	// MaxExpandedSize bounds, in bytes, a column's numbers or word ids once expanded, and the text of one call of Values.
	MaxExpandedSize = 1<<31 - 1
)

var be = binary.BigEndian

// Is reports whether a raw forward index is in this encoding.
func Is(payload []byte) bool {
	return bytes.HasPrefix(payload, []byte(magicV1)) || bytes.HasPrefix(payload, []byte(magicV2))
}

// Index is a view of a CLP forward index. It is safe for concurrent use. On first use it expands the ids and numbers,
// though not the text, and keeps them.
type Index struct {
	version, docs int
	// One of these is set.
	plain   *raw.Index
	encoded func() (*messages, error)
}

// Open reads the header of the index of a segment with the given number of docs.
func Open(payload []byte, docs int) (*Index, error) {
	if !Is(payload) {
		return nil, named(fault.Corrupt("the magic is missing"))
	}
	h := header{rest: payload[len(magicV1):]}
	x := &Index{version: h.field(), docs: docs}
	var err error
	switch magic := string(payload[:len(magicV1)]); {
	case h.err != nil:
	case magic == magicV1 && x.version == 1:
		wordIDs, _, _ := h.field(), h.field(), h.field()
		sections := h.sections(sectionCount)
		x.encoded = sync.OnceValues(func() (*messages, error) { return readV1(sections, docs, wordIDs) })
	case magic != magicV2 || x.version != 2:
		err = fault.Unsupported("version %d under the magic %s", x.version, magic)
	case h.field() == 1:
		_, _ = h.field(), h.field()
		sections := h.sections(sectionCount)
		x.encoded = sync.OnceValues(func() (*messages, error) { return readV2(sections, docs) })
	default:
		x.plain, err = raw.Open(h.sections(1)[0], docs, 0)
	}
	if h.err != nil {
		err = h.err
	}
	if err != nil {
		return nil, named(err)
	}
	return x, nil
}

func named(err error) error {
	if err != nil {
		return fmt.Errorf("CLP forward index: %w", err)
	}
	return nil
}

// Version is 1 or 2.
func (x *Index) Version() int { return x.version }

// Values appends the messages of the docs from first up to end to dst, whose Width must be 0.
func (x *Index) Values(first, end int, dst *stored.Values) error {
	if x.plain != nil {
		return named(eachCell(x.plain, first, end, func(_ int, cell []byte) error { return appendBounded(dst, cell) }))
	}
	m, err := x.encoded()
	var text []byte
	for doc := first; err == nil && doc < end; doc++ {
		if text, err = m.appendText(text[:0], doc); err == nil {
			err = appendBounded(dst, text)
		}
	}
	return named(err)
}

var errTooLarge = fault.Unsupported("it expands to more than %d bytes", MaxExpandedSize)

func appendBounded(dst *stored.Values, value []byte) error {
	if len(dst.Data)+len(value) > MaxExpandedSize {
		return errTooLarge
	}
	dst.Append(value)
	return nil
}

// Each calls visit with every message in doc order, until it fails. A message is valid only during its call.
func (x *Index) Each(visit func(doc int, message []byte) error) error {
	if x.plain != nil {
		return eachCell(x.plain, 0, x.docs, visit)
	}
	m, err := x.encoded()
	if err != nil {
		return named(err)
	}
	var text []byte
	for doc := range x.docs {
		if text, err = m.appendText(text[:0], doc); err != nil {
			return named(err)
		}
		if err := visit(doc, text); err != nil {
			return err
		}
	}
	return nil
}

// Filter returns the index without the dropped docs, and without the log types and words that only they used. It keeps
// the version and codecs. At least one doc must remain.
func (x *Index) Filter(dropped *roaring.Bitmap) ([]byte, error) {
	return x.rewrite(edit{docs: dropped, drop: true})
}

// Replace is Filter for docs that keep their places, and get the given message instead of their own.
func (x *Index) Replace(docs *roaring.Bitmap, message []byte) ([]byte, error) {
	return x.rewrite(edit{docs: docs, message: message})
}

// edit drops docs, or gives them all one message.
type edit struct {
	docs    *roaring.Bitmap
	drop    bool
	message []byte
}

func (x *Index) rewrite(e edit) ([]byte, error) {
	if e.drop && int(e.docs.CardinalityInRange(0, uint64(x.docs))) == x.docs {
		return nil, named(fault.Unsupported("it cannot be left with no docs"))
	}
	if x.plain != nil {
		payload, err := rewritePlain(x.plain, x.docs, e)
		return payload, named(err)
	}
	m, err := x.encoded()
	if err != nil {
		return nil, named(err)
	}
	write := writeV2
	if x.version == 1 {
		write = writeV1
	}
	payload, err := write(m.edited(e, x.version))
	return payload, named(err)
}

// eachCell visits the cells of the docs from first up to end.
func eachCell(index *raw.Index, first, end int, visit func(doc int, cell []byte) error) error {
	var buffer raw.Buffer
	for doc := first; doc < end; {
		chunk := index.ChunkOf(doc)
		cells, err := index.Cells(chunk, &buffer)
		if err != nil {
			return err
		}
		for from, to := index.Span(chunk); doc < min(to, end); doc++ {
			if err := visit(doc, cells.At(doc-from)); err != nil {
				return err
			}
		}
	}
	return nil
}
