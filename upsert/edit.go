package upsert

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// Columns is what marking and erasing need to know of a table.
type Columns struct {
	Delete string
	// IfAbsent describes the delete column, for a segment made before the table had it.
	IfAbsent rewrite.NewColumn
	// Kept are the key, comparison, time and partition columns, by which Pinot places a row. No erasure blanks them.
	Kept []string
	// Nullable are the columns that a blank makes null, as well as giving them their default value.
	Nullable []string
}

// Edits sets the delete column of the marked docs, and blanks the erased ones, which must be among them.
func (c Columns) Edits(m *segment.Metadata, marked, erased *roaring.Bitmap) ([]rewrite.Edit, error) {
	held := c.IfAbsent.Type
	if info, ok := m.Info(c.Delete); ok {
		held = info.Type
	}
	truth := "1"
	if held == stored.String {
		truth = "true"
	}
	value, err := held.ParseText(truth)
	if err != nil {
		return nil, fmt.Errorf("segment %s: %w", m.Name, fault.Unsupported("a delete column of type %s", held))
	}
	edits := []rewrite.Edit{{Column: c.Delete, Docs: marked, Value: value, IfAbsent: &c.IfAbsent}}
	if erased.IsEmpty() {
		return edits, nil
	}
	for _, info := range c.erasable(m) {
		// A server builds these from every row, and fails to load the segment at a row that holds no point or vector.
		if info.Has(segment.H3) || info.Has(segment.Vector) {
			return nil, fmt.Errorf("segment %s: %w", m.Name, fault.Unsupported("erasing column %s, which has an H3 or vector index", info.Name))
		}
		edits = append(edits, rewrite.Edit{Column: info.Name, Docs: erased, Null: slices.Contains(c.Nullable, info.Name)})
	}
	return edits, nil
}

// erasable includes the columns that the schema no longer has, since the file still holds their values.
func (c Columns) erasable(m *segment.Metadata) []*segment.ColumnInfo {
	isKept := func(name string) bool {
		return name == c.Delete || name == m.TimeColumn || slices.Contains(c.Kept, name)
	}
	var columns []*segment.ColumnInfo
	for i := range m.Columns {
		info := &m.Columns[i]
		// A timestamp index is columns named $column$DAY, which must agree with the column.
		parts := strings.Split(info.Name, "$")
		if !isKept(info.Name) && info.Partition == nil && (len(parts) != 3 || parts[0] != "" || !isKept(parts[1])) {
			columns = append(columns, info)
		}
	}
	return columns
}

// Blank gives those of the docs that an erasure would take nothing from.
func (c Columns) Blank(s *segment.Segment, docs *roaring.Bitmap) (*roaring.Bitmap, error) {
	for _, info := range c.erasable(s.Metadata) {
		if docs.IsEmpty() {
			break
		}
		column, err := s.Column(info.Name)
		if err != nil {
			return nil, err
		}
		blank, cursor := roaring.New(), column.Cursor()
		for doc := range roaring.Values(docs) {
			block, err := cursor.Seek(int(doc))
			if err != nil {
				return nil, err
			}
			if first, end := block.Row(int(doc)); first == end || first+1 == end && bytes.Equal(block.Value(first), info.DefaultNull) {
				blank.Add(doc)
			}
		}
		docs = blank
	}
	return docs, nil
}
