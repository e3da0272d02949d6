package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// The phases and rules of a drop that did not complete.
const (
	PhasePointer = "REMOVE_POINTER"
	PhaseFiles   = "DELETE_FILES"

	RuleTableChanged = "table-changed"
	RulePurgeTimeout = "purge-timeout"
	RuleShutdown     = "shutdown"
	RuleDropFault    = "storage"
)

// recordTimeout bounds the writing of a drop's progress, which must go on through a shutdown.
const recordTimeout = 5 * time.Second

var errPurgeTimeout = errors.New("the purge timeout ran out")

// dispatchLakes starts the drops and the syncs that are due.
func (s *Scheduler) dispatchLakes(ctx context.Context, running *sync.WaitGroup) error {
	if s.registry == nil {
		return nil
	}
	dropping, err := s.store.client.HGetAll(ctx, droppingKey).Result()
	if err != nil {
		return err
	}
	for _, name := range dropping {
		s.start(ctx, running, dropTopic(name), func(ctx context.Context) error { return s.runDrop(ctx, name) })
	}
	registered, err := loadLakes(ctx, s.store.client)
	if err != nil {
		return err
	}
	s.registry.closeAllBut(registered)
	for _, r := range registered {
		if r.settings.pinned() && !time.Now().Before(r.NextSync) {
			s.start(ctx, running, syncTopic(r.Table), func(ctx context.Context) error { return s.sync(ctx, r.Table) })
		}
	}
	return nil
}

// runDrop takes a drop to its end. If the process dies first, the next scheduler runs it again from the start.
func (s *Scheduler) runDrop(duty context.Context, name string) error {
	d, err := loadDrop(duty, s.store.client, name)
	if err != nil || d.State != InProgress {
		return err
	}
	text, err := s.store.client.Get(duty, dropPlanKey(name)).Result()
	if err != nil {
		return fmt.Errorf("read the plan of %s: %w", name, err)
	}
	plan, err := decode[table.DropPlan](text)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(context.WithoutCancel(duty))
	defer stop(nil)
	defer context.AfterFunc(duty, func() {
		if cause := context.Cause(duty); errors.Is(cause, errLeaseLost) {
			stop(cause)
		}
		stop(table.ErrShutdown)
	})()

	phase := PhasePointer
	err = s.withDropper(ctx, d.Table, func(dropper table.Dropper, _ string) error {
		if err := s.removePointer(ctx, dropper, d, *plan); err != nil {
			return err
		}
		phase = PhaseFiles
		return s.purgeFiles(ctx, dropper, d, *plan)
	})
	if errors.Is(context.Cause(ctx), errLeaseLost) {
		return errLeaseLost
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	d.end(phase, err)
	s.log.Info("drop ended", zap.String("task", name), zap.String("state", string(d.State)), zap.String("requestId", d.RequestID), zap.Any("failure", d.Failure))
	return s.recordDrop(ctx, d)
}

func (s *Scheduler) removePointer(ctx context.Context, dropper table.Dropper, d *dropRecord, plan table.DropPlan) error {
	// A folder has no pointer to keep writers away, so each run checks that none has come.
	if d.Dropped && plan.HasPointer {
		return checkStillDropped(ctx, dropper, plan)
	}
	err := dropper.RemovePointer(ctx, plan)
	for failures := 1; err != nil; failures++ {
		if _, refused := RuleOf(err); refused || errors.Is(err, table.ErrStale) || failures == s.policy.Attempts {
			return err
		}
		if err := pause(ctx, nil, s.policy.backoff(failures)); err != nil {
			return err
		}
		err = dropper.RemovePointer(ctx, plan)
	}
	d.Dropped = true
	return s.recordDrop(ctx, d)
}

// checkStillDropped returns ErrStale if the table has been registered again, and so needs its files.
func checkStillDropped(ctx context.Context, dropper table.Dropper, plan table.DropPlan) error {
	now, err := dropper.PlanDrop(ctx, plan.Table, false)
	if errors.Is(err, table.ErrNotFound) {
		return nil
	}
	if err == nil && now.Identity == plan.Identity {
		return fmt.Errorf("the table is in its catalog again: %w", table.ErrStale)
	}
	return err
}

func (s *Scheduler) purgeFiles(ctx context.Context, dropper table.Dropper, d *dropRecord, plan table.DropPlan) error {
	if s.config.PurgeTimeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, s.config.PurgeTimeout, errPurgeTimeout)
		defer stop()
	}
	result, err := dropper.PurgeFiles(ctx, plan, d.RequestID)
	// A run that stops early has not come to all that an earlier one deleted.
	d.FilesDeleted, d.BytesDeleted = max(d.FilesDeleted, result.Deleted), max(d.BytesDeleted, result.Bytes)
	d.FilesFailed, d.FilesLeft = result.Failed, max(plan.Files-d.FilesDeleted-result.Failed, 0)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (d *dropRecord) end(phase string, err error) {
	if d.State, d.Finished = Completed, time.Now(); err == nil {
		return
	}
	rule, _ := RuleOf(err)
	d.State, d.Failure = Stopped, &Failure{phase, cmp.Or(rule, RuleDropFault), err.Error()}
	switch {
	case errors.Is(err, table.ErrStale):
		d.State, d.Rule = Failed, RuleTableChanged
	case errors.Is(err, table.ErrShutdown):
		d.Rule, d.Message = RuleShutdown, "it was abandoned at shutdown"
	case errors.Is(err, errPurgeTimeout):
		d.Rule = RulePurgeTimeout
	}
}

// recordDrop stores a run's progress, unless another run has ended the drop. The table's registration goes once the
// drop is complete, as until then a resume needs its credentials; its snapshots go with the pointer.
func (s *Scheduler) recordDrop(ctx context.Context, d *dropRecord) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer stop()
	return s.store.updateDrop(ctx, d.Name, []string{lakesKey}, func(current *dropRecord, c change) error {
		if current.State != InProgress || current.RequestID != d.RequestID {
			return errUnchanged
		}
		*current = *d
		registered, err := loadLake(ctx, c.read, d.Table)
		switch {
		case registered == nil || registered.ID != d.Registration || !d.Dropped:
		case d.State == Completed:
			deleteLake(ctx, c.write, d.Table)
		default:
			registered.restart(ctx, c.write, nil)
			saveLake(ctx, c.write, registered)
		}
		return err
	})
}
