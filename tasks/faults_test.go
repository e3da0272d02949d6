package tasks

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

var errStaged = errors.New("a staged fault")

// requireOnce checks that the user's rows, and no others, are gone and were counted once.
func (f *fleet) requireOnce(name string) *Status {
	f.t.Helper()
	status := f.await(name, Completed)
	require.EqualValues(f.t, 20, status.RowsPurged)
	require.Zero(f.t, f.count(eraseUser))
	require.EqualValues(f.t, 12000-20, f.count("startTimeMs > 0"))
	return status
}

func TestASegmentThatChangedIsPlannedAgain(t *testing.T) {
	f := newFleet(t)
	var once sync.Once
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "spans_2.tar.gz" {
			once.Do(func() {
				data, err := os.ReadFile(fixture.Path(t, "pinot/store/spans/spans_2.tar.gz"))
				require.NoError(t, err)
				aside := filepath.Join(f.store, "aside")
				require.NoError(t, os.WriteFile(aside, data, 0o644))
				require.NoError(t, os.Rename(aside, filepath.Join(f.store, "spans", "spans_2.tar.gz")))
			})
		}
		return actual.Purge(ctx, job)
	}
	require.Equal(t, Counts{Total: 5, Completed: 4, Dropped: 1}, f.start().requireOnce(f.submit(where(eraseUser))).Counts)
}

func TestAWriteWhoseReplyIsLostCountsOnce(t *testing.T) {
	f := newFleet(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		_, err := actual.Purge(ctx, job)
		if err == nil {
			err = errStaged
		}
		return table.Outcome{}, err
	}
	require.Equal(t, Counts{Total: 4, Completed: 4}, f.start().requireOnce(f.submit(where(eraseUser))).Counts)
}

func TestTwoMinionsOnOneSubtaskCountItOnce(t *testing.T) {
	f := newFleet(t)
	var paused atomic.Bool
	sleeper := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "spans_0.tar.gz" && paused.CompareAndSwap(false, true) {
			return actual.Purge(context.WithoutCancel(ctx), around(job, nothing, sleeper.pass))
		}
		return actual.Purge(ctx, job)
	}
	servicetest.Background(f.t, f.Run)
	stop := f.startMinion()
	name := f.submit(where(eraseUser))
	<-sleeper.reached
	stop()
	f.startMinion()
	f.await(name, Completed)
	sleeper.open()
	f.requireOnce(name)
}

func TestAWriteThatLandsAfterItsBatchClosedIsCounted(t *testing.T) {
	f := newFleet(t)
	var late func() (table.Outcome, error)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit != "spans_0.tar.gz" {
			return actual.Purge(ctx, job)
		}
		late = func() (table.Outcome, error) { return actual.Purge(t.Context(), unannounced(job)) }
		return actual.Purge(ctx, announcedOnly(job))
	}
	f.tables.list = func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error) {
		if f.tables.lists.Load() == 2 {
			if _, err := late(); err != nil {
				return nil, err
			}
		}
		return actual.List(ctx, requests)
	}
	f.start().requireOnce(f.submit(where(eraseUser)))
}

func TestAStoreThatKeepsTheRowsFailsTheTask(t *testing.T) {
	f := newFleet(t)
	var lying atomic.Bool
	lying.Store(true)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "spans_1.tar.gz" && lying.Load() {
			return table.Outcome{Unit: job.Unit, Action: table.Rewrite, OldVersion: job.Version, NewVersion: "new", Rows: []int64{5}}, nil
		}
		return actual.Purge(ctx, job)
	}
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, PhaseVerification, status.Phase)
	require.Contains(t, status.Message, "spans_1: "+keptItsRows)
	require.EqualValues(t, 15, status.RowsPurged)

	lying.Store(false)
	_, err := f.Resume(t.Context(), status.Name, 0)
	require.NoError(t, err)
	f.requireOnce(status.Name)
}

func TestASegmentThatExhaustedItsRetriesRunsOnResume(t *testing.T) {
	f := newFleet(t)
	var fixed atomic.Bool
	var tries atomic.Int32
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "spans_0.tar.gz" && !fixed.Load() {
			tries.Add(1)
			return table.Outcome{}, errStaged
		}
		return actual.Purge(ctx, job)
	}
	status := f.start().await(f.submit(where(eraseUser, taskconfig.MaxSubtasks, "2")), Failed)
	require.Equal(t, "could not purge spans_0: a staged fault", status.Message)
	require.EqualValues(t, hasty.Attempts, tries.Load())
	require.EqualValues(t, 15, status.RowsPurged, "the other segments are purged all the same")
	require.True(t, status.Resumable)

	fixed.Store(true)
	_, err := f.Resume(t.Context(), status.Name, 0)
	require.NoError(t, err)
	f.requireOnce(status.Name)
	require.False(t, f.inRedis(erasedUser))
}

func TestAFailedTaskKeepsItsPredicateForABoundedTime(t *testing.T) {
	f := newFleet(t)
	f.tables.purge = func(context.Context, table.Table, table.Job) (table.Outcome, error) { panic(erasedUser) }
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.NotContains(t, status.Message, erasedUser)
	require.True(t, f.inRedis(erasedUser))
	f.server.FastForward(resumeWindow + time.Minute)
	require.False(t, f.inRedis(erasedUser))
	f.server.FastForward(taskRetention)
	require.False(t, f.inRedis(status.Name))
}

