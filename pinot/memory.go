package pinot

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/segpurge/segpurge/segment"
)

// budget bounds the segments that are kept in memory. It is first come, first served: listings and purges both go in
// order of name, so evicting the oldest would lose each segment just before it is needed.
type budget struct {
	mu       sync.Mutex
	bytes    int64
	segments int
}

// footprint allows for the parsed metadata, which in a small segment is larger than the rows.
func footprint(s *segment.Segment) int64 {
	const perSegment, perColumn = 48 << 10, 8 << 10
	return s.Memory() + perSegment + perColumn*int64(len(s.Columns))
}

func (b *budget) take(s *segment.Segment) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.segments == 0 || footprint(s) > b.bytes {
		return false
	}
	b.bytes, b.segments = b.bytes-footprint(s), b.segments-1
	return true
}

func (b *budget) give(s *segment.Segment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes, b.segments = b.bytes+footprint(s), b.segments+1
}

// take waits for the turn of a file's entry. Two listings that reach one file thus read it once between them.
func (f *folder) take(ctx context.Context, name string) (*entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for {
		f.mu.Lock()
		if f.entries == nil {
			f.entries = map[string]*entry{}
		}
		e := f.entries[name]
		if e == nil {
			e = &entry{turn: make(chan struct{}, 1)}
			f.entries[name] = e
		}
		f.mu.Unlock()
		select {
		case e.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		f.mu.Lock()
		forgotten := f.entries[name] != e
		f.mu.Unlock()
		if !forgotten {
			return e, nil
		}
		e.leave()
	}
}

func (e *entry) leave() { <-e.turn }

// reset moves an entry to another version, of which only the cache may know something.
func (f *folder) reset(e *entry, name, version string) {
	f.release(e)
	e.version, e.facts, e.fault, e.results = version, f.recall(name, version), nil, nil
}

// handOver gives up the entry's segment, if it holds one.
func (f *folder) handOver(e *entry) *unpacked {
	held := e.held
	if e.held = nil; held != nil {
		f.catalog.budget.give(held.Segment)
	}
	return held
}

// claim gives up a version of a segment, if it is held. It makes no entry, as a minion would never forget one.
func (f *folder) claim(ctx context.Context, name, version string) (*unpacked, error) {
	f.mu.Lock()
	_, known := f.entries[name]
	f.mu.Unlock()
	if !known {
		return nil, nil
	}
	e, err := f.take(ctx, name)
	if err != nil {
		return nil, err
	}
	defer e.leave()
	if e.version != version {
		return nil, nil
	}
	return f.handOver(e), nil
}

func (f *folder) release(e *entry) {
	if held := f.handOver(e); held != nil {
		held.Close()
	}
}

func (f *folder) entryNames() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.entries))
}

func (f *folder) releaseAll(ctx context.Context) {
	for _, name := range f.entryNames() {
		if e, err := f.take(ctx, name); err == nil {
			f.release(e)
			e.leave()
		}
	}
}

// forgetAllBut drops what is known of files that are gone, which keeps memory in proportion to the table.
func (f *folder) forgetAllBut(ctx context.Context, files []*file) {
	present := make(map[string]bool, len(files))
	for _, file := range files {
		present[file.name] = true
	}
	f.pruneCache(present)
	for _, name := range f.entryNames() {
		if present[name] {
			continue
		}
		if e, err := f.take(ctx, name); err == nil {
			f.release(e)
			f.mu.Lock()
			delete(f.entries, name)
			f.mu.Unlock()
			e.leave()
		}
	}
}
