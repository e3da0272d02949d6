package clp

import (
	"math"
	"slices"

	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// The sections of an encoded index, in order.
const (
	logTypeSection = iota
	wordSection
	logTypeIDSection
	wordIDSection
	numberSection
	sectionCount
)

// header reads int32 fields, and remembers running out of bytes.
type header struct {
	rest []byte
	err  error
}

func (h *header) take(size int) []byte {
	if size > len(h.rest) {
		h.rest, h.err = nil, fault.Corrupt("it is shorter than its header says")
		return nil
	}
	taken := h.rest[:size]
	h.rest = h.rest[size:]
	return taken
}

func (h *header) field() int {
	if field := h.take(4); field != nil {
		return int(be.Uint32(field))
	}
	return 0
}

// sections reads the sizes that end a header, and returns the sections that follow.
func (h *header) sections(count int) [][]byte {
	sizes, sections := make([]int, count), make([][]byte, count)
	for i := range sizes {
		sizes[i] = h.field()
	}
	for i, size := range sizes {
		sections[i] = h.take(size)
	}
	if len(h.rest) > 0 {
		h.err = fault.Corrupt("it is longer than its header says")
	}
	return sections
}

func assemble(magic string, fields []int, sections ...[]byte) ([]byte, error) {
	head, size := []byte(magic), 0
	for _, section := range sections {
		fields, size = append(fields, len(section)), size+len(section)
	}
	for _, field := range fields {
		head = be.AppendUint32(head, uint32(field))
	}
	if len(head)+size > math.MaxInt32 {
		return nil, fault.Unsupported("it would be larger than its int32 offsets allow")
	}
	return slices.Concat(append([][]byte{head}, sections...)...), nil
}

// readShared reads the sections that both versions store alike.
func readShared(sections [][]byte, docs int) (m *messages, err error) {
	m = &messages{}
	if m.logTypes, err = dictionary.ReadVarLength(sections[logTypeSection]); err != nil {
		return nil, err
	}
	if m.words, err = dictionary.ReadVarLength(sections[wordSection]); err != nil {
		return nil, err
	}
	m.numbers, m.numberFormat, err = readLists(sections[numberSection], docs, 8, be.Uint64)
	return m, err
}

func (m *messages) checkIDs() error {
	if len(m.logTypeIDs) > 0 && int(slices.Max(m.logTypeIDs)) >= m.logTypes.Len() ||
		len(m.wordIDs.items) > 0 && int(slices.Max(m.wordIDs.items)) >= m.words.Len() {
		return fault.Corrupt("an id lies outside its dictionary")
	}
	return nil
}

// readLists expands a raw multi-value index of integers.
func readLists[T any](section []byte, docs, width int, decode func([]byte) T) (lists[T], raw.Format, error) {
	l := newLists[T]()
	index, err := raw.Open(section, docs, 0)
	if err != nil {
		return l, raw.Format{}, err
	}
	row := stored.Values{Width: width}
	err = eachCell(index, 0, docs, func(_ int, cell []byte) error {
		row.Reset()
		if err := index.SplitRow(&row, cell); err != nil {
			return err
		}
		if (len(l.items)+row.Len())*width > MaxExpandedSize {
			return errTooLarge
		}
		for i := range row.Len() {
			l.items = append(l.items, decode(row.At(i)))
		}
		l.add()
		return nil
	})
	return l, index.Format, err
}

func writeLists[T any](l *lists[T], format raw.Format, width int, encode func([]byte, T) []byte) ([]byte, error) {
	writer, row := raw.NewWriter(nil, format, 0, 0), stored.Values{Width: width}
	var cell []byte
	for doc := range len(l.starts) - 1 {
		row.Reset()
		for _, item := range l.of(doc) {
			row.Data = encode(row.Data, item)
		}
		cell = format.AppendRow(cell[:0], &row, 0, row.Len())
		writer.Add(cell)
	}
	return writer.Finish()
}
