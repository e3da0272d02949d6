package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// cancelTimeout bounds the call that cancels a task after Ctrl-C.
const cancelTimeout = 30 * time.Second

// purge takes one request from its plan to its receipt.
type purge struct {
	scheduler                  backend
	out                        *console
	confirmed, verbose, detach bool
	// userLimit is the user's own bound on rows, and askAbove the lower one that a confirmation set. 0 means none.
	userLimit, askAbove int64
}

func (p *purge) run(ctx context.Context, request tasks.Request) error {
	name, err := p.start(ctx, request)
	if err != nil {
		return err
	}
	if p.detach {
		status, err := p.scheduler.Status(ctx, name)
		if err != nil {
			return tooLate{fmt.Errorf("%s was accepted, but: %w", name, err)}
		}
		return p.out.answer(status, report.Status(status))
	}
	status, err := p.see(ctx, name)
	if err != nil {
		return err
	}
	return p.conclude(ctx, status)
}

// start shows the plan, has it confirmed, and submits it.
func (p *purge) start(ctx context.Context, request tasks.Request) (name string, err error) {
	plan, submit, err := p.scheduler.Plan(ctx, request, p.verbose)
	if err != nil {
		return "", err
	}
	p.out.say("%s\n", report.Plan(plan.Plan))
	if plan.CannotRun != nil {
		return "", plan.CannotRun
	}
	rows := plan.Summary.MatchingRows
	p.userLimit, _ = strconv.ParseInt(strings.TrimSpace(request.Configs[taskconfig.MaxRows]), 10, 64) // The plan has checked it.
	if p.userLimit > 0 && rows > p.userLimit {
		return "", table.Refuse(tasks.RuleMaxRows, "the purge would remove %s, and its limit is %d", report.Count(rows, "row"), p.userLimit)
	}
	if !p.confirmed {
		if err := p.out.confirm(ctx, question(plan, request)); err != nil {
			return "", err
		}
		if _, standing := request.Configs[taskconfig.Schedule]; !standing {
			p.allow(rows)
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// An interrupted submit would leave it unknown whether there is a task to cancel.
	return submit(context.WithoutCancel(ctx), p.askAbove)
}

func question(plan *api.DryRunReply, request tasks.Request) string {
	asked := "Delete " + report.Count(plan.Summary.MatchingRows, "row") + " from " + plan.Table
	if spec, standing := request.Configs[taskconfig.Schedule]; standing {
		return asked + ", and from now on all that match at " + spec + "?"
	}
	if erases(request.Configs) {
		return asked + ", and erase their older copies?"
	}
	return asked + "?"
}

func erases(configs taskconfig.Configs) bool {
	return strings.EqualFold(strings.TrimSpace(configs[taskconfig.Erase]), "true")
}

// allow lets a confirmed count grow by half and ten more, as a live table's does, before the user is asked again.
func (p *purge) allow(confirmed int64) {
	const slack = 10
	if p.askAbove = confirmed + confirmed/2 + slack; p.userLimit > 0 && p.userLimit <= p.askAbove {
		p.askAbove = 0
	}
}

// see follows a task to its end, and asks again each time that it stops for having outgrown its confirmation.
func (p *purge) see(ctx context.Context, name string) (*tasks.Status, error) {
	for {
		status, err := p.follow(ctx, name)
		if err != nil {
			return nil, tooLate{fmt.Errorf("lost sight of %s, which may still be running: %w", name, err)}
		}
		rows := status.RowsPurged + status.RowsLeft
		outgrown := p.askAbove > 0 && status.Resumable && status.Failure != nil && status.Rule == tasks.RuleMaxRows
		if !outgrown || p.userLimit > 0 && rows > p.userLimit {
			return status, nil
		}
		asked := fmt.Sprintf("The matches have grown far past the plan, to %s. Delete the %s that are left?",
			report.Count(rows, "row"), report.Count(status.RowsLeft, "row"))
		if p.out.confirm(ctx, asked) != nil {
			if err := p.cancel(ctx, name); err != nil {
				p.out.say("Warning: the task could not be cancelled, so it can still be resumed: %v", err)
			}
			return status, nil
		}
		p.allow(rows)
		if _, err := p.scheduler.Resume(context.WithoutCancel(ctx), name, cmp.Or(p.askAbove, p.userLimit)); err != nil {
			return nil, tooLate{err}
		}
	}
}

// follow waits for a task. If the context ends first, it cancels the task and waits for that.
func (p *purge) follow(ctx context.Context, name string) (*tasks.Status, error) {
	status, err := watch(ctx, p.scheduler, p.out, name)
	if err == nil || ctx.Err() == nil {
		return status, err
	}
	p.out.say("Cancelling: writes that have begun are finished and counted. Ctrl-C again leaves at once, with no receipt here.")
	if err := p.cancel(ctx, name); err != nil {
		return nil, err
	}
	return watch(context.WithoutCancel(ctx), p.scheduler, p.out, name)
}

func (p *purge) cancel(ctx context.Context, name string) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	if _, err := p.scheduler.Cancel(ctx, name); err != nil && api.ErrorOf(err).Rule != api.RuleWrongState {
		return err
	}
	return nil // It was cancelled, or has just completed.
}

// conclude prints an ended task's receipt, and returns an error unless that says done.
func (p *purge) conclude(ctx context.Context, status *tasks.Status) error {
	filed, err := p.scheduler.Receipt(context.WithoutCancel(ctx), status.Name)
	if err != nil {
		return tooLate{fmt.Errorf("%s ended as %s, but its receipt cannot be read: %w", status.Name, status.State, err)}
	}
	if err := p.out.answer(filed, report.Receipt(filed, p.verbose)); err != nil {
		return tooLate{err}
	}
	if status.Failure == nil || status.Phase != tasks.PhaseReceipt {
		p.out.say("%s", p.scheduler.Filed(status.Name))
	}
	if status.State == tasks.Completed && filed.Result != receipt.Done {
		return tooLate{errors.New("the task has completed, but its receipt does not say done")}
	}
	return verdict(status)
}

// verdict is nil for a task that is done and verified.
func verdict(status *tasks.Status) error {
	switch {
	case status.State == tasks.Completed:
		return nil
	case status.Failure == nil || status.State == tasks.Aborted:
		return tooLate{fmt.Errorf("the purge was cancelled after %s", report.Count(status.RowsPurged, "row"))}
	case status.Rule == tasks.RuleMaxRows && status.Counts.Total == 0 && !erases(status.Configs):
		// Only an erasure changes a table without a subtask.
		return &api.Error{Code: http.StatusBadRequest, Rule: status.Rule, Message: status.Message}
	}
	return tooLate{fmt.Errorf("the purge is incomplete, in phase %s: %w", status.Phase, &api.Error{Rule: status.Rule, Message: status.Message})}
}
