package predicate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// maxJSONDepth is also the limit of Pinot's JSON parser.
	maxJSONDepth = 1000
	// maxJSONRecords bounds the distinct ways in which one document's array elements pass a filter's tests.
	maxJSONRecords = 100_000
)

// jsonMatcher gives the answer of Pinot's JSON index without one. The index flattens a document into records, each
// with one element of every array, and a document matches if one record passes the whole filter. Here a record is only
// a bit for each test that it passes.
type jsonMatcher struct {
	filter        *jsonFilter
	key           []byte
	indexes       []arrayIndex
	text, scratch []byte
	tooMany       bool
}

func (m *jsonMatcher) match(document []byte) (verdict, error) {
	text := string(document)
	if !gjson.Valid(text) {
		return unknown, nil
	}
	records := m.records(gjson.Parse(text), 0)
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

// records leaves out those that pass no test, since a filter without NOT cannot need them.
func (m *jsonMatcher) records(value gjson.Result, depth int) []uint64 {
	if value.Type != gjson.JSON {
		return m.scalarRecords(value)
	}
	var records []uint64
	keys, fields := make([]string, 0, 4), make([][]uint64, 0, 4)
	length, isArray := len(m.key), value.IsArray()
	value.ForEach(func(key, member gjson.Result) bool {
		m.key = append(append(m.key[:length], '.'), key.Str...)
		switch {
		case depth >= maxJSONDepth || !slices.ContainsFunc(m.filter.tests, m.leadsTo):
		case isArray:
			m.indexes = append(m.indexes, arrayIndex{length, int(key.Num)})
			records = append(records, m.records(member, depth+1)...)
			m.indexes = m.indexes[:len(m.indexes)-1]
		case slices.Contains(keys, key.Str):
			fields[slices.Index(keys, key.Str)] = m.records(member, depth+1)
		default:
			keys, fields = append(keys, key.Str), append(fields, m.records(member, depth+1))
		}
		return true
	})
	m.key = m.key[:length]
	for _, field := range fields {
		records = m.pair(records, field)
	}
	return distinct(records)
}

func (m *jsonMatcher) leadsTo(t *jsonTest) bool {
	return len(t.key) >= len(m.key) && t.key[:len(m.key)] == string(m.key)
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

func (m *jsonMatcher) scalarRecords(value gjson.Result) []uint64 {
	text := strings.TrimSpace(value.Raw)
	switch value.Type {
	case gjson.Null:
		return nil
	case gjson.String:
		text = value.Str
	case gjson.Number:
		text = javaNumber(text)
	}
	var record uint64
	elsewhere := func(i arrayIndex) bool { return !slices.Contains(m.indexes, i) }
	for i, t := range m.filter.tests {
		if t.key == string(m.key) && !slices.ContainsFunc(t.indexes, elsewhere) && m.passes(t.leaf, text) {
			record |= 1 << i
		}
	}
	if record == 0 {
		return nil
	}
	return []uint64{record}
}

func (m *jsonMatcher) passes(leaf *node, text string) bool {
	var v Value
	if leaf.column.Type == Double {
		var err error
		if v.Float, err = strconv.ParseFloat(text, 64); err != nil || !hasOnlyNumerals(text) {
			return false
		}
	} else {
		m.text = append(m.text[:0], text...)
		v.Bytes = m.text
	}
	return leaf.passes(order{typ: leaf.column.Type}, v, &m.scratch) != leaf.negated
}
