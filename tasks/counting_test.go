package tasks

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/table"
)

// firstSegment selects all 3,000 rows of spans_0.
const firstSegment = "startTimeMs <= 1763081998803"

func TestASegmentThatAnotherWriterRemovedIsNotCountedAsOurs(t *testing.T) {
	f := newFleet(t)
	merge := func() {
		_ = os.Rename(filepath.Join(f.store, "spans", "spans_0.tar.gz"), filepath.Join(f.store, "spans", "merged.tar.gz"))
	}
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		return actual.Purge(ctx, around(job, nothing, merge))
	}
	status := f.start().await(f.submit(where(firstSegment)), Completed)
	require.EqualValues(t, 3000, status.RowsPurged)
	require.Equal(t, Counts{Total: 2, Completed: 1, Dropped: 1}, status.Counts)
}

func TestAnUnreportedWriteIsCountedBeforeItsSegmentIsWrittenAgain(t *testing.T) {
	f := newFleet(t)
	var late func() (table.Outcome, error)
	var fixed atomic.Bool
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit != "spans_0.tar.gz" || fixed.Load() {
			return actual.Purge(ctx, job)
		}
		late = func() (table.Outcome, error) { return actual.Purge(t.Context(), unannounced(job)) }
		return actual.Purge(ctx, announcedOnly(job))
	}
	name := f.start().await(f.submit(where(eraseUser)), Failed).Name
	fixed.Store(true)
	_, err := late()
	require.NoError(t, err)

	// A listing that still has work for the task keeps it from its last check until the other task has rewritten spans_0.
	var others atomic.Int32
	f.tables.list = func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error) {
		listings, err := actual.List(ctx, requests)
		if err == nil && others.Add(1) == 1 {
			listings[0].Skipped = []table.Skip{{Name: "late", Reason: table.Unavailable, Blocks: true}}
		}
		return listings, err
	}
	require.NoError(t, f.SetStopped(t.Context(), true))
	_, err = f.Resume(t.Context(), name, 0)
	require.NoError(t, err)
	other := f.submit(where("statusCode = 500"))
	require.NoError(t, f.SetStopped(t.Context(), false))
	f.await(other, Completed)
	require.EqualValues(t, 20, f.await(name, Completed).RowsPurged)
}

func TestAWriteThatNeverCameIsNotCreditedWithItsSuccessors(t *testing.T) {
	f := newFleet(t)
	var tries atomic.Int32
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit != "spans_0.tar.gz" {
			return actual.Purge(ctx, job)
		}
		switch tries.Add(1) {
		case 1:
			job = announcedOnly(job)
		case 2: // Another writer refreshes the segment, which the next batch rewrites into the announced bytes.
			if err := os.Chtimes(filepath.Join(f.store, "spans", job.Unit), time.Time{}, time.Now()); err != nil {
				return table.Outcome{}, err
			}
		}
		return actual.Purge(ctx, job)
	}
	require.Equal(t, Counts{Total: 5, Completed: 4, Dropped: 1}, f.start().requireOnce(f.submit(where(eraseUser))).Counts)
}

func TestACommitThatLandedDuringAnOutageIsCountedOnResume(t *testing.T) {
	f := newFleet(t)
	f.stage(func(table.Batch) error { return nil })
	commit, landed := f.tables.settle, ""
	var over atomic.Bool
	f.tables.settle = func(ctx context.Context, actual table.Table, batch table.Batch) error {
		switch {
		case landed == "":
			landed = batch.ID
			if err := commit(ctx, actual, batch); err != nil {
				return err
			}
			return table.ErrCommitUnknown
		case !over.Load():
			return errStaged
		case batch.ID != landed:
			return table.ErrStale
		}
		return nil
	}
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, RuleCommitUnknown, status.Rule, "the later errors do not say that the commit failed")
	over.Store(true)
	_, err := f.Resume(t.Context(), status.Name, 0)
	require.NoError(t, err)
	require.Equal(t, Counts{Total: 4, Completed: 4}, f.requireOnce(status.Name).Counts)
}

func TestAResumedTaskIsNotJudgedByItsEarlierCheck(t *testing.T) {
	f := newFleet(t, func(c *SchedulerConfig) { c.Policy.RetryDelay = time.Nanosecond })
	busy := newGate(t)
	var held, waits atomic.Int32
	f.tables.finish = func(request table.Request) (table.Verification, error) {
		if request.Predicate.Columns()[0].Name == "userId" {
			return table.Verification{Remaining: []table.Copy{{Kind: "tag", Incomplete: held.Add(1) == 1}}}, nil
		}
		if waits.Add(1) == 1 {
			return table.Verification{}, &table.Wait{Reason: "staged"}
		}
		busy.pass() // The table's driver is here while the other task ends and is resumed.
		return table.Verification{}, nil
	}
	name := f.submit(where("userId = 'nobody'"))
	f.submit(where("statusCode = 1"))
	require.Equal(t, RuleCopiesRemain, f.start().await(name, Failed).Rule)
	_, err := f.Resume(t.Context(), name, 0)
	require.NoError(t, err)
	busy.open()
	f.await(name, Completed)
}

// If asynq does not know the queue, each subtask that is still running at an audit is taken for lost.
func TestTheQueueKnowsItsSubtasksAfterRedisIsWiped(t *testing.T) {
	f := newFleet(t)
	f.start().await(f.submit(where(firstSegment)), Completed)
	f.server.FlushAll()
	f.await(f.submit(where(eraseUser)), Completed)
	_, err := asynq.NewInspectorFromRedisClient(f.redis.client).ListCompletedTasks(Queue)
	require.NoError(t, err)
}
