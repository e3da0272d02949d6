package segment

import (
	"bytes"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/inverted"
	"github.com/segpurge/segpurge/segment/jsonindex"
)

var errBloom = fault.Corrupt("the bloom filter denies a value that a row holds")

// Check holds each column's metadata and indexes against its rows, since Pinot trusts them without looking. A
// dictionary value that no row holds is a fault too. Only a JSON index's structure is checked, and nothing of the
// indexes that this package does not write.
func (s *Segment) Check() error {
	columns, err := s.OpenColumns()
	if err != nil || s.Docs == 0 {
		return err
	}
	var scratch arena.Arena
	defer scratch.Free()
	for _, c := range columns {
		scratch.Reset()
		if _, err := c.check(true, &scratch); err != nil {
			return err
		}
	}
	return nil
}

// check returns the ids, if it had to read them all. Unless whole, it skips what a draft has just read from these very
// bytes: a raw column's bounds and counts, and that packed ids lie within the dictionary.
func (c *Column) check(whole bool, scratch *arena.Arena) (ids forward.IDs, err error) {
	switch {
	case !c.HasDictionary:
		err = c.checkRaw(whole, scratch)
	case !c.wantsAllIDs():
		if err = c.Wrap(c.checkDictionary(c.packed, c.docs, 0, scratch)); err == nil && whole {
			err = c.Wrap(c.packed.Check())
		}
	default:
		if ids, err = c.AllIDs(scratch); err == nil {
			err = c.Wrap(c.checkIDs(ids, scratch))
		}
	}
	if payload, has := c.payloads[JSON]; has && err == nil {
		err = c.Wrap(jsonindex.Check(payload, c.docs))
	}
	return ids, err
}

// checkDictionary reads the ids as if each were a doc of its own.
func (c *Column) checkDictionary(ids forward.Reader, entries, longestRow int, scratch *arena.Arena) error {
	marks, err := used(ids, entries, c.Cardinality, scratch)
	if err != nil {
		return err
	}
	if id := bytes.IndexByte(marks, 0); id >= 0 {
		return fault.Corrupt("no row holds dictionary id %d", id)
	}
	if c.Encoding.Storage == NoForward {
		entries = c.Entries // The count may include repeats, which are lost.
	}
	if err := c.checkStatistics(c.dictionary.At(0), c.dictionary.At(c.Cardinality-1), entries, longestRow); err != nil {
		return err
	}
	if c.Encoding.VarLengthDictionary && dictionary.Longest(&c.dictionary, c.Type) > c.longestValue {
		return fault.Corrupt("the dictionary has a value longer than lengthOfEachEntry")
	}
	filter, err := c.bloomFilter()
	for id := 0; filter != nil && id < c.Cardinality; id++ {
		if !filter.MayHold(c.dictionary.At(id)) {
			return errBloom
		}
	}
	return err
}

func (c *Column) checkIDs(ids forward.IDs, scratch *arena.Arena) error {
	if err := c.checkDictionary(forward.IDs{IDs: ids.IDs}, len(ids.IDs), longestRow(ids.Rows), scratch); err != nil {
		return err
	}
	if c.inverted != nil {
		postings, err := inverted.Collect(c.Cardinality, len(ids.IDs), c.inverted.Docs, scratch)
		if err != nil {
			return err
		}
		if !postings.Match(ids.IDs, ids.Rows, scratch) {
			return fault.Corrupt("the inverted index disagrees with the rows")
		}
	}
	if c.ranges != nil {
		return c.ranges.Check(idNumbers(ids, scratch), scratch)
	}
	return nil
}

func (c *Column) bloomFilter() (*bloom.Filter, error) {
	if c.Encoding.Bloom.Words == 0 {
		return nil, nil
	}
	return bloom.Open(c.payloads[Bloom], c.Type)
}

func (c *Column) checkRaw(statistics bool, scratch *arena.Arena) error {
	filter, err := c.bloomFilter()
	if err != nil || !statistics && filter == nil && c.ranges == nil {
		return c.Wrap(err)
	}
	s, denied := survey{statistics: statistics, numbers: c.ranges != nil}, false
	if filter != nil {
		s.each = func(value []byte) { denied = denied || !filter.MayHold(value) }
	}
	switch err = s.run(c, scratch); {
	case err != nil:
		return err
	case denied:
		err = errBloom
	case s.sorted != c.Sorted:
		err = fault.Corrupt("it is marked sorted, but its rows are not")
	case statistics && s.min != nil:
		err = c.checkStatistics(s.min, s.max, s.entries, s.longestRow)
	}
	if err == nil && c.ranges != nil && s.entries > 0 {
		err = c.ranges.Check(s.found, scratch)
	}
	return c.Wrap(err)
}

func (c *ColumnInfo) checkStatistics(low, high []byte, entries, longestRow int) error {
	compare := c.Type.Comparer()
	if c.Min != nil && compare(c.Min, low) != 0 || c.Max != nil && compare(c.Max, high) != 0 {
		return fault.Corrupt("its minValue or maxValue is not that of the rows")
	}
	if c.Entries != entries || c.longestRow < longestRow {
		return fault.Corrupt("its counts of values are not those of the rows")
	}
	return nil
}
