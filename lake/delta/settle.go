package delta

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	// maxRaces bounds the versions that one call may lose to writers that do not conflict with it.
	maxRaces = 16
	// packedVectorBytes bounds a file of carried vectors.
	packedVectorBytes = 64 << 20
)

// Settle commits a batch as one version, unless an earlier call did. A writer that came first conflicts only if it
// changed the protocol, the metadata or one of the batch's files: rows that it added are the next listing's.
func (t *Table) Settle(ctx context.Context, batch table.Batch) error {
	s, err := t.newSettlement(batch)
	if err != nil {
		return err
	}
	if err := s.discardUnused(ctx, s.discarded); err != nil || len(s.changes) == 0 {
		return err
	}
	err = s.publish(ctx)
	refusal, refused := errors.AsType[*table.Refusal](err)
	if errors.Is(err, table.ErrStale) || (refused && refusal.Rule == ruleUnsafeStore) {
		if discardErr := s.discardUnused(ctx, s.staged()); discardErr != nil {
			return discardErr
		}
	}
	if err != nil {
		return err
	}
	err = t.updateManifests(ctx, s.changes)
	if err != nil {
		return fmt.Errorf("the commit landed, but its symlink manifests are not up to date: %w", err)
	}
	return nil
}

type settlement struct {
	*Table
	id        string
	changes   []*change
	discarded []string
	// packed are the files of the carried vectors, by key.
	packed map[string][]byte
	// searched is the last version that is known not to be this batch's.
	searched int64
}

func (t *Table) newSettlement(batch table.Batch) (*settlement, error) {
	changes, err := changesOf(batch.Outcomes)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(changes, func(a, b *change) int { return cmp.Compare(a.Place, b.Place) })
	s := &settlement{Table: t, id: batch.ID, changes: changes, packed: map[string][]byte{}}
	for i, c := range changes {
		if batch.ID == "" || (i > 0 && changes[i-1].Place == c.Place) {
			return nil, table.Refuse("invalid-batch", "a batch needs an id, and at most one outcome for each file")
		}
		s.searched = max(s.searched, c.Read)
	}
	s.pack()
	discarded, err := changesOf(batch.Discarded)
	staged := s.staged()
	for _, c := range discarded {
		s.discarded = append(s.discarded, slices.DeleteFunc(c.Staged, func(key string) bool { return slices.Contains(staged, key) })...)
	}
	return s, err
}

// pack lays the carried vectors out in files named after the batch and their content, so that every call writes the same.
func (s *settlement) pack() {
	var file vectorFile
	var members []*vector
	flush := func() {
		id := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s %d %s", s.id, len(s.packed), file.content))
		for _, v := range members {
			v.Where = encodeZ85(id[:])
		}
		s.packed[vectorKey(id)], file, members = file.content, vectorFile{}, nil
	}
	for _, c := range s.changes {
		if c.Frame != nil && c.marks() {
			c.Add.Vector.Offset, members = file.add(c.Frame), append(members, c.Add.Vector)
		}
		if len(file.content) > packedVectorBytes {
			flush()
		}
	}
	if len(members) > 0 {
		flush()
	}
}

func (s *settlement) staged() []string {
	var keys []string
	for _, c := range s.changes {
		keys = append(keys, c.Staged...)
	}
	for key := range s.packed {
		keys = append(keys, key)
	}
	return keys
}

func (s *settlement) publish(ctx context.Context) error {
	for race := range maxRaces {
		snap, err := s.head(ctx)
		if err != nil {
			return err
		}
		if landed, err := s.landed(ctx, snap); landed || err != nil {
			return err
		}
		if err := s.conflict(snap); err != nil {
			return err
		}
		if race == 0 {
			if err := s.prepareFiles(ctx); err != nil {
				return err
			}
		}
		d, err := draftOf(s.id, snap, s.changes)
		if err != nil {
			return err
		}
		if err = s.commit(ctx, snap, d); err == nil {
			err = s.confirm(ctx, snap)
		}
		if !errors.Is(err, errVersionTaken) {
			return err
		}
	}
	return fmt.Errorf("other writers took %d versions in a row: %w", maxRaces, table.ErrStale)
}

// confirm catches a commit that found its version absent only because the log had been cleaned past it meanwhile. No
// reader sees such a commit, so it is taken back.
func (s *settlement) confirm(ctx context.Context, base *snapshot) error {
	if _, err := s.store.Stat(ctx, base.anchor.Key); !errors.Is(err, segstore.ErrNotFound) {
		return err
	}
	snap, err := s.head(ctx)
	if err != nil || snap.version <= base.version+1 ||
		!slices.ContainsFunc(s.changes, func(c *change) bool { return snap.files[fileID{c.Place, c.Vector}] != nil }) {
		return err
	}
	return cmp.Or(s.store.Delete(ctx, commitKey(base.version+1)), errVersionTaken)
}

// landed looks for the batch among the commits since it was planned. If those have been cleaned up, the files that it
// staged are the evidence.
func (s *settlement) landed(ctx context.Context, snap *snapshot) (bool, error) {
	for ; s.searched < snap.version; s.searched++ {
		info, err := s.commitInfoOf(ctx, s.searched+1)
		switch {
		case errors.Is(err, segstore.ErrNotFound):
			named := s.store.named(snap)
			if slices.ContainsFunc(s.staged(), func(key string) bool { return named[place(key)] }) {
				return true, nil
			}
		case err != nil:
			return false, err
		case gjson.Get(info, "txnId").Str == s.id:
			return true, nil
		}
	}
	return false, nil
}

func (s *settlement) conflict(snap *snapshot) error {
	for _, c := range s.changes {
		if c.Layout != snap.fingerprint {
			return fmt.Errorf("the table's protocol or metadata: %w", table.ErrStale)
		}
		if snap.files[fileID{c.Place, c.Vector}] == nil {
			return fmt.Errorf("file %s: %w", c.Place.name(), table.ErrStale)
		}
	}
	return nil
}

// prepareFiles makes sure that every file the commit will name exists: a vacuum may have taken a staged one.
func (s *settlement) prepareFiles(ctx context.Context) error {
	keys := s.staged()
	return lake.Scan(ctx, len(keys), func(ctx context.Context, i int) error {
		if content, packed := s.packed[keys[i]]; packed {
			if _, err := s.store.Create(ctx, keys[i], bytes.NewReader(content)); !errors.Is(err, segstore.ErrPrecondition) {
				return err
			}
			return nil
		}
		_, err := s.store.Stat(ctx, keys[i])
		if errors.Is(err, segstore.ErrNotFound) {
			return fmt.Errorf("staged file %s: %w", lake.FileName(keys[i]), table.ErrStale)
		}
		return lake.FileError(keys[i], err)
	})
}

// discardUnused deletes staged files, but never one that the table names.
func (s *settlement) discardUnused(ctx context.Context, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	snap, err := s.head(ctx)
	if err != nil {
		return err
	}
	named := s.store.named(snap)
	return s.discard(ctx, slices.DeleteFunc(keys, func(key string) bool { return named[place(key)] }))
}

// named is the data and vector files of a snapshot's live files and tombstones.
func (s *storage) named(snap *snapshot) map[place]bool {
	named := map[place]bool{}
	add := func(data place, v *vector) {
		named[data] = true
		if p, err := s.vectorPlace(v); err == nil {
			named[p] = true
		}
	}
	for id, file := range snap.files {
		add(id.place, file.Vector)
	}
	for id, tombstone := range snap.tombstones {
		add(id.place, tombstone.Vector)
	}
	return named
}
