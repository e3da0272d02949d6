package tasks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/segpurge/segpurge/table"
)

// entry is one subtask: a task's share of one job. Those of closed batches make up the task's ledger.
type entry struct {
	Number   int          `json:"number"`
	Table    string       `json:"table"`
	Unit     string       `json:"unit"`
	Label    string       `json:"label"`
	Version  string       `json:"version"`
	Action   table.Action `json:"action"`
	Bytes    int64        `json:"bytes"`
	State    SubtaskState `json:"state"`
	Minion   string       `json:"minion,omitempty"`
	Started  time.Time    `json:"started,omitzero"`
	Finished time.Time    `json:"finished,omitzero"`
	Info     string       `json:"info,omitempty"`
	Rows     int64        `json:"rows,omitempty"`
	// Stale says that the unit had changed when the minion came to it.
	Stale bool `json:"stale,omitempty"`
	// Outcome is what a completed subtask did. On any other it is a write that was announced and not seen to land,
	// which a paused minion may still make. Its Detail is in the secret.
	Outcome *table.Outcome `json:"outcome,omitempty"`
	// Unsettled is the batch of a staged outcome whose commit was given up, and may have landed all the same.
	Unsettled string `json:"unsettled,omitempty"`
}

// wrote reports whether the subtask is known to have changed the table.
func (e *entry) wrote() bool { return e.State == SubtaskCompleted && e.Outcome.Action != "" }

// saveEntry adds an entry to the ledger, or replaces it.
func saveEntry(ctx context.Context, pipe redis.Pipeliner, r *record, e *entry) {
	public := *e
	if e.Outcome != nil && len(e.Outcome.Detail) > 0 {
		if !r.Cancelled {
			pipe.HSet(ctx, secretKey(r.ID), outcomeField(e.Number), e.Outcome.Detail)
		}
		public.Outcome = new(*e.Outcome)
		public.Outcome.Detail = nil
	}
	pipe.HSet(ctx, ledgerKey(r.ID), strconv.Itoa(e.Number), encode(public))
}

// amend replaces a ledger entry and corrects the leg's sums.
func amend(ctx context.Context, c change, r *record, was, now *entry) {
	l := r.leg(was.Table)
	var before, after tally
	before.add(was)
	after.add(now)
	l.Closed = l.Closed.plus(after).minus(before)
	l.Revision++
	saveEntry(ctx, c.write, r, now)
}

func (s *store) ledger(ctx context.Context, id string) ([]*entry, error) {
	entries, err := decodeAll[entry](s.client.HVals(ctx, ledgerKey(id)).Result())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Number, b.Number) })
	return entries, nil
}

// detailed gives the entries' outcomes with their details back in place.
func (s *store) detailed(ctx context.Context, id string, entries []*entry) ([]table.Outcome, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	fields := mapped(entries, func(e *entry) string { return outcomeField(e.Number) })
	details, err := s.client.HMGet(ctx, secretKey(id), fields...).Result()
	if err != nil {
		return nil, err
	}
	outcomes := make([]table.Outcome, len(entries))
	for i, e := range entries {
		outcomes[i] = *e.Outcome
		if detail, ok := details[i].(string); ok {
			outcomes[i].Detail = []byte(detail)
		}
	}
	return outcomes, nil
}
