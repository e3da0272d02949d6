package rewrite

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Rewrites take the process's cores in turn instead of sharing them. The first then ends early, and its upload, which
// needs no core, overlaps the next one's work.
var (
	cores     = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	turnstile = semaphore.NewWeighted(1)
)

// onCores runs the work on as many goroutines, each on a core that no earlier rewrite wants.
func onCores(ctx context.Context, workers int, work func(context.Context) error) error {
	if err := turnstile.Acquire(ctx, 1); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	var cancelled error
	for range workers {
		if cancelled = cores.Acquire(ctx, 1); cancelled != nil {
			break
		}
		group.Go(func() error {
			defer cores.Release(1)
			return work(ctx)
		})
	}
	turnstile.Release(1)
	return cmp.Or(group.Wait(), cancelled)
}
