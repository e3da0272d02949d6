package tasks

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestEmbeddedRunPurgesAndProvesIt(t *testing.T) {
	store, tables := fixture.PinotTable(t, "spans")
	local, err := Embed(t.Context(), SchedulerConfig{Catalog: servicetest.PinotStore(t, store, tables)}, MinionConfig{})
	require.NoError(t, err)
	defer func() { require.NoError(t, local.Close()) }()

	status, err := local.Execute(t.Context(), Request{Table: "spans", Configs: where(eraseUser), RequestedBy: "tester"})
	require.NoError(t, err)
	status, err = local.Wait(t.Context(), status.Name, nil)
	require.NoError(t, err)
	require.Equal(t, Completed, status.State)
	require.Equal(t, Counts{Total: 4, Completed: 4}, status.Counts)

	filed, err := local.Receipt(t.Context(), status.Name)
	require.NoError(t, err)
	require.Equal(t, receipt.Done, filed.Result)
	require.EqualValues(t, 20, filed.RowsPurged)
	require.Equal(t, "tester", filed.RequestedBy)
	require.Equal(t, new(int64(0)), filed.Tables[0].FinalCount)
	require.Len(t, filed.Tables[0].Segments, 4)
	for _, segment := range filed.Tables[0].Segments {
		require.EqualValues(t, 5, segment.Rows)
		require.NotEqual(t, segment.OldCRC, segment.NewCRC)
	}
	left, err := local.Count(t.Context(), Request{Table: "spans", Configs: where("startTimeMs > 0")})
	require.NoError(t, err)
	require.EqualValues(t, 12000-20, left)
}

func TestBatchesListOnceEachAndGoOnPastMaxSegments(t *testing.T) {
	f := newFleet(t).start()
	status := f.await(f.submit(where(eraseUser, taskconfig.MaxSubtasks, "3", taskconfig.MaxSegments, "1")), Completed)
	require.EqualValues(t, 20, status.RowsPurged)
	require.Equal(t, 4, status.Tables[0].Batches)
	require.EqualValues(t, 4+2, f.tables.lists.Load(), "one for each batch, one that is empty, and the final check")
}

func TestEveryWayToChooseRows(t *testing.T) {
	keys := base64.StdEncoding.EncodeToString([]byte("userId\n" + erasedUser + "\n"))
	for name, c := range map[string]struct {
		given taskconfig.Configs
		sql   string
	}{
		"keys":     {configs(taskconfig.KeyData, keys, taskconfig.KeyName, "keys.csv"), eraseUser},
		"segments": {configs(taskconfig.SegmentList, "spans_1, spans_3"), "$segmentName IN ('spans_1', 'spans_3')"},
		"fields": {
			configs(taskconfig.FieldNames, "userId,statusCode", taskconfig.FieldValues, erasedUser+", 500", taskconfig.ComparisonOperator, "==", taskconfig.LogicalOperator, "||"),
			eraseUser + " OR statusCode = 500",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t).start()
			want := f.count(c.sql)
			require.Positive(t, want)
			require.Equal(t, want, f.await(f.submit(c.given), Completed).RowsPurged)
			require.Zero(t, f.count(c.sql))
			require.Equal(t, 12000-want, f.count("startTimeMs > 0"))
		})
	}
}

func TestTheWindowIsAndedWithAlternativeFields(t *testing.T) {
	f := newFleet(t).start()
	end := f.plan(where(eraseUser)).Timeline[1].End.UnixMilli()
	want := f.count(fmt.Sprintf("(statusCode = 500 OR statusCode = 200) AND startTimeMs < %d", end))
	require.Less(t, want, f.count("statusCode = 500 OR statusCode = 200"))
	given := configs(taskconfig.FieldNames, "statusCode,statusCode", taskconfig.FieldValues, "500,200",
		taskconfig.ComparisonOperator, "==", taskconfig.LogicalOperator, "||", taskconfig.EndTime, fmt.Sprint(end))
	require.Equal(t, want, f.await(f.submit(given), Completed).RowsPurged)
}

