package predicate

import (
	"slices"
	"strconv"

	"github.com/go-faster/jx"
)

// maxJSONRecords bounds the distinct ways in which one document's array elements pass a filter's tests.
const maxJSONRecords = 100_000

// jsonMatcher gives the answer of Pinot's JSON index without one. The index flattens a document into records, each
// with one element of every array, and a document matches if one record passes the whole filter. Here a record is only
// a bit for each test that it passes.
type jsonMatcher struct {
	filter          *jsonFilter
	key             []byte
	indexes         []arrayIndex
	number, scratch []byte
	tooMany         bool
}

func (m *jsonMatcher) match(d *jx.Decoder, document []byte) (verdict, error) {
	d.ResetBytes(document)
	m.key, m.indexes, m.tooMany = m.key[:0], m.indexes[:0], false
	records, err := m.records(d)
	if !isWholeJSON(d, err) {
		return unknown, nil
	}
	if m.tooMany {
		return unknown, refuse(RuleTooLarge, "a JSON value has over %d combinations of array elements for JSON_MATCH", maxJSONRecords)
	}
	return verdictOf(slices.ContainsFunc(records, m.filter.root.passes) != m.filter.absent), nil
}

func (n *jsonNode) passes(record uint64) bool {
	for _, child := range n.children {
		if child.passes(record) == (n.op == opOr) {
			return n.op == opOr
		}
	}
	return n.op == opAnd || n.op == 0 && record>>n.test&1 == 1
}

// records reads a value. It leaves out the records that pass no test, since a filter without NOT cannot need them.
func (m *jsonMatcher) records(d *jx.Decoder) ([]uint64, error) {
	switch d.Next() {
	case jx.Object:
		return m.objectRecords(d)
	case jx.Array:
		return m.arrayRecords(d)
	}
	return m.scalarRecords(d)
}

func (m *jsonMatcher) objectRecords(d *jx.Decoder) (records []uint64, err error) {
	keys, fields, length := make([]string, 0, 4), make([][]uint64, 0, 4), len(m.key)
	err = d.ObjBytes(func(_ *jx.Decoder, name []byte) error {
		key, wanted := m.descend(length, name)
		if !wanted {
			return d.Skip()
		}
		field, err := m.records(d)
		if i := slices.Index(keys, key); i >= 0 {
			fields[i] = field
		} else {
			keys, fields = append(keys, key), append(fields, field)
		}
		return err
	})
	for _, field := range fields {
		records = m.pair(records, field)
	}
	return records, err
}

func (m *jsonMatcher) arrayRecords(d *jx.Decoder) (records []uint64, err error) {
	at, depth := arrayIndex{keyLength: len(m.key)}, len(m.indexes)
	if _, wanted := m.descend(at.keyLength, nil); !wanted {
		return nil, d.Skip()
	}
	err = d.Arr(func(*jx.Decoder) error {
		m.key, m.indexes = m.key[:at.keyLength+1], append(m.indexes[:depth], at)
		element, err := m.records(d)
		records, at.index = append(records, element...), at.index+1
		return err
	})
	m.indexes = m.indexes[:depth]
	return distinct(records), err
}

// descend moves to a member of the value whose key has the given length. It is wanted if some test's key leads through it.
func (m *jsonMatcher) descend(length int, name []byte) (key string, wanted bool) {
	m.key = append(append(m.key[:length], '.'), name...)
	for _, t := range m.filter.tests {
		if key = t.key[:min(len(t.key), len(m.key))]; key == string(m.key) {
			return key, true
		}
	}
	return "", false
}

func (m *jsonMatcher) pair(left, right []uint64) []uint64 {
	if len(left) == 0 || len(right) == 0 {
		return append(left, right...)
	}
	if len(left)*len(right) > maxJSONRecords {
		m.tooMany = true
		return nil
	}
	pairs := make([]uint64, 0, len(left)*len(right))
	for _, a := range left {
		for _, b := range right {
			pairs = append(pairs, a|b)
		}
	}
	return distinct(pairs)
}

func distinct(records []uint64) []uint64 {
	slices.Sort(records)
	return slices.Compact(records)
}

func (m *jsonMatcher) scalarRecords(d *jx.Decoder) ([]uint64, error) {
	kind := d.Next()
	text, err := jsonText(d)
	if err != nil || kind == jx.Null {
		return nil, err
	}
	var record uint64
	elsewhere := func(i arrayIndex) bool { return !slices.Contains(m.indexes, i) }
	for i, t := range m.filter.tests {
		if t.key == string(m.key) && !slices.ContainsFunc(t.indexes, elsewhere) && m.passes(t.leaf, kind, text) {
			record |= 1 << i
		}
	}
	if record == 0 {
		return nil, nil
	}
	return []uint64{record}, nil
}

func (m *jsonMatcher) passes(leaf *node, kind jx.Type, text []byte) bool {
	v := Value{Bytes: text}
	if leaf.column.Type == Double {
		var err error
		if v.Float, err = strconv.ParseFloat(string(text), 64); err != nil || kind != jx.Number && !hasOnlyNumerals(string(text)) {
			return false
		}
	} else if kind == jx.Number {
		m.number = append(m.number[:0], javaNumber(string(text))...)
		v.Bytes = m.number
	}
	return leaf.passes(order{typ: leaf.column.Type}, v, &m.scratch) != leaf.negated
}
