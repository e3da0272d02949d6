package segment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/forward"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/raw"
	"github.com/segpurge/segpurge/segment/stored"
)

// Spec is a segment to build from plain values.
type Spec struct {
	Name, Table string
	Created     time.Time
	// Layout defaults to V3.
	Layout Layout
	// TimeColumn, if set, names a single-value LONG or TIMESTAMP column of epoch milliseconds.
	TimeColumn string
	Columns    []ColumnSpec
}

// ColumnSpec is one column to build.
type ColumnSpec struct {
	Name string
	Type stored.Type
	// Metric makes the column a metric instead of a dimension.
	Metric bool
	// Values are in doc order; see package stored for their form.
	Values [][]byte
	// Rows is nil for a single-value column. Otherwise doc d holds Values[Rows[d]:Rows[d+1]], which may not be empty.
	Rows []uint32
	// Nulls, if set, is the null docs. As in Pinot, they should hold Type.DefaultNull.
	Nulls *roaring.Bitmap
	// Encoding's zero value is a dictionary with no index. Raw storage with no Chunks gets Pinot's defaults, and CLP
	// cannot be built.
	Encoding Encoding
	// Bloom asks for a bloom filter of the default size.
	Bloom bool
}

func (c *ColumnSpec) docs() int {
	if c.Rows != nil {
		return len(c.Rows) - 1
	}
	return len(c.Values)
}

// Build makes a segment of at least one row, with the writers and checks of a rewrite.
func Build(spec Spec) (_ *Archive, err error) {
	base, err := spec.metadata()
	if err != nil {
		return nil, inSegment(spec.Name, err)
	}
	w := NewWriter(base, spec.Columns[0].docs(), nil)
	var space Workspace
	defer func() {
		if space.Free(); err != nil {
			w.Close()
		}
	}()
	for i := range spec.Columns {
		c := &spec.Columns[i]
		d, err := space.draft(c, c.Name == spec.TimeColumn)
		if err != nil {
			return nil, inSegment(spec.Name, inColumn(c.Name, err))
		}
		d.SetNulls(c.Nulls)
		if err := w.Add(d, &space, nil); err != nil {
			return nil, err
		}
	}
	return w.Finish()
}

func (spec *Spec) metadata() (*Metadata, error) {
	if !plainName(spec.Name) || len(spec.Columns) == 0 || spec.Columns[0].docs() < 1 {
		return nil, errors.New("a segment needs a plain name, a column and a row")
	}
	m := &Metadata{
		Name: spec.Name, Created: time.UnixMilli(spec.Created.UnixMilli()), Layout: cmp.Or(spec.Layout, V3),
		TimeColumn: spec.TimeColumn, root: spec.Name, props: new(properties.Properties),
	}
	m.props.Set(keyName, spec.Name)
	m.props.Set(keyTable, spec.Table)
	m.props.Set(keyVersion, string(m.Layout))
	columns := map[string]*ColumnSpec{}
	for i := range spec.Columns {
		c := &spec.Columns[i]
		if err := c.validate(spec.Columns[0].docs()); err != nil {
			return nil, inColumn(c.Name, err)
		}
		columns[c.Name] = c
	}
	if len(columns) < len(spec.Columns) {
		return nil, errors.New("two columns have one name")
	}
	if spec.TimeColumn == "" {
		return m, nil
	}
	times := columns[spec.TimeColumn]
	if times == nil || times.Type.Stored() != stored.Long || times.Rows != nil {
		return nil, errors.New("the time column must be a single-value LONG or TIMESTAMP column")
	}
	order := stored.Long.Comparer()
	m.props.Set(keyTimeColumn, spec.TimeColumn)
	m.props.Set(keyStartTime, strconv.FormatInt(stored.Int64(slices.MinFunc(times.Values, order)), 10))
	m.props.Set(keyEndTime, strconv.FormatInt(stored.Int64(slices.MaxFunc(times.Values, order)), 10))
	m.props.Set(keyTimeUnit, "MILLISECONDS")
	m.readTimeRange(&keyReader{props: m.props})
	return m, nil
}

