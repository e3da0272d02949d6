package predicate

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// MaxKeyFields bounds the fields of a key.
const MaxKeyFields = 256

// Keys gathers a key set. A row matches a key if it has the key's value in every field.
type Keys struct {
	columns []Column
	lake    bool
	fields  []list
	parsed  []Value
}

// NewKeys starts a set of keys with the named columns as fields.
func NewKeys(schema Schema, fields []string) (*Keys, error) {
	if len(fields) == 0 || len(fields) > MaxKeyFields {
		return nil, refuse(RuleKeyFile, "a key needs from 1 to %d fields", MaxKeyFields)
	}
	k := &Keys{lake: schema.Lake, fields: make([]list, len(fields)), parsed: make([]Value, len(fields))}
	// Fields of which none is a column may be the first key of a file that has no header.
	areNames := slices.ContainsFunc(fields, func(name string) bool { return len(schema.named(name)) > 0 })
	for i, name := range fields {
		c, err := schema.resolve(name, areNames)
		switch {
		case err != nil:
			return nil, Within(fmt.Sprintf("field %d", i+1), err)
		case c.Type == Opaque:
			return nil, refuse(RuleColumnType, "column %q has a type that cannot be part of a key", c.Name)
		case slices.Contains(k.columns, c):
			return nil, refuse(RuleKeyFile, "column %q is named twice", c.Name)
		}
		k.columns = append(k.columns, c)
	}
	return k, nil
}

// Columns are the fields' columns, in the order that Add and AddText take.
func (k *Keys) Columns() []Column { return k.columns }

// Len is the number of keys added, with repeats.
func (k *Keys) Len() int { return k.fields[0].len() }

// Add copies one key. It fails only if the key has the wrong number of fields, or the set is full.
func (k *Keys) Add(values ...Value) error {
	if len(values) != len(k.fields) {
		return refuse(RuleKeyFile, "a key has %d fields, not %d", len(values), len(k.fields))
	}
	size := 0
	for i, v := range values {
		size += len(k.fields[i].blob) + len(v.Bytes) + 4*k.Len()
	}
	if k.Len() == MaxKeys || size > MaxKeyBytes {
		return refuse(RuleTooLarge, "a key set may hold at most %d keys and %d MiB", MaxKeys, MaxKeyBytes>>20)
	}
	for i, v := range values {
		k.fields[i].add(k.columns[i].Type, v)
	}
	return nil
}

// AddText adds a key whose values are spelt as they would be between quotes in SQL.
func (k *Keys) AddText(fields ...[]byte) error {
	if len(fields) != len(k.fields) {
		return refuse(RuleKeyFile, "a key has %d fields, not %d", len(fields), len(k.fields))
	}
	for i, text := range fields {
		if k.columns[i].Type.isText() {
			k.parsed[i] = Value{Bytes: text}
			continue
		}
		var err error
		if k.parsed[i], err = (literal{kind: litText, text: string(text)}).exact(k.columns[i], k.lake); err != nil {
			return err
		}
	}
	return k.Add(k.parsed...)
}

// Predicate selects the rows that match any key added so far.
func (k *Keys) Predicate() *Predicate {
	// Fields go in order of name, so that the order of a file's columns does not make another predicate.
	byName := make([]int, len(k.columns))
	for i := range byName {
		byName[i] = i
	}
	slices.SortFunc(byName, func(a, b int) int { return strings.Compare(k.columns[a].Name, k.columns[b].Name) })
	root := &node{op: opKeys}
	places := make([][]uint32, len(byName))
	for i, field := range byName {
		child := &node{op: opIn, subject: subject{column: k.columns[field]}}
		child.set, places[i] = newSet(order{child.column.Type, k.lake}, &k.fields[field])
		root.children = append(root.children, child)
	}
	if len(byName) == 1 {
		return &Predicate{root: root.children[0], lake: k.lake}
	}
	keys := list{blob: make([]byte, 0, placeSize*len(places)*k.Len()), ends: make([]uint32, k.Len())}
	for key := range keys.ends {
		for _, field := range places {
			keys.blob = binary.BigEndian.AppendUint32(keys.blob, field[key])
		}
		keys.ends[key] = uint32(len(keys.blob))
	}
	root.set, _ = newSet(order{typ: Bytes}, &keys)
	return &Predicate{root: root, lake: k.lake}
}

// A member of an opKeys node's set is, for each child, a big-endian uint32 place in that child's set.
const placeSize = 4

func (n *node) place(key, field int) int {
	return int(binary.BigEndian.Uint32(n.set.at(key)[placeSize*field:]))
}
