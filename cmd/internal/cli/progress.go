package cli

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/tasks"
)

const (
	barWidth = 30
	// briefWait is how long a task may wait for one reason before that is worth a line.
	briefWait = 2 * time.Second
)

// watch waits for a task. On a terminal it shows a bar; elsewhere it only says why a task stands still.
func watch(ctx context.Context, scheduler backend, out *console, name string) (*tasks.Status, error) {
	if !isTerminal(out.stderr) {
		return scheduler.Wait(ctx, name, sayWaits(out))
	}
	var words atomic.Value
	words.Store("starting")
	bars := mpb.New(mpb.WithOutput(out.stderr))
	bar := bars.AddBar(0, mpb.BarWidth(barWidth), mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return words.Load().(string) })))
	defer bars.Wait()
	defer bar.Abort(true)
	return scheduler.Wait(ctx, name, func(status *tasks.Status) {
		words.Store(report.Progress(status))
		bar.SetTotal(int64(status.SegmentsDone+status.SegmentsLeft), false)
		bar.SetCurrent(int64(status.SegmentsDone))
	})
}

func sayWaits(out *console) func(*tasks.Status) {
	var reason, said string
	var since time.Time
	return func(status *tasks.Status) {
		if status.Waiting != reason {
			reason, since = status.Waiting, time.Now()
		}
		if reason != "" && reason != said && time.Since(since) >= briefWait {
			said = reason
			out.say("Waiting: %s", reason)
		}
	}
}
