// Package dataset makes the tables that the benchmarks purge. Rows come from a seed, so every machine measures the
// same data, and segments are cached, because Pinot needs about a minute for each large one.
package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/segpurge/segpurge/integration/internal/judge"
)

const (
	// CacheVariable names the environment variable that moves the cache.
	CacheVariable = "SEGPURGE_BENCH_DATA"
	// cacheVersion is part of each cached folder's name. Raise it when a generator changes.
	cacheVersion = 1

	// UserColumn holds ErasedUser in ErasedRows rows of each segment, in every shape.
	UserColumn = "userId"
	// ErasedUser is the value that a purge of a few rows removes.
	ErasedUser = "user-erase-me"
	// ErasedRows is how many rows of each segment hold ErasedUser.
	ErasedRows = 5
	// FewRows selects those rows, through an inverted index.
	FewRows = UserColumn + " = '" + ErasedUser + "'"

	// FirstMillis is when segment 0 starts.
	FirstMillis = 1763078400000
	// SegmentMillis is the time that each segment covers, one after another.
	SegmentMillis = 3_600_000
)

// Column is one column of a shape. Type is Pinot's name for it.
type Column struct {
	Name, Type              string
	MultiValue, Metric, Raw bool
	Inverted, Range, Bloom  bool
}

// Shape is a table's layout and the rows that fill it.
type Shape struct {
	Name       string
	Columns    []Column
	TimeColumn string
	// HalfRows selects about half of the rows, scattered, through an index.
	HalfRows string

	// What the shape adds to the schema, the table config and its tableIndexConfig.
	schema, table, indexing object
	// fill returns a function that writes one doc's values into a row.
	fill func(random *rand.Rand, rows int) func(row judge.Row, doc int)
}

// Rows yields the rows of one segment. The yielded map is reused.
func (s Shape) Rows(segment, rows int) iter.Seq[judge.Row] {
	return func(yield func(judge.Row) bool) {
		fill := s.fill(rand.New(rand.NewPCG(cacheVersion, uint64(segment))), rows)
		row, stride := judge.Row{}, rows/ErasedRows
		for doc := range rows {
			fill(row, doc)
			row[s.TimeColumn] = FirstMillis + int64(segment)*SegmentMillis + int64(doc)*SegmentMillis/int64(rows)
			if doc%stride == stride/2 && doc/stride < ErasedRows {
				row[UserColumn] = ErasedUser
			}
			if !yield(row) {
				return
			}
		}
	}
}

// Set is a cached deep store that holds one table. It is read-only: purge a copy.
type Set struct {
	Shape          Shape
	Segments, Rows int
	dir            string
}

// Store is the folder to give as --store.
func (s Set) Store() string { return filepath.Join(s.dir, "store") }

// Tables is the folder to give as --tables.
func (s Set) Tables() string { return filepath.Join(s.dir, "tables") }

// Config is the folder with table.json and schema.json.
func (s Set) Config() string { return filepath.Join(s.Tables(), s.Shape.Name) }

// Archive is the path of one segment.
func (s Set) Archive(segment int) string {
	return filepath.Join(s.Store(), s.Shape.Name, s.segmentName(segment)+".tar.gz")
}

func (s Set) segmentName(segment int) string { return fmt.Sprintf("%s_%d", s.Shape.Name, segment) }

// BuiltByPinot returns segments that Pinot ingested, and builds them if the cache lacks them.
func BuiltByPinot(pinot *judge.Judge, shape Shape, segments, rows int) (Set, error) {
	return cached("pinot", Set{Shape: shape, Segments: segments, Rows: rows}, func(set Set, segment int) error {
		_, err := pinot.BuildRows(set.Config(), shape.Rows(segment, rows), set.segmentName(segment), set.Archive(segment))
		return err
	})
}

// cached builds aside and renames, so that an interrupted build is never taken for a whole one.
func cached(builder string, set Set, build func(set Set, segment int) error) (Set, error) {
	if set.Rows < ErasedRows {
		return Set{}, fmt.Errorf("a segment needs at least %d rows", ErasedRows)
	}
	cache, err := cacheDir()
	if err != nil {
		return Set{}, err
	}
	set.dir = filepath.Join(cache, fmt.Sprintf("%s-%dx%d-%s-v%d", set.Shape.Name, set.Segments, set.Rows, builder, cacheVersion))
	if _, err := os.Stat(set.dir); err == nil {
		return set, nil
	}
	part := set
	if part.dir, err = os.MkdirTemp(cache, "part-"); err != nil {
		return Set{}, err
	}
	defer os.RemoveAll(part.dir)
	if err := part.writeConfig(); err != nil {
		return Set{}, err
	}
	for segment := range set.Segments {
		if err := build(part, segment); err != nil {
			return Set{}, fmt.Errorf("build %s: %w", set.segmentName(segment), err)
		}
	}
	return set, os.Rename(part.dir, set.dir)
}

func cacheDir() (string, error) {
	dir := os.Getenv(CacheVariable)
	if dir == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, "segpurge", "bench")
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func (s Set) writeConfig() error {
	return errors.Join(
		os.MkdirAll(filepath.Dir(s.Archive(0)), 0o755),
		os.MkdirAll(s.Config(), 0o755),
		writeJSON(filepath.Join(s.Config(), "schema.json"), s.Shape.schemaJSON()),
		writeJSON(filepath.Join(s.Config(), "table.json"), s.Shape.tableJSON()),
	)
}

func writeJSON(path string, value object) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
