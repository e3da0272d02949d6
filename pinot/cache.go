package pinot

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/gzip"
)

// The cache only saves time, so a cache file that cannot be read or written is done without. It is gzipped for the
// checksum: a damaged time range could hide a match.

const (
	cacheFormat   = 1
	maxCacheBytes = 1 << 30
	// cacheLifetime is how long the cache of a table that is no longer listed is kept.
	cacheLifetime = 30 * 24 * time.Hour
)

var cacheFileName = regexp.MustCompile(`^[0-9a-f]{32}\.json\.gz$`)

// factsCache holds the facts of the last version seen of each file. It is guarded by the folder's mutex.
type factsCache struct {
	cacheFile
	loaded, dirty bool
}

type cacheFile struct {
	Format int                    `json:"format"`
	Files  map[string]cachedFacts `json:"files"`
	// Layouts are by facts.LayoutID, since most segments of a table have the same one.
	Layouts map[string]layout `json:"layouts"`
}

type cachedFacts struct {
	Version string `json:"version"`
	Facts   *facts `json:"facts"`
}

func (f *folder) cachePath() string {
	sum := sha256.Sum256([]byte(f.catalog.store.Location(f.name)))
	return filepath.Join(f.catalog.options.CacheDir, fmt.Sprintf("%x.json.gz", sum[:16]))
}

// lockCache loads the cache on first use. The caller unlocks f.mu.
func (f *folder) lockCache() *factsCache {
	f.mu.Lock()
	if !f.cache.loaded {
		f.cache.loaded = true
		if f.catalog.options.CacheDir == "" || f.cache.read(f.cachePath()) != nil {
			f.cache.cacheFile = cacheFile{Format: cacheFormat, Files: map[string]cachedFacts{}, Layouts: map[string]layout{}}
		}
	}
	return &f.cache
}

func (f *folder) recall(name, version string) *facts {
	cache := f.lockCache()
	defer f.mu.Unlock()
	if cached := cache.Files[name]; cached.Version == version {
		return cached.Facts
	}
	return nil
}

// remember takes facts that nobody else has yet, and returns them.
func (f *folder) remember(name, version string, learned *facts) *facts {
	cache := f.lockCache()
	defer f.mu.Unlock()
	if shared, ok := cache.Layouts[learned.LayoutID]; ok {
		learned.layout = shared
	} else {
		cache.Layouts[learned.LayoutID] = learned.layout
	}
	if cache.Files[name].Version != version {
		cache.Files[name], cache.dirty = cachedFacts{version, learned}, true
	}
	return learned
}

func (f *folder) pruneCache(present map[string]bool) {
	cache := f.lockCache()
	defer f.mu.Unlock()
	used := map[string]bool{}
	for name, cached := range cache.Files {
		if present[name] {
			used[cached.Facts.LayoutID] = true
		} else {
			delete(cache.Files, name)
			cache.dirty = true
		}
	}
	maps.DeleteFunc(cache.Layouts, func(id string, _ layout) bool { return !used[id] })
}

func (f *folder) saveCache() {
	cache := f.lockCache()
	if !cache.dirty || f.catalog.options.CacheDir == "" {
		f.mu.Unlock()
		return
	}
	snapshot := cacheFile{Format: cacheFormat, Files: maps.Clone(cache.Files), Layouts: maps.Clone(cache.Layouts)}
	cache.dirty = false
	f.mu.Unlock()
	if snapshot.write(f.cachePath()) == nil {
		removeOldCaches(f.catalog.options.CacheDir)
	}
}

func (c *cacheFile) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.decode(file); err != nil {
		return err
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // It is still in use. A read-only cache is as good.
	return nil
}

func (c *cacheFile) decode(r io.Reader) error {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(plain, maxCacheBytes))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, c); err != nil {
		return err
	}
	if c.Format != cacheFormat || c.Files == nil || c.Layouts == nil {
		return fmt.Errorf("the cache is not in format %d", cacheFormat)
	}
	for name, cached := range c.Files {
		if cached.Facts == nil || c.Layouts[cached.Facts.LayoutID] == nil {
			return fmt.Errorf("the cache's entry for %s is incomplete", name)
		}
		cached.Facts.layout = c.Layouts[cached.Facts.LayoutID]
	}
	return nil
}

func (c *cacheFile) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It does nothing after a successful replace.
	packed, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(packed).Encode(c); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func removeOldCaches(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && cacheFileName.MatchString(entry.Name()) && time.Since(info.ModTime()) > cacheLifetime {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