func TestAnotherSchedulerTakesOverAnOpenBatch(t *testing.T) {
	f := newFleet(t)
	busy := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		busy.pass()
		return actual.Purge(ctx, job)
	}
	stop := servicetest.Background(f.t, f.Run)
	f.startMinion()
	name := f.submit(where(eraseUser))
	<-busy.reached
	stop()
	busy.open()
	servicetest.Background(f.t, NewScheduler(f.config).Run)
	servicetest.Background(f.t, NewScheduler(f.config).Run)
	require.Equal(t, 1, f.requireOnce(name).Tables[0].Batches)
	require.EqualValues(t, 4, f.tables.purges.Load())
}

func TestSubtasksThatTheQueueLostAreSentAgain(t *testing.T) {
	f := newFleet(t)
	servicetest.Background(f.t, f.Run)
	name := f.submit(where(eraseUser))
	f.until(name, func(s *Status) bool { return s.Waiting == noLiveMinion })
	deleted, err := asynq.NewInspectorFromRedisClient(f.redis.client).DeleteAllPendingTasks(Queue)
	require.NoError(t, err)
	require.Equal(t, 4, deleted)
	f.startMinion()
	f.requireOnce(name)
}

func TestWithRedisWipedTheSameRequestFinishesTheJob(t *testing.T) {
	f := newFleet(t)
	busy := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit != "spans_0.tar.gz" {
			busy.pass()
		}
		return actual.Purge(ctx, job)
	}
	request := Request{Table: "spans", Name: "gdpr-1", Configs: where(eraseUser)}
	_, err := f.start().Execute(t.Context(), request)
	require.NoError(t, err)
	f.until("gdpr-1", func(s *Status) bool { return s.RowsPurged == 5 })
	f.server.FlushAll()
	busy.open()

	_, err = f.Execute(t.Context(), request)
	require.NoError(t, err)
	require.EqualValues(t, 15, f.await("gdpr-1", Completed).RowsPurged)
	require.Zero(t, f.count(eraseUser))
}

func TestAListingThatFailsIsNeverTakenAsEmpty(t *testing.T) {
	f := newFleet(t)
	f.tables.list = func(context.Context, table.Table, []table.Request) ([]table.Listing, error) { return nil, errStaged }
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, Failure{PhaseListing, RuleGaveUp, "gave up after 3 attempts: a staged fault"}, *status.Failure)
	filed, err := f.Receipt(t.Context(), status.Name)
	require.NoError(t, err)
	require.Nil(t, filed.Tables[0].FinalCount)
}

func TestOneRequestsRefusalSparesTheOthers(t *testing.T) {
	f := newFleet(t)
	f.tables.list = func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error) {
		for _, request := range requests {
			if request.Predicate.Columns()[0].Name == "statusCode" {
				return nil, table.Refuse("staged", "not this one")
			}
		}
		return actual.List(ctx, requests)
	}
	bad, good := f.submit(where("statusCode = 500")), f.submit(where(eraseUser))
	require.Equal(t, "staged", f.start().await(bad, Failed).Rule)
	f.requireOnce(good)
}

// stage makes the store act as a lake table does: a job only prepares, and the batch's commit writes.
func (f *fleet) stage(commit func(batch table.Batch) error) {
	var prepared sync.Map
	f.tables.purge = func(_ context.Context, _ table.Table, job table.Job) (table.Outcome, error) {
		job.BeforeWrite = func(context.Context, table.Outcome) error { return nil }
		prepared.Store(job.Unit, job)
		return table.Outcome{Unit: job.Unit, Action: table.Rewrite, OldVersion: job.Version, Rows: []int64{5}, Staged: true}, nil
	}
	f.tables.settle = func(ctx context.Context, actual table.Table, batch table.Batch) error {
		err := commit(batch)
		for i := 0; i < len(batch.Outcomes) && err == nil; i++ {
			job, _ := prepared.Load(batch.Outcomes[i].Unit)
			_, err = actual.Purge(ctx, job.(table.Job))
		}
		return err
	}
}

func TestAConflictingCommitIsPlannedAgainFourTimes(t *testing.T) {
	for conflicts, want := range map[int32]State{maxReplans: Completed, maxReplans + 1: Failed} {
		t.Run(string(want), func(t *testing.T) {
			f := newFleet(t)
			var commits atomic.Int32
			f.stage(func(table.Batch) error {
				if commits.Add(1) <= conflicts {
					return table.ErrStale
				}
				return nil
			})
			status := f.start().await(f.submit(where(eraseUser)), want)
			require.Equal(t, 20-f.count(eraseUser), status.RowsPurged)
			if want == Failed {
				require.Equal(t, RuleCommitConflict, status.Rule)
			}
		})
	}
}

func TestAnUnknownCommitIsCheckedUnderTheSameIDAndThenReported(t *testing.T) {
	f := newFleet(t)
	ids := map[string]int{}
	f.stage(func(batch table.Batch) error {
		ids[batch.ID]++
		return table.ErrCommitUnknown
	})
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, RuleCommitUnknown, status.Rule)
	require.Zero(t, status.RowsPurged)
	require.Len(t, ids, 1)
}

func TestACancelledRequestsStagedWorkIsNeverCommitted(t *testing.T) {
	f := newFleet(t)
	var settled table.Batch
	f.stage(func(batch table.Batch) error {
		settled = batch
		return nil
	})
	prepare, slow := f.tables.purge, newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "spans_3.tar.gz" {
			slow.pass()
		}
		return prepare(ctx, actual, job)
	}
	name := f.start().submit(where(eraseUser))
	f.until(name, func(s *Status) bool { return s.Counts.Completed == 3 })
	_, err := f.Cancel(t.Context(), name)
	require.NoError(t, err)
	require.Zero(t, f.await(name, Aborted).RowsPurged)
	require.Empty(t, settled.Outcomes)
	require.Len(t, settled.Discarded, 3)
	require.EqualValues(t, 20, f.count(eraseUser))
}
