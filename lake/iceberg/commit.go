package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// batchProperty is the key in a snapshot's summary by which a commit is recognised afterwards.
const batchProperty = "segpurge.batch-id"

// checkPauses are the waits before each look at the table after a commit whose outcome is unknown.
var checkPauses = []time.Duration{0, 200 * time.Millisecond, time.Second}

// rejection is a commit that surely did not take effect, for another reason than a conflict.
type rejection struct{ error }

func (r *rejection) Unwrap() error { return r.error }

// commit sends a change once. It returns nil if it landed, table.ErrStale or a *rejection if it never will, and
// otherwise table.ErrCommitUnknown. No reply but success is taken at its word: a proxy may have sent the request twice.
func (t *Table) commit(ctx context.Context, base *version, change metadata.Change) error {
	if err := ctx.Err(); err != nil {
		return &rejection{err}
	}
	failure := t.catalog.pointers.commit(ctx, t.name, base, change)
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
		case err == nil && change.LandedIn(later.Metadata):
			return nil
		case rejected, err == nil && errors.Is(failure, table.ErrStale):
			return failure
		case err == nil && change.SupersededIn(later.Metadata) && later.keepsAll(base):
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
	return slices.ContainsFunc(v.Snapshots(), func(s metadata.Snapshot) bool {
		return s.Summary[batchProperty] == id
	})
}

// publish stores a draft's files and commits it, if the main branch and the schema are still as it saw them.
func (t *Table) publish(ctx context.Context, d *draft, operation string, batchID string) error {
	next, err := d.build(ctx, operation)
	if err != nil {
		return err
	}
	next.Summary[batchProperty] = batchID
	err = lake.Scan(ctx, len(d.outputs), func(ctx context.Context, i int) error {
		return d.storage.write(ctx, d.outputs[i].path, bytes.NewReader(d.outputs[i].body))
	})
	if err != nil {
		_ = d.discard(ctx) // A store that refuses a write refuses this too, and its first error says why.
		return err
	}
	err = t.commit(ctx, d.version, metadata.Change{Base: d.Metadata, Head: next})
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
