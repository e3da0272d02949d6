package pinot

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/big"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/upsert"
)

// defaultValue is what Pinot's upsert logic sees in a null row.
func (f Field) defaultValue() (predicate.Value, bool) {
	t, err := stored.ParseType(f.Type.String())
	if err != nil || f.Default == nil || !t.Valid(f.Default) {
		return predicate.Value{}, false
	}
	return valueOf(t, f.Default), true
}

// readCells gives each field's values for some docs. Unless nulls are kept, the field's default stands in for them.
func readCells(ctx context.Context, source predicate.Source, docs *roaring.Bitmap, keepNulls bool, fields ...Field) ([][]*predicate.Value, error) {
	columns := make([][]*predicate.Value, len(fields))
	for i, field := range fields {
		var err error
		if columns[i], err = predicate.Cells(ctx, source, field.Column, docs); err != nil {
			return nil, classify(err)
		}
		fallback, known := field.defaultValue()
		for row, cell := range columns[i] {
			if cell != nil || keepNulls {
				continue
			}
			if columns[i][row] = &fallback; !known {
				return nil, table.Refuse(RuleUpsert, "column %s has nulls, and its default null value is not one that we can read", field.Name)
			}
		}
	}
	return columns, nil
}

// markedAmong gives the docs whose delete column is true.
func (f upsertFields) markedAmong(ctx context.Context, source predicate.Source, docs *roaring.Bitmap) (*roaring.Bitmap, error) {
	marked := roaring.New()
	if f.deleted == nil {
		return marked, nil
	}
	cells, err := readCells(ctx, source, docs, false, *f.deleted)
	if err != nil {
		return nil, err
	}
	for row, doc := range docs.ToArray() {
		if isDeleted(comparisonValue(f.deleted.Type, cells[0][row])) {
			marked.Add(doc)
		}
	}
	return marked, nil
}

// isDeleted reads a delete column as Pinot does: a number by its whole part.
func isDeleted(value any) bool {
	switch v := value.(type) {
	case int64:
		return int32(v) == 1
	case float64:
		return v >= 1 && v < 2
	case *big.Rat:
		return v.Cmp(big.NewRat(1, 1)) >= 0 && v.Cmp(big.NewRat(2, 1)) < 0
	case string:
		return v == "1" || strings.EqualFold(v, "true")
	}
	return false
}

func comparisonValue(t predicate.Type, v *predicate.Value) any {
	switch {
	case v == nil:
		return nil
	case t == predicate.Float || t == predicate.Double:
		return v.Float
	case t == predicate.String || t == predicate.JSON:
		return string(v.Bytes)
	case t == predicate.Bytes:
		return v.Bytes
	case t == predicate.Decimal:
		number, _ := new(big.Rat).SetString(predicate.DecimalText(v.Bytes)) // It is always a number.
		return number
	}
	return v.Int
}

// eachVersion gives visit a key that lasts until it returns. The caller fills in Matches, Marked and Erased.
func (f upsertFields) eachVersion(ctx context.Context, source predicate.Source, in *upsert.Segment, docs *roaring.Bitmap, visit func([]byte, upsert.Version) error) error {
	keys, err := readCells(ctx, source, docs, false, f.key...)
	if err != nil {
		return err
	}
	comparisons, err := readCells(ctx, source, docs, len(f.comparison) > 1, f.comparison...)
	if err != nil {
		return err
	}
	var key []byte
	for row, doc := range docs.ToArray() {
		key = key[:0]
		for i, field := range f.key {
			key = field.Type.AppendKey(key, *keys[i][row])
			key = binary.BigEndian.AppendUint32(key, uint32(len(key))) // So that fields cannot run together.
		}
		version := upsert.Version{Segment: in, Doc: doc, Comparison: make([]any, len(f.comparison))}
		for i, field := range f.comparison {
			version.Comparison[i] = comparisonValue(field.Type, comparisons[i][row])
		}
		if err := visit(key, version); err != nil {
			return err
		}
	}
	return nil
}

// matchedKeys is the primary keys of the rows that one request matches.
type matchedKeys struct {
	*predicate.Keys
	// defaulted are the key columns in which a null could stand for one of the keys.
	defaulted map[string]bool
}

func (k *matchedKeys) add(fields []Field, cells [][]*predicate.Value) error {
	key := make([]predicate.Value, len(fields))
	for i, field := range fields {
		fallback, known := field.defaultValue()
		for _, cell := range cells[i] {
			if known && cell.Int == fallback.Int && cell.Float == fallback.Float && bytes.Equal(cell.Bytes, fallback.Bytes) {
				k.defaulted[field.Name] = true
			}
		}
	}
	for row := range cells[0] {
		for i := range key {
			key[i] = *cells[i][row]
		}
		if err := k.Add(key...); err != nil {
			return classify(predicate.Within("the matching rows of an upsert table", err))
		}
	}
	return nil
}

// versions selects every row of the keys, and is nil if there is no key.
func (k *matchedKeys) versions(schema predicate.Schema) (*predicate.Predicate, error) {
	if k.Len() == 0 {
		return nil, nil
	}
	selected := k.Predicate()
	for _, column := range k.Columns() {
		if k.defaulted[column.Name] {
			null, err := predicate.Parse(`"`+strings.ReplaceAll(column.Name, `"`, `""`)+`" IS NULL`, schema)
			if err != nil {
				return nil, err
			}
			selected = predicate.Or(selected, null)
		}
	}
	return selected, nil
}
