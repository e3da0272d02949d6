package taskconfig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/predicate/keyfile"
	"github.com/segpurge/segpurge/table"
)

// File is a key file that has been fetched.
type File struct {
	Name string
	Data []byte
}

// Compile turns the choice of rows into a predicate on one table. The files are those that Keys names.
func (c *Config) Compile(ctx context.Context, on table.Description, files []File) (*predicate.Predicate, error) {
	switch c.Way {
	case ByQuery:
		return c.compileQuery(on)
	case ByKeys:
		readers := make([]keyfile.File, len(files))
		for i, file := range files {
			readers[i] = keyfile.File{Name: file.Name, Data: bytes.NewReader(file.Data), Size: int64(len(file.Data))}
		}
		return keyfile.Read(ctx, on.Schema, readers, keyfile.Options{Format: c.Keys.Format, Delimiter: c.Keys.Delimiter})
	case BySegments:
		names, err := c.Segments()
		if err != nil {
			return nil, err
		}
		return predicate.Segments(on.Schema, names)
	default:
		return c.compileFields(on)
	}
}

// Segments gives the segment list, if rows are chosen by one.
func (c *Config) Segments() ([]string, error) {
	r := &reader{given: c.given}
	names := r.list(SegmentList)
	return names, r.err
}

func (c *Config) compileQuery(on table.Description) (*predicate.Predicate, error) {
	p, err := predicate.Parse(c.given[Predicate], on.Schema)
	if err != nil || c.Force || !on.NeedsIndex {
		return p, err
	}
	var uncovered []string
	for _, column := range p.Columns() {
		if column.Name != on.TimeColumn && column.Name != predicate.SegmentName && !slices.ContainsFunc(on.Indexes[column.Name], covers) {
			uncovered = append(uncovered, column.Name)
		}
	}
	if len(uncovered) > 0 {
		return nil, table.Refuse("index-coverage", "no inverted, range or sorted index covers %s, so finding the rows means a scan; --force (%s) allows that",
			strings.Join(uncovered, ", "), Force)
	}
	return p, nil
}

func covers(index string) bool { return index == "inverted" || index == "range" || index == "sorted" }

func (c *Config) compileFields(on table.Description) (*predicate.Predicate, error) {
	var parts []*predicate.Predicate
	if c.anyGiven(FieldNames, FieldValues, ComparisonOperator, LogicalOperator) {
		names, values, err := c.fields(on.Schema)
		if err != nil {
			return nil, err
		}
		fields, err := predicate.Fields(on.Schema, names, values, c.given[ComparisonOperator], c.given[LogicalOperator])
		if err != nil {
			return nil, err
		}
		parts = append(parts, fields)
	}
	if c.anyGiven(StartTime, EndTime, TimeColumn) {
		column := cmp.Or(strings.TrimSpace(c.given[TimeColumn]), on.TimeColumn)
		switch {
		case c.Start == nil && c.End == nil:
			return nil, table.Refuse(ruleValue, "%s needs %s or %s", TimeColumn, StartTime, EndTime)
		case column == "":
			return nil, table.Refuse(ruleValue, "%s has no time column, so a time window needs %s", on.Name, TimeColumn)
		}
		window, err := predicate.Window(on.Schema, column, c.Start, c.End)
		if err != nil {
			return nil, err
		}
		parts = append(parts, window)
	}
	return predicate.And(parts...), nil
}

func (c *Config) anyGiven(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { _, ok := c.given[key]; return ok })
}

// fields pairs names with values. Space around a value means nothing to a number, but makes another string.
func (c *Config) fields(schema predicate.Schema) (names, values []string, err error) {
	r := &reader{given: c.given}
	names, values = r.list(FieldNames), r.list(FieldValues)
	if r.err != nil {
		return nil, nil, r.err
	}
	if len(names) == 0 || len(names) != len(values) {
		return nil, nil, table.Refuse(ruleValue, "%s has %d names and %s has %d values; a value with a comma needs %s",
			FieldNames, len(names), FieldValues, len(values), Predicate)
	}
	for i, untrimmed := range strings.Split(c.given[FieldValues], ",") {
		isText := func(column predicate.Column) bool {
			return strings.EqualFold(column.Name, names[i]) && (column.Type == predicate.String || column.Type == predicate.JSON)
		}
		if untrimmed != values[i] && slices.ContainsFunc(schema.Columns, isText) {
			return nil, nil, table.Refuse(ruleValue, "value %d of %s has space around it; remove that, or use %s if the space is part of it",
				i+1, FieldValues, Predicate)
		}
	}
	return names, values, nil
}

// Fingerprint is equal for requests that choose rows with the same words, or with key files of the same bytes.
// Receipts rest on it, so it must never change for a given request.
func (c *Config) Fingerprint(files []File) []byte {
	var parts []string
	for _, file := range files {
		parts = append(parts, fmt.Sprintf("file:%x", sha256.Sum256(file.Data)))
	}
	for _, key := range Reference {
		if value, ok := c.given[key.Name]; ok && key.Way != "" && key.Way != ByKeys {
			parts = append(parts, fmt.Sprintf("%s:%x", key.Name, sha256.Sum256([]byte(strings.TrimSpace(value)))))
		}
	}
	slices.Sort(parts)
	return []byte(strings.Join(parts, "\n"))
}
