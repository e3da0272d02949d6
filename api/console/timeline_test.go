package console

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

func TestATimelineIsBoundedAndShowsEveryTouchedSegment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.SampledFrom([]int{1, 2, 14, maxBlocks, maxBlocks + 1, 10_000}).Draw(t, "segments")
		step := rapid.SampledFrom([]int64{0, 1, 1000, 86_400_000, 1 << 44}).Draw(t, "step")
		length := step * rapid.Int64Range(0, 20).Draw(t, "length")
		touched := rapid.IntRange(0, n-1).Draw(t, "touched")
		entries := make([]tasks.TimelineEntry, n)
		for i := range entries {
			span := table.Span{Start: time.UnixMilli(int64(i) * step), End: time.UnixMilli(int64(i)*step + length)}
			entries[i] = tasks.TimelineEntry{Segment: fmt.Sprint(i), Span: span, Touched: i == touched}
		}
		drawn := timelineOf(tasks.TablePlan{Span: entries[touched].Span}, "segment", entries)

		require.LessOrEqual(t, len(drawn.Bars), 2*slicesOfAll)
		require.LessOrEqual(t, len(drawn.Ticks), maxTicks+1)
		for _, b := range drawn.Bars {
			require.True(t, b.X >= 0 && b.X+b.Width <= 100.001 && b.Y >= 0 && b.Y+b.Height <= drawn.Height, "%+v", b)
		}
		require.True(t, slices.ContainsFunc(drawn.Bars, func(b bar) bool {
			return b.Class == lit && b.Height >= plotHeight/maxLanes-laneGap && b.Width >= leastWidth && b.X <= drawn.Bracket.X+leastWidth && drawn.Bracket.X <= b.X+b.Width+0.001
		}))
	})
}

func TestATimelineSaysWhatABoundWouldLeave(t *testing.T) {
	var entries []tasks.TimelineEntry
	for i := range 14 {
		start := time.Date(2026, time.March, 2+i, 0, 0, 0, 0, time.UTC)
		entries = append(entries, tasks.TimelineEntry{Table: "a", Span: table.Span{Start: start, End: start.Add(day - time.Millisecond)}, Touched: i == 3 || i == 6})
	}
	part := tasks.TablePlan{Table: "a", Segments: 3, Span: table.Span{Start: entries[3].End, End: entries[6].Start.Add(time.Millisecond)}}
	drawn := timelineOf(part, "segment", entries)
	require.Equal(t, []int{14, 2, 4, 1, laneHeight - laneGap}, []int{drawn.Total, drawn.Touched, drawn.Within, drawn.Undated(), drawn.Height})
	require.Equal(t, "8 Mar 2026, 00:00:01 UTC", moment(drawn.Until()))
	require.Nil(t, timelineOf(tasks.TablePlan{Table: "b"}, "segment", entries))
}

func TestAHybridTableIsOfferedWholeFirst(t *testing.T) {
	require.Equal(t, []choice{
		{"a", "hybrid, both halves"}, {"a_OFFLINE", "one half only"}, {"a_REALTIME", "one half only"}, {"b_OFFLINE", ""}, {"db.c", ""},
	}, choicesOf([]string{"db.c", "a_REALTIME", "b_OFFLINE", "a_OFFLINE"}))
}
