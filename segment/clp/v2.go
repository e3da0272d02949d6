package clp

import (
	"errors"

	"github.com/segpurge/segpurge/segment/dictionary"
	"github.com/segpurge/segpurge/segment/raw"
)

func readV2(sections [][]byte, docs int) (*messages, error) {
	m, err := readShared(sections, docs)
	if err != nil {
		return nil, err
	}
	if m.wordIDs, m.wordFormat, err = readLists(sections[wordIDSection], docs, 4, be.Uint32); err != nil {
		return nil, err
	}
	ids, err := raw.Open(sections[logTypeIDSection], docs, 4)
	if err != nil {
		return nil, err
	}
	m.logTypeFormat = ids.Format
	err = eachCell(ids, 0, docs, func(_ int, cell []byte) error {
		m.logTypeIDs = append(m.logTypeIDs, be.Uint32(cell))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m, m.checkIDs()
}

func writeV2(m *messages) ([]byte, error) {
	ids := make([]byte, 0, 4*len(m.logTypeIDs))
	for _, id := range m.logTypeIDs {
		ids = be.AppendUint32(ids, id)
	}
	writer := raw.NewWriter(nil, m.logTypeFormat, 4, 0)
	writer.AddFixed(ids)
	logTypeIDs, logTypeErr := writer.Finish()
	wordIDs, wordErr := writeLists(&m.wordIDs, m.wordFormat, 4, be.AppendUint32)
	numbers, numberErr := writeLists(&m.numbers, m.numberFormat, 8, be.AppendUint64)
	if err := errors.Join(logTypeErr, wordErr, numberErr); err != nil {
		return nil, err
	}
	return assemble(magicV2, []int{2, 1, m.logTypes.Len(), m.words.Len()},
		dictionary.AppendVarLength(nil, &m.logTypes), dictionary.AppendVarLength(nil, &m.words), logTypeIDs, wordIDs, numbers)
}

func rewritePlain(index *raw.Index, docs int, e edit) ([]byte, error) {
	writer := raw.NewWriter(nil, index.Format, 0, index.Chunks())
	err := eachCell(index, 0, docs, func(doc int, cell []byte) error {
		switch {
		case !e.docs.ContainsInt(doc):
			writer.Add(cell)
		case !e.drop:
			writer.Add(e.message)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	section, err := writer.Finish()
	if err != nil {
		return nil, err
	}
	return assemble(magicV2, []int{2, 0}, section)
}
