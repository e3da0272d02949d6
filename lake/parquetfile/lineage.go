package parquetfile

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const lineagePageRows = 20_000

// Lineage is a top-level column that a rewrite fills in, because its values are otherwise implied by positions and
// commits that the rewrite changes. A row keeps a value that the file already stores for it.
type Lineage struct {
	Name string
	// ID is the field id, if HasID is set.
	ID    int
	HasID bool
	// A row without a stored value gets Base + Step × its old position.
	Base, Step int64
	// Text, if set, makes it a string column instead of an INT64, with this for its value.
	Text string
}

// schemaCopies are the footer's properties that repeat the schema, and that would hide an added column.
var schemaCopies = []string{
	"ARROW:schema", "org.apache.spark.sql.parquet.row.metadata", "iceberg.schema", "parquet.avro.schema", "pandas",
}

func (w *rewriter) addLineage(lineage *Lineage) error {
	leaf := lineage.leaf(len(w.leaves))
	if stored := w.file.find(Ref{ID: lineage.ID, HasID: lineage.HasID, Paths: [][]string{{lineage.Name}}}); stored != nil {
		if !stored.isLeaf() || stored.Type != leaf.Type || stored.maxRep > 0 || len(stored.path) > 1 {
			return damaged("column %s is not a top-level %s", stored, leaf.Type.V)
		}
		w.lineage[stored.column] = lineage
		return nil
	}
	// One id in a file that has none would make readers look up every column by id, and find none.
	if lineage.HasID && w.file.HasFieldIDs() {
		leaf.FieldID.Set(int32(lineage.ID))
	}
	w.footer.Schema = append(slices.Clone(w.footer.Schema), leaf.schemaElement)
	w.footer.Schema[0].Children.V++
	if len(w.footer.ColumnOrders) > 0 {
		w.footer.ColumnOrders = append(slices.Clone(w.footer.ColumnOrders), columnOrder{TypeDefined: thrift.New(struct{}{})})
	}
	w.footer.Properties = slices.DeleteFunc(slices.Clone(w.footer.Properties), func(p property) bool {
		return slices.Contains(schemaCopies, p.Key)
	})
	w.lineage = append(w.lineage, lineage)
	w.leaves = append(w.leaves, leaf)
	return nil
}

func (l *Lineage) leaf(column int) *node {
	leaf := &node{
		schemaElement: schemaElement{Name: l.Name, Type: thrift.New(format.Int64), Repetition: thrift.New(format.Optional)},
		path:          []string{l.Name}, maxDef: 1, column: column, width: 8, order: signed,
	}
	if l.Text != "" {
		leaf.Type.V, leaf.width, leaf.order = format.ByteArray, 0, lexical
		leaf.Converted.Set(deprecated.UTF8)
		leaf.Logical.Set(format.LogicalType{Value: new(format.StringType)})
	}
	return leaf
}

func (w *rewriter) writeLineage(group *rowGroup, leaf *node, first int64, dropped []int32) (_ writtenChunk, err error) {
	stored := make(cursors, 1)
	defer stored.release()
	if leaf.column < len(w.file.leaves) {
		if stored[0], err = w.file.openCursor(group, leaf); err != nil {
			return writtenChunk{}, err
		}
	}
	lineage, codec := w.lineage[leaf.column], group.Chunks[0].Meta.Codec
	encoder := newPageEncoder(leaf, codec)
	defer encoder.release()
	var pages []newPage
	var value []byte
	for row := int64(0); row < group.Rows; {
		p := encoder.emptyPage(false)
		for ; row < group.Rows && p.slots < lineagePageRows; row++ {
			value = lineage.appendValue(value[:0], stored[0], first+row)
			if len(dropped) > 0 && int64(dropped[0]) == row {
				dropped = dropped[1:]
				continue
			}
			p.plain.add(value)
			p.slots++
		}
		if p.slots == 0 {
			break
		}
		encoded, err := encoder.encode(pageHeader{Type: format.DataPage}, p, format.Plain)
		if err != nil {
			return writtenChunk{}, err
		}
		pages = append(pages, newPage{storedPage: encoded, summary: summarize(leaf.order, p, nil, nil), rows: p.slots})
	}
	return w.writePages(leaf, codec, nil, pages, group.Chunks[0].OffsetIndexOffset != 0), stored.failure()
}

func (l *Lineage) appendValue(dst []byte, stored *cursor, position int64) []byte {
	if stored != nil {
		if value, ok := stored.take(); ok {
			return append(dst, value...)
		}
	}
	if l.Text != "" {
		return append(dst, l.Text...)
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(l.Base+l.Step*position))
}
