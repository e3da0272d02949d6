package cluster_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// stream makes a REALTIME table with one partition, whose last segment is consuming.
func stream(t *testing.T, fake *clustertest.Fake, h *suite.Harness, kinds ...string) (pinotapi.Table, []string) {
	clicks := h.Create(clustertest.Define(t, "cluster/events").Named("clicks").Realtime())
	var names []string
	for _, kind := range kinds {
		names = append(names, fake.Consume(clicks, 0, clustertest.Events(t, kind)))
	}
	return clicks, names
}

func TestAConsumingSegmentWithMatchesIsNeverUploadedOverNorDone(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "some", "some")
	plan, err := h.Plan("clicks", bob)
	require.NoError(t, err)
	require.EqualValues(t, 4, plan.Summary.MatchingRows)
	require.EqualValues(t, 12, plan.Summary.TotalRows, "the total has the consuming rows too, as the matches do")
	require.Equal(t, []tasks.SkipGroup{{Reason: table.Consuming, Count: 1, Segments: names[1:]}}, plan.Skipped)

	h.Wipe()
	h.Impatient()
	result := h.Failed(h.Start("clicks", bob), names[1])
	require.Equal(t, tasks.PhaseConsuming, result.Phase)
	require.EqualValues(t, 2, result.RowsPurged)
	require.Equal(t, "IN_PROGRESS", h.Metadata(clicks, names[1]).Status)

	result = h.Done(h.Start("clicks", bob, taskconfig.ForceCommit, "true"), 2)
	h.Purged(clicks, 8)
	require.Equal(t, []string{"kafka topic clicks"}, result.Remaining("source stream"))
}

func TestAConsumingSegmentIsPurgedOnceItCommits(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "none", "some")
	task := h.Start("clicks", bob)
	h.AwaitWaiting(task, names[1])
	fake.Consume(clicks, 0, clustertest.Events(t, "none"))
	h.Done(task, 2) // The replicas of the first segment have CRCs of their own, which is no fault.
	h.Purged(clicks, 10)
}

func TestPurgeRejectsASegmentThatIsStillCommitting(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "some", "none")
	fake.SetMetadata(clicks, names[0], "segment.realtime.status", "COMMITTING")
	target, err := h.Catalog().Open(t.Context(), clicks.String())
	require.NoError(t, err)
	_, err = target.Purge(t.Context(), table.Job{Unit: names[0], Version: h.Metadata(clicks, names[0]).CRC})
	require.ErrorIs(t, err, table.ErrStale)
}

func TestAPartitionsLastCompletedSegmentStaysEmpty(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "all", "all", "none")
	plan, err := h.Plan("clicks", bob)
	require.NoError(t, err)
	require.Equal(t, []int{1, 1}, []int{plan.Summary.DeleteCount, plan.Summary.PurgeCount})

	result := h.Done(h.Start("clicks", bob), 6)
	require.Equal(t, names[1:], h.Segments(clicks))
	require.Zero(t, h.Metadata(clicks, names[1]).Rows)
	require.Contains(t, strings.Join(result.Receipt.Notes, " "), names[1]+" stays in place with no rows")
	require.False(t, clustertest.Archive(fake.DeletedFile(clicks, names[0])).Holds(t, "bob"), "Deleted_Segments keeps only the empty file")

	fake.Consume(clicks, 0, nil)
	h.Done(h.Start("clicks", bob), 0)
	require.NotContains(t, h.Segments(clicks), names[1], "it is no longer the last")
}

func TestAPausedPartitionIsWarnedOf(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "some", "none")
	direct := open(t, h, clicks)
	require.Empty(t, direct.list(direct.request(bob)).Warnings)
	h.Delete(clicks, names[1])
	require.Contains(t, direct.list(direct.request(bob)).Warnings[0].Text, "No consuming segment follows "+names[0])
}

func TestALooseQueryIsHeldOnlyByTrueMatchesInAConsumingSegment(t *testing.T) {
	fake, h := start(t)
	clicks, names := stream(t, fake, h, "some", "merged")
	fake.Set(clustertest.Settings{ClampLimit: 5})
	count, err := h.Services().Count(t.Context(), suite.Request("clicks", suite.Loose))
	require.NoError(t, err)
	require.EqualValues(t, 3, count)

	task := h.Start("clicks", suite.Loose)
	h.AwaitWaiting(task, names[1])
	fake.Consume(clicks, 0, clustertest.Events(t, "all"))
	h.Done(task, 3)
	require.Zero(t, h.Count(clicks, "name = 'ann'"))
}

