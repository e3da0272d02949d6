package tasks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/segpurge/segpurge/table"
)

// SubtaskState is a subtask's state, in Pinot's words.
type SubtaskState string

// The states. A dropped subtask found its segment changed, so that was planned again.
const (
	SubtaskWaiting   SubtaskState = "INIT"
	SubtaskRunning   SubtaskState = "RUNNING"
	SubtaskCompleted SubtaskState = "COMPLETED"
	SubtaskError     SubtaskState = "TASK_ERROR"
	SubtaskAborted   SubtaskState = "TASK_ABORTED"
	SubtaskDropped   SubtaskState = "DROPPED"
)

// Counts is a task's subtasks by state, in the shape of Pinot's reply. Unknown and TimedOut are always 0.
type Counts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Running   int `json:"running"`
	Waiting   int `json:"waiting"`
	Error     int `json:"error"`
	Unknown   int `json:"unknown"`
	Dropped   int `json:"dropped"`
	TimedOut  int `json:"timedOut"`
	Aborted   int `json:"aborted"`
}

func (c *Counts) add(state SubtaskState) {
	c.Total++
	switch state {
	case SubtaskWaiting:
		c.Waiting++
	case SubtaskRunning:
		c.Running++
	case SubtaskCompleted:
		c.Completed++
	case SubtaskError:
		c.Error++
	case SubtaskAborted:
		c.Aborted++
	case SubtaskDropped:
		c.Dropped++
	}
}

func (c Counts) plus(other Counts, times int) Counts {
	return Counts{
		Total: c.Total + times*other.Total, Completed: c.Completed + times*other.Completed,
		Running: c.Running + times*other.Running, Waiting: c.Waiting + times*other.Waiting,
		Error: c.Error + times*other.Error, Dropped: c.Dropped + times*other.Dropped, Aborted: c.Aborted + times*other.Aborted,
	}
}

// Subtask is a task's work on one segment or data file.
type Subtask struct {
	Name     string       `json:"name"`
	Table    string       `json:"table"`
	Segment  string       `json:"segment"`
	Action   table.Action `json:"action"`
	State    SubtaskState `json:"state"`
	Minion   string       `json:"minion,omitempty"`
	Started  time.Time    `json:"startedAt,omitzero"`
	Finished time.Time    `json:"finishedAt,omitzero"`
	Rows     int64        `json:"rowsPurged"`
	// Info says what went wrong, or what the subtask waits for.
	Info string `json:"info,omitempty"`
}

// Subtasks lists a task's subtasks so far, in the order of their numbers.
func (s *Scheduler) Subtasks(ctx context.Context, name string) ([]Subtask, error) {
	r, err := s.store.named(ctx, fullName(name))
	if err != nil {
		return nil, err
	}
	// Open batches are read first, so that one that closes meanwhile is found in the ledger.
	open, err := s.openEntries(ctx, r)
	if err != nil {
		return nil, err
	}
	entries, err := s.store.ledger(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	entries = append(entries, open...)
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Number, b.Number) })
	entries = slices.CompactFunc(entries, func(a, b *entry) bool { return a.Number == b.Number })
	return mapped(entries, func(e *entry) Subtask {
		return Subtask{r.Name + "_" + strconv.Itoa(e.Number), e.Table, e.Label, e.Action, e.State, e.Minion, e.Started, e.Finished, e.Rows, e.Info}
	}), nil
}

func (s *Scheduler) openEntries(ctx context.Context, r *record) ([]*entry, error) {
	var entries []*entry
	for _, l := range r.Legs {
		b, err := loadBatch(ctx, s.store.client, l.Table)
		if err != nil {
			return nil, err
		}
		if b == nil {
			continue
		}
		p, err := s.store.progress(ctx, b, s.policy)
		if err != nil {
			return nil, err
		}
		entries = append(entries, p.entries()[r.ID]...)
	}
	return entries, nil
}
