package tasks

import (
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// stateVersion is the format of everything that is kept in Redis or put on the queue.
const stateVersion = 1

// record is a task as Redis keeps it. It holds no personal data: that is in the task's secret.
type record struct {
	Version     int    `json:"version"`
	ID          string `json:"id"`
	Name        string `json:"name"`
	RequestedBy string `json:"requestedBy"`
	// Ended is the final state, and empty until the receipt is stored.
	Ended     State     `json:"ended,omitempty"`
	Created   time.Time `json:"created"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
	Cancelled bool      `json:"cancelled,omitempty"`
	// Deleted hides a task that is still winding down.
	Deleted  bool                `json:"deleted,omitempty"`
	Settings taskconfig.Settings `json:"settings"`
	Configs  taskconfig.Configs  `json:"configs"`
	Digest   receipt.Digest      `json:"digest"`
	Warnings []string            `json:"warnings,omitempty"`
	// KeyFiles are the marks of the files that a folder of key files gave this task.
	KeyFiles []string  `json:"keyFiles,omitempty"`
	Standing *standing `json:"standing,omitempty"`
	// Subtasks is how many have been numbered, over all legs.
	Subtasks int    `json:"subtasks"`
	Legs     []*leg `json:"legs"`
	// Filing follows the attempts to store the receipt.
	Filing patience `json:"filing,omitzero"`
}

// leg is a task's work on one table.
type leg struct {
	Table string     `json:"table"`
	Kind  table.Kind `json:"kind"`
	Shape string     `json:"shape"`
	// Done is set when the last listing was empty, and Failure when the leg gave up.
	Done    bool     `json:"done,omitempty"`
	Failure *Failure `json:"failure,omitempty"`

	// Batch is the open batch that the leg is part of, and InFlight how far that has come.
	Batch    string `json:"batch,omitempty"`
	InFlight tally  `json:"inFlight,omitzero"`
	// Closed sums the batches before it.
	Closed  tally `json:"closed,omitzero"`
	Batches int   `json:"batches,omitempty"`
	// Revision rises with every change to the leg's ledger.
	Revision int `json:"revision,omitempty"`

	// Left is what the last listing found, less what closed batches have done since. It is nil before the first.
	Left *amount `json:"left,omitempty"`
	// Counted says that Left comes from a whole listing, with no batch since.
	Counted bool `json:"counted,omitempty"`

	patience
	// Conflicts counts the commits in a row that another writer has beaten.
	Conflicts int `json:"conflicts,omitempty"`
	// ResumedAt is the first subtask number whose failure still counts.
	ResumedAt int `json:"resumedAt,omitempty"`
	// Unconfirmed is how many replicas the last check did not confirm.
	Unconfirmed int `json:"unconfirmed,omitempty"`
}

type amount struct {
	Units int   `json:"units"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

func amountOf(units []table.Unit) amount {
	total := amount{Units: len(units)}
	for _, unit := range units {
		total.Rows += unit.Rows
		total.Bytes += unit.Bytes
	}
	return total
}

func (a amount) plus(b amount) amount {
	return amount{a.Units + b.Units, a.Rows + b.Rows, a.Bytes + b.Bytes}
}

func (a amount) minus(b amount) amount {
	return amount{max(a.Units-b.Units, 0), max(a.Rows-b.Rows, 0), max(a.Bytes-b.Bytes, 0)}
}

// tally sums subtasks, and the work of those that completed.
type tally struct {
	Counts Counts `json:"counts"`
	Done   amount `json:"done"`
}

func (t *tally) add(e *entry) {
	t.Counts.add(e.State)
	if e.State == SubtaskCompleted {
		t.Done = t.Done.plus(amount{Units: 1, Rows: e.Rows, Bytes: e.Bytes})
	}
}

func (t tally) plus(other tally) tally {
	return tally{t.Counts.plus(other.Counts, 1), t.Done.plus(other.Done)}
}

func (t tally) minus(other tally) tally {
	return tally{t.Counts.plus(other.Counts, -1), t.Done.minus(other.Done)}
}

func (r *record) leg(table string) *leg {
	if i := slices.IndexFunc(r.Legs, func(l *leg) bool { return l.Table == table }); i >= 0 {
		return r.Legs[i]
	}
	return nil
}

func (l *leg) ended() bool { return l.Done || l.Failure != nil }

func (l *leg) fail(failure *Failure) { l.patience, l.Failure = patience{}, failure }

// runs reports whether the task should be listed and batched on the table, now or after a wait.
func (r *record) runs(table string) bool {
	l := r.leg(table)
	return l != nil && !l.ended() && !r.Cancelled && r.Ended == "" && r.Standing == nil && !time.Now().Before(r.NotBefore)
}

// awaited is the leg that this one must wait for, if any. A bound on rows needs every table counted first. And as
// rows flow from earlier tables to later ones, a table's last check counts only once those before it are purged.
func (r *record) awaited(l *leg) *leg {
	if l.Left == nil || l.ended() {
		return nil
	}
	checking := l.Counted && *l.Left == amount{}
	for _, other := range r.Legs {
		checking = checking && other != l
		if !other.ended() && (checking || r.Settings.MaxRows > 0 && other.Left == nil) {
			return other
		}
	}
	return nil
}

// over reports whether no leg has or will have any more work.
func (r *record) over() bool {
	return !slices.ContainsFunc(r.Legs, func(l *leg) bool { return l.Batch != "" || !l.ended() && !r.Cancelled })
}

// verdict is the state in which a task that is over ends.
func (r *record) verdict() State {
	switch {
	case !slices.ContainsFunc(r.Legs, func(l *leg) bool { return !l.Done || l.Failure != nil }):
		return Completed
	case r.Cancelled:
		return Aborted
	default:
		return Failed
	}
}

func (r *record) rowsPurged() (rows int64) {
	for _, l := range r.Legs {
		rows += l.Closed.Done.Rows
	}
	return rows
}
