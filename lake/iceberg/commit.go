package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/table"
)

// batchProperty is the key in a snapshot's summary by which a commit is recognised afterwards.
const batchProperty = "segpurge.batch-id"

// checkPauses are the waits before each look at the table after a commit whose outcome is unknown.
var checkPauses = []time.Duration{0, 200 * time.Millisecond, time.Second}

// rejection is a commit that surely did not take effect, for another reason than a conflict.
type rejection struct{ error }

func (r *rejection) Unwrap() error { return r.error }

// attempt is one commit, and how to tell from a later version of the table what became of it.
type attempt struct {
	requirements []icetable.Requirement
	updates      []icetable.Update
	landed       func(*version) bool
}

// superseded says that the commit can no longer land, however late its request arrives.
func (a *attempt) superseded(later *version) bool {
	return slices.ContainsFunc(a.requirements, func(r icetable.Requirement) bool { return r.Validate(later.Metadata) != nil })
}

// commit sends an attempt once. It returns nil if it landed, table.ErrStale or a *rejection if it never will, and
// otherwise table.ErrCommitUnknown. No reply but success is taken at its word: a proxy may have sent the request twice.
func (t *Table) commit(ctx context.Context, base *version, a *attempt) error {
	if err := ctx.Err(); err != nil {
		return &rejection{err}
	}
	failure := t.catalog.pointers.commit(ctx, t.name, base, a.requirements, a.updates)
	if failure == nil {
		return nil
	}
	_, rejected := errors.AsType[*rejection](failure)
	for _, pause := range checkPauses {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		later, err := t.catalog.pointers.load(ctx, t.name)
		switch {
		case err == nil && a.landed(later):
			return nil
		case rejected, err == nil && errors.Is(failure, table.ErrStale):
			return failure
		case err == nil && a.superseded(later) && later.keepsAll(base):
			return table.ErrStale
		}
	}
	// The cause is kept as text only, so that no caller takes it for a conflict or a refusal.
	return fmt.Errorf("%w: the commit may still take effect, so nothing was deleted: %s", table.ErrCommitUnknown, failure.Error())
}

// keepsAll reports that the earlier version's head has not expired, so that none of its successors can have either.
func (v *version) keepsAll(earlier *version) bool {
	head := earlier.headID()
	return head == nil || v.SnapshotByID(*head) != nil
}

func (v *version) hasBatch(id string) bool {
	return slices.ContainsFunc(v.Snapshots(), func(s icetable.Snapshot) bool {
		return s.Summary != nil && s.Summary.Properties[batchProperty] == id
	})
}

// publish stores a draft's files and commits it, if the main branch and the schema are still as it saw them.
func (t *Table) publish(ctx context.Context, d *draft, operation icetable.Operation, batchID string) error {
	next, err := d.build(ctx, operation)
	if err != nil {
		return err
	}
	next.Summary.Properties[batchProperty] = batchID
	err = lake.Scan(ctx, len(d.outputs), func(ctx context.Context, i int) error {
		return d.storage.write(ctx, d.outputs[i].path, bytes.NewReader(d.outputs[i].body))
	})
	if err != nil {
		_ = d.discard(ctx) // A store that refuses a write refuses this too, and its first error says why.
		return err
	}
	main := d.Ref()
	err = t.commit(ctx, d.version, &attempt{
		requirements: []icetable.Requirement{
			icetable.AssertTableUUID(d.TableUUID()),
			icetable.AssertRefSnapshotID(icetable.MainBranch, d.headID()),
			icetable.AssertCurrentSchemaID(*next.SchemaID),
		},
		updates: []icetable.Update{
			icetable.NewAddSnapshotUpdate(next),
			icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, d.id, icetable.BranchRef,
				valueOr(main.MaxRefAgeMs, 0), valueOr(main.MaxSnapshotAgeMs, 0), valueOr(main.MinSnapshotsToKeep, 0)),
		},
		landed: func(later *version) bool { return later.SnapshotByID(d.id) != nil },
	})
	if err != nil && !errors.Is(err, table.ErrCommitUnknown) {
		err = errors.Join(err, d.discard(ctx))
	}
	return err
}

func (d *draft) discard(ctx context.Context) error {
	paths := make([]string, len(d.outputs))
	for i, o := range d.outputs {
		paths[i] = o.path
	}
	return d.storage.discard(ctx, paths...)
}
