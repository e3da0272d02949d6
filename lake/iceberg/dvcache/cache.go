// Package dvcache keeps one table's Puffin files on a minion's disk, for the snapshots that the minion is told to hold.
//
//	<folder>/snapshots/<id>/dv-index.parquet
//	<folder>/files/<SHA-256 of the Puffin file's location>
//
// A file gets its name only once each of its vectors has been checked, and is checked again at every read. Whatever is
// missing or damaged is read from the table's storage, so the cache never changes a result.
package dvcache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/dvindex"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	snapshotsFolder = "snapshots"
	filesFolder     = "files"
	private         = 0o700
)

// Config sets up a cache. All of it is required.
type Config struct {
	Folder string
	// Read opens one of the table's files, as iceberg.Catalog.ReadFile does.
	Read func(ctx context.Context, location string, use func(segstore.File) error) error
	// Retry is the pause after a failed load, and MaxBytes bounds one snapshot's Puffin files.
	Retry    time.Duration
	MaxBytes int64
}

// Cache is an iceberg.VectorCache. It is safe for concurrent use.
type Cache struct {
	config Config

	mu    sync.Mutex
	loads map[string]*load
	// swept says that no file is left of a snapshot that was let go.
	swept, closed bool
}

// New touches no disk.
func New(config Config) *Cache { return &Cache{config: config, loads: map[string]*load{}} }

// NameOf gives a name on disk that spells out nothing of the text.
func NameOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (c *Cache) path(elements ...string) string {
	return filepath.Join(c.config.Folder, filepath.Join(elements...))
}

// Readiness starts a snapshot's load unless it has begun, and does not wait for it.
func (c *Cache) Readiness(snapshot string, fetch func() ([]byte, error)) (table.Readiness, error) {
	if _, err := strconv.ParseInt(snapshot, 10, 64); err != nil {
		return table.Readiness{}, fmt.Errorf("%w: a snapshot's id is a whole number", table.ErrNoVectorIndex)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return table.Readiness{}, errors.New("the table's settings have just changed: ask again")
	}
	if c.loads[snapshot] == nil {
		content, err := fetch()
		if err != nil {
			return table.Readiness{}, err
		}
		index, err := dvindex.Open(bytes.NewReader(content), int64(len(content)), snapshot)
		if err != nil {
			return table.Readiness{}, fmt.Errorf("%w: %w", table.ErrNoVectorIndex, err)
		}
		c.loads[snapshot] = c.start(snapshot, index, content)
	}
	readiness, err := c.loads[snapshot].report()
	if err != nil {
		// The next sync may store a sound one.
		delete(c.loads, snapshot)
	}
	return readiness, err
}

// Vector serves a vector that a held snapshot's index lists, from its cached file.
func (c *Cache) Vector(_ context.Context, vector iceberg.Vector) (*roaring64.Bitmap, bool, error) {
	c.mu.Lock()
	loads := slices.Collect(maps.Values(c.loads))
	c.mu.Unlock()
	if !slices.ContainsFunc(loads, func(l *load) bool { return l.lists(vector) }) {
		return nil, false, nil
	}
	positions := c.read(vector)
	return positions, positions != nil, nil
}

// read gives nil for a file that is missing or damaged, and removes the latter.
func (c *Cache) read(vector iceberg.Vector) *roaring64.Bitmap {
	file, err := os.Open(c.path(filesFolder, NameOf(vector.Puffin)))
	if err != nil {
		return nil
	}
	defer file.Close()
	positions, err := puffin.ReadVector(file, vector.Offset, vector.Length, vector.Cardinality)
	if err != nil {
		_ = os.Remove(file.Name()) // If it stays, the next read finds it damaged too.
	}
	return positions
}

// Retain stops the loads of all other snapshots, and removes their indexes and the files that only they name.
func (c *Cache) Retain(snapshots []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for snapshot, l := range c.loads {
		if !slices.Contains(snapshots, snapshot) {
			l.stop()
			delete(c.loads, snapshot)
			c.swept = false
		}
	}
	if c.swept {
		return nil
	}
	needed := map[string]bool{}
	for _, snapshot := range snapshots {
		for location := range c.named(snapshot) {
			needed[NameOf(location)] = true
		}
	}
	err := errors.Join(
		RemoveAllBut(c.path(snapshotsFolder), func(name string) bool { return slices.Contains(snapshots, name) }),
		RemoveAllBut(c.path(filesFolder), func(name string) bool {
			whole, _, _ := strings.Cut(name, ".")
			return needed[whole]
		}))
	c.swept = err == nil
	return err
}

// named gives a snapshot's Puffin files, or none if it has no readable index here.
func (c *Cache) named(snapshot string) map[string][]iceberg.Vector {
	var index *dvindex.Index
	if l := c.loads[snapshot]; l != nil {
		index = l.index
	} else if content, err := os.ReadFile(c.path(snapshotsFolder, snapshot, dvindex.FileName)); err == nil {
		index, _ = dvindex.Open(bytes.NewReader(content), int64(len(content)), snapshot) // Its files are then loaded again.
	}
	if index == nil {
		return nil
	}
	files, _ := index.ByPuffin() // Likewise.
	return files
}

// RemoveAllBut empties a folder, which may be absent, of all that is not to be kept.
func RemoveAllBut(folder string, keep func(name string) bool) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

// Close stops the loads. The files stay for the next Cache on the folder.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.loads {
		l.stop()
	}
	c.loads, c.closed = nil, true
}
