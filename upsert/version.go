// Package upsert deletes from a Pinot upsert table by setting its delete column, since dropping a key's current row
// would bring back an older one.
//
// A Ledger is given every version of each key that has a matching row, from segment files or from a broker, and plans
// the Marks for each segment. A key's current version is marked last, so until then the key still matches: a plan
// needs nothing but the table's own state, and may be made again at any time.
package upsert

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"
)

// Segment is what decides between versions with equal comparison values.
type Segment struct {
	Name string
	// Partition is the segment's partition id, or empty if that is unknown. Pinot tracks each partition's keys apart.
	Partition string
	// FromStream says that the name is that of a stream's segment, with this Sequence number.
	FromStream bool
	Sequence   int
	// Created is in epoch milliseconds. For an OFFLINE table Pinot uses the time of the first push.
	Created int64
	// Copy says that this is a spare file of the segment, which no server loads. Its rows are never current.
	Copy bool
}

// Version is one row of a key.
type Version struct {
	// Segment must be the same pointer for all the rows of a segment.
	Segment *Segment
	Doc     uint32
	// Comparison has a value for each comparison column: an int64, float64, string, []byte or *big.Rat. Where there
	// are several columns, a null is nil; a lone column's null counts as the value stored for it.
	Comparison []any
	// Matches says that the request's predicate is true of the row.
	Matches bool
	// Marked says that its delete column is true, and Erased that no value is left for an erasure to blank.
	Marked, Erased bool
	// Served says that a broker has shown this to be the row that queries see. It settles a tie, and is optional.
	Served bool
}

// compare is positive if v supersedes w, and 0 if that depends on the order in which a server loads their segments.
func (v *Version) compare(w *Version) int {
	a, b := v.Segment, w.Segment
	if c := cmp.Or(compareBools(b.Copy, a.Copy), slices.CompareFunc(v.Comparison, w.Comparison, compareValues)); c != 0 {
		return c
	}
	switch {
	case a == b:
		return cmp.Compare(v.Doc, w.Doc)
	case v.Served != w.Served:
		return compareBools(v.Served, w.Served)
	case a.FromStream && b.FromStream:
		return cmp.Compare(a.Sequence, b.Sequence)
	}
	return cmp.Or(cmp.Compare(a.Created, b.Created), compareBools(a.isUploaded(), b.isUploaded()))
}

// isUploaded recognises Pinot's name for a segment uploaded to a REALTIME table: prefix__table__partition__time__suffix.
func (s *Segment) isUploaded() bool { return strings.Count(s.Name, "__") == 4 }

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// compareValues is Java's compareTo, with null first. Ledger.Add has checked that both are of one type.
func compareValues(a, b any) int {
	if a == nil || b == nil {
		return compareBools(a != nil, b != nil)
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		// NaN comes last, and -0 before 0.
		b := b.(float64)
		return cmp.Or(cmp.Compare(-b, -a), compareBools(b == 0 && math.Signbit(b), a == 0 && math.Signbit(a)))
	case string:
		return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b.(string))))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	default:
		return a.(*big.Rat).Cmp(b.(*big.Rat))
	}
}
