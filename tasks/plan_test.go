package tasks

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func codes(plan *Plan) []string {
	return mapped(plan.Summary.Warnings, func(text string) string { return text[1:strings.Index(text, "]")] })
}

func TestAPlanPricesTheWorkAndChangesNothing(t *testing.T) {
	f := newFleet(t)
	plan := f.plan(where(eraseUser+" OR $segmentName = 'spans_2'", taskconfig.MaxSubtasks, "3"))
	summary := plan.Summary
	require.EqualValues(t, 3015, summary.MatchingRows)
	require.Equal(t, []int{3, 1, 4, 2, 3}, []int{summary.PurgeCount, summary.DeleteCount, summary.TotalTaskCount, summary.Batches, summary.BatchSize})
	require.InDelta(t, 75, summary.PurgePercent, 0)
	require.EqualValues(t, 2*(229550+229337+227537)+227680, summary.BytesToMove)
	require.Equal(t, "DELETE", plan.Segments[2].Action)
	require.Len(t, plan.Timeline, 4)
	require.Equal(t, []string{"DIMENSION_TOUCHES_MOST_SEGMENTS", "NO_TIME_BOUND"}, codes(plan))
	require.Contains(t, summary.Warnings[1], "the matches lie between")
	require.Empty(t, f.server.Keys())
	require.EqualValues(t, 12000, f.count("startTimeMs > 0"))
}

func TestTheEstimateUsesTheTablesMeasuredPace(t *testing.T) {
	f := newFleet(t).start()
	require.Contains(t, f.plan(where(eraseUser)).Summary.EstimateBasis, "our benchmark")
	f.await(f.submit(where(eraseUser)), Completed)
	summary := f.plan(where("statusCode = 500")).Summary
	require.Equal(t, "2 workers at the pace of this table's last batch", summary.EstimateBasis)
	require.Positive(t, summary.EstimatedSeconds)
}

func TestWarnings(t *testing.T) {
	f := newFleet(t)
	require.Equal(t, []string{"NO_MATCH"}, codes(f.plan(where("userId = 'nobody'"))))
	require.Equal(t, []string{"SEGMENTS_NOT_FOUND"}, codes(f.plan(configs(taskconfig.SegmentList, "spans_0,spans_9"))))
	require.Subset(t, codes(f.plan(where(eraseUser, taskconfig.MaxSegments, "2", taskconfig.MaxRows, "3", "push.mode", "TAR"))),
		[]string{"MAX_SEGMENTS", "VALIDATION_ERROR", "IGNORED_KEYS"})

	for total, want := range map[int][]string{
		19_999: {"MANY_SEGMENTS", "MOST_OF_TABLE", "WIDE_TIME_WINDOW", "MOSTLY_PARTIAL_OVERLAP", "TIME_WINDOW_LARGE"},
		40_000: {"MANY_SEGMENTS", "MOSTLY_PARTIAL_OVERLAP", "TIME_WINDOW_LARGE"},
	} {
		f.tables.list = func(context.Context, table.Table, []table.Request) ([]table.Listing, error) {
			listing := table.Listing{TotalUnits: total}
			for i := range manySegments {
				listing.Units = append(listing.Units, table.Unit{Name: fmt.Sprint(i), Action: table.Rewrite, Rows: 1})
			}
			return []table.Listing{listing}, nil
		}
		require.Equal(t, want, codes(f.plan(configs(taskconfig.StartTime, "0", taskconfig.EndTime, "2592000000"))))
		require.Contains(t, codes(f.plan(where(eraseUser))), "DIMENSION_SCANS_ALL")
	}
}

func TestAPlanKnowsWhatAnIncompleteTaskHasHandled(t *testing.T) {
	f := newFleet(t)
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		if job.Unit != "spans_1.tar.gz" {
			return table.Outcome{}, table.Refuse("staged", "no")
		}
		return actual.Purge(ctx, job)
	}
	f.start().await(f.submit(where(eraseUser)), Failed)
	same, other := f.plan(where(eraseUser)), f.plan(where("userId = 'nobody'"))
	require.Contains(t, codes(same), "INCOMPLETE_TASKS")
	require.Equal(t, []SkipGroup{{table.AlreadyHandled, 1, []string{"spans_1"}}}, same.Skipped)
	require.Empty(t, other.Skipped)
}

func TestAWarningNamesItsTableWhereThereAreSeveral(t *testing.T) {
	f := newFleet(t)
	warnings := f.plan(where("$segmentName <> ''", taskconfig.SourceTables, "partitioned")).Summary.Warnings
	for _, name := range []string{"spans_OFFLINE", "partitioned_OFFLINE"} {
		require.Contains(t, warnings, "[DIMENSION_TOUCHES_MOST_SEGMENTS] "+name+": the matches lie in 100% of the segments")
	}
}
