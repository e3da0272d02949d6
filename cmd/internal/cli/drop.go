package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

type dropCommand struct {
	Table string `group:"Which table" placeholder:"NAME" help:"The table. A lake table's own folder needs none."`
	Remote
	wiring.Places
	wiring.Dropping
	Purge    bool   `env:"-" help:"Delete the files that the table's metadata names. Without it, only the catalog's pointer goes."`
	DryRun   bool   `help:"Show the files, the bytes and what would be skipped, and change nothing."`
	Yes      bool   `short:"y" help:"Delete without asking."`
	LogLevel string `default:"off" enum:"off,debug,info,warn,error" help:"Log on stderr from this level: off, debug, info, warn or error."`
}

// dropBackend is a scheduler, in this process or behind a URL.
type dropBackend interface {
	OnlyTable(ctx context.Context) (string, error)
	PlanDrop(ctx context.Context, request tasks.DropRequest) (*table.DropPlan, error)
	// drop returns once the drop has ended. An error that is no refusal leaves open what became of it.
	drop(ctx context.Context, request tasks.DropRequest) (*tasks.DropStatus, error)
	// remedy says how a stopped drop is taken up.
	remedy(status *tasks.DropStatus) string
	Close() error
}

func (c *dropCommand) Run(ctx context.Context, out *console) error {
	scheduler, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	request := tasks.DropRequest{Table: c.Table, Purge: c.Purge}
	if request.Table == "" {
		if request.Table, err = scheduler.OnlyTable(ctx); err != nil {
			return err
		}
	}
	plan, err := scheduler.PlanDrop(ctx, request)
	if err != nil {
		return err
	}
	if c.DryRun {
		return out.answer(plan, report.DropPlan(plan))
	}
	out.say("%s\n", report.DropPlan(plan))
	if !c.Yes {
		if err := out.confirm(ctx, fmt.Sprintf("Drop %s and delete %s?", plan.Table, report.Count(plan.Files, "file"))); err != nil {
			return err
		}
	}
	request.Identity = plan.Identity
	status, err := scheduler.drop(ctx, request)
	if err != nil {
		return err
	}
	return concludeDrop(scheduler, out, status)
}

func concludeDrop(scheduler dropBackend, out *console, status *tasks.DropStatus) error {
	if err := out.answer(status, report.Drop(status)); err != nil {
		return tooLate{err}
	}
	if status.State == tasks.Stopped {
		return fmt.Errorf("%w\n%s", status.Err(), scheduler.remedy(status))
	}
	return status.Err()
}

func (c *dropCommand) open(ctx context.Context) (dropBackend, error) {
	switch {
	case c.Store != "" || c.Controller != "":
		return nil, usage("only Iceberg and Delta tables can be dropped")
	case len(c.Iceberg)+len(c.Delta) == 0 && c.Scheduler != "":
		return c.dial()
	case len(c.Iceberg)+len(c.Delta) != 1 || c.Scheduler != "":
		return nil, usage("say where the table is, with one of --iceberg, --delta and --scheduler")
	}
	catalog, err := c.Open(ctx, 0, 0)
	if err != nil {
		return nil, err
	}
	log := wiring.NewLog(c.LogLevel, "text")
	embedded, err := tasks.Embed(ctx, tasks.SchedulerConfig{
		Catalog: catalog, Log: log, Lakes: c.OpenLakes(catalog, nil, log), PurgeTimeout: c.PurgeTimeout,
	}, tasks.MinionConfig{})
	if err != nil {
		return nil, errors.Join(err, catalog.Close())
	}
	return &local{Embedded: embedded, catalog: catalog}, nil
}

func (l *local) drop(ctx context.Context, request tasks.DropRequest) (*tasks.DropStatus, error) {
	status, err := l.Drop(ctx, request)
	if err != nil {
		return nil, err
	}
	// An interrupt stops the scheduler, which then records how far the drop has come.
	name := status.Name
	if status, err = l.WaitDrop(ctx, name); err != nil {
		err = l.Halt()
		if err == nil {
			status, err = l.DropStatus(context.WithoutCancel(ctx), name)
		}
	}
	if err == nil && status.State == tasks.InProgress {
		err = errors.New("interrupted before the drop began")
	}
	if err != nil {
		return nil, tooLate{err}
	}
	return status, nil
}

func (*local) remedy(status *tasks.DropStatus) string {
	if !status.Plan.HasPointer {
		return "Run the same command again to go on."
	}
	return "To go on, drop it again. If the catalog no longer has the table, first register it from " + status.Plan.MetadataLocation
}

func (r *remote) drop(ctx context.Context, request tasks.DropRequest) (*tasks.DropStatus, error) {
	name, err := r.Drop(ctx, request)
	if err != nil && api.ErrorOf(err).Refused() {
		return nil, err
	}
	if err != nil {
		if _, unknown := r.DropStatus(ctx, name); unknown != nil {
			return nil, fmt.Errorf("the drop may have started, so see segpurge status %s: %w", name, err)
		}
	}
	return r.awaitDrop(ctx, name)
}

func (r *remote) awaitDrop(ctx context.Context, name string) (*tasks.DropStatus, error) {
	status, err := r.WaitDrop(ctx, name)
	if err != nil {
		return nil, tooLate{fmt.Errorf("the drop goes on at the scheduler, so see segpurge status %s: %w", name, err)}
	}
	return status, nil
}

func (*remote) remedy(status *tasks.DropStatus) string {
	return "To go on: segpurge resume " + status.Name
}

// followDrop is what status and resume do with a drop's name.
func (r *remote) followDrop(ctx context.Context, out *console, name string, resume, wait bool) error {
	ask := r.DropStatus
	if resume {
		ask = r.ResumeDrop
	}
	status, err := ask(ctx, name)
	if err != nil {
		return err
	}
	if !wait {
		return out.answer(status, report.Drop(status))
	}
	if status, err = r.awaitDrop(ctx, name); err != nil {
		return err
	}
	return concludeDrop(r, out, status)
}
