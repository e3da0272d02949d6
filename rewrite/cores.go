package rewrite

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/segpurge/segpurge/segment"
)

// Rewrites take the process's cores in turn instead of sharing them. The first then ends early, and its upload, which
// needs no core, overlaps the next one's work.
var (
	cores     = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	turnstile = semaphore.NewWeighted(1)
	spaces    workspaces
)

// onCores runs the work on as many goroutines, each on a core that no earlier rewrite wants.
func onCores(ctx context.Context, workers int, work func(context.Context, *segment.Workspace) error) error {
	spaces.enter()
	defer spaces.leave()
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
			space := spaces.take()
			defer spaces.giveBack(space)
			return work(ctx, space)
		})
	}
	turnstile.Release(1)
	return cmp.Or(group.Wait(), cancelled)
}

// workspaces pass from one rewrite to the next, since the system must clear every fresh page. The last rewrite frees them.
type workspaces struct {
	mutex    sync.Mutex
	rewrites int
	idle     []*segment.Workspace
}

func (w *workspaces) enter() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.rewrites++
}

func (w *workspaces) leave() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.rewrites--; w.rewrites == 0 {
		for _, space := range w.idle {
			space.Free()
		}
		w.idle = nil
	}
}

func (w *workspaces) take() (space *segment.Workspace) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.idle) == 0 {
		return new(segment.Workspace)
	}
	space, w.idle = w.idle[0], w.idle[1:]
	return space
}

func (w *workspaces) giveBack(space *segment.Workspace) {
	space.Reset()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.idle = append(w.idle, space)
}
