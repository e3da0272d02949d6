package tasks

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

var errWithdrawn = errors.New("a task of the job was cancelled")

// attempt is one delivery of a job, on a minion.
type attempt struct {
	*Minion
	message delivery
	// tasks are those of the job's that are still running.
	tasks []string
}

// handle runs one delivery. Its error only shows on the queue's dashboard: the scheduler goes by the batch's events.
func (m *Minion) handle(ctx context.Context, queued *asynq.Task) error {
	message, err := decode[delivery](string(queued.Payload()))
	if err != nil {
		return err
	}
	if err := checkVersion("the subtask", message.Version); err != nil {
		return err
	}
	a := &attempt{Minion: m, message: *message}
	began := time.Now()
	outcome, err := a.run(ctx)
	if errors.Is(err, errBatchClosed) {
		return nil
	}
	answer := a.answer(outcome, err)
	m.log.Info("subtask ended", zap.String("table", message.Table), zap.String("segment", message.Segment),
		zap.String("result", string(answer.Kind)), zap.Int64s("rows", outcome.Rows), zap.Duration("took", time.Since(began)), zap.Error(err))
	if reportErr := a.deliver(ctx, answer); reportErr != nil || answer.Kind == failed || answer.Kind == refused {
		return errors.Join(err, reportErr)
	}
	return nil
}

// answer is where an error decides a job's fate.
func (a *attempt) answer(outcome table.Outcome, err error) event {
	if err == nil {
		return a.event(purged, &outcome)
	}
	e := a.event(failed, nil)
	e.Message = err.Error()
	wait, waits := errors.AsType[*table.Wait](err)
	switch {
	case errors.Is(err, errWithdrawn) || errors.Is(err, errSecretGone):
		e.Kind, e.Message = withdrawn, errWithdrawn.Error()
	case errors.Is(err, table.ErrStale):
		e.Kind = stale
	case waits:
		e.Kind, e.Message = returned, wait.Reason
	case finalFailure(PhasePurge, err) != nil:
		e.Kind = refused
	}
	return e
}

func (a *attempt) event(kind eventKind, outcome *table.Outcome) event {
	e := event{Kind: kind, Job: a.message.Job, Delivery: a.message.Delivery, Minion: a.info.ID, Outcome: outcome}
	if outcome != nil {
		e.Tasks = a.tasks
	}
	return e
}

// deliver reports the answer even if the subtask's context has ended, since a write may have been made.
func (a *attempt) deliver(ctx context.Context, answer event) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), a.config.Policy.Lease)
	defer stop()
	_, err := a.store.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.RPushX(ctx, eventsKey(a.message.Batch), stamped(answer))
		pipe.Publish(ctx, signalChannel, tableTopic(a.message.Table))
		return nil
	})
	return err
}

func (a *attempt) run(ctx context.Context) (outcome table.Outcome, err error) {
	defer func() {
		if recover() != nil {
			// The panic's value might hold a row's, so only its place is told.
			a.log.Error("subtask panicked", zap.ByteString("stack", debug.Stack()))
			err = errors.New("the minion hit a bug; its log has the place")
		}
	}()
	planned, err := a.begin(ctx)
	if err != nil {
		return outcome, err
	}
	freeMemory, err := a.memory.take(ctx, planned.Memory)
	if err != nil {
		return outcome, err
	}
	defer freeMemory()
	freeDisk, err := a.disk.take(ctx, planned.Bytes)
	if err != nil {
		return outcome, err
	}
	defer freeDisk()

	work, err := a.work(ctx, planned)
	if err != nil {
		return outcome, err
	}
	target, err := a.config.Catalog.Open(ctx, a.message.Table)
	if err != nil {
		return outcome, err
	}
	return target.Purge(ctx, table.Job{Unit: planned.Unit, Version: planned.Version, Work: work, BeforeWrite: a.announce})
}

func (a *attempt) begin(ctx context.Context) (*job, error) {
	var planned *redis.StringCmd
	var length, stopped *redis.IntCmd
	_, err := a.store.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		length = pipe.RPushX(ctx, eventsKey(a.message.Batch), stamped(a.event(begun, nil)))
		stopped = pipe.Exists(ctx, stoppedKey)
		planned = pipe.LIndex(ctx, jobsKey(a.message.Batch), int64(a.message.Job))
		return nil
	})
	switch {
	case errors.Is(err, redis.Nil) || err == nil && length.Val() == 0:
		return nil, errBatchClosed
	case err != nil:
		return nil, err
	case stopped.Val() > 0:
		return nil, &table.Wait{Reason: queueIsStopped}
	}
	return decode[job](planned.Val())
}

// work gathers the requests of the job's tasks that are still running.
func (a *attempt) work(ctx context.Context, planned *job) ([]table.Work, error) {
	var work []table.Work
	loaded, err := loadRecords(ctx, a.store.client, mapped(planned.Shares, func(s share) string { return s.Task }))
	if err != nil {
		return nil, err
	}
	records := indexByID(loaded)
	for _, s := range planned.Shares {
		r := records[s.Task]
		if r == nil || r.Cancelled {
			continue
		}
		request, err := a.predicates.request(ctx, r, a.message.Table)
		if err != nil {
			return nil, err
		}
		detail, err := optional(a.store.client.HGet(ctx, secretKey(r.ID), workField(s.Subtask)))
		if err != nil {
			return nil, err
		}
		work, a.tasks = append(work, table.Work{Request: request, Detail: []byte(detail)}), append(a.tasks, r.ID)
	}
	if len(work) == 0 {
		return nil, errWithdrawn
	}
	return work, nil
}

// announce records the write to come, and in the same transaction learns whether it is still wanted.
func (a *attempt) announce(ctx context.Context, outcome table.Outcome) error {
	var length, secrets *redis.IntCmd
	_, err := a.store.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		length = pipe.RPushX(ctx, eventsKey(a.message.Batch), stamped(a.event(announced, &outcome)))
		secrets = pipe.Exists(ctx, mapped(a.tasks, secretKey)...)
		return nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("announce the write: %w", err)
	case length.Val() == 0:
		return errBatchClosed
	case secrets.Val() < int64(len(a.tasks)):
		return errWithdrawn
	}
	return nil
}
