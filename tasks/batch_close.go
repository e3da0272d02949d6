package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// seal ends a batch's events, so that what is settled is the same however often, and by whomever, it is tried.
func (d *driver) seal(ctx context.Context, b *batch) (sealed *batch, err error) {
	err = d.store.updateBatch(ctx, b, func(current *batch, c change) error {
		sealed = current
		if !current.Sealed.IsZero() {
			return errUnchanged
		}
		records := indexByID(c.records)
		current.Sealed = time.Now()
		current.Withdrawn = slices.DeleteFunc(slices.Clone(current.Tasks), func(id string) bool {
			return records[id] != nil && !records[id].Cancelled
		})
		c.write.Rename(ctx, eventsKey(b.ID), sealedKey(b.ID))
		c.write.Set(ctx, batchKey(b.Table), encode(current), 0)
		return nil
	})
	return sealed, err
}

// settlement is how a batch's settling ended.
type settlement struct {
	// conflict says that another writer's commit came first.
	conflict bool
	failure  *Failure
}

func (d *driver) settle(ctx context.Context, b *batch) error {
	p, err := d.store.progress(ctx, b, d.policy)
	if err != nil {
		return err
	}
	var tries patience
	for unknown := false; ; {
		err := d.trySettle(ctx, p)
		unknown = unknown || errors.Is(err, table.ErrCommitUnknown)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil || errors.Is(err, table.ErrStale):
			return d.closeBatch(ctx, p, settlement{conflict: err != nil})
		}
		if failure := tries.after(err, PhaseCommit, d.policy); failure != nil {
			if unknown { // No later error says that the commit did not land.
				failure.Rule = RuleCommitUnknown
			}
			return d.closeBatch(ctx, p, settlement{failure: failure})
		}
		cancelled, postErr := d.postSettling(ctx, p, tries.Waiting)
		if postErr != nil {
			return postErr
		}
		if cancelled && !slices.ContainsFunc(p.jobs, (*jobProgress).staged) {
			return d.closeBatch(ctx, p, settlement{}) // The writes are made, and nobody waits for their check.
		}
		if err := pause(ctx, d.wake, time.Until(tries.RetryAt)); err != nil {
			return err
		}
	}
}

// postSettling shows why the batch waits, and reports whether all of its tasks have been cancelled.
func (d *driver) postSettling(ctx context.Context, p *progress, reason string) (cancelled bool, err error) {
	entries := p.entries()
	err = d.store.updateBatch(ctx, p.batch, func(_ *batch, c change) error {
		cancelled = true
		for _, r := range c.records {
			l := r.leg(d.table)
			l.InFlight, l.Waiting = tallyOf(entries[r.ID]), reason
			cancelled = cancelled && r.Cancelled
		}
		return nil
	})
	return cancelled, err
}

func (d *driver) trySettle(ctx context.Context, p *progress) error {
	target, err := d.catalog.Open(ctx, d.table)
	if err != nil {
		return err
	}
	settling := table.Batch{ID: p.ID}
	for _, j := range p.jobs {
		if err := j.confirm(ctx, target); err != nil {
			return err
		}
		if j.staged() && slices.ContainsFunc(j.result.Tasks, func(id string) bool { return slices.Contains(p.Withdrawn, id) }) {
			j.result, j.surplus = &event{Kind: withdrawn, At: p.Sealed}, append(j.surplus, j.result)
		}
		if j.purged() {
			settling.Outcomes = append(settling.Outcomes, *j.result.Outcome)
		}
		for _, e := range j.surplus {
			if e.Outcome.Staged {
				settling.Discarded = append(settling.Discarded, *e.Outcome)
			}
		}
	}
	if len(settling.Outcomes)+len(settling.Discarded) == 0 {
		return nil
	}
	return target.Settle(ctx, settling)
}

func (j *jobProgress) staged() bool { return j.purged() && j.result.Outcome.Staged }

// confirm asks the table about the writes that were announced and never reported, and takes one that landed as the result.
func (j *jobProgress) confirm(ctx context.Context, target table.Table) error {
	for _, e := range j.announced {
		if j.purged() || e.Outcome.Staged {
			break
		}
		outcome, landed, err := target.Landed(ctx, *e.Outcome)
		if err != nil {
			return fmt.Errorf("check the write to %s: %w", j.Unit, err)
		}
		if landed {
			j.result = &event{Kind: purged, At: e.At, Minion: e.Minion, Tasks: e.Tasks, Outcome: &outcome}
		}
	}
	return nil
}

// closeBatch moves the batch's subtasks into their tasks' ledgers and removes it, in one transaction.
func (d *driver) closeBatch(ctx context.Context, p *progress, end settlement) error {
	for _, j := range p.jobs {
		switch {
		case j.staged() && end.conflict:
			j.result = &event{Kind: stale, At: time.Now(), Message: "another writer committed first"}
		case j.staged() && end.failure != nil:
			j.unsettled, j.result = j.result, &event{Kind: failed, At: time.Now(), Message: end.failure.Message}
		}
	}
	entries := p.entries()
	revisions := map[string]int{}
	err := d.store.updateBatch(ctx, p.batch, func(_ *batch, c change) error {
		for _, r := range c.records {
			l := r.leg(d.table)
			revisions[r.ID] = l.Revision
			l.closeBatch(tallyOf(entries[r.ID]), end)
			for _, e := range entries[r.ID] {
				saveEntry(ctx, c.write, r, e)
			}
			if len(entries[r.ID]) > 0 {
				c.write.HDel(ctx, secretKey(r.ID), mapped(entries[r.ID], func(e *entry) string { return workField(e.Number) })...)
			}
		}
		c.write.Del(ctx, batchKey(d.table), jobsKey(p.ID), sealedKey(p.ID))
		recordThroughput(ctx, c.write, p)
		return nil
	})
	if err != nil {
		return err
	}
	for id, revision := range revisions {
		if h := d.histories[id]; h != nil && h.revision == revision {
			h.add(entries[id]...)
			h.revision++
		}
	}
	d.metrics.observe(p)
	d.log.Info("batch closed", zap.String("batch", p.ID), zap.Bool("conflict", end.conflict), zap.Bool("failed", end.failure != nil))
	return nil
}

func (l *leg) closeBatch(sum tally, end settlement) {
	l.Batch, l.InFlight, l.patience = "", tally{}, patience{}
	l.Closed, l.Left = l.Closed.plus(sum), new(l.Left.minus(sum.Done))
	l.Batches++
	l.Revision++
	if l.Conflicts++; !end.conflict {
		l.Conflicts = 0
	}
	switch {
	case end.failure != nil:
		l.fail(end.failure)
	case l.Conflicts > maxReplans:
		l.fail(&Failure{PhaseCommit, RuleCommitConflict, fmt.Sprintf("409: other writers committed first, %d times in a row", l.Conflicts)})
	}
}
