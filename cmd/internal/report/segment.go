package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
)

// Segment shows a segment's columns, encodings and indexes.
func Segment(d segment.Description) string {
	s := newSheet()
	s.line("Segment %s", d.Name)
	s.field("Table", d.Table)
	s.field("Rows", number(d.Docs))
	s.field("CRC", d.CRC)
	s.field("Layout", fmt.Sprintf("%s, %s unpacked", d.Layout, size(d.UnpackedBytes)))
	s.field("Created", moment(d.Created))
	s.field("Time column", d.TimeColumn)
	s.field("Time span", period(table.Span{Start: d.Start, End: d.End}))
	for _, tree := range d.StarTrees {
		s.field("Star-tree", strings.Join(tree.Aggregations, ", ")+" by "+strings.Join(tree.Dimensions, ", "))
	}
	if d.MultiColumnText {
		s.field("Text index", "one over several columns")
	}
	s.field("Stray files", strings.Join(d.Strays, ", "))
	s.line("")
	s.row("COLUMN", "TYPE", "ENCODING", "DISTINCT", "NULLS", "SIZE", "INDEXES")
	for _, column := range d.Columns {
		s.column(column)
	}
	return s.String()
}

func (s *sheet) column(c segment.ColumnDescription) {
	typeName, encoding, distinct := c.Type.String(), string(c.Encoding), "-"
	if c.MultiValue {
		typeName += "[]"
	}
	switch {
	case c.Dictionary != "":
		encoding, distinct = "dictionary, "+encoding, number(c.Cardinality)
	case c.WriterVersion > 0:
		encoding = strings.TrimSpace(fmt.Sprintf("%s v%d %s", encoding, c.WriterVersion, c.Codec))
	}
	var bytes int64
	var indexes []string
	for _, kind := range slices.Sorted(maps.Keys(c.Indexes)) {
		bytes += c.Indexes[kind]
		if kind != segment.Dictionary && kind != segment.Forward && kind != segment.NullVector {
			indexes = append(indexes, strings.TrimSuffix(string(kind), "_index"))
		}
	}
	s.row(c.Name, typeName, encoding, distinct, number(int64(c.Nulls)), size(bytes), strings.Join(indexes, ", "))
}
