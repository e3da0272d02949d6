package tasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
)

// cancelGrace is how long Cancel waits to be able to report the task as ended.
const cancelGrace = 2 * time.Second

// Cancel ends a task for good and removes its predicate from Redis. No write starts after it returns; one that had
// started is finished and counted, and until then the task is STOPPING. On a failed task it gives up the resume.
func (s *Scheduler) Cancel(ctx context.Context, name string) (*Status, error) {
	err := s.control(ctx, name, "task cancelled", func(r *record, c change) error {
		if r.Ended == Completed {
			return fmt.Errorf("%s has completed: %w", r.Name, ErrWrongState)
		}
		cancel(ctx, r, c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	briefly, stop := context.WithTimeout(ctx, cancelGrace)
	defer stop()
	if status, err := s.Wait(briefly, name, nil); err == nil {
		return status, nil
	}
	return s.Status(ctx, name)
}

func cancel(ctx context.Context, r *record, c change) {
	r.Cancelled = true
	c.write.Del(ctx, secretKey(r.ID))
}

// Delete cancels a task if it is running, forgets it, and frees its name. Its receipt stays among the kept ones.
func (s *Scheduler) Delete(ctx context.Context, name string) error {
	return s.control(ctx, name, "task deleted", func(r *record, c change) error {
		if r.Deleted {
			return fmt.Errorf("%s: %w", r.Name, ErrNoSuchTask)
		}
		cancel(ctx, r, c)
		r.Deleted = true
		c.write.Del(ctx, nameKey(r.Name))
		return nil
	})
}

// Resume takes up a failed task where it stopped. If maxRows is above 0, it replaces the task's bound on rows.
func (s *Scheduler) Resume(ctx context.Context, name string, maxRows int64) (*Status, error) {
	err := s.control(ctx, name, "task resumed", func(r *record, c change) error {
		if !r.resumable() {
			return fmt.Errorf("only a failed task that was not cancelled can be resumed, within %s; send the request again under a new name: %w",
				resumeWindow, ErrWrongState)
		}
		if err := notDropping(ctx, c.read, r.tables()...); err != nil {
			return err
		}
		r.Ended, r.Finished, r.Filing = "", time.Time{}, patience{}
		if maxRows > 0 {
			r.Settings.MaxRows = maxRows
		}
		for _, l := range r.Legs {
			// A table that was done is checked again, as one that feeds it may not have been.
			l.Done, l.Failure, l.Left, l.Counted, l.Conflicts, l.ResumedAt = false, nil, nil, false, 0, r.Subtasks
			l.Revision++
		}
		for _, key := range []string{nameKey(r.Name), secretKey(r.ID), ledgerKey(r.ID), resultsKey(r.ID)} {
			c.write.Persist(ctx, key)
		}
		c.write.HDel(ctx, resultsKey(r.ID), receiptField)
		c.write.SAdd(ctx, activeKey, r.ID)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.Status(ctx, name)
}

func (r *record) resumable() bool {
	return r.Ended == Failed && !r.Cancelled && time.Since(r.Finished) < resumeWindow
}

func (s *Scheduler) control(ctx context.Context, name, logged string, apply func(*record, change) error) error {
	found, err := s.store.named(ctx, fullName(name))
	if err != nil {
		return err
	}
	err = s.store.updateTask(ctx, found.ID, func(r *record, c change) error {
		defer wakeFor(ctx, c.write, r)
		return apply(r, c)
	}, droppingKey)
	if err == nil {
		s.log.Info(logged, zap.String("task", found.Name))
	}
	return err
}

// DeleteAll deletes every task, or with endedOnly those that have ended.
func (s *Scheduler) DeleteAll(ctx context.Context, endedOnly bool) error {
	statuses, err := s.Tasks(ctx, "")
	if err != nil {
		return err
	}
	for _, status := range statuses {
		if endedOnly && !status.State.Final() {
			continue
		}
		if err := s.Delete(ctx, status.Name); err != nil && !errors.Is(err, ErrNoSuchTask) {
			return err
		}
	}
	return nil
}

// SetStopped stops or resumes the whole queue. While it is stopped no subtask starts; running ones finish.
func (s *Scheduler) SetStopped(ctx context.Context, stopped bool) error {
	s.log.Info("queue switched", zap.Bool("stopped", stopped))
	if stopped {
		return s.store.client.Set(ctx, stoppedKey, 1, 0).Err()
	}
	if err := s.store.client.Del(ctx, stoppedKey).Err(); err != nil {
		return err
	}
	return s.store.client.Publish(ctx, signalChannel, dispatchTopic).Err()
}

// Stopped reports whether the queue is stopped.
func (s *Scheduler) Stopped(ctx context.Context) (bool, error) { return s.store.stopped(ctx) }
