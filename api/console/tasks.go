package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
)

const (
	tasksPerPage   = 50
	refreshSeconds = 2
)

// listed is a page of tasks, newest first. Newer and Older number its neighbours, or are 0.
type listed struct {
	Tasks        []*tasks.Status
	Newer, Older int
}

func (c *Console) list(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	all, err := bounded(c, r, func(ctx context.Context) ([]*tasks.Status, error) { return c.Scheduler.Tasks(ctx, "") })
	if err != nil {
		return nil, err
	}
	slices.Reverse(all)
	last := max((len(all)+tasksPerPage-1)/tasksPerPage, 1)
	asked, _ := strconv.Atoi(r.FormValue("page")) // Anything else means the first.
	page := min(max(asked, 1), last)
	body := listed{Tasks: all[(page-1)*tasksPerPage : min(page*tasksPerPage, len(all))], Newer: page - 1}
	if page < last {
		body.Older = page + 1
	}
	return &reply{page: "tasks", Title: "Tasks", Section: tasksSection, Body: body}, nil
}

// watched is the page of one task.
type watched struct {
	*tasks.Status
	// Receipt is set once the task has ended.
	Receipt *receipt.Receipt
	// NoMinion says that nothing is there to do the work.
	NoMinion bool
	Live     bool
}

// Rows are all that the task is known to match.
func (w *watched) Rows() int64 { return w.RowsPurged + w.RowsLeft }

// Outgrown reports whether the task stopped because more rows match than were confirmed.
func (w *watched) Outgrown() bool { return w.Failure != nil && w.Rule == tasks.RuleMaxRows }

// Target is the table that the request named, which comes after those that feed it.
func (w *watched) Target() string { return w.Tables[len(w.Tables)-1].Table }

func (c *Console) watch(r *http.Request) (*watched, error) {
	name := r.PathValue("task")
	return bounded(c, r, func(ctx context.Context) (*watched, error) {
		status, err := c.Scheduler.Status(ctx, name)
		if err != nil {
			return nil, err
		}
		page := &watched{Status: status}
		if status.State.Final() {
			page.Receipt, err = c.Scheduler.Receipt(ctx, name)
			return page, err
		}
		minions, err := c.Scheduler.Minions(ctx)
		page.NoMinion = len(minions) == 0
		return page, err
	})
}

func (c *Console) task(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	page, err := c.watch(r)
	if errors.Is(err, tasks.ErrNoSuchTask) {
		return c.forgotten(r)
	}
	if err != nil {
		return nil, err
	}
	answer := &reply{page: "task", Title: stateOf(page.Status).Word + ": " + shortName(page.Name), Section: tasksSection, Body: page}
	if page.Live = !page.State.Final() && page.NextRun.IsZero() && !r.Form.Has("paused"); page.Live {
		answer.refresh = refreshSeconds
	}
	return answer, nil
}

// forgotten leads a link from an old ticket to the receipt, which outlives the task.
func (c *Console) forgotten(r *http.Request) (*reply, error) {
	name := r.PathValue("task")
	filed, err := bounded(c, r, func(ctx context.Context) (*receipt.Receipt, error) { return c.Scheduler.Receipt(ctx, name) })
	if err != nil {
		return nil, err
	}
	return redirect(receiptURL(filed.Task) + ".html"), nil
}

func (c *Console) askToCancel(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	page, err := c.watch(r)
	if err != nil {
		return nil, err
	}
	if page.State.Final() && !page.Resumable {
		return redirect(taskURL(page.Name)), nil
	}
	return &reply{page: "cancel", Title: "Cancel " + shortName(page.Name), Section: tasksSection, Body: page}, nil
}

func (c *Console) cancel(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	return c.control(r, c.Scheduler.Cancel)
}

// resume raises the bound on rows only to a count that was shown and confirmed.
func (c *Console) resume(_ http.ResponseWriter, r *http.Request) (*reply, error) {
	var rows int64
	if r.PostForm.Has("rows") {
		page, err := c.watch(r)
		if err != nil {
			return nil, err
		}
		if err := confirmed(r, page.Target()); err != nil {
			return nil, err
		}
		if rows, err = strconv.ParseInt(r.PostFormValue("rows"), 10, 64); err != nil || rows < 1 {
			return nil, refuse("the bound on rows is not a positive number")
		}
	}
	return c.control(r, func(ctx context.Context, name string) (*tasks.Status, error) {
		return c.Scheduler.Resume(ctx, name, rows)
	})
}

// control shows the task after a call. If the task had moved on, as after a double click, its page says how.
func (c *Console) control(r *http.Request, call func(context.Context, string) (*tasks.Status, error)) (*reply, error) {
	name := r.PathValue("task")
	_, err := bounded(c, r, func(ctx context.Context) (*tasks.Status, error) { return call(ctx, name) })
	if err != nil && !errors.Is(err, tasks.ErrWrongState) {
		return nil, err
	}
	return redirect(taskURL(name)), nil
}
