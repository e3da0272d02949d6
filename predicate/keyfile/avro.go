package keyfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/segpurge/segpurge/predicate"
)

// avroField is a leaf of a record.
type avroField struct {
	path    []string
	logical string
}

func (c *collector) readAvro(source io.Reader) (err error) {
	defer survive(&err, "Avro")
	reader, err := ocf.NewReader(source)
	if err != nil {
		return damaged("Avro")
	}
	defer reader.Close()
	root := reader.Schema().Root()
	if root.Type != "record" {
		return refuse("its keys must be records")
	}
	fields := avroFields(nil, root.Fields)
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = strings.Join(field.path, ".")
	}
	if err := c.begin(names); err != nil {
		return err
	}
	record := map[string]any{}
	for {
		clear(record)
		if err := reader.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged("Avro")
		}
		if err := c.addRecord(record, fields); err != nil {
			return predicate.Within(fmt.Sprintf("record %d", c.rowsRead()+1), err)
		}
	}
}

func (c *collector) addRecord(record map[string]any, fields []avroField) error {
	for i, field := range fields {
		if err := c.setTyped(i, field.value(record)); err != nil {
			return err
		}
	}
	return c.add()
}

func avroFields(parent []string, fields []avro.SchemaField) []avroField {
	var leaves []avroField
	for _, field := range fields {
		node, path := field.Type, append(slices.Clip(parent), field.Name)
		if branches := slices.DeleteFunc(slices.Clone(node.Branches), func(n avro.SchemaNode) bool { return n.Type == "null" }); len(branches) == 1 {
			node = branches[0]
		}
		if node.Type == "record" && len(path) < maxNesting {
			leaves = append(leaves, avroFields(path, node.Fields)...)
		} else {
			leaves = append(leaves, avroField{path, node.LogicalType})
		}
	}
	return leaves
}

func (f avroField) value(record map[string]any) any {
	var value any = record
	for _, name := range f.path {
		parent, _ := value.(map[string]any) // A null record has null fields.
		value = parent[name]
	}
	switch v := value.(type) {
	case [16]byte:
		return uuid.UUID(v).String()
	case time.Time:
		if f.logical == "date" {
			return date(v)
		} else if !strings.HasPrefix(f.logical, "timestamp-") {
			return localTime(v)
		}
	}
	return value
}
