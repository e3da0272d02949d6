package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// commitsAhead is how many commits are fetched at once during a replay.
const commitsAhead = 32

// fileID identifies a logical file: a data file with one deletion vector.
type fileID struct {
	place  place
	vector string
}

// liveFile is shared between snapshots, and only rows ever changes.
type liveFile struct {
	*addFile
	place place
	// rows is the physical count plus one, or 0 until it is known.
	rows atomic.Int64
}

func newLiveFile(add *addFile, p place) *liveFile {
	file := &liveFile{addFile: add, place: p}
	if count := gjson.Get(add.Stats, "numRecords"); count.Type == gjson.Number && count.Int() >= 0 {
		file.rows.Store(count.Int() + 1)
	}
	return file
}

// snapshot is the table at one version. It does not change once it is loaded.
type snapshot struct {
	version int64
	// anchor is the newest file that was read, by which a table that was replaced is noticed.
	anchor       segstore.Object
	protocol     *protocol
	metadata     *metadata
	files        map[fileID]*liveFile
	tombstones   map[fileID]*removeFile
	transactions map[string]*transaction
	domains      map[string]*domainMetadata

	*layout
	byPlace map[place]*liveFile
}

func emptySnapshot() *snapshot {
	return &snapshot{
		version: -1, files: map[fileID]*liveFile{}, tombstones: map[fileID]*removeFile{},
		transactions: map[string]*transaction{}, domains: map[string]*domainMetadata{},
	}
}

func (s *snapshot) clone() *snapshot {
	next := *s
	next.files, next.tombstones = maps.Clone(s.files), maps.Clone(s.tombstones)
	next.transactions, next.domains = maps.Clone(s.transactions), maps.Clone(s.domains)
	return &next
}

func (s *snapshot) apply(store *storage, a *action) error {
	switch {
	case a.Add != nil:
		p, err := store.resolve(a.Add.Path)
		if err != nil {
			return err
		}
		id := fileID{p, a.Add.Vector.id()}
		s.files[id] = newLiveFile(a.Add, p)
		delete(s.tombstones, id)
	case a.Remove != nil:
		p, err := store.resolve(a.Remove.Path)
		if err != nil {
			return err
		}
		id := fileID{p, a.Remove.Vector.id()}
		s.tombstones[id] = a.Remove
		delete(s.files, id)
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.Metadata != nil:
		s.metadata = a.Metadata
	case a.Txn != nil:
		s.transactions[a.Txn.AppID] = a.Txn
	case a.Domain != nil && a.Domain.Removed:
		delete(s.domains, a.Domain.Domain)
	case a.Domain != nil:
		s.domains[a.Domain.Domain] = a.Domain
	}
	return nil
}

func (s *snapshot) seal() (err error) {
	if s.protocol == nil || s.metadata == nil {
		return damaged("version %d has no protocol or no metadata", s.version)
	}
	if s.layout, err = newLayout(s.protocol, s.metadata); err != nil {
		return err
	}
	s.byPlace = make(map[place]*liveFile, len(s.files))
	for id, file := range s.files {
		if s.byPlace[id.place] != nil {
			return damaged("version %d has file %s twice, with different deletion vectors", s.version, id.place.name())
		}
		s.byPlace[id.place] = file
	}
	return nil
}

// head returns the newest snapshot. When nothing has been committed since the last call, that costs two look-ups.
func (t *Table) head(ctx context.Context) (*snapshot, error) {
	if known := t.newest.Load(); known != nil && t.isHead(ctx, known) {
		return known, nil
	}
	t.loading.Lock()
	defer t.loading.Unlock()
	snap, _, err := t.load(ctx, -1)
	return snap, err
}

// isHead looks for the next commit first: the log is cleaned oldest first, so if that was cleaned, so was the anchor.
func (t *Table) isHead(ctx context.Context, snap *snapshot) bool {
	if _, err := t.store.Stat(ctx, commitKey(snap.version+1)); !errors.Is(err, segstore.ErrNotFound) {
		return false
	}
	anchor, err := t.store.Stat(ctx, snap.anchor.Key)
	return err == nil && anchor.Version == snap.anchor.Version
}

// at returns the snapshot that a request pins, or the head.
func (t *Table) at(ctx context.Context, pin string) (*snapshot, error) {
	if pin == "" {
		return t.head(ctx)
	}
	version, err := strconv.ParseInt(pin, 10, 64)
	if err != nil || version < 0 {
		return nil, table.Refuse(ruleSnapshot, "a Delta version is a whole number from 0, which %q is not", pin)
	}
	snap, _, err := t.load(ctx, version)
	return snap, err
}

