package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
)

// progress is a batch's jobs as its events so far leave them.
type progress struct {
	*batch
	policy Policy
	jobs   []*jobProgress
	// read is how many events have been folded in.
	read int
}

type jobProgress struct {
	*job
	index int
	// delivery numbers the latest sending. It is out until a minion answers or the scheduler gives it up for lost.
	delivery int
	out      bool
	sentAt   time.Time
	minion   string
	begunAt  time.Time
	failures int
	retryAt  time.Time
	// heldSince is when the table first asked the job to wait.
	heldSince time.Time
	note      string
	announced []*event
	// result ends the job. Surplus are the outcomes of other deliveries that also ran to the end.
	result  *event
	surplus []*event
	// unsettled is a staged result whose commit was given up, and may have landed all the same.
	unsettled *event
}

func (s *store) progress(ctx context.Context, b *batch, policy Policy) (*progress, error) {
	jobs, err := decodeAll[job](s.client.LRange(ctx, jobsKey(b.ID), 0, -1).Result())
	if err != nil {
		return nil, err
	}
	p := &progress{batch: b, policy: policy}
	for i, j := range jobs {
		p.jobs = append(p.jobs, &jobProgress{job: j, index: i})
	}
	return p, p.catchUp(ctx, s)
}

func (p *progress) catchUp(ctx context.Context, s *store) error {
	events, err := s.events(ctx, p.batch, p.read)
	if err != nil {
		return err
	}
	for _, e := range events {
		if e.Kind != opened && e.Job < len(p.jobs) {
			p.jobs[e.Job].fold(e, p.policy)
		}
	}
	p.read += len(events)
	return nil
}

func (j *jobProgress) fold(e *event, policy Policy) {
	switch e.Kind {
	case sent:
		j.delivery, j.out, j.sentAt, j.minion = e.Delivery, true, e.At, ""
	case announced:
		j.announced = append(j.announced, e)
	case purged:
		// What a delivery did is true even if it had been given up for lost.
		if j.purged() {
			j.surplus = append(j.surplus, e)
			return
		}
		j.out, j.result = false, e
	default:
		if e.Kind == stale || e.Kind == withdrawn {
			// It wrote nothing, so a like change by another writer must not be taken for its own.
			j.announced = slices.DeleteFunc(j.announced, func(a *event) bool { return a.Delivery == e.Delivery && a.Minion == e.Minion })
		}
		if j.out && e.Delivery == j.delivery && j.result == nil {
			j.foldAnswer(e, policy)
		}
	}
}

func (j *jobProgress) foldAnswer(e *event, policy Policy) {
	if e.Kind == begun {
		j.minion, j.begunAt = e.Minion, e.At
		return
	}
	j.out, j.note = false, e.Message
	switch {
	case e.Kind == returned && e.Message == queueIsStopped:
		j.heldSince = time.Time{}
	case e.Kind == returned:
		if j.heldSince.IsZero() {
			j.heldSince = e.At
		}
		held := e.At.Sub(j.heldSince)
		j.retryAt = e.At.Add(policy.waitStep(held))
		if held > policy.WaitTimeout {
			j.result = &event{Kind: failed, At: e.At, Message: fmt.Sprintf("gave up after %s: %s", policy.WaitTimeout, e.Message)}
		}
	case e.Kind == failed && j.failures+1 < policy.Attempts:
		j.failures++
		j.retryAt = e.At.Add(policy.backoff(j.failures))
	default:
		j.result = e
	}
}

func (j *jobProgress) purged() bool { return j.result != nil && j.result.Kind == purged }

// mayBeWriting reports whether the delivery that is out has been let through to write.
func (j *jobProgress) mayBeWriting() bool {
	return j.out && slices.ContainsFunc(j.announced, func(e *event) bool { return e.Delivery == j.delivery })
}

// wanted reports whether any task of the job is still running.
func (j *jobProgress) wanted(live map[string]*record) bool {
	return slices.ContainsFunc(j.Shares, func(s share) bool { return live[s.Task] != nil })
}

// entries gives each task's subtasks as they stand.
func (p *progress) entries() map[string][]*entry {
	byTask := map[string][]*entry{}
	for _, j := range p.jobs {
		for _, s := range j.Shares {
			byTask[s.Task] = append(byTask[s.Task], p.entry(j, s))
		}
	}
	return byTask
}

func (p *progress) entry(j *jobProgress, s share) *entry {
	e := &entry{
		Number: s.Subtask, Table: p.Table, Unit: j.Unit, Label: j.Label, Version: j.Version, Action: s.Action, Bytes: j.Bytes,
		State: SubtaskWaiting, Minion: j.minion, Started: j.begunAt, Info: j.note,
	}
	if len(j.announced) > 0 && !j.purged() {
		e.Outcome = shareOf(j.announced[len(j.announced)-1], s.Task)
	}
	if j.unsettled != nil {
		e.Outcome, e.Unsettled = shareOf(j.unsettled, s.Task), p.ID
	}
	switch {
	case j.result != nil:
		e.Finished, e.Info = j.result.At, j.result.Message
		e.end(j.result, s.Task)
	case !p.Sealed.IsZero():
		e.State, e.Finished = SubtaskAborted, p.Sealed
	case j.out && j.minion != "":
		e.State = SubtaskRunning
	}
	return e
}

func (e *entry) end(result *event, task string) {
	switch result.Kind {
	case purged:
		e.State, e.Minion = SubtaskAborted, result.Minion
		if e.Outcome = shareOf(result, task); e.Outcome != nil {
			e.State, e.Rows = SubtaskCompleted, e.Outcome.Rows[0]
		}
	case stale:
		e.State, e.Stale = SubtaskDropped, true
	case withdrawn:
		e.State = SubtaskAborted
	default:
		e.State = SubtaskError
	}
}

// shareOf is an event's outcome with one task's rows alone, or nil if the task had no part in it.
func shareOf(e *event, task string) *table.Outcome {
	i := slices.Index(e.Tasks, task)
	if i < 0 {
		return nil
	}
	outcome := *e.Outcome
	outcome.Rows = []int64{0}
	if i < len(e.Outcome.Rows) {
		outcome.Rows[0] = e.Outcome.Rows[i]
	}
	return &outcome
}
