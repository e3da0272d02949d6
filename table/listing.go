package table

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/segpurge/segpurge/predicate"
)

// Request is one user's wish, as a table sees it.
type Request struct {
	// ID names the task, and is empty in a dry run. It may be written into metadata and commit summaries.
	ID string
	// Digest is equal for equal predicates, so it can key a cache. It stays in this process's memory.
	Digest    string
	Predicate *predicate.Predicate
	// Started is when the task began to run.
	Started time.Time
	Options Options
	// Limit bounds the units in a listing; 0 means no bound.
	Limit int
	// CountOnly asks only for the visible matching rows, so nothing is refused for being impossible to rewrite.
	CountOnly bool
	// Timeline asks for Listing.Timeline.
	Timeline bool
	// Snapshot pins a read of a lake table. Empty means the current head, as it always is in a purge.
	Snapshot string
	// Clean maps a unit to a version that Purge wrote and found free of matches. A listing need not read it again.
	Clean map[string]string
}

// Options are the user's choices that a table acts on.
type Options struct {
	// Erase goes on from hidden to gone, where the two differ.
	Erase bool `json:"erase,omitempty"`
	// HistoryRetention is how much lake history an erasure must leave; nil means the table's own setting.
	HistoryRetention *time.Duration `json:"historyRetention,omitempty"`
	// QueryTimeout bounds each query to a broker.
	QueryTimeout time.Duration `json:"queryTimeout,omitempty"`
}

// Action is what a purge does to a unit.
type Action string

// The actions.
const (
	// Rewrite replaces the unit with one that lacks the rows.
	Rewrite Action = "rewrite"
	// Delete removes the whole unit.
	Delete Action = "delete"
	// Mark hides the rows, with a delete column or a deletion vector.
	Mark Action = "mark"
)

// Listing is the work that one request has left on a table.
type Listing struct {
	// Units need a purge. They are sorted by name.
	Units []Unit
	// Truncated says that Request.Limit left some units out.
	Truncated bool
	// Skipped are the units that were passed over, other than for holding no match.
	Skipped []Skip
	// TotalUnits and TotalRows size the whole table.
	TotalUnits int
	TotalRows  int64
	// Snapshot is the lake snapshot or version that was read.
	Snapshot string
	// Timeline is every unit that has a time range, if the request asked.
	Timeline []Extent
	Warnings []Warning
	// Notes are facts for the plan, such as an index that servers will rebuild.
	Notes []string
}

// KeepFirst sorts the units by name, and keeps at most so many unless that is 0. It leaves out deferred units before any
// other, since they wait for the others.
func (l *Listing) KeepFirst(most int) {
	byName := func(a, b Unit) int { return strings.Compare(a.Name, b.Name) }
	if most > 0 && len(l.Units) > most {
		turn := map[bool]int{false: 0, true: 1}
		slices.SortFunc(l.Units, func(a, b Unit) int { return cmp.Or(turn[a.Deferred]-turn[b.Deferred], byName(a, b)) })
		l.Units, l.Truncated = l.Units[:most], true
	}
	slices.SortFunc(l.Units, byName)
}

// Unit is one segment or data file that a request must change.
type Unit struct {
	// Name appears in logs, queue payloads and receipts, so it must not hold a partition's value.
	Name string
	// Label is what users call the unit, where that is not Name: a segment's name, and not its file's.
	// Skips and extents are named that way too.
	Label string
	// Version changes whenever the unit's rows do. Only the table reads it.
	Version string
	Action  Action
	// Rows will vanish from queries. It is 0 where only rows that are already hidden remain to be marked or erased.
	Rows int64
	// Bytes is the stored size, and Memory an estimate of the peak that a purge of the unit needs.
	Bytes, Memory int64
	// Span holds the matches' times: exactly if that is cheap to know, and otherwise as the unit's own range.
	Span Span
	// Deferred units are part of the plan, but must not be purged while the listing has units that are not.
	Deferred bool
	// Detail is passed to Purge. It is kept and removed with the predicate, so it may hold keys.
	Detail []byte
}

// Shown is the unit's name for plans and receipts.
func (u Unit) Shown() string { return cmp.Or(u.Label, u.Name) }

// SkipReason says why a unit was passed over.
type SkipReason string

// The reasons to pass over a unit.
const (
	Consuming      SkipReason = "consuming"
	NoRecords      SkipReason = "no records"
	AlreadyHandled SkipReason = "already handled"
	Unavailable    SkipReason = "unavailable"
)

// Skip is a unit that a batch cannot or need not take.
type Skip struct {
	Name   string
	Reason SkipReason
	// Rows are its matches, as far as is known.
	Rows int64
	// Blocks says that it holds or may hold matches, so the request cannot be done yet.
	Blocks bool
}

// Span is an inclusive range of time. The zero value means unknown.
type Span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Extent places a unit in time.
type Extent struct {
	Name string
	Span Span
}

// Warning never blocks a request. Its code is in upper snake case.
type Warning struct {
	Code string
	Text string
}

// String gives the form that StarTree's dry run uses.
func (w Warning) String() string { return "[" + w.Code + "] " + w.Text }
