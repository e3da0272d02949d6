package tasks

import (
	"context"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestARefusedRequestStoresNothing(t *testing.T) {
	f := newFleet(t)
	for rule, request := range map[string]Request{
		"index-coverage": {Table: "spans", Configs: where("traceId = 'x'")},
		"unknown-key":    {Table: "spans", Configs: where(eraseUser, "purge.query.forse", "true")},
		"task-name":      {Table: "spans", Name: "../up", Configs: where(eraseUser)},
		"table-name":     {Configs: where(eraseUser)},
		"snapshot-pin":   {Table: "spans", Configs: where(eraseUser, taskconfig.Snapshots, "spans=1")},
		"key-file-root":  {Table: "spans", Configs: configs(taskconfig.KeyLocation, "/keys")},
	} {
		_, err := f.Execute(t.Context(), request)
		broken, _ := RuleOf(err)
		require.Equal(t, rule, broken, err)
	}
	_, err := f.Execute(t.Context(), Request{Table: "nope", Configs: where(eraseUser)})
	require.ErrorIs(t, err, table.ErrNotFound)
	require.Empty(t, f.server.Keys())
}

func TestTheSameNameNeverStartsASecondPurge(t *testing.T) {
	f := newFleet(t).start()
	request := Request{Table: "spans", Name: "ticket 7", Configs: where(eraseUser)}
	first, err := f.Execute(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, "Task_SegmentPurgeTask_ticket 7", first.Name)
	f.await(first.Name, Completed)

	request.Configs = where("statusCode = 500")
	_, err = f.Execute(t.Context(), request)
	require.ErrorIs(t, err, ErrNameInUse)

	require.NoError(t, f.Delete(t.Context(), first.Name))
	want := f.count("statusCode = 500")
	_, err = f.Execute(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, want, f.await(first.Name, Completed).RowsPurged, "it inherits no progress")
}

func TestACancelDuringTheHoldChangesNothingAndIsFinal(t *testing.T) {
	f := newFleet(t, func(c *SchedulerConfig) { c.Hold = time.Hour }).start()
	name := f.submit(where(eraseUser, taskconfig.Hold, "0s"))
	require.Contains(t, f.until(name, func(s *Status) bool { return s.State == NotStarted }).Waiting, "held until")
	_, err := f.Cancel(t.Context(), name)
	require.NoError(t, err)
	require.False(t, f.inRedis(erasedUser))
	f.await(name, Aborted)
	_, err = f.Resume(t.Context(), name, 0)
	require.ErrorIs(t, err, ErrWrongState)
	require.Zero(t, f.tables.lists.Load())
}

func TestAHeldTaskStartsByItself(t *testing.T) {
	f := newFleet(t).start()
	status := f.requireOnce(f.submit(where(eraseUser, taskconfig.Hold, "200ms")))
	require.GreaterOrEqual(t, status.Started.Sub(status.Created), 200*time.Millisecond)
}

func TestACancelledSubtaskUploadsNothingEvenIfTheQueueRetriesIt(t *testing.T) {
	f := newFleet(t)
	rewritten, ended := newGate(t), make(chan error, 10)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (outcome table.Outcome, err error) {
		defer func() { ended <- err }()
		return actual.Purge(ctx, around(job, rewritten.pass, nothing))
	}
	name := f.start().submit(where(eraseUser))
	<-rewritten.reached
	<-rewritten.reached
	inspector := asynq.NewInspectorFromRedisClient(f.redis.client)
	active, err := inspector.ListActiveTasks(Queue)
	require.NoError(t, err)
	_, err = f.Cancel(t.Context(), name)
	require.NoError(t, err)
	rewritten.open()
	require.Error(t, <-ended)
	require.Error(t, <-ended)

	again := NewMinion(MinionConfig{Redis: f.redis, Catalog: f.tables})
	require.NoError(t, again.handle(t.Context(), asynq.NewTask(TaskType, active[0].Payload)))
	require.Equal(t, Counts{Total: 4, Aborted: 4}, f.await(name, Aborted).Counts)
	require.EqualValues(t, 20, f.count(eraseUser))
}

func TestACancelCountsTheWriteThatItCameTooLateFor(t *testing.T) {
	f := newFleet(t)
	writing := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		return actual.Purge(ctx, around(job, nothing, writing.pass))
	}
	name := f.start().submit(where(eraseUser, taskconfig.MaxSubtasks, "1"))
	<-writing.reached
	status, err := f.Cancel(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, Stopping, status.State)
	writing.open()
	f.await(name, Aborted)
	filed, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, receipt.Cancelled, filed.Result)
	require.EqualValues(t, 5, filed.RowsPurged)
	require.EqualValues(t, 15, f.count(eraseUser))
	require.False(t, f.inRedis(erasedUser))
}

