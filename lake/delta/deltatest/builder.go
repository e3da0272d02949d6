// Package deltatest writes small Delta tables without the product's own code, and drives purges of them.
package deltatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
)

// Object is a JSON object.
type Object = map[string]any

// Spec describes a table of the columns id (long) and email (string), and city (string) if it is partitioned.
type Spec struct {
	Partitioned bool
	// Features are listed for writers, and those that are also in Readers for readers.
	Features, Readers []string
	Properties        map[string]string
}

// WithVectors is a table on which a purge writes deletion vectors.
func WithVectors() Spec {
	return Spec{Features: []string{"deletionVectors"}, Readers: []string{"deletionVectors"}}.With("delta.enableDeletionVectors", "true")
}

// With adds a property, and the writer features that it needs.
func (s Spec) With(property, value string, features ...string) Spec {
	if s.Properties == nil {
		s.Properties = map[string]string{}
	}
	s.Properties[property], s.Features = value, append(s.Features, features...)
	return s
}

// Builder is another writer of a table in a folder.
type Builder struct {
	Dir   string
	t     testing.TB
	spec  Spec
	files int
	rows  int64
}

// Create writes version 0 in a temporary folder named people.
func Create(t testing.TB, spec Spec) *Builder {
	b := &Builder{Dir: filepath.Join(t.TempDir(), "people"), t: t, spec: spec}
	protocol := Object{"minReaderVersion": 1, "minWriterVersion": 2}
	if spec.Features != nil {
		protocol["minWriterVersion"], protocol["writerFeatures"] = 7, spec.Features
	}
	if spec.Readers != nil {
		protocol["minReaderVersion"], protocol["readerFeatures"] = 3, spec.Readers
	}
	b.Commit(Object{"protocol": protocol}, b.Metadata(spec.Properties))
	return b
}

// Metadata is the action that sets the table's properties.
func (b *Builder) Metadata(properties map[string]string) Object {
	column := func(name, kind string) Object {
		return Object{"name": name, "type": kind, "nullable": true, "metadata": Object{}}
	}
	columns, partitions := []Object{column("id", "long"), column("email", "string")}, []string{}
	if b.spec.Partitioned {
		columns, partitions = append(columns, column("city", "string")), []string{"city"}
	}
	if properties == nil {
		properties = map[string]string{}
	}
	return Object{"metaData": Object{
		"id": "5f1e0c1e-0000-4000-8000-000000000001", "format": Object{"provider": "parquet", "options": Object{}},
		"schemaString": b.encode(Object{"type": "struct", "fields": columns}), "partitionColumns": partitions, "configuration": properties,
	}}
}

func (b *Builder) encode(value any) string {
	text, err := json.Marshal(value)
	require.NoError(b.t, err)
	return string(text)
}

// Write puts a file in the table's folder.
func (b *Builder) Write(key string, content []byte) {
	require.NoError(b.t, os.MkdirAll(filepath.Dir(filepath.Join(b.Dir, key)), 0o777))
	require.NoError(b.t, os.WriteFile(filepath.Join(b.Dir, key), content, 0o666))
}

// Email is that of the row with an id. Rows whose id ends in 9 have none.
func Email(id int64) string { return fmt.Sprintf("user-%04d@x", id) }

// Row is a row of a data file.
type Row struct {
	ID    int64  `parquet:"id"`
	Email string `parquet:"email,optional,dict"`
}

// File writes the rows with ids from first to last, and returns the body of the action that would add them.
func (b *Builder) File(city string, first, last int64) Object {
	var rows []Row
	var emails []string
	for id := first; id <= last; id++ {
		if rows = append(rows, Row{ID: id}); id%10 != 9 {
			rows[len(rows)-1].Email, emails = Email(id), append(emails, Email(id))
		}
	}
	var content bytes.Buffer
	require.NoError(b.t, parquet.Write(&content, rows, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1)))
	key, partition := fmt.Sprintf("part-%d.parquet", b.files), Object{}
	if b.files++; b.spec.Partitioned && city == "" {
		key, partition = "city=__HIVE_DEFAULT_PARTITION__/"+key, Object{"city": nil}
	} else if b.spec.Partitioned {
		key, partition = "city="+strings.ReplaceAll(city, ":", "%3A")+"/"+key, Object{"city": city}
	}
	b.Write(key, content.Bytes())
	add := Object{
		"path": (&url.URL{Path: key}).EscapedPath(), "partitionValues": partition, "size": content.Len(), "modificationTime": 1, "dataChange": true,
		"stats": b.encode(Object{
			"numRecords": len(rows), "nullCount": Object{"id": 0, "email": len(rows) - len(emails)},
			"minValues": Object{"id": first, "email": slices.Min(emails)}, "maxValues": Object{"id": last, "email": slices.Max(emails)},
		}),
	}
	if slices.Contains(b.spec.Features, "rowTracking") {
		add["baseRowId"], add["defaultRowCommitVersion"] = b.rows, b.Head()+1
	}
	b.rows += int64(len(rows))
	return add
}

// Append commits a new file, and returns the body of its action.
func (b *Builder) Append(city string, first, last int64) Object {
	add := b.File(city, first, last)
	actions := []Object{{"add": add}}
	if add["baseRowId"] != nil {
		actions = append(actions, Object{"domainMetadata": Object{
			"domain": "delta.rowTracking", "removed": false, "configuration": b.encode(Object{"rowIdHighWaterMark": b.rows - 1}),
		}})
	}
	b.Commit(actions...)
	return add
}

// Removal is the action that removes an added file at a time.
func Removal(add Object, at time.Time) Object {
	return Object{"remove": Object{"path": add["path"], "dataChange": true, "deletionTimestamp": at.UnixMilli()}}
}

// Head is the newest commit's version, or -1.
func (b *Builder) Head() (version int64) {
	commits, err := filepath.Glob(filepath.Join(b.Dir, "_delta_log", strings.Repeat("[0-9]", 20)+".json"))
	require.NoError(b.t, err)
	if len(commits) == 0 {
		return -1
	}
	_, err = fmt.Sscanf(filepath.Base(slices.Max(commits)), "%d.json", &version)
	require.NoError(b.t, err)
	return version
}

// CommitKey is where a version's commit lies.
func CommitKey(version int64) string { return fmt.Sprintf("_delta_log/%020d.json", version) }

// Commit writes the next version.
func (b *Builder) Commit(actions ...Object) {
	var lines string
	if b.spec.Properties["delta.enableInCommitTimestamps"] == "true" {
		lines = b.encode(Object{"commitInfo": Object{"inCommitTimestamp": 4e12 + b.Head() + 1}}) + "\n"
	}
	for _, action := range actions {
		lines += b.encode(action) + "\n"
	}
	b.Write(CommitKey(b.Head()+1), []byte(lines))
}

// Text is a file's content.
func (b *Builder) Text(key string) string {
	content, err := os.ReadFile(filepath.Join(b.Dir, key))
	require.NoError(b.t, err)
	return string(content)
}

// Age makes every file so much older.
func (b *Builder) Age(by time.Duration) {
	for _, key := range Files(b.t, b.Dir) {
		info, err := os.Stat(filepath.Join(b.Dir, key))
		require.NoError(b.t, err)
		require.NoError(b.t, os.Chtimes(filepath.Join(b.Dir, key), time.Time{}, info.ModTime().Add(-by)))
	}
}

// Files lists the files below a folder.
func Files(t testing.TB, dir string) (keys []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys = append(keys, key)
		}
		return err
	}))
	return keys
}
