package segment

import (
	"strconv"
	"time"

	"github.com/segpurge/segpurge/segment/stored"
)

// Description is a segment's structure, ready for JSON. Its columns' bounds are rows' values.
type Description struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	// CRC is text, as in Pinot's own API.
	CRC             string                `json:"crc"`
	Created         time.Time             `json:"created,omitzero"`
	Layout          Layout                `json:"layout"`
	Docs            int                   `json:"docs"`
	TimeColumn      string                `json:"timeColumn,omitempty"`
	Start           time.Time             `json:"start,omitzero"`
	End             time.Time             `json:"end,omitzero"`
	UnpackedBytes   int64                 `json:"unpackedBytes"`
	Columns         []ColumnDescription   `json:"columns"`
	StarTrees       []StarTreeDescription `json:"starTrees,omitempty"`
	MultiColumnText bool                  `json:"multiColumnText,omitempty"`
	Strays          []string              `json:"strayFiles,omitempty"`
}

// ColumnDescription is one column of a Description.
type ColumnDescription struct {
	Name       string      `json:"name"`
	Type       stored.Type `json:"type"`
	Role       Role        `json:"role"`
	MultiValue bool        `json:"multiValue"`
	Encoding   Storage     `json:"encoding,omitempty"`
	// Dictionary is "fixed-width" or "var-length", or empty if there is none.
	Dictionary    string `json:"dictionary,omitempty"`
	Bits          int    `json:"bits,omitempty"`
	Codec         string `json:"codec,omitempty"`
	WriterVersion int    `json:"writerVersion,omitempty"`
	Cardinality   int    `json:"cardinality,omitempty"`
	Nulls         uint64 `json:"nulls"`
	// Min and Max are spelled as in the metadata.
	Min *string `json:"min,omitempty"`
	Max *string `json:"max,omitempty"`
	// Indexes has each index's size in bytes.
	Indexes      map[IndexKind]int64 `json:"indexes"`
	RangeVersion int                 `json:"rangeVersion,omitempty"`
	Partition    *Partition          `json:"partition,omitempty"`
}

// StarTreeDescription is one star-tree of a Description.
type StarTreeDescription struct {
	Dimensions   []string `json:"dimensions"`
	Aggregations []string `json:"aggregations"`
}

// Describe opens every column and reports its encoding and indexes.
func (s *Segment) Describe() (Description, error) {
	d := Description{
		Name: s.Name, Table: s.Table, CRC: strconv.FormatInt(s.CRC, 10), Layout: s.Layout, Docs: s.Docs, TimeColumn: s.TimeColumn,
		Start: s.Start, End: s.End, UnpackedBytes: s.UnpackedSize, MultiColumnText: s.MultiColumnText, Strays: s.Strays,
	}
	d.Created, _ = instant(strconv.FormatInt(s.Created.UnixMilli(), 10), time.Millisecond)
	columns, err := s.OpenColumns()
	for _, c := range columns {
		d.Columns = append(d.Columns, c.describe())
	}
	for _, tree := range s.StarTrees {
		described := StarTreeDescription{Dimensions: tree.Dimensions}
		for _, aggregation := range tree.Aggregations {
			described.Aggregations = append(described.Aggregations, aggregation.Name())
		}
		d.StarTrees = append(d.StarTrees, described)
	}
	return d, err
}

func (c *Column) describe() ColumnDescription {
	text := func(value []byte) *string {
		if value == nil {
			return nil
		}
		return new(string(c.Type.AppendText(nil, value)))
	}
	d := ColumnDescription{
		Name: c.Name, Type: c.Type, Role: c.Role, MultiValue: c.MultiValue, Encoding: c.Encoding.Storage,
		Cardinality: max(c.Cardinality, 0), Nulls: c.nulls.GetCardinality(), Min: text(c.Min), Max: text(c.Max),
		Indexes: c.Indexes, RangeVersion: c.Encoding.RangeVersion, Partition: c.Partition,
	}
	switch {
	case c.Encoding.VarLengthDictionary:
		d.Dictionary, d.Bits = "var-length", c.bits
	case c.Has(Dictionary):
		d.Dictionary, d.Bits = "fixed-width", c.bits
	case c.chunks != nil:
		d.Codec, d.WriterVersion = c.chunks.Codec.String(), c.chunks.Version
	case c.messages != nil:
		d.WriterVersion = c.messages.Version()
	}
	return d
}
