package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/dv"
	"github.com/segpurge/segpurge/table"
)

// Settle publishes a batch in one commit. Appends since the listing do not hinder it, as the next listing sees them;
// any change to one of its data files, to their deletes or to the schema makes the whole batch stale.
func (t *Table) Settle(ctx context.Context, batch table.Batch) error {
	outcomes := slices.DeleteFunc(slices.Clone(batch.Outcomes), func(o table.Outcome) bool { return !o.Staged })
	successors, err := successorsOf(outcomes)
	if err != nil {
		return err
	}
	surplus, err := successorsOf(batch.Discarded)
	if err != nil {
		return err
	}
	r, err := t.loadToChange(ctx)
	if err != nil {
		return err
	}
	surplus = slices.DeleteFunc(surplus, func(path string) bool { return slices.Contains(successors, path) })
	if err := r.discardUnnamed(ctx, surplus); err != nil || len(outcomes) == 0 {
		return err
	}
	if batch.ID == "" {
		return table.Refuse("iceberg-outcome", "a batch needs an id")
	}
	if r.hasBatch(batch.ID) {
		return nil
	}
	d, operation, err := r.draftBatch(ctx, outcomes)
	if err == nil && len(successors) > 0 {
		err = t.publishClaimed(ctx, d, operation, batch.ID)
	} else if err == nil {
		err = t.publish(ctx, d, operation, batch.ID)
	}
	if _, refused := errors.AsType[*table.Refusal](err); !refused && !errors.Is(err, table.ErrStale) {
		return err // It has landed, may yet land, or will be settled again.
	}
	return t.abandon(ctx, batch.ID, successors, err)
}

func successorsOf(outcomes []table.Outcome) ([]string, error) {
	var paths []string
	for _, outcome := range outcomes {
		s, err := stagedOf(outcome)
		if err != nil {
			return nil, err
		}
		if s.Successor != nil {
			paths = append(paths, s.Successor.Path)
		}
	}
	return paths, nil
}

// claim says that an attempt to commit a batch on one snapshot may yet land, so the files that it staged must stay.
type claim struct {
	Format int    `avro:"format"`
	Batch  string `avro:"batch"`
}

func (v *version) claimPath(batchID string) string {
	id := uuid.NewSHA1(v.TableUUID(), fmt.Append(nil, batchID, "/", valueOr(v.headID(), 0)))
	return join(v.metadataFolder(), id.String()+".avro")
}

// publishClaimed holds a claim from before the commit until its outcome is known. A failure ends no claim but its own.
func (t *Table) publishClaimed(ctx context.Context, d *draft, operation string, batchID string) error {
	path := d.claimPath(batchID)
	earlier, err := d.storage.exists(ctx, path)
	if err == nil && !earlier {
		err = writeNote(ctx, d.storage, path, claim{Format: noteFormat, Batch: batchID})
	}
	if err != nil {
		return err
	}
	err = t.publish(ctx, d, operation, batchID)
	if err == nil || (!earlier && !errors.Is(err, table.ErrCommitUnknown)) {
		_ = d.storage.discard(ctx, path) // One that stays only keeps files from being deleted.
	}
	return err
}

// abandon removes the files that a failed batch staged, unless another attempt at it has won or still can.
func (t *Table) abandon(ctx context.Context, batchID string, successors []string, failure error) error {
	later, err := t.loadToChange(ctx)
	if err != nil || later.hasBatch(batchID) {
		return err
	}
	switch contested, err := later.storage.exists(ctx, later.claimPath(batchID)); {
	case err != nil:
		return err
	case contested:
		return fmt.Errorf("%w: another attempt at the commit may still take effect, so nothing was deleted", table.ErrCommitUnknown)
	}
	return errors.Join(failure, later.discardUnnamed(ctx, successors))
}

// discardUnnamed removes staged files, but none that a snapshot names: the one that recorded their batch may have expired.
func (r *reader) discardUnnamed(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	named, err := r.reach(ctx, r.Snapshots(), strictly)
	if err != nil {
		return err
	}
	return r.storage.discard(ctx, slices.DeleteFunc(paths, named.has)...)
}

// draftBatch checks each outcome against the current snapshot, and puts them all into the next.
func (r *reader) draftBatch(ctx context.Context, outcomes []table.Outcome) (*draft, string, error) {
	d, err := r.newDraft(ctx)
	if err != nil {
		return nil, "", err
	}
	var marks []mark
	var successors []string
	changesRows := false
	seen := map[string]bool{}
	for _, outcome := range outcomes {
		s, err := stagedOf(outcome)
		if err != nil {
			return nil, "", err
		}
		if seen[s.File] {
			return nil, "", table.Refuse("iceberg-outcome", "the batch has two outcomes for %s", outcome.Unit)
		}
		seen[s.File] = true
		if marks, err = d.take(ctx, outcome, s, marks); err != nil {
			return nil, "", err
		}
		if s.Successor != nil {
			successors = append(successors, s.Successor.Path)
		}
		changesRows = changesRows || slices.ContainsFunc(outcome.Rows, func(rows int64) bool { return rows > 0 })
	}
	if err := r.requireStaged(ctx, successors); err != nil {
		return nil, "", err
	}
	operation := opDelete
	if !changesRows {
		operation = opReplace
	} else if len(successors) > 0 {
		operation = opOverwrite
	}
	return d, operation, d.hide(ctx, marks)
}

// take puts a removal or a rewrite into the draft, or appends a mark.
func (d *draft) take(ctx context.Context, outcome table.Outcome, s staged, marks []mark) ([]mark, error) {
	u, err := d.find(ctx, d.parent, s.place, outcome.OldVersion)
	switch {
	case err != nil:
		return nil, err
	case outcome.Action == table.Mark:
		positions, err := dv.Decode(s.Positions)
		return append(marks, mark{u, positions}), err
	case outcome.Action == table.Delete:
		d.removeData(u.file)
		return marks, nil
	case outcome.Action == table.Rewrite && s.Successor != nil:
		d.removeData(u.file)
		entry, err := d.successorEntry(u.file, s.Successor)
		d.added = append(d.added, entry)
		return marks, err
	}
	return nil, table.Refuse("iceberg-outcome", "the outcome for %s is incomplete", outcome.Unit)
}

// requireStaged keeps a commit from naming a file that an earlier, failed attempt or a cleaner has removed.
func (r *reader) requireStaged(ctx context.Context, paths []string) error {
	return lake.Scan(ctx, len(paths), func(ctx context.Context, i int) error {
		exists, err := r.storage.exists(ctx, paths[i])
		if err == nil && !exists {
			return lake.FileError(paths[i], table.ErrStale)
		}
		return err
	})
}
