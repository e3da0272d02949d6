package tasks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// State is a task's state, in Pinot's words.
type State string

// The states. Stopping is a cancelled task whose last writes are still being counted; Aborted follows it.
const (
	NotStarted State = "NOT_STARTED"
	InProgress State = "IN_PROGRESS"
	Stopping   State = "STOPPING"
	Stopped    State = "STOPPED"
	Completed  State = "COMPLETED"
	Failed     State = "FAILED"
	Aborted    State = "ABORTED"
)

// Final reports whether the task has ended and has its receipt.
func (s State) Final() bool { return s == Completed || s == Failed || s == Aborted }

// Status is a task as users see it. It holds no personal data.
type Status struct {
	Name  string `json:"taskName"`
	State State  `json:"taskState"`
	// Waiting says why the task is not moving, if there is a reason.
	Waiting string `json:"waiting,omitempty"`
	// Failure is that of the first table that failed.
	*Failure
	Resumable   bool      `json:"resumable,omitempty"`
	RequestedBy string    `json:"requestedBy"`
	Created     time.Time `json:"createdAt"`
	Started     time.Time `json:"startedAt,omitzero"`
	Finished    time.Time `json:"finishedAt,omitzero"`
	Progress
	// SecondsLeft is an estimate from the pace so far, once there is one.
	SecondsLeft float64       `json:"secondsLeft,omitempty"`
	Tables      []TableStatus `json:"tables"`
	// Configs has every value that could be personal data or a secret withheld.
	Configs  taskconfig.Configs `json:"taskConfigs"`
	Warnings []string           `json:"warnings,omitempty"`
	// NextRun and LastRun are set on a standing purge.
	NextRun time.Time `json:"nextRunAt,omitzero"`
	LastRun string    `json:"lastRun,omitempty"`
}

// Progress is the work done, and the work left as of the last listing.
type Progress struct {
	Counts       Counts `json:"subtaskCount"`
	RowsPurged   int64  `json:"rowsPurged"`
	RowsLeft     int64  `json:"rowsLeft"`
	SegmentsDone int    `json:"segmentsDone"`
	SegmentsLeft int    `json:"segmentsLeft"`
	BytesDone    int64  `json:"bytesDone"`
	BytesLeft    int64  `json:"bytesLeft"`
}

// TableStatus is a task's work on one table.
type TableStatus struct {
	Table   string `json:"table"`
	Shape   string `json:"predicateShape"`
	Done    bool   `json:"done"`
	Batches int    `json:"batches"`
	Waiting string `json:"waiting,omitempty"`
	*Failure
	Progress
}

func progressOf(done tally, left amount) Progress {
	return Progress{
		Counts: done.Counts, RowsPurged: done.Done.Rows, SegmentsDone: done.Done.Units, BytesDone: done.Done.Bytes,
		RowsLeft: left.Rows, SegmentsLeft: left.Units, BytesLeft: left.Bytes,
	}
}

func statusOf(r *record, stopped bool) *Status {
	status := &Status{
		Name: r.Name, Resumable: r.resumable(), RequestedBy: r.RequestedBy, Configs: r.Configs, Warnings: r.Warnings,
		Created: r.Created, Started: r.Started, Finished: r.Finished,
	}
	status.State, status.Waiting = r.state(stopped)
	var allDone tally
	var allLeft amount
	for _, l := range r.Legs {
		done, left := l.Closed.plus(l.InFlight), cmp.Or(l.Left, &amount{}).minus(l.InFlight.Done)
		allDone, allLeft = allDone.plus(done), allLeft.plus(left)
		part := TableStatus{Table: l.Table, Shape: l.Shape, Done: l.Done, Batches: l.Batches, Failure: l.Failure, Progress: progressOf(done, left)}
		if r.Ended == "" {
			part.Waiting = l.Waiting
			if other := r.awaited(l); other != nil {
				part.Waiting = "for " + other.Table + ", which comes first"
			}
		}
		status.Tables, status.Failure = append(status.Tables, part), cmp.Or(status.Failure, l.Failure)
		status.Waiting = cmp.Or(status.Waiting, l.Waiting)
	}
	status.Progress = progressOf(allDone, allLeft)
	if r.Ended != "" {
		status.Waiting = ""
	} else if allDone.Done.Bytes > 0 {
		status.SecondsLeft = time.Since(r.Started).Seconds() * float64(allLeft.Bytes) / float64(allDone.Done.Bytes)
	}
	if r.Standing != nil && !r.Cancelled {
		status.NextRun, status.LastRun = r.Standing.Next, r.Standing.LastTask
	}
	return status
}

func (r *record) state(stopped bool) (state State, waiting string) {
	switch {
	case r.Ended != "":
		return r.Ended, ""
	case r.Cancelled:
		return Stopping, "for the writes that had begun before the cancel"
	case r.over():
		return InProgress, r.Filing.Waiting
	case stopped:
		return Stopped, queueIsStopped
	case r.Standing != nil && r.Standing.LastError != "":
		return NotStarted, "for its next time; the last one started no task: " + r.Standing.LastError
	case r.Standing != nil:
		return NotStarted, "for its next time, as it is a standing purge"
	case time.Now().Before(r.NotBefore):
		return NotStarted, "held until " + r.NotBefore.UTC().Format(time.RFC3339) + ", so that it can still be cancelled"
	case r.Started.IsZero():
		return NotStarted, "for the table's next batch"
	}
	return InProgress, ""
}

// Status reports one task. Here and elsewhere, a name may leave out the prefix Task_SegmentPurgeTask_.
func (s *Scheduler) Status(ctx context.Context, name string) (*Status, error) {
	r, err := s.store.named(ctx, fullName(name))
	if err != nil {
		return nil, err
	}
	stopped, err := s.store.stopped(ctx)
	if err != nil {
		return nil, err
	}
	return statusOf(r, stopped), nil
}

// Tasks reports the tasks on a table, or with no name all tasks, oldest first.
func (s *Scheduler) Tasks(ctx context.Context, tableName string) ([]*Status, error) {
	records, err := s.store.members(ctx, allKey)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r *record) bool { return r.Deleted })
	if tableName != "" {
		names, err := s.catalog.Resolve(ctx, tableName)
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(records, func(r *record) bool {
			return !slices.ContainsFunc(names, func(name string) bool { return r.leg(name) != nil })
		})
	}
	stopped, err := s.store.stopped(ctx)
	return mapped(records, func(r *record) *Status { return statusOf(r, stopped) }), err
}

// Wait returns a task's status once it has ended. It shows each status on the way to the observer, if there is one.
func (s *Scheduler) Wait(ctx context.Context, name string, observe func(*Status)) (*Status, error) {
	r, err := s.store.named(ctx, fullName(name))
	if err != nil {
		return nil, err
	}
	wake, stop := s.signals.listen(taskTopic(r.ID))
	defer stop()
	for {
		status, err := s.Status(ctx, name)
		if err != nil {
			return nil, err
		}
		if observe != nil {
			observe(status)
		}
		if status.State.Final() {
			return status, nil
		}
		if err := pause(ctx, wake, s.policy.tick()); err != nil {
			return nil, err
		}
	}
}
