package segment

import (
	"errors"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/clp"
	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/docset"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/rangeindex"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// Storage is how a column holds its rows.
type Storage string

// The kinds of storage. All but Raw and CLP have a dictionary.
const (
	// SortedIDs is a range of docs for each id. Rows that are out of order are written as PackedIDs instead.
	SortedIDs Storage = "sorted"
	PackedIDs Storage = "fixed-bit"
	// EntryIDs stores each distinct multi-value row once.
	EntryIDs Storage = "entry-dictionary"
	// NoForward leaves the rows to the inverted index, which keeps neither the order nor the repeats within a row.
	NoForward Storage = "no-forward-index"
	Raw       Storage = "raw"
	CLP       Storage = "clp"
)

// Encoding is a column's storage, and those of its indexes that are built from its values alone.
type Encoding struct {
	Storage Storage
	// VarLengthDictionary asks for that form even where values could be padded.
	VarLengthDictionary bool
	// Chunks is the format of Raw storage.
	Chunks   raw.Format
	Inverted bool
	// RangeVersion is 0 for no range index.
	RangeVersion int
	Bloom        bloom.Shape
}

// Column is an open column. Its methods are safe for concurrent use.
type Column struct {
	ColumnInfo
	// Encoding names only the indexes that this package can read and write.
	Encoding Encoding

	segment    string
	docs       int
	payloads   map[IndexKind][]byte
	originals  map[IndexKind]archive.Original
	nulls      *roaring.Bitmap
	dictionary stored.Values
	ids        forward.Reader
	sorted     *forward.Sorted
	packed     *forward.Packed
	chunks     *raw.Index
	messages   *clp.Index
	inverted   *inverted.Index
	ranges     rangeindex.Index
}

func openColumn(segment string, info ColumnInfo, docs int, payloads map[IndexKind][]byte) (*Column, error) {
	c := &Column{ColumnInfo: info, segment: segment, docs: docs, payloads: payloads, nulls: roaring.New()}
	if docs == 0 {
		return c, nil
	}
	open := c.openRaw
	if c.HasDictionary {
		open = c.openIDs
	}
	if err := open(); err != nil {
		return nil, err
	}
	return c, c.openIndexes()
}

func (c *Column) openRaw() (err error) {
	payload, has := c.payloads[Forward]
	switch {
	case !has:
		c.Encoding.Storage = NoForward
	case clp.Is(payload) && c.Type.Stored() == stored.String && !c.MultiValue:
		c.Encoding.Storage = CLP
		c.messages, err = clp.Open(payload, c.docs)
	default:
		c.Encoding.Storage = Raw
		if c.chunks, err = raw.Open(payload, c.docs, c.CellWidth()); err == nil {
			c.Encoding.Chunks = c.chunks.Format
		}
	}
	return err
}

// CellWidth is the size of each doc's cell in a raw forward index, or 0 if sizes vary.
func (c *ColumnInfo) CellWidth() int {
	if c.MultiValue {
		return 0
	}
	return c.Type.Width()
}

func (c *Column) openIDs() (err error) {
	if c.dictionary, err = dictionary.Read(c.payloads[Dictionary], c.Type, c.Cardinality, c.longestValue); err != nil {
		return err
	}
	c.Encoding.VarLengthDictionary = dictionary.IsVarLength(c.payloads[Dictionary])
	if payload, has := c.payloads[Inverted]; has {
		if c.inverted, err = inverted.Open(payload, c.Cardinality, c.docs); err != nil {
			return err
		}
		c.Encoding.Inverted = true
	}
	shape := forward.Shape{Docs: c.docs, Entries: c.Entries, Cardinality: c.Cardinality, Bits: c.bits}
	payload, has := c.payloads[Forward]
	c.Encoding.Storage = PackedIDs
	switch {
	case !has:
		c.Encoding.Storage, c.ids = NoForward, recovered(sync.OnceValues(c.recoverIDs))
	case c.Sorted:
		c.sorted, err = forward.OpenSorted(payload, shape)
		c.Encoding.Storage, c.ids = SortedIDs, c.sorted
	case !c.MultiValue:
		c.packed, err = forward.OpenPacked(payload, shape)
		c.ids = c.packed
	case forward.IsEntries(payload):
		c.Encoding.Storage = EntryIDs
		c.ids, err = forward.OpenEntries(payload, shape)
	default:
		c.ids, err = forward.OpenMulti(payload, shape)
	}
	return err
}

func (c *Column) openIndexes() (err error) {
	if payload, has := c.payloads[NullVector]; has {
		if c.nulls, err = docset.Bitmap(payload, c.docs); err != nil {
			return err
		}
	}
	if payload, has := c.payloads[Range]; has {
		if c.ranges, err = rangeindex.Open(payload, c.rangeType(), c.docs); err != nil {
			return err
		}
		c.Encoding.RangeVersion = c.ranges.Version()
	}
	if payload, has := c.payloads[Bloom]; has && bloom.Supports(c.Type) {
		filter, err := bloom.Open(payload, c.Type)
		if err != nil {
			return err
		}
		c.Encoding.Bloom = filter.Shape
	}
	return nil
}

func (c *ColumnInfo) rangeType() stored.Type {
	if c.HasDictionary {
		return stored.Int
	}
	return c.Type.Stored()
}

// recovered reads the rows of a column with no forward index, which are worked out once.
type recovered func() (forward.IDs, error)

func (r recovered) Read(into *forward.IDs, first, end int) error {
	all, err := r()
	if err != nil {
		return err
	}
	return all.Read(into, first, end)
}

var errUnreadable = fault.Unsupported("it has no forward index, and no dictionary and inverted index to recover its rows from")

func (c *Column) recoverIDs() (forward.IDs, error) {
	if c.inverted == nil {
		return forward.IDs{}, errUnreadable
	}
	var scratch arena.Arena
	defer scratch.Free()
	postings, err := inverted.Collect(c.Cardinality, c.Entries, c.inverted.Docs, &scratch)
	if err != nil {
		return forward.IDs{}, err
	}
	ids, rows := postings.Rows(c.docs)
	for doc := range c.docs {
		if rows[doc] == rows[doc+1] {
			return forward.IDs{}, fault.Corrupt("the inverted index has no value for doc %d", doc)
		}
	}
	if !c.MultiValue {
		rows = nil // There are at most as many values as docs, so each has one.
	}
	return forward.IDs{IDs: ids, Rows: rows}, nil
}

// Wrap adds the segment's and the column's names to an error, unless it is nil.
func (c *Column) Wrap(err error) error { return inSegment(c.segment, inColumn(c.Name, err)) }

// Docs is the number of rows.
func (c *Column) Docs() int { return c.docs }

// Nulls is the null vector, which is empty if the column has none. The caller must not change it.
func (c *Column) Nulls() *roaring.Bitmap { return c.nulls }

// Dictionary is the values by id, in the order of Type.Comparer. It is empty for a raw column.
func (c *Column) Dictionary() *stored.Values { return &c.dictionary }

// Packed is the forward index of a single-value column in PackedIDs storage, and otherwise nil.
func (c *Column) Packed() *forward.Packed { return c.packed }

// wantsAllIDs reports whether unpacking every id at once is needed, or likely to be: a value that few rows hold is often
// lost with them.
func (c *Column) wantsAllIDs() bool {
	return c.packed == nil || c.Encoding.Inverted || c.Encoding.RangeVersion != 0 || c.Cardinality > c.docs/4
}

// Chunks is the forward index of Raw storage, and otherwise nil.
func (c *Column) Chunks() *raw.Index { return c.chunks }

// Messages is the forward index of CLP storage, and otherwise nil.
func (c *Column) Messages() *clp.Index { return c.messages }

// Payload is the bytes of an index that lies in one piece, or nil.
func (c *Column) Payload(kind IndexKind) []byte { return c.payloads[kind] }

// HasPostings reports whether Postings can be called: the column is sorted or has an inverted index, on a dictionary.
func (c *Column) HasPostings() bool { return c.sorted != nil || c.inverted != nil }

// Postings gives the docs that hold an id from first to last inclusive.
func (c *Column) Postings(first, last int) (*roaring.Bitmap, error) {
	found := roaring.New()
	first, last = max(first, 0), min(last, c.Cardinality-1)
	switch {
	case !c.HasPostings():
		return nil, c.Wrap(errors.New("it has no sorted or inverted index"))
	case first > last:
		return found, nil
	case c.sorted != nil:
		start, end := c.sorted.Span(first, last)
		found.AddRange(uint64(start), uint64(end))
		return found, nil
	case first == last:
		docs, err := c.inverted.Docs(nil, first)
		found.AddMany(docs)
		return found, c.Wrap(err)
	}
	var docs []uint32
	dense := make([]uint64, (c.docs+63)/64)
	for id := first; id <= last; id++ {
		var err error
		if docs, err = c.inverted.Docs(docs[:0], id); err != nil {
			return nil, c.Wrap(err)
		}
		for _, doc := range docs {
			dense[doc/64] |= 1 << (doc % 64)
		}
	}
	return roaring.FromDense(dense, false), nil
}

// HasRangeIndex reports whether IntsBetween or FloatsBetween can be called.
func (c *Column) HasRangeIndex() bool { return c.ranges != nil }

// IntsBetween asks the range index for the docs with a number from low to high inclusive. If not exact, they are a
// superset. The numbers are ids if the column has a dictionary, and otherwise integer values.
func (c *Column) IntsBetween(low, high int64) (docs *roaring.Bitmap, exact bool, err error) {
	return c.between(stored.FromLong(low), stored.FromLong(high), false)
}

// FloatsBetween is IntsBetween for a raw FLOAT or DOUBLE column. The two zeros are equal.
func (c *Column) FloatsBetween(low, high float64) (docs *roaring.Bitmap, exact bool, err error) {
	return c.between(stored.FromDouble(low), stored.FromDouble(high), true)
}

func (c *Column) between(low, high []byte, floats bool) (*roaring.Bitmap, bool, error) {
	if t := c.rangeType(); c.ranges == nil || floats != (t == stored.Float || t == stored.Double) {
		return nil, false, c.Wrap(errors.New("it has no range index of such numbers"))
	}
	docs, exact, err := c.ranges.Between(low, high)
	return docs, exact, c.Wrap(err)
}
