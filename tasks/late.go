package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/segpurge/segpurge/table"
)

// countLateWrites credits the writes that landed without their batch seeing it.
func (d *driver) countLateWrites(ctx context.Context, target table.Table, l *listed) error {
	candidates := l.history.unconfirmed()
	announcements, err := d.store.detailed(ctx, l.record.ID, candidates)
	if err != nil {
		return err
	}
	for i, e := range candidates {
		outcome, landed, err := target.Landed(ctx, announcements[i])
		if err != nil {
			return fmt.Errorf("check the write to %s: %w", e.Unit, err)
		}
		if landed {
			if err := d.credit(ctx, l, []*entry{e}, []table.Outcome{outcome}); err != nil {
				return err
			}
		}
	}
	return nil
}

// countLateCommits credits the commits that were given up and had landed, by settling their batches again. It needs an
// empty listing: each of their units has then changed, so a batch that did not land is stale and commits nothing.
func (d *driver) countLateCommits(ctx context.Context, target table.Table, l *listed) error {
	for id, entries := range l.history.unsettled() {
		outcomes, err := d.store.detailed(ctx, l.record.ID, entries)
		if err != nil {
			return err
		}
		if err = target.Settle(ctx, table.Batch{ID: id, Outcomes: outcomes}); err == nil {
			err = d.credit(ctx, l, entries, outcomes)
		}
		if err != nil && !errors.Is(err, table.ErrStale) {
			return fmt.Errorf("check an earlier commit: %w", err)
		}
	}
	return nil
}

// credit completes ledger entries with their outcomes, and refreshes l.
func (d *driver) credit(ctx context.Context, l *listed, entries []*entry, outcomes []table.Outcome) error {
	var updated *record
	err := d.updateLeg(ctx, l.record, func(r *record, _ *leg, c change) {
		updated = r
		for i, e := range entries {
			credited := *e
			credited.State, credited.Info, credited.Stale, credited.Unsettled = SubtaskCompleted, "", false, ""
			credited.Outcome, credited.Rows = &outcomes[i], e.Outcome.Rows[0]
			amend(ctx, c, r, e, &credited)
		}
	})
	if err != nil {
		return err
	}
	h, err := d.history(ctx, updated)
	if err == nil {
		l.record, l.history = updated, h
	}
	return err
}
