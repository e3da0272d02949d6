package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/catalogs"
	"github.com/segpurge/segpurge/cmd/internal/keysource"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// local is a scheduler and a minion in this process.
type local struct {
	*tasks.Embedded
	catalog *catalogs.Catalog
	archive *wiring.Archive
	// preparing is the work beside the plan, and unprepared what it found in the way of a purge.
	preparing  sync.WaitGroup
	unprepared error
}

func (t *Target) embed(ctx context.Context, receipts *wiring.Receipts) (_ *local, err error) {
	t.LimitMemory()
	l := &local{}
	config := tasks.SchedulerConfig{Log: wiring.NewLog(t.LogLevel, "text"), Policy: t.Policy(), Keys: keysource.Anywhere(t.Options())}
	if receipts != nil {
		if l.archive, err = receipts.OpenArchive(ctx, &t.Places); err != nil {
			return nil, err
		}
		if config.ReceiptKey, err = receipts.UserKey(); err != nil {
			return nil, err
		}
		config.Receipts = l.archive
	}
	if l.catalog, err = t.Open(ctx, int(t.Workers), t.Kept()); err != nil {
		return nil, err
	}
	config.Catalog = l.catalog
	if l.Embedded, err = tasks.Embed(ctx, config, t.Minion()); err != nil {
		return nil, errors.Join(err, l.catalog.Close())
	}
	return l, nil
}

// prepare checks that receipts can be kept, and sweeps up after a crashed run, while the plan is being made.
func (l *local) prepare(ctx context.Context, out *console) {
	l.preparing.Go(func() { l.unprepared = l.archive.Probe(ctx) })
	l.preparing.Go(func() {
		if err := l.catalog.Sweep(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, table.ErrNotFound) {
			out.say("Warning: the leftovers of a crashed run could not be removed: %v", err)
		}
	})
}

func (l *local) Count(ctx context.Context, request tasks.Request) (int64, error) {
	rows, err := l.Embedded.Count(ctx, request)
	if err != nil {
		return 0, err
	}
	return rows, l.checkAllUsed()
}

func (l *local) Plan(ctx context.Context, request tasks.Request, verbose bool) (*api.DryRunReply, submitter, error) {
	reply, valid, err := api.DryRun(ctx, l.Scheduler, request, verbose)
	if err == nil {
		err = l.checkAllUsed()
	}
	if err != nil {
		return nil, nil, err
	}
	if l.preparing.Wait(); l.unprepared != nil {
		return nil, nil, l.unprepared
	}
	return reply, func(ctx context.Context, maxRows int64) (string, error) {
		if err := l.checkNameIsNew(ctx, request.Name); err != nil {
			return "", err
		}
		if maxRows > 0 {
			valid.LimitRows(maxRows)
		}
		status, err := l.Submit(ctx, valid)
		if err != nil {
			return "", err
		}
		return status.Name, nil
	}, nil
}

// checkAllUsed refuses a place that the request does not reach, which its user would take to have been purged.
func (l *local) checkAllUsed() error {
	if unused := l.catalog.Unused(); len(unused) > 0 {
		return usage("a %s location was given, but the request names no table of it: add --source-table %s:NAME, or leave it out",
			unused[0].Kind, unused[0].Label)
	}
	return nil
}

// checkNameIsNew asks the receipts, which are all that an earlier run has left.
func (l *local) checkNameIsNew(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	switch filed, err := l.Receipt(ctx, name); {
	case errors.Is(err, tasks.ErrNoSuchTask):
		return nil
	case err != nil:
		return err
	default:
		return fmt.Errorf("%s: %w", filed.Task, tasks.ErrNameInUse)
	}
}

func (l *local) OnlyTable(ctx context.Context) (string, error) {
	if members := l.catalog.Members(); len(members) == 1 && members[0].Kind != table.Pinot {
		names, err := l.catalog.Resolve(ctx, "")
		if err == nil {
			return names[0], nil
		}
		if !errors.Is(err, table.ErrNotFound) {
			return "", err
		}
		if all, listErr := l.Tables(ctx); listErr != nil || len(all) == 0 || members[0].Kind == table.Delta {
			return "", err
		}
	}
	return "", needTable(ctx, l.Tables)
}

func (l *local) Filed(name string) string {
	return "The receipt is filed, as JSON and as a page, in " + l.archive.Location(name)
}

func (l *local) Close() error {
	l.preparing.Wait()
	return errors.Join(l.Embedded.Close(), l.catalog.Close())
}
