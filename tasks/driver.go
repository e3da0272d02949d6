package tasks

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
)

// driver takes all the tasks on one table through their batches. It holds the table's lease, and keeps nothing that
// another driver could not read again from Redis.
type driver struct {
	*Scheduler
	table     string
	log       *zap.Logger
	wake      <-chan struct{}
	histories map[string]*history
	// finished are the tasks whose Finish has succeeded, with no match listed since.
	finished map[string]finish
	// sealedUnits are those that the table has been asked to close.
	sealedUnits map[string]bool
}

func (s *Scheduler) drive(ctx context.Context, tableName string) error {
	wake, stop := s.signals.listen(tableTopic(tableName))
	defer stop()
	d := &driver{
		Scheduler: s, table: tableName, log: s.log.With(zap.String("table", tableName)), wake: wake,
		histories: map[string]*history{}, finished: map[string]finish{}, sealedUnits: map[string]bool{},
	}
	for {
		more, err := d.step(ctx)
		if errors.Is(err, errBatchClosed) || errors.Is(err, errUnchanged) || errors.Is(err, ErrNoSuchTask) {
			continue // A user or another scheduler came first.
		}
		if err != nil || !more {
			return err
		}
	}
}

// step runs the open batch, or plans the next one, or waits. It reports whether the table may have more work.
func (d *driver) step(ctx context.Context) (bool, error) {
	open, err := loadBatch(ctx, d.store.client, d.table)
	if err != nil {
		return false, err
	}
	if open != nil {
		return true, d.runBatch(ctx, open)
	}
	running, err := d.running(ctx)
	if err != nil || len(running) == 0 {
		return false, err
	}
	if due := d.due(running); len(due) > 0 {
		return true, d.planBatch(ctx, due)
	}
	delay := d.policy.tick()
	for _, r := range running {
		if l := r.leg(d.table); r.awaited(l) == nil {
			delay = min(delay, time.Until(l.RetryAt))
		}
	}
	return true, pause(ctx, d.wake, delay)
}

// running loads the tasks that have work on the table. There are none while the queue is stopped.
func (d *driver) running(ctx context.Context) ([]*record, error) {
	if stopped, err := d.store.stopped(ctx); err != nil || stopped {
		return nil, err
	}
	active, err := d.store.members(ctx, activeKey)
	if err != nil {
		return nil, err
	}
	active = slices.DeleteFunc(active, func(r *record) bool { return !r.runs(d.table) })
	ids := indexByID(active)
	for id := range d.histories {
		if ids[id] == nil {
			delete(d.histories, id)
			delete(d.finished, id)
		}
	}
	return active, nil
}

func (d *driver) due(running []*record) []*record {
	return slices.DeleteFunc(slices.Clone(running), func(r *record) bool {
		l := r.leg(d.table)
		return time.Now().Before(l.RetryAt) || r.awaited(l) != nil
	})
}

func (d *driver) history(ctx context.Context, r *record) (*history, error) {
	revision := r.leg(d.table).Revision
	if h := d.histories[r.ID]; h != nil && h.revision == revision {
		return h, nil
	}
	entries, err := d.store.ledger(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	h := &history{revision: revision}
	h.add(slices.DeleteFunc(entries, func(e *entry) bool { return e.Table != d.table })...)
	d.histories[r.ID] = h
	return h, nil
}

// updateLeg changes a task's leg, provided that no batch has touched it since the task was read.
func (d *driver) updateLeg(ctx context.Context, seen *record, apply func(*record, *leg, change)) error {
	return d.store.updateTask(ctx, seen.ID, func(r *record, c change) error {
		if !d.unmoved(seen, r) {
			return errUnchanged
		}
		apply(r, r.leg(d.table), c)
		if len(r.Legs) > 1 {
			wakeFor(ctx, c.write, r) // Another leg may be waiting for this one.
		}
		return nil
	})
}

func (d *driver) unmoved(seen, now *record) bool {
	l := now.leg(d.table)
	return now.runs(d.table) && l.Batch == "" && l.Revision == seen.leg(d.table).Revision
}

// setBack records that a step of the task went wrong: it waits, is tried again, or fails.
func (d *driver) setBack(ctx context.Context, seen *record, phase string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d.log.Info("task held up", zap.String("task", seen.Name), zap.String("phase", phase), zap.Error(cause))
	return d.updateLeg(ctx, seen, func(_ *record, l *leg, _ change) {
		if failure := l.after(cause, phase, d.policy); failure != nil {
			l.fail(failure)
		}
	})
}
