package cli

import (
	"context"
	"strings"

	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/tasks"
)

type statusCommand struct {
	Task string `arg:"" optional:"" help:"The task's name. Without it, all tasks are listed."`
	Remote
	Table string `placeholder:"NAME" help:"List only the tasks on this table."`
	Wait  bool   `help:"Wait for the task to end, and exit 0 only if it is done. Without it, 0 says only that the task was found."`
}

func (c *statusCommand) Run(ctx context.Context, out *console) error {
	scheduler, err := c.dial()
	if err != nil {
		return err
	}
	defer scheduler.Close()
	switch {
	case strings.HasPrefix(c.Task, tasks.DropPrefix):
		return scheduler.followDrop(ctx, out, c.Task, false, c.Wait)
	case c.Task == "" && c.Wait:
		return usage("--wait needs a task's name")
	case c.Task == "":
		statuses, err := scheduler.Tasks(ctx, c.Table)
		if err != nil {
			return err
		}
		return out.answer(statuses, report.Tasks(statuses))
	}
	status, err := scheduler.Status(ctx, c.Task)
	if err == nil && c.Wait {
		status, err = watch(ctx, scheduler, out, c.Task)
	}
	if err == nil {
		err = out.answer(status, report.Status(status))
	}
	if err != nil || !c.Wait {
		return err
	}
	return verdict(status)
}

type cancelCommand struct {
	Task string `arg:"" help:"The task's name."`
	Remote
}

func (c *cancelCommand) Run(ctx context.Context, out *console) error {
	scheduler, err := c.dial()
	if err != nil {
		return err
	}
	defer scheduler.Close()
	status, err := scheduler.Cancel(ctx, c.Task)
	if err != nil {
		return err
	}
	return out.answer(status, report.Status(status))
}

type resumeCommand struct {
	Task string `arg:"" help:"The task's name."`
	Remote
	MaxRows int64 `placeholder:"N" help:"A new bound on the rows that the task may remove."`
	Detach  bool  `help:"Return once the task has been taken up. Exit status 0 then says only that."`
}

func (c *resumeCommand) Run(ctx context.Context, out *console) error {
	if c.MaxRows < 0 {
		return usage("--max-rows may not be negative")
	}
	scheduler, err := c.dial()
	if err != nil {
		return err
	}
	defer scheduler.Close()
	if strings.HasPrefix(c.Task, tasks.DropPrefix) {
		return scheduler.followDrop(ctx, out, c.Task, true, !c.Detach)
	}
	status, err := scheduler.Resume(context.WithoutCancel(ctx), c.Task, c.MaxRows)
	if err != nil {
		return err
	}
	if c.Detach {
		return out.answer(status, report.Status(status))
	}
	p := &purge{scheduler: scheduler, out: out}
	if status, err = p.see(ctx, status.Name); err != nil {
		return err
	}
	return p.conclude(ctx, status)
}
