// Package icebergtest gives tests Iceberg tables that iceberg-go writes and reads, and a REST catalog that can fail.
package icebergtest

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/hadoop"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Name is that of every table that New makes.
const Name = "db.people"

// People is the default schema.
var People = []ice.NestedField{
	{ID: 1, Name: "id", Type: ice.PrimitiveTypes.Int64, Required: true},
	{ID: 2, Name: "name", Type: ice.PrimitiveTypes.String},
	{ID: 3, Name: "city", Type: ice.PrimitiveTypes.String},
}

// Spec describes a new table.
type Spec struct {
	Version string
	// Fields are People if nil. The first must be a long named id.
	Fields     []ice.NestedField
	Partition  []ice.PartitionField
	Properties ice.Properties
}

// By is a partition field. Its id is assigned when the table is made.
func By(sourceID int, name string, transform ice.Transform) ice.PartitionField {
	return ice.PartitionField{SourceIDs: []int{sourceID}, Name: name, Transform: transform}
}

// Table is a table as another engine sees it.
type Table struct {
	t       testing.TB
	catalog catalog.Catalog
	// Warehouse and Dir are set for a table that New made.
	Warehouse, Dir string
}

// New makes a table in the Hadoop layout, in a warehouse of its own.
func New(t testing.TB, spec Spec) *Table {
	t.Helper()
	warehouse := t.TempDir()
	folders, err := hadoop.NewCatalog("test", warehouse, nil)
	require.NoError(t, err)
	table := NewIn(t, folders, spec)
	table.Warehouse, table.Dir = warehouse, filepath.Join(warehouse, "db", "people")
	return table
}

// NewIn makes a table in any catalog.
func NewIn(t testing.TB, in catalog.Catalog, spec Spec, options ...catalog.CreateTableOpt) *Table {
	t.Helper()
	if spec.Fields == nil {
		spec.Fields = People
	}
	properties := ice.Properties{"format-version": spec.Version}
	for key, value := range spec.Properties {
		properties[key] = value
	}
	fields := slices.Clone(spec.Partition)
	for i := range fields {
		fields[i].FieldID = ice.PartitionDataIDStart + i
	}
	partitions := ice.NewPartitionSpec(fields...)
	require.NoError(t, in.CreateNamespace(t.Context(), catalog.ToIdentifier("db"), nil))
	_, err := in.CreateTable(t.Context(), catalog.ToIdentifier(Name), ice.NewSchema(0, spec.Fields...),
		append(options, catalog.WithProperties(properties), catalog.WithPartitionSpec(&partitions))...)
	require.NoError(t, err)
	return &Table{t: t, catalog: in}
}

// Load reads the current metadata.
func (x *Table) Load() *icetable.Table {
	x.t.Helper()
	loaded, err := x.catalog.LoadTable(x.t.Context(), catalog.ToIdentifier(Name))
	require.NoError(x.t, err)
	return loaded
}

// Change commits one transaction.
func (x *Table) Change(change func(*icetable.Transaction) error) {
	x.t.Helper()
	transaction := x.Load().NewTransaction()
	require.NoError(x.t, change(transaction))
	_, err := transaction.Commit(x.t.Context())
	require.NoError(x.t, err)
}

// Update commits raw updates.
func (x *Table) Update(updates ...icetable.Update) {
	x.t.Helper()
	_, _, err := x.catalog.CommitTable(x.t.Context(), catalog.ToIdentifier(Name), nil, updates)
	require.NoError(x.t, err)
}

// Ref makes a tag or a branch at the current snapshot.
func (x *Table) Ref(kind icetable.RefType, name string) {
	x.t.Helper()
	x.Update(icetable.NewSetSnapshotRefUpdate(name, x.Load().CurrentSnapshot().SnapshotID, kind, 0, 0, 0))
}

func (x *Table) batch(schema *ice.Schema, rows string) arrow.RecordBatch {
	x.t.Helper()
	converted, err := icetable.SchemaToArrowSchema(schema, nil, true, false)
	require.NoError(x.t, err)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, converted, strings.NewReader(rows))
	require.NoError(x.t, err)
	return batch
}

// Append commits rows, given as a JSON array of objects.
func (x *Table) Append(rows string) {
	x.t.Helper()
	batch := x.batch(x.Load().Schema(), rows)
	x.Change(func(tx *icetable.Transaction) error {
		return tx.AppendTable(x.t.Context(), array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch}), batch.NumRows(), nil)
	})
}

// Hide deletes rows by their ids, with position deletes or vectors.
func (x *Table) Hide(ids ...int64) {
	x.t.Helper()
	x.Change(func(tx *icetable.Transaction) error {
		if err := tx.SetProperties(ice.Properties{"write.delete.mode": "merge-on-read"}); err != nil {
			return err
		}
		return tx.Delete(x.t.Context(), ice.IsIn(ice.Reference("id"), ids...), nil)
	})
}

// DeleteByKey commits an equality delete on one column of an unpartitioned table.
func (x *Table) DeleteByKey(column, rows string) {
	x.t.Helper()
	field, found := x.Load().Schema().FindFieldByName(column)
	require.True(x.t, found)
	batch := x.batch(ice.NewSchema(0, field), rows)
	x.Change(func(tx *icetable.Transaction) error {
		return tx.CommitEqualityDeletes(x.t.Context(), []int{field.ID}, func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) }, nil)
	})
}

// Rows reads the live rows through iceberg-go. Numbers are json.Number.
func (x *Table) Rows(options ...icetable.ScanOption) []map[string]any {
	x.t.Helper()
	_, batches, err := x.Load().Scan(options...).ToArrowRecords(x.t.Context())
	require.NoError(x.t, err)
	var all []map[string]any
	for batch, err := range batches {
		require.NoError(x.t, err)
		text, err := batch.MarshalJSON()
		require.NoError(x.t, err)
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		var rows []map[string]any
		require.NoError(x.t, decoder.Decode(&rows))
		all = append(all, rows...)
	}
	return all
}

// IDs are those of the live rows, sorted.
func (x *Table) IDs(options ...icetable.ScanOption) []int64 {
	x.t.Helper()
	ids := []int64{}
	for _, row := range x.Rows(options...) {
		id, err := row["id"].(json.Number).Int64()
		require.NoError(x.t, err)
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// Files lists every file under a folder, sorted.
func Files(t testing.TB, dir string) []string {
	t.Helper()
	var files []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}