// load lists the log and replays it up to a version, or to the head if that is -1.
func (t *Table) load(ctx context.Context, version int64) (snap *snapshot, listing *logListing, err error) {
	// A file that vanishes under the replay was cleaned up, and a new listing shows the checkpoint that replaced it.
	for range 3 {
		if listing, err = t.store.listLog(ctx); err != nil {
			return nil, nil, err
		}
		if snap, err = t.replay(ctx, listing, version); !errors.Is(err, segstore.ErrNotFound) {
			break
		}
	}
	if err == nil && version < 0 {
		t.newest.Store(snap)
	}
	return snap, listing, err
}

func (t *Table) replay(ctx context.Context, listing *logListing, version int64) (*snapshot, error) {
	if version > listing.head {
		return nil, table.Refuse(ruleSnapshot, "the table has no version %d: its newest is %d", version, listing.head)
	} else if version < 0 {
		version = listing.head
	}
	known := t.newest.Load()
	if known != nil && listing.reaches(known.version, version) &&
		slices.ContainsFunc(listing.files, func(f logFile) bool { return f.Key == known.anchor.Key && f.Version == known.anchor.Version }) {
		if known.version == version {
			return known, nil
		}
		return t.advance(ctx, known.clone(), listing, version)
	}
	var failure error
	for _, files := range listing.checkpoints {
		if !listing.reaches(files[0].version, version) {
			continue
		}
		snap, err := t.readCheckpoint(ctx, files)
		if err == nil {
			return t.advance(ctx, snap, listing, version)
		}
		// A damaged checkpoint does no harm while an older one, or the commits, can stand in for it.
		if _, refused := errors.AsType[*table.Refusal](err); !refused {
			return nil, err
		}
		failure = err
	}
	switch {
	case listing.reaches(-1, version):
		return t.advance(ctx, emptySnapshot(), listing, version)
	case failure != nil:
		return nil, failure
	case version < listing.head:
		return nil, table.Refuse(ruleSnapshot, "version %d can no longer be read: its part of the log is gone", version)
	}
	return nil, damaged("commits are missing between version %d and the last complete checkpoint", version)
}

func (t *Table) readCheckpoint(ctx context.Context, files []logFile) (*snapshot, error) {
	snap := emptySnapshot()
	snap.version, snap.anchor = files[0].version, files[0].Object
	var sidecars []place
	for _, file := range files {
		err := t.store.readActions(ctx, place(file.Key), func(a *action) error {
			if a.Sidecar == nil {
				return snap.apply(t.store, a)
			}
			p, err := t.store.sidecarPlace(a.Sidecar.Path)
			sidecars = append(sidecars, p)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for _, p := range sidecars {
		if err := t.store.readActions(ctx, p, func(a *action) error { return snap.apply(t.store, a) }); err != nil {
			return nil, err
		}
	}
	if snap.protocol == nil || snap.metadata == nil {
		return nil, damaged("the checkpoint of version %d has no protocol or no metadata", snap.version)
	}
	return snap, nil
}

// advance applies the commits up to a version to a snapshot that nobody else holds.
func (t *Table) advance(ctx context.Context, snap *snapshot, listing *logListing, version int64) (*snapshot, error) {
	for snap.version < version {
		commits := make([][]*action, min(version-snap.version, commitsAhead))
		err := lake.Scan(ctx, len(commits), func(ctx context.Context, i int) (err error) {
			commits[i], err = t.readCommit(ctx, snap.version+1+int64(i))
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, a := range slices.Concat(commits...) {
			if err := snap.apply(t.store, a); err != nil {
				return nil, err
			}
		}
		snap.version += int64(len(commits))
	}
	if commit, ok := listing.commits[version]; ok {
		snap.anchor = commit.Object
	}
	if err := snap.seal(); err != nil {
		return nil, err
	}
	return snap, nil
}

// readCommit puts the removals first, as the order inside a commit means nothing.
func (t *Table) readCommit(ctx context.Context, version int64) ([]*action, error) {
	var removals, others []*action
	err := t.store.readActions(ctx, place(commitKey(version)), func(a *action) error {
		if a.Remove != nil {
			removals = append(removals, a)
		} else {
			others = append(others, a)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("version %d: %w", version, err)
	}
	return append(removals, others...), nil
}