func TestNoLiteralOutlivesTheTask(t *testing.T) {
	f := newFleet(t)
	name := f.submit(where(eraseUser))
	require.True(t, f.inRedis(erasedUser), "the search must be able to find it")
	status := f.start().await(name, Completed)
	require.False(t, f.inRedis(erasedUser))

	filed, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, filed.WriteHTML(&page))
	series, err := testutil.CollectAndFormat(f.Collector(), expfmt.TypeTextPlain, "segpurge_rows_purged_total")
	require.NoError(t, err)
	require.Contains(t, string(series), `segpurge_rows_purged_total{table="spans_OFFLINE"} 20`)
	require.NotContains(t, fmt.Sprint(string(encode(status)), string(encode(filed)), page.String(), f.logs.All()), erasedUser)
}

func TestTenWaitingRequestsShareOneRewrite(t *testing.T) {
	f := newFleet(t)
	conditions := []string{eraseUser, eraseUser + " OR statusCode = 500"}
	for i := range 8 {
		conditions = append(conditions, fmt.Sprintf("durationUs < %d", 500*(i+1)))
	}
	var names []string
	var want []int64
	var before int64
	for i, sql := range conditions {
		upToHere := f.count("(" + strings.Join(conditions[:i+1], ") OR (") + ")")
		names, want, before = append(names, f.submit(where(sql))), append(want, upToHere-before), upToHere
	}
	f.start()
	for i, name := range names {
		require.Positive(t, want[i])
		require.Equal(t, want[i], f.await(name, Completed).RowsPurged, "a row counts for the first request that matches it")
	}
	require.EqualValues(t, 4, f.tables.purges.Load())
	require.Equal(t, 12000-before, f.count("startTimeMs > 0"))
}

func TestALargePurgeDoesNotStarveASmallOne(t *testing.T) {
	f := newFleet(t)
	const large = 500
	var ahead atomic.Int32
	smallRan := make(chan int32, 1)
	turn := make(chan struct{})
	f.tables.list = func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error) {
		listings, err := actual.List(ctx, requests)
		if err == nil && listings[0].TotalRows == 12000 {
			for i := range large {
				listings[0].Units = append(listings[0].Units, table.Unit{Name: fmt.Sprint("extra_", i), Action: table.Rewrite})
			}
		}
		return listings, err
	}
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if strings.HasPrefix(job.Unit, "partitioned") {
			smallRan <- ahead.Load()
			return actual.Purge(ctx, job)
		}
		select {
		case <-turn:
		case <-ctx.Done():
		}
		ahead.Add(1)
		return table.Outcome{Unit: job.Unit, OldVersion: job.Version}, nil
	}
	f.start()
	f.until(f.submit(where(eraseUser)), func(s *Status) bool { return s.Counts.Running == 2 })
	small := f.submitOn("partitioned", configs(taskconfig.SegmentList, "partitioned_0"))
	f.until(small, func(s *Status) bool { return s.Counts.Total == 1 })
	close(turn)
	require.Less(t, <-smallRan, int32(large/10))
	f.await(small, Completed)
}

func TestAMinionAdmitsWorkBySize(t *testing.T) {
	t.Run("memory", func(t *testing.T) { admitsOneAtATime(t, func(c *MinionConfig) { c.MemoryBudget = 1000 }) })
	t.Run("disk", func(t *testing.T) { admitsOneAtATime(t, func(c *MinionConfig) { c.DiskBudget = 1000 }) })
}

func admitsOneAtATime(t *testing.T, budget func(*MinionConfig)) {
	f := newFleet(t)
	var running, most atomic.Int32
	var first sync.Once
	var name string
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		defer running.Add(-1)
		most.Store(max(most.Load(), running.Add(1)))
		first.Do(func() { f.until(name, func(s *Status) bool { return s.Counts.Running == 2 }) })
		return actual.Purge(ctx, job)
	}
	name = f.submit(where(eraseUser))
	servicetest.Background(f.t, f.Run)
	f.startMinion(budget)
	f.await(name, Completed)
	require.EqualValues(t, 1, most.Load(), "a segment larger than the budget runs alone")
}

