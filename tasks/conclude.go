package tasks

import (
	"bytes"
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/tasks/receipt"
)

// conclude ends a task that is over. The receipt is filed first, so that no task is complete without one.
func (s *Scheduler) conclude(ctx context.Context, id string) error {
	for {
		records, err := loadRecords(ctx, s.store.client, []string{id})
		if err != nil || len(records) == 0 || records[0].Ended != "" || !records[0].over() {
			return err
		}
		if err := s.file(ctx, records[0]); !errors.Is(err, errUnchanged) {
			return err
		}
	}
}

func (s *Scheduler) file(ctx context.Context, r *record) error {
	seen := encode(r)
	made, err := s.makeReceipt(ctx, r)
	if err != nil {
		return err
	}
	if s.config.Receipts != nil {
		err = receipt.Save(ctx, s.config.Receipts, made)
	}
	if err != nil {
		s.log.Error("cannot store the receipt", zap.String("task", r.Name), zap.Error(err))
		if made, err = s.withoutFiling(ctx, r, err); err != nil {
			return err
		}
	}
	if made != nil {
		r.Ended, r.Finished, r.Filing = r.verdict(), made.FinishedAt, patience{}
	}
	err = s.store.updateTask(ctx, r.ID, func(current *record, c change) error {
		if !bytes.Equal(encode(current), seen) {
			return errUnchanged
		}
		if *current = *r; made != nil {
			c.write.HSet(ctx, resultsKey(r.ID), receiptField, encode(made))
		}
		if r.Ended == Completed && len(r.KeyFiles) > 0 {
			for _, l := range r.Legs {
				c.write.SAdd(ctx, handledKey(l.Table), r.KeyFiles)
			}
		}
		return nil
	})
	if err == nil && made != nil {
		s.metrics.tasksEnded.WithLabelValues(string(r.Ended)).Inc()
		s.log.Info("task ended", zap.String("task", r.Name), zap.String("state", string(r.Ended)), zap.Int64("rows", made.RowsPurged),
			zap.Any("failure", statusOf(r, false).Failure))
	}
	return err
}

// withoutFiling handles a receipt that could not be stored. It returns none while there are attempts left, and then
// one that says so.
func (s *Scheduler) withoutFiling(ctx context.Context, r *record, cause error) (*receipt.Receipt, error) {
	failure := r.Filing.after(cause, PhaseReceipt, s.policy)
	if failure == nil {
		return nil, nil
	}
	for _, l := range r.Legs {
		if l.Failure == nil {
			l.fail(failure)
		}
	}
	return s.makeReceipt(ctx, r)
}
