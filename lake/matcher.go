// Package lake holds what Iceberg and Delta tables share: remembering a file's matches, scanning files in parallel,
// sharing a file's rows among requests, naming files, and listing a table's files for a drop.
package lake

import (
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

const (
	// MatcherBytes bounds the memory of a Matcher.
	MatcherBytes = 128 << 20
	entryBytes   = 256
)

// Matcher remembers which physical rows of a data file match a request. A data file never changes, so the answer
// outlives every commit, and a purge reads each file once however often it lists the table. The zero value is ready,
// and safe for concurrent use.
type Matcher struct {
	mu      sync.Mutex
	entries *simplelru.LRU[matchKey, *roaring64.Bitmap]
	bytes   uint64
}

type matchKey struct{ file, digest string }

func (k matchKey) cost(rows *roaring64.Bitmap) uint64 {
	return entryBytes + uint64(len(k.file)) + rows.GetSizeInBytes()
}

// Match returns each request's matches, hidden rows included. They are shared, and must not be changed.
//
// The key must cover all that the answer rests on: the file, its constants and the schema. Read is called at most once,
// for the requests that are not remembered. A request without a Digest is never remembered.
func (m *Matcher) Match(key string, requests []table.Request, read func([]*predicate.Predicate) ([]*roaring64.Bitmap, error)) ([]*roaring64.Bitmap, error) {
	matches := make([]*roaring64.Bitmap, len(requests))
	var missing []*predicate.Predicate
	for i, request := range requests {
		if matches[i] = m.get(matchKey{key, request.Digest}); matches[i] == nil {
			missing = append(missing, request.Predicate)
		}
	}
	if len(missing) == 0 {
		return matches, nil
	}
	found, err := read(missing)
	if err != nil {
		return nil, err
	}
	for i, request := range requests {
		if matches[i] == nil {
			matches[i], found = found[0], found[1:]
			matches[i].RunOptimize()
			m.put(matchKey{key, request.Digest}, matches[i])
		}
	}
	return matches, nil
}

func (m *Matcher) get(key matchKey) *roaring64.Bitmap {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		return nil
	}
	rows, _ := m.entries.Get(key)
	return rows
}

func (m *Matcher) put(key matchKey, rows *roaring64.Bitmap) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		// Only a size below 1 is an error.
		m.entries, _ = simplelru.NewLRU(math.MaxInt, func(key matchKey, rows *roaring64.Bitmap) { m.bytes -= key.cost(rows) })
	}
	if key.digest == "" || key.cost(rows) > MatcherBytes || m.entries.Contains(key) {
		return
	}
	m.entries.Add(key, rows)
	m.bytes += key.cost(rows)
	for m.bytes > MatcherBytes {
		m.entries.RemoveOldest()
	}
}

// Share gives each visible matching row to the first request that matches it. It returns each one's count, and the
// hidden rows together with all the matches. Hidden may be nil, and no argument is changed.
func Share(matches []*roaring64.Bitmap, hidden *roaring64.Bitmap) (rows []int64, gone *roaring64.Bitmap) {
	gone = roaring64.New()
	if hidden != nil {
		gone.Or(hidden)
	}
	rows = make([]int64, len(matches))
	for i, match := range matches {
		before := gone.GetCardinality()
		gone.Or(match)
		rows[i] = int64(gone.GetCardinality() - before)
	}
	return rows, gone
}

// Scan calls visit for each number below count, a few more at once than there are cores, so that waiting for a store
// leaves none idle. The first error cancels the rest.
func Scan(ctx context.Context, count int, visit func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i := 0; i < count && inner.Err() == nil; i++ {
		group.Go(func() error { return visit(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
