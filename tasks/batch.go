package tasks

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/segpurge/segpurge/table"
)

// A table has at most one open batch. Opening and closing it are transactions on this key, so its rows count once.
func batchKey(table string) string { return keyPrefix + "batch:" + table }
func jobsKey(batch string) string  { return keyPrefix + "jobs:" + batch }

// Events are added to eventsKey only while it exists. Sealing renames it, which shuts out every late minion.
func eventsKey(batch string) string { return keyPrefix + "events:" + batch }
func sealedKey(batch string) string { return keyPrefix + "sealed:" + batch }

var errBatchClosed = errors.New("the batch is closed")

// batch is one round of jobs on a table, for all the tasks that were waiting on it.
type batch struct {
	Version int      `json:"version"`
	ID      string   `json:"id"`
	Table   string   `json:"table"`
	Tasks   []string `json:"tasks"`
	// MaxInFlight is the table's own bound.
	MaxInFlight int `json:"maxInFlight,omitempty"`
	// Sealed is when its last job ended. Withdrawn are the tasks that had been cancelled by then.
	Sealed    time.Time `json:"sealed,omitzero"`
	Withdrawn []string  `json:"withdrawn,omitempty"`
}

// job is one rewrite of one unit.
type job struct {
	Unit    string  `json:"unit"`
	Label   string  `json:"label"`
	Version string  `json:"version"`
	Bytes   int64   `json:"bytes"`
	Memory  int64   `json:"memory"`
	Shares  []share `json:"shares"`
}

// share is one task's subtask in a job.
type share struct {
	Task    string       `json:"task"`
	Subtask int          `json:"subtask"`
	Action  table.Action `json:"action"`
}

type eventKind string

const (
	// opened is first, so that the list exists.
	opened eventKind = "opened"
	sent   eventKind = "sent"
	begun  eventKind = "begun"
	// announced comes before a write, and purged after it.
	announced eventKind = "announced"
	purged    eventKind = "purged"
	stale     eventKind = "stale"
	// withdrawn means that a task of the job was cancelled, and nothing was written.
	withdrawn eventKind = "withdrawn"
	// returned asks for another delivery later, at no cost in attempts.
	returned eventKind = "returned"
	failed   eventKind = "failed"
	refused  eventKind = "refused"
)

// event is one step of a job. A batch's whole state is its events, so any scheduler can take it over.
type event struct {
	Kind     eventKind `json:"kind"`
	Job      int       `json:"job"`
	Delivery int       `json:"delivery"`
	At       time.Time `json:"at"`
	Minion   string    `json:"minion,omitempty"`
	Message  string    `json:"message,omitempty"`
	// Tasks are those that Outcome.Rows counts for, in order.
	Tasks   []string       `json:"tasks,omitempty"`
	Outcome *table.Outcome `json:"outcome,omitempty"`
}

func loadBatch(ctx context.Context, client redis.Cmdable, table string) (*batch, error) {
	text, err := optional(client.Get(ctx, batchKey(table)))
	if err != nil || text == "" {
		return nil, err
	}
	b, err := decode[batch](text)
	if err != nil {
		return nil, err
	}
	return b, checkVersion("the batch on "+table, b.Version)
}

// updateBatch changes the batch's tasks, provided that it is still the table's open batch.
func (s *store) updateBatch(ctx context.Context, b *batch, apply func(current *batch, c change) error) error {
	return s.update(ctx, b.Tasks, []string{batchKey(b.Table)}, func(c change) error {
		current, err := loadBatch(ctx, c.read, b.Table)
		if err != nil {
			return err
		}
		if current == nil || current.ID != b.ID {
			return errBatchClosed
		}
		return apply(current, c)
	})
}

// report adds events to a batch that is not yet sealed.
func (s *store) report(ctx context.Context, batchID string, events ...event) error {
	length, err := s.client.RPushX(ctx, eventsKey(batchID), mapped(events, stamped)...).Result()
	if err == nil && length == 0 {
		return errBatchClosed
	}
	return err
}

func stamped(e event) any {
	e.At = time.Now()
	return encode(e)
}

// events reads a batch's events from an offset on.
func (s *store) events(ctx context.Context, b *batch, offset int) ([]*event, error) {
	key := eventsKey(b.ID)
	if !b.Sealed.IsZero() {
		key = sealedKey(b.ID)
	}
	return decodeAll[event](s.client.LRange(ctx, key, int64(offset), -1).Result())
}
