// Package table is the contract that every kind of table meets. The scheduler knows no kind by name.
//
// A table is made of units that never change in place: Pinot segments, or a lake table's data files. A purge goes:
//
//	Describe, Check                     once, before anything is stored
//	List -> Purge each unit -> Settle   for each batch, until a listing is empty
//	Finish, List                        the request is done only if that last listing is empty too
//
// Purge runs on a minion and the rest on a scheduler, so they share nothing but the values passed here. Any call may be
// repeated after a crash, and two may run at once. No error, warning or note holds a row's value or a literal.
package table

import (
	"context"

	"github.com/segpurge/segpurge/predicate"
)

// Catalog finds tables by name. It is safe for concurrent use, as are its tables.
type Catalog interface {
	// Tables names every table, in the form that Resolve returns.
	Tables(ctx context.Context) ([]string, error)
	// Resolve gives the canonical names for what a user typed: two for a hybrid Pinot table, otherwise one.
	// A table that feeds another comes before it. It returns ErrNotFound if there is none.
	Resolve(ctx context.Context, name string) ([]string, error)
	// Open takes a canonical name. It is called for every subtask, so it must be cheap.
	Open(ctx context.Context, name string) (Table, error)
}

// Reader is the half of a table that cannot change it. A dry run holds only this.
type Reader interface {
	// Describe reports the table as it is now.
	Describe(ctx context.Context) (Description, error)
	// Check returns a *Refusal if this table cannot safely serve the request, and otherwise what to warn of.
	Check(ctx context.Context, request Request) ([]Warning, error)
	// List returns one listing for each request, reading each unit at most once for all of them. An answer that may
	// be partial is an error. A unit that matches and could not be purged is a *Refusal that names it.
	List(ctx context.Context, requests []Request) ([]Listing, error)
}

// Table adds the calls that write.
type Table interface {
	Reader
	// Purge removes the matches of all the job's requests from one unit, in one rewrite. It returns ErrStale, having
	// changed nothing, if the unit is not at the planned version.
	Purge(ctx context.Context, job Job) (Outcome, error)
	// Landed reports whether the write announced through Job.BeforeWrite took effect, and if so completes the outcome.
	Landed(ctx context.Context, announced Outcome) (Outcome, bool, error)
	// Settle makes a batch visible to the next listing: it commits staged outcomes, or checks that servers have
	// taken the new segments. It returns a *Wait rather than block for long, and ErrStale if nothing was committed
	// because another writer came first. Calling it again with the same batch never commits twice.
	Settle(ctx context.Context, batch Batch) error
	// Finish is called when a listing is empty. It does what remains of an erasure, checks the outcomes against the
	// table, and says which copies remain. It returns a *Wait rather than block for long, with what it knows so far.
	Finish(ctx context.Context, request Request, outcomes []Outcome) (Verification, error)
}

// Sealer is a table that can close the units that are still being written, so that they can be purged.
type Sealer interface {
	// Seal starts closing the named units and returns without waiting.
	Seal(ctx context.Context, units []string) error
}

// Kind names a family of tables.
type Kind string

// The kinds of table.
const (
	Pinot   Kind = "pinot"
	Iceberg Kind = "iceberg"
	Delta   Kind = "delta"
)

// Description is what a request is validated against.
type Description struct {
	Name   string
	Kind   Kind
	Schema predicate.Schema
	// TimeColumn is empty if the table has none.
	TimeColumn string
	// Indexes gives each column's indexes by Pinot's short names: inverted, range, sorted, bloom, json, text and so on.
	Indexes map[string][]string
	// NeedsIndex says that an unforced SQL predicate may name only the time column and indexed columns.
	NeedsIndex bool
	// ReadOnly, if set, is why the table can be planned and counted but not purged.
	ReadOnly *Refusal
	// MaxInFlight bounds the units being purged at once across the fleet; 0 means no bound.
	MaxInFlight int
	// TaskConfigs is the SegmentPurgeTask entry of a Pinot table's config, if it has one.
	TaskConfigs map[string]string
	// Notes are facts that every plan shows.
	Notes []string
}
