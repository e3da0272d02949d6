package parquetfile

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Field binds one of a table's columns to a file.
type Field struct {
	// Column gives the name that predicates use, and the type to read as. A list, a map or a struct is Opaque.
	Column predicate.Column
	Ref    Ref
	// Default is the value in every row if the file lacks the field; nil is NULL. With a zero Ref it is a constant.
	Default *predicate.Value
	// Parent, if set, is the struct around the field: Default holds only in rows where that is stored and not null.
	Parent *Ref
}

// Match returns, for each predicate, the positions of the rows for which it is TRUE. It reads only the columns that
// they name, each once, and only in the row groups whose statistics allow a match.
func (f *File) Match(ctx context.Context, fields []Field, predicates ...*predicate.Predicate) ([]*roaring64.Bitmap, error) {
	bound, err := f.bindNamed(fields, predicates)
	if err != nil {
		return nil, err
	}
	matches := make([]*roaring64.Bitmap, len(predicates))
	for i := range matches {
		matches[i] = roaring64.New()
	}
	var first uint64
	for g := range f.footer.Groups {
		source := &groupSource{file: f, group: &f.footer.Groups[g], bound: bound, open: map[string]*predicate.ColumnData{}}
		if err := source.match(ctx, predicates, first, matches); err != nil {
			return nil, fmt.Errorf("row group %d: %w", g, err)
		}
		first += uint64(source.group.Rows)
	}
	return matches, nil
}

// binding is a field as one file stores it.
type binding struct {
	Field
	// node is nil if the file lacks the field, and the parent if only that is stored.
	node *node
	// convert is nil unless values are read from node.
	convert *converter
}

func (f *File) bind(field Field) (*binding, error) {
	b := &binding{Field: field, node: f.find(field.Ref)}
	var err error
	switch {
	case b.node == nil && field.Default != nil && field.Parent != nil:
		if b.node = f.find(*field.Parent); b.node == nil {
			b.Default = nil
		}
	case b.node == nil:
	case field.Column.Type == predicate.Opaque:
		b.Default = nil
	default:
		b.convert, err = newConverter(b.node, field.Column)
	}
	if err == nil && b.node != nil && b.node.maxRep > 0 && (b.node.maxRep > 1 || !b.node.repeated()) {
		err = table.Refuse("parquet-column-type", "the Parquet file stores column %s inside a list", field.Column.Name)
	}
	return b, err
}

// presentLevel is the least definition level at which the node is not null. A bare repeated field is at worst empty.
func (n *node) presentLevel() int32 {
	if n.repeated() {
		return n.maxDef - 1
	}
	return n.maxDef
}

func (f *File) bindNamed(fields []Field, predicates []*predicate.Predicate) (map[string]*binding, error) {
	bound := map[string]*binding{}
	for _, p := range predicates {
		for _, column := range p.Columns() {
			bound[column.Name] = nil
		}
	}
	for _, field := range fields {
		if _, named := bound[field.Column.Name]; named {
			b, err := f.bind(field)
			if err != nil {
				return nil, err
			}
			bound[field.Column.Name] = b
		}
	}
	for name, b := range bound {
		if b == nil {
			return nil, table.Refuse(predicate.RuleSchemaChanged, "the table has no column %s", name)
		}
	}
	return bound, nil
}

// groupSource is one row group as a predicate.Source.
type groupSource struct {
	file    *File
	group   *rowGroup
	bound   map[string]*binding
	open    map[string]*predicate.ColumnData
	readers []*chunkReader
}

func (s *groupSource) match(ctx context.Context, predicates []*predicate.Predicate, first uint64, into []*roaring64.Bitmap) error {
	defer func() {
		for _, reader := range s.readers {
			reader.release()
		}
	}()
	for i, p := range predicates {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.group.Rows == 0 || !p.MayMatch(s.stats) {
			continue
		}
		rows, err := p.Eval(ctx, s)
		if err != nil {
			return err
		}
		addShifted(into[i], rows, first)
	}
	return nil
}

func addShifted(into *roaring64.Bitmap, rows *roaring.Bitmap, shift uint64) {
	batch, iterator := make([]uint64, min(rows.GetCardinality(), 4096)), rows.ManyIterator()
	for len(batch) > 0 {
		batch = batch[:iterator.NextMany64(0, batch)]
		for i := range batch {
			batch[i] += shift
		}
		into.AddMany(batch)
	}
}

func (s *groupSource) NumRows() int { return int(s.group.Rows) }

func (s *groupSource) stats(column predicate.Column) predicate.Stats {
	b := s.bound[column.Name]
	switch {
	case b.node == nil:
		return predicate.ConstantColumn(b.Default).Stats
	case b.convert == nil:
		return predicate.Stats{Constant: b.Default}
	}
	stored := &s.group.Chunks[b.node.column].Meta.Statistics.V
	low, high := s.file.storedBounds(b.node, stored)
	return predicate.Stats{
		Min: b.convert.bound(low), Max: b.convert.bound(high),
		MaxIsPrefix: b.node.order == lexical && b.node.width == 0 && !stored.MaxExact.V,
		NoNulls:     b.node.maxDef == 0 || (stored.Nulls.Valid && stored.Nulls.V == 0 && low != nil),
		AllNull:     stored.Nulls.Valid && stored.Nulls.V == s.group.Rows && low == nil,
	}
}

func (s *groupSource) Column(column predicate.Column) (*predicate.ColumnData, error) {
	if data, ok := s.open[column.Name]; ok {
		return data, nil
	}
	b := s.bound[column.Name]
	data := &predicate.ColumnData{Stats: s.stats(column)}
	if b.node != nil && !data.Stats.AllNull {
		reader, err := s.file.openChunk(s.group, s.file.leaves[b.node.column])
		if err != nil {
			return nil, err
		}
		s.readers = append(s.readers, reader)
		if !data.Stats.NoNulls {
			if data.Nulls, err = nullRows(reader, b.node.presentLevel()); err != nil {
				return nil, err
			}
		}
		if b.convert != nil {
			scanner := &scanner{reader: reader, convert: b.convert, noNulls: data.Stats.NoNulls}
			data.Scan, data.Dictionary = scanner.scan, scanner.dictionary()
			if b.convert.stored != nil {
				data.Candidates = scanner.candidates
			}
		}
	}
	s.open[column.Name] = data
	return data, nil
}

func nullRows(reader *chunkReader, present int32) (*roaring.Bitmap, error) {
	nulls := roaring.New()
	var batch []uint32
	err := reader.each(func(_ *storedPage, p *page, row int) error {
		batch = batch[:0]
		for slot, level := range p.def {
			if len(p.rep) > 0 && p.rep[slot] != 0 {
				continue
			}
			if level < present {
				batch = append(batch, uint32(row))
			}
			row++
		}
		nulls.AddMany(batch)
		return nil
	})
	if nulls.IsEmpty() {
		nulls = nil
	}
	return nulls, err
}