func TestBothHalvesOfAHybridTable(t *testing.T) {
	fake, h := start(t)
	realtime, _ := stream(t, fake, h, "some", "none")
	offline := h.Create(clustertest.Define(t, "cluster/events").Named("clicks"))
	h.Push(offline, clustertest.Events(t, "merged"))

	result := h.Done(h.Start("clicks_OFFLINE", bob), 4)
	require.Equal(t, []string{"clicks_REALTIME"}, result.Remaining("other half of a hybrid table"))

	// This task read the REALTIME segment before the purge, and publishes its rows in the other half after it.
	fake.SetTask(realtime, "RealtimeToOfflineSegmentsTask", "Task_Move", "IN_PROGRESS")
	task := h.Start("clicks", bob)
	h.AwaitWaiting(task, "Task_Move")
	h.Push(offline, clustertest.Events(t, "some"))
	fake.SetTask(realtime, "RealtimeToOfflineSegmentsTask", "Task_Move", "COMPLETED")
	result = h.Done(task, 4)
	require.Empty(t, result.Remaining("other half of a hybrid table"))
	h.Purged(realtime, 7)
	h.Purged(offline, 12)
}

func TestTheOfflineHalfWaitsForTheTaskThatFeedsIt(t *testing.T) {
	fake, h := start(t)
	realtime, _ := stream(t, fake, h, "none")
	h.Create(clustertest.Define(t, "cluster/events").Named("clicks"))
	fake.SetTask(realtime, "RealtimeToOfflineSegmentsTask", "Task_Move", "IN_PROGRESS")
	h.Impatient()
	require.Equal(t, cluster.PhaseTasks, h.Failed(h.Start("clicks_OFFLINE", bob), "Task_Move").Phase)
}

func TestOnlyTasksThatBeganBeforeTheLastWriteAreAwaited(t *testing.T) {
	fake, h := start(t)
	events := h.CreateEvents("some")
	fake.SetTask(events, "MergeRollupTask", "Task_Old", "IN_PROGRESS")
	fake.SetTask(events, "MergeRollupTask", "Task_Queued", "NOT_STARTED")
	plan, err := h.Plan(events.Raw, bob)
	require.NoError(t, err)
	require.Regexp(t, `\[ACTIVE_TASKS_PRESENT\].*Task_Old`, strings.Join(plan.Summary.Warnings, " "))

	task := h.Start(events.Raw, bob)
	h.AwaitWaiting(task, "Task_Old")
	fake.SetTask(events, "MergeRollupTask", "Task_Queued", "IN_PROGRESS")
	h.Push(events, clustertest.Events(t, "merged"))
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() { fake.SetTask(events, "MergeRollupTask", "Task_Old", "COMPLETED") }))
	h.AwaitWaiting(task, "Task_Queued") // It may have read the merged segment before that was purged.
	fake.SetTask(events, "MergeRollupTask", "Task_Later", "IN_PROGRESS")
	fake.SetTask(events, "MergeRollupTask", "Task_Queued", "FAILED")
	h.Done(task, 6)
}

func TestTasksThatCannotBeReadAreNeverDone(t *testing.T) {
	_, h := start(t)
	events := h.CreateEvents("some")
	h.Proxy.On("GET /tasks/", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	result := h.Failed(h.Start(events.Raw, bob), "read Pinot's own tasks")
	require.Contains(t, strings.Join(result.Warnings, " "), "[ACTIVE_TASKS_UNKNOWN]")
}

func TestADedupTableWarnsOfReplays(t *testing.T) {
	fake, h := start(t)
	clicks := h.Create(clustertest.Define(t, "cluster/events").Realtime().With("dedupConfig", `{"dedupEnabled":true}`))
	fake.Consume(clicks, 0, clustertest.Events(t, "some"))
	result := h.Done(h.Start(clicks.Raw, bob, taskconfig.ForceCommit, "true"), 2)
	require.Contains(t, strings.Join(result.Warnings, " "), "replayed message")
}
