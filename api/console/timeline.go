package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// A timeline draws each segment while that can be read, and otherwise counts them in slices of time. Places along the
// axis are in percent, and heights in pixels.
const (
	maxBlocks   = 150
	maxLanes    = 8
	slicesOfAll = 120
	maxTicks    = 6

	plotHeight = 72
	laneHeight = 40
	laneGap    = 3
	// leastLit and leastWidth keep one touched segment among thousands in sight.
	leastLit   = 8
	leastWidth = 0.4
)

// The classes of bars: touched segments, and the rest of a slice that has some.
const (
	lit    = "lit"
	tinted = "tinted"
)

// timeline is one table's segments along its time column.
type timeline struct {
	tasks.TablePlan
	Unit           string
	Total, Touched int
	// Within are the segments that a bound on the matches' times would leave to search.
	Within int
	// Peak is the most segments in one slice, if they are drawn in slices.
	Peak   int
	Height int
	Bars   []bar
	Ticks  []tick
	// Bracket spans the matches, if their times are known.
	Bracket *bar

	whole table.Span
}

type bar struct {
	X, Width  float64
	Y, Height int
	Class     string
	Title     string
}

type tick struct {
	X     float64
	Label string
}

// timelineOf gives nil for a table whose segments have no times.
func timelineOf(part tasks.TablePlan, unit string, all []tasks.TimelineEntry) *timeline {
	entries := slices.DeleteFunc(slices.Clone(all), func(e tasks.TimelineEntry) bool { return e.Table != part.Table || e.End.Before(e.Start) })
	if len(entries) == 0 {
		return nil
	}
	slices.SortFunc(entries, func(a, b tasks.TimelineEntry) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Segment, b.Segment))
	})
	t := &timeline{TablePlan: part, Unit: unit, Total: len(entries), whole: entries[0].Span}
	for _, e := range entries {
		if e.End.After(t.whole.End) {
			t.whole.End = e.End
		}
		if e.Touched {
			t.Touched++
		}
		if !e.Start.After(part.Span.End) && !e.End.Before(part.Span.Start) {
			t.Within++
		}
	}
	if !t.drawBlocks(entries) {
		t.drawSlices(entries)
	}
	if part.Span != (table.Span{}) {
		t.Bracket = new(t.barOver(part.Span))
	}
	t.drawTicks()
	return t
}

// Undated are the touched segments that have no time, and so are not drawn.
func (t *timeline) Undated() int { return max(t.Segments-t.Touched, 0) }

// Until is the last match's time, rounded up: a bound that is copied from it must not miss that match.
func (t *timeline) Until() time.Time { return t.Span.End.Add(time.Second - 1).Truncate(time.Second) }

// millis is a float, as a time.Duration cannot span the years of a wrong timestamp.
func millis(from, to time.Time) float64 { return float64(to.UnixMilli()) - float64(from.UnixMilli()) }

func (t *timeline) share(sinceStart float64) float64 {
	return min(max(100*sinceStart/(millis(t.whole.Start, t.whole.End)+1), 0), 100)
}

func (t *timeline) barOver(span table.Span) bar {
	x := t.share(millis(t.whole.Start, span.Start))
	width := max(t.share(millis(t.whole.Start, span.End)+1)-x, leastWidth)
	return bar{X: min(x, 100-width), Width: width}
}

// drawBlocks puts each segment in the first lane with room. It reports false if there are too many of either.
func (t *timeline) drawBlocks(entries []tasks.TimelineEntry) bool {
	const overlap = 1e-6 // Neighbours may differ by a rounding error.
	if len(entries) > maxBlocks {
		return false
	}
	var ends []float64
	bars := make([]bar, len(entries))
	for i, e := range entries {
		b := t.barOver(e.Span)
		if b.Y = slices.IndexFunc(ends, func(end float64) bool { return end <= b.X+overlap }); b.Y < 0 {
			b.Y, ends = len(ends), append(ends, 0)
		}
		if e.Touched {
			b.Class = lit
		}
		b.Title = fmt.Sprintf("%s: %s to %s", e.Segment, moment(e.Start), moment(e.End))
		bars[i], ends[b.Y] = b, b.X+b.Width
	}
	if len(ends) > maxLanes {
		return false
	}
	pitch := min(laneHeight, plotHeight/len(ends))
	for i := range bars {
		bars[i].Y, bars[i].Height = bars[i].Y*pitch, pitch-laneGap
	}
	t.Bars, t.Height = bars, pitch*len(ends)-laneGap
	return true
}

// drawSlices stacks the segments that overlap each slice, the touched ones at the foot.
func (t *timeline) drawSlices(entries []tasks.TimelineEntry) {
	const width = 100.0 / slicesOfAll
	sliceOf := func(at time.Time) int { return min(int(t.share(millis(t.whole.Start, at))/width), slicesOfAll-1) }
	var all, touched [slicesOfAll]int
	for _, e := range entries {
		for i, last := sliceOf(e.Start), sliceOf(e.End); i <= last; i++ {
			if all[i]++; e.Touched {
				touched[i]++
			}
		}
	}
	t.Peak, t.Height = slices.Max(all[:]), plotHeight
	for i := range slicesOfAll {
		title := fmt.Sprintf("%s of %s touched", number(touched[i]), count(all[i], t.Unit))
		classes := [...]string{"", lit}
		if touched[i] > 0 {
			classes[0] = tinted
		}
		for layer, n := range []int{all[i], touched[i]} {
			if n > 0 {
				height := max(n*plotHeight/t.Peak, leastLit)
				t.Bars = append(t.Bars, bar{float64(i) * width, width, plotHeight - height, height, classes[layer], title})
			}
		}
	}
}

const day = 24 * time.Hour

// scales are the steps between ticks, as a duration or in months.
var scales = []struct {
	every  time.Duration
	months int
	layout string
}{
	{time.Second, 0, time.TimeOnly}, {15 * time.Second, 0, time.TimeOnly}, {time.Minute, 0, "15:04"}, {5 * time.Minute, 0, "15:04"},
	{15 * time.Minute, 0, "15:04"}, {time.Hour, 0, "15:04"}, {3 * time.Hour, 0, "15:04"}, {12 * time.Hour, 0, "2 Jan 15h"},
	{day, 0, "2 Jan"}, {3 * day, 0, "2 Jan"}, {7 * day, 0, "2 Jan"}, {14 * day, 0, "2 Jan"},
	{0, 1, "Jan 2006"}, {0, 3, "Jan 2006"}, {0, 12, "2006"}, {0, 36, "2006"}, {0, 120, "2006"}, {0, 600, "2006"},
}

// drawTicks marks round times, at the finest scale that fits.
func (t *timeline) drawTicks() {
	const margin = 4 // A label nearer to an end would be cut off.
	start := t.whole.Start.UTC()
	for _, scale := range scales {
		step := float64((scale.every + time.Duration(scale.months)*30*day).Milliseconds())
		if millis(start, t.whole.End) > maxTicks*step {
			continue
		}
		at := start.Truncate(scale.every)
		if scale.months > 0 {
			at = time.Date(0, time.Month((start.Year()*12+int(start.Month())-1)/scale.months*scale.months+1), 1, 0, 0, 0, 0, time.UTC)
		}
		for range maxTicks + 2 {
			if x := t.share(millis(start, at)); x >= margin && x <= 100-margin {
				t.Ticks = append(t.Ticks, tick{x, at.Format(scale.layout)})
			}
			at = at.AddDate(0, scale.months, 0).Add(scale.every)
		}
		return
	}
}