func plainName(name string) bool {
	return name != "" && name[0] != '.' && name == strings.TrimSpace(name) && !strings.ContainsAny(name, `/\,`)
}

func (c *ColumnSpec) validate(docs int) error {
	e := c.Encoding
	switch {
	case !plainName(c.Name) || c.Type < stored.Int || c.Type > stored.Bytes:
		return errors.New("it needs a plain name and a type other than MAP")
	case c.docs() != docs:
		return fmt.Errorf("it has %d rows, and the first column has %d", c.docs(), docs)
	case slices.ContainsFunc(c.Values, func(value []byte) bool { return !c.Type.Valid(value) }):
		return fmt.Errorf("a value is not of type %s", c.Type)
	case e.Storage == CLP || e.Storage == Raw && (e.Inverted || e.RangeVersion != 0 && c.Type.Width() == 0):
		return errors.New("CLP cannot be built, and raw values can have no inverted index, nor a range index unless they are numbers")
	case (c.Bloom || e.Bloom.Words > 0) && !bloom.Supports(c.Type):
		return fmt.Errorf("a bloom filter of %s cannot be built", c.Type)
	case c.Rows != nil && (c.Rows[0] != 0 || int(c.Rows[docs]) != len(c.Values) || !slices.IsSorted(c.Rows) || len(slices.Compact(slices.Clone(c.Rows))) < len(c.Rows)):
		return errors.New("its rows must cover its values, and none may be empty")
	}
	return nil
}

func (w *Workspace) draft(c *ColumnSpec, isTime bool) (*Draft, error) {
	role := Dimension
	if isTime {
		role = DateTime
	} else if c.Metric {
		role = Metric
	}
	info := NewColumnInfo(c.Name, c.Type, role, c.Rows != nil, nil)
	if isTime {
		info.setFixed("datetimeFormat", "1:MILLISECONDS:EPOCH")
		info.setFixed("datetimeGranularity", "1:MILLISECONDS")
	}
	ids := map[string]uint32{}
	for _, value := range c.Values {
		ids[string(value)] = 0
	}
	encoding := c.Encoding
	encoding.Storage, info.Cardinality = cmp.Or(encoding.Storage, SortedIDs), len(ids)
	if c.Bloom {
		encoding.Bloom = bloom.ShapeFor(len(ids))
	}
	if encoding.Storage == Raw {
		index, err := c.rawIndex(info.CellWidth())
		if err != nil {
			return nil, err
		}
		return w.DraftRaw(info, encoding, c.docs(), index)
	}
	order, values := c.Type.Comparer(), stored.Values{Width: c.Type.Width()}
	byValue := func(a, b string) int { return cmp.Or(order([]byte(a), []byte(b)), strings.Compare(a, b)) }
	for id, value := range slices.SortedFunc(maps.Keys(ids), byValue) {
		ids[value] = uint32(id)
		values.Append([]byte(value))
	}
	rows := forward.IDs{IDs: make([]uint32, len(c.Values)), Rows: c.Rows}
	for i, value := range c.Values {
		rows.IDs[i] = ids[string(value)]
	}
	return w.DraftIDs(info, encoding, values, rows)
}

func (c *ColumnSpec) rawIndex(width int) ([]byte, error) {
	const docsPerChunk, targetChunkSize = 1024, 64 << 10
	format := c.Encoding.Chunks
	if format.Version == 0 {
		format = raw.Format{Version: 4, Codec: codec.LZ4}
	}
	format.DocsPerChunk, format.TargetChunkSize = cmp.Or(format.DocsPerChunk, docsPerChunk), cmp.Or(format.TargetChunkSize, targetChunkSize)
	w := raw.NewWriter(nil, format, width, 0)
	row := stored.Values{Width: c.Type.Width()}
	for doc := range c.docs() {
		if c.Rows == nil {
			w.Add(c.Values[doc])
			continue
		}
		row.Reset()
		for _, value := range c.Values[c.Rows[doc]:c.Rows[doc+1]] {
			row.Append(value)
		}
		w.Add(format.AppendRow(nil, &row, 0, row.Len()))
	}
	return w.Finish()
}