func TestSourceTablesAreCheckedBeforeTheTableTheyFeed(t *testing.T) {
	f := newFleet(t)
	var mu sync.Mutex
	var order []string
	hold := newGate(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit == "partitioned_0.tar.gz" {
			hold.pass()
		}
		return actual.Purge(ctx, job)
	}
	f.tables.finish = func(table.Request) (table.Verification, error) {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, "finish")
		return table.Verification{}, nil
	}
	name := f.start().submit(configs(taskconfig.SegmentList, "spans_0,partitioned_0", taskconfig.SourceTables, "partitioned"))
	f.until(name, func(s *Status) bool { return strings.Contains(s.Tables[1].Waiting, "partitioned_OFFLINE") })
	mu.Lock()
	require.Empty(t, order)
	mu.Unlock()
	hold.open()

	status := f.await(name, Completed)
	filed, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	require.Len(t, filed.Tables, 2)
	require.EqualValues(t, 3000, filed.Tables[1].RowsPurged)
	require.Positive(t, filed.Tables[0].RowsPurged)
	require.Equal(t, filed.Tables[0].RowsPurged+3000, status.RowsPurged)
}

func TestAWaitingTaskSaysWhy(t *testing.T) {
	f := newFleet(t)
	servicetest.Background(f.t, f.Run)
	name := f.submit(where(eraseUser))
	f.until(name, func(s *Status) bool { return s.Waiting == noLiveMinion })
	subtasks, err := f.Subtasks(t.Context(), name)
	require.NoError(t, err)
	require.Len(t, subtasks, 4)
	require.Equal(t, Subtask{Name: name + "_3", Table: "spans_OFFLINE", Segment: "spans_3", Action: table.Rewrite, State: SubtaskWaiting}, subtasks[3])
	f.startMinion()
	require.Empty(t, f.await(name, Completed).Waiting)
}

func consuming(sealed *atomic.Bool) func(context.Context, table.Table, []table.Request) ([]table.Listing, error) {
	return func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error) {
		listings, err := actual.List(ctx, requests)
		if err == nil && !sealed.Load() {
			listings[0].Skipped = []table.Skip{{Name: "spans__0__9", Reason: table.Consuming, Rows: 3, Blocks: true}}
		}
		return listings, err
	}
}

func TestMatchesInAConsumingSegmentEndAsIncomplete(t *testing.T) {
	f := newFleet(t, func(c *SchedulerConfig) { c.Policy.WaitTimeout = 100 * time.Millisecond })
	f.tables.list = consuming(&atomic.Bool{})
	status := f.start().await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, PhaseConsuming, status.Phase)
	require.Contains(t, status.Message, "spans__0__9")
	filed, err := f.Receipt(t.Context(), status.Name)
	require.NoError(t, err)
	require.Equal(t, receipt.Incomplete, filed.Result)
	require.EqualValues(t, 20, filed.RowsPurged)
	require.Equal(t, new(int64(3)), filed.Tables[0].FinalCount)
}

func TestForceCommitSealsAConsumingSegment(t *testing.T) {
	f := newFleet(t)
	var sealed atomic.Bool
	f.tables.list = consuming(&sealed)
	f.tables.seal = func(units []string) error {
		sealed.Store(units[0] == "spans__0__9")
		return nil
	}
	f.start().await(f.submit(where(eraseUser, taskconfig.ForceCommit, "true")), Completed)
}

func TestATableThatIsNotVerifiedIsNotDone(t *testing.T) {
	for rule, verification := range map[string]table.Verification{
		"replicas-unconfirmed": {Replicas: []table.Replica{{Unit: "spans_0", Server: "a", Confirmed: true}, {Unit: "spans_0", Server: "b"}}},
		RuleCopiesRemain:       {Remaining: []table.Copy{{Kind: "tag", Location: "audit", Incomplete: true}}},
	} {
		t.Run(rule, func(t *testing.T) {
			f := newFleet(t)
			f.tables.finish = func(table.Request) (table.Verification, error) { return verification, nil }
			status := f.start().await(f.submit(where(eraseUser)), Failed)
			require.Equal(t, rule, status.Rule)
			filed, err := f.Receipt(t.Context(), status.Name)
			require.NoError(t, err)
			require.Equal(t, verification, filed.Tables[0].Verification)
		})
	}
}
