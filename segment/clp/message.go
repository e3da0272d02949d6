package clp

import (
	"bytes"
	"math"
	"strconv"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// Placeholders in a log type. Pinot stores no message that holds these bytes itself, so nothing is escaped.
const (
	integerMark = 0x11
	wordMark    = 0x12
	decimalMark = 0x13
	marks       = "\x11\x12\x13"
)

// lists holds one list for each doc: doc d has items[starts[d]:starts[d+1]].
type lists[T any] struct {
	items  []T
	starts []uint32
}

func newLists[T any]() lists[T] { return lists[T]{starts: []uint32{0}} }

func (l *lists[T]) of(doc int) []T { return l.items[l.starts[doc]:l.starts[doc+1]] }

func (l *lists[T]) add(items ...T) {
	l.items = append(l.items, items...)
	l.starts = append(l.starts, uint32(len(l.items)))
}

// messages is an index with its ids and numbers expanded. Every id is within its dictionary.
type messages struct {
	logTypes, words stored.Values
	logTypeIDs      []uint32
	wordIDs         lists[uint32]
	numbers         lists[uint64]
	// The formats of the raw sections. Version 1 has only the last.
	logTypeFormat, wordFormat, numberFormat raw.Format
}

// appendText appends a doc's message. Variables that no placeholder takes are version 1's fillers for empty lists.
func (m *messages) appendText(dst []byte, doc int) ([]byte, error) {
	logType, words, numbers := m.logTypes.At(int(m.logTypeIDs[doc])), m.wordIDs.of(doc), m.numbers.of(doc)
	for len(dst) <= MaxExpandedSize {
		at := bytes.IndexAny(logType, marks)
		if at < 0 {
			return append(dst, logType...), nil
		}
		mark, ok := logType[at], true
		dst, logType = append(dst, logType[:at]...), logType[at+1:]
		switch {
		case mark == wordMark && len(words) > 0:
			dst, words = append(dst, m.words.At(int(words[0]))...), words[1:]
		case mark == integerMark && len(numbers) > 0:
			dst, numbers = strconv.AppendInt(dst, int64(numbers[0]), 10), numbers[1:]
		case mark == decimalMark && len(numbers) > 0:
			dst, ok = appendDecimal(dst, numbers[0])
			numbers = numbers[1:]
		default:
			ok = false
		}
		if !ok {
			return nil, fault.Corrupt("the variables of doc %d do not fit its log type", doc)
		}
	}
	return nil, errTooLarge
}

// appendDecimal unpacks a number such as -00.50. From the top, its bits are: the sign; one unused; 54 for the digits as
// an integer; 4 for their count, less one; 4 for how many follow the point, less one.
func appendDecimal(dst []byte, packed uint64) ([]byte, bool) {
	const zeros = "0000000000000000"
	count, fraction := int(packed>>4&0xF)+1, int(packed&0xF)+1
	var room [2 * len(zeros)]byte
	digits := strconv.AppendUint(append(room[:0], zeros...), packed>>8&(1<<54-1), 10)
	if len(digits)-len(zeros) > count || fraction > count {
		return dst, false
	}
	if packed>>63 == 1 {
		dst = append(dst, '-')
	}
	point := len(digits) - fraction
	dst = append(dst, digits[len(digits)-count:point]...)
	return append(append(dst, '.'), digits[point:]...), true
}

// edited returns a changed copy, whose dictionaries hold only what its docs use.
func (m *messages) edited(e edit, version int) *messages {
	// A replacement is stored as one word, which any bytes may be. Its ids lie one past the old dictionaries.
	newLogType, newWord := uint32(m.logTypes.Len()), uint32(m.words.Len())
	var noNumbers []uint64
	if version == 1 {
		noNumbers = []uint64{1 << 63} // Pinot's filler, the least int64.
	}
	out := *m
	out.logTypeIDs, out.wordIDs, out.numbers = nil, newLists[uint32](), newLists[uint64]()
	for doc, logType := range m.logTypeIDs {
		switch {
		case !e.docs.ContainsInt(doc):
			out.logTypeIDs = append(out.logTypeIDs, logType)
			out.wordIDs.add(m.wordIDs.of(doc)...)
			out.numbers.add(m.numbers.of(doc)...)
		case !e.drop:
			out.logTypeIDs = append(out.logTypeIDs, newLogType)
			out.wordIDs.add(newWord)
			out.numbers.add(noNumbers...)
		}
	}
	out.logTypes = compact(out.logTypeIDs, &m.logTypes, []byte{wordMark})
	out.words = compact(out.wordIDs.items, &m.words, e.message)
	return &out
}

// compact returns the values that ids use, in their old order, and renumbers ids to suit. The id one past the old
// values stands for extra.
func compact(ids []uint32, values *stored.Values, extra []byte) stored.Values {
	const unused = math.MaxUint32
	renumbered := make([]uint32, values.Len()+1)
	for id := range renumbered {
		renumbered[id] = unused
	}
	for _, id := range ids {
		renumbered[id] = 0
	}
	var kept stored.Values
	for id := range renumbered {
		if renumbered[id] == unused {
			continue
		}
		renumbered[id] = uint32(kept.Len())
		if id < values.Len() {
			kept.Append(values.At(id))
		} else {
			kept.Append(extra)
		}
	}
	for i, id := range ids {
		ids[i] = renumbered[id]
	}
	return kept
}
