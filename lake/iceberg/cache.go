package iceberg

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cacheBytes bounds the estimated memory of each cache. The newest entry stays even if it is larger.
const cacheBytes = 256 << 20

type sized interface{ memory() int64 }

// cache keeps what was decoded from files that never change. The zero value is ready.
type cache[V sized] struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, *cached[V]]
	bytes   int64
}

type cached[V sized] struct {
	// loading makes callers that want the same value wait for the first, and take its place if it fails.
	loading sync.Mutex
	loaded  bool
	value   V
	// bytes is guarded by the cache's lock.
	bytes int64
}

func (c *cache[V]) get(key string, load func() (V, error)) (V, error) {
	entry := c.entry(key)
	entry.loading.Lock()
	defer entry.loading.Unlock()
	if !entry.loaded {
		value, err := load()
		if err != nil {
			return value, err
		}
		entry.value, entry.loaded = value, true
		c.charge(key, entry, value.memory())
	}
	return entry.value, nil
}

func (c *cache[V]) entry(key string) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		// Only a size below 1 is an error.
		c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, entry *cached[V]) { c.bytes -= entry.bytes })
	}
	entry, ok := c.entries.Get(key)
	if !ok {
		entry = &cached[V]{}
		c.entries.Add(key, entry)
	}
	return entry
}

func (c *cache[V]) charge(key string, entry *cached[V], bytes int64) {
	const entryBytes = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	if current, _ := c.entries.Get(key); current != entry {
		return
	}
	entry.bytes = entryBytes + int64(len(key)) + bytes
	c.bytes += entry.bytes
	for c.bytes > cacheBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}