func TestCancellingOneOfTwoSharingRequestsKeepsItsRows(t *testing.T) {
	f := newFleet(t)
	rewritten := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		return actual.Purge(ctx, around(job, rewritten.pass, nothing))
	}
	kept, cancelled := f.submit(where(eraseUser)), f.submit(where("statusCode = 500"))
	f.start()
	<-rewritten.reached
	_, err := f.Cancel(t.Context(), cancelled)
	require.NoError(t, err)
	rewritten.open()
	f.requireOnce(kept)
	require.Zero(t, f.await(cancelled, Aborted).RowsPurged)
}

func TestMaxRowsStopsATaskBeforeItsFirstDelete(t *testing.T) {
	f := newFleet(t).start()
	status := f.await(f.submit(where(eraseUser, taskconfig.MaxRows, "19", taskconfig.MaxSegments, "1")), Failed)
	require.Equal(t, RuleMaxRows, status.Rule)
	require.EqualValues(t, 20, status.RowsLeft)
	require.Zero(t, f.tables.purges.Load())
	_, err := f.Resume(t.Context(), status.Name, 20)
	require.NoError(t, err)
	f.requireOnce(status.Name)
}

func TestMaxRowsHoldsOverAllOfARequestsTables(t *testing.T) {
	f := newFleet(t).start()
	given := configs(taskconfig.SegmentList, "spans_0,partitioned_0", taskconfig.SourceTables, "partitioned", taskconfig.MaxRows, "3000")
	require.Equal(t, RuleMaxRows, f.await(f.submit(given), Failed).Rule)
	require.Zero(t, f.tables.purges.Load())
}

func TestAStoppedQueueStartsNoSubtask(t *testing.T) {
	f := newFleet(t)
	servicetest.Background(f.t, f.Run)
	name := f.submit(where(eraseUser))
	f.until(name, func(s *Status) bool { return s.Waiting == noLiveMinion })
	require.NoError(t, f.SetStopped(t.Context(), true))
	f.startMinion()
	require.Eventually(t, func() bool { return f.logs.FilterMessage("subtask ended").Len() >= 4 }, 20*time.Second, time.Millisecond)
	f.until(name, func(s *Status) bool { return s.State == Stopped })
	require.Zero(t, f.tables.purges.Load())
	require.NoError(t, f.SetStopped(t.Context(), false))
	f.requireOnce(name)
}

func TestAStandingPurgeStartsTasksUntilItIsCancelled(t *testing.T) {
	f := newFleet(t).start()
	name := f.submit(where(eraseUser, taskconfig.Schedule, "* * * * * ?"))
	first := f.until(name, func(s *Status) bool { return s.LastRun != "" }).LastRun
	f.requireOnce(first)
	f.until(name, func(s *Status) bool { return s.LastRun != first })
	_, err := f.Cancel(t.Context(), name)
	require.NoError(t, err)
	f.await(name, Aborted)
	require.Eventually(t, func() bool { return !f.inRedis(erasedUser) }, 20*time.Second, 5*time.Millisecond)
}

func TestTriggerRunsAStandingPurgeNow(t *testing.T) {
	f := newFleet(t).start()
	f.submit(where(eraseUser, taskconfig.Schedule, "0 0 0 29 2 ?"))
	started, err := f.Trigger(t.Context(), "partitioned", "tester")
	require.NoError(t, err)
	require.Empty(t, started)
	started, err = f.Trigger(t.Context(), "spans", "tester")
	require.NoError(t, err)
	require.Len(t, started, 1)
	f.requireOnce(started[0])
}
