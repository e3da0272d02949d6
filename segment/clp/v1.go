package clp

import (
	"golang.org/x/text/encoding/charmap"

	"github.com/segpurge/segpurge/segment/bitpack"
	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/stored"
)

func readV1(sections [][]byte, docs, wordIDs int) (*messages, error) {
	m, err := readShared(sections, docs)
	if err != nil {
		return nil, err
	}
	if m.logTypes, err = convert(&m.logTypes, charmap.ISO8859_1.NewEncoder().Bytes); err != nil {
		return nil, err
	}
	logTypes, err := forward.OpenPacked(sections[logTypeIDSection], shapeOf(&m.logTypes, docs, docs))
	if err != nil {
		return nil, err
	}
	words, err := forward.OpenMulti(sections[wordIDSection], shapeOf(&m.words, docs, wordIDs))
	if err != nil {
		return nil, err
	}
	var single, multi forward.IDs
	if err := logTypes.Read(&single, 0, docs); err != nil {
		return nil, err
	}
	err = words.Read(&multi, 0, docs)
	m.logTypeIDs, m.wordIDs = single.IDs, lists[uint32]{multi.IDs, multi.Rows}
	return m, err
}

func shapeOf(values *stored.Values, docs, entries int) forward.Shape {
	return forward.Shape{Docs: docs, Entries: entries, Cardinality: values.Len(), Bits: idWidth(values)}
}

func idWidth(values *stored.Values) int { return bitpack.Width(values.Len() - 1) }

// convert recodes log types. Version 1 takes each byte of one for a Latin-1 character, and stores that as UTF-8.
func convert(logTypes *stored.Values, recode func([]byte) ([]byte, error)) (stored.Values, error) {
	var converted stored.Values
	for id := range logTypes.Len() {
		logType, err := recode(logTypes.At(id))
		if err != nil {
			return converted, fault.Corrupt("log type %d is not Latin-1 text", id)
		}
		converted.Append(logType)
	}
	return converted, nil
}

func writeV1(m *messages) ([]byte, error) {
	logTypes, err := convert(&m.logTypes, charmap.ISO8859_1.NewDecoder().Bytes)
	if err != nil {
		return nil, err
	}
	numbers, err := writeLists(&m.numbers, m.numberFormat, 8, be.AppendUint64)
	if err != nil {
		return nil, err
	}
	return assemble(magicV1,
		[]int{1, len(m.wordIDs.items), dictionary.Longest(&logTypes, stored.String), dictionary.Longest(&m.words, stored.String)},
		dictionary.AppendVarLength(nil, &logTypes), dictionary.AppendVarLength(nil, &m.words),
		bitpack.Append(nil, m.logTypeIDs, idWidth(&logTypes)),
		forward.AppendMulti(nil, forward.IDs{IDs: m.wordIDs.items, Rows: m.wordIDs.starts}, idWidth(&m.words)),
		numbers)
}
