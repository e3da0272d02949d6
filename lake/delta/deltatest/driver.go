package deltatest

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Driver plays the scheduler's part. It fails the test at any error, except in the methods of the Table itself.
type Driver struct {
	table.Table
	Catalog *delta.Catalog
	t       testing.TB
}

// Open drives the table in a folder.
func Open(t testing.TB, dir string) Driver {
	catalog, err := delta.Open(t.Context(), dir, delta.Options{})
	require.NoError(t, err)
	return Drive(t, catalog)
}

// Drive drives a catalog's table.
func Drive(t testing.TB, catalog *delta.Catalog) Driver {
	names, err := catalog.Resolve(t.Context(), "")
	require.NoError(t, err)
	opened, err := catalog.Open(t.Context(), names[0])
	require.NoError(t, err)
	return Driver{Table: opened, Catalog: catalog, t: t}
}

// Request parses a clause.
func (d Driver) Request(where string) table.Request {
	description, err := d.Describe(d.t.Context())
	require.NoError(d.t, err)
	parsed, err := predicate.Parse(where, description.Schema)
	require.NoError(d.t, err)
	return table.Request{ID: uuid.NewString(), Digest: where, Predicate: parsed}
}

// Erasure is a request to erase. Without a retention it leaves the table's own.
func (d Driver) Erasure(where string, retention ...time.Duration) table.Request {
	request := d.Request(where)
	if request.Options.Erase = true; len(retention) > 0 {
		request.Options.HistoryRetention = &retention[0]
	}
	return request
}

// Listing lists one request.
func (d Driver) Listing(request table.Request) table.Listing {
	listings, err := d.List(d.t.Context(), []table.Request{request})
	require.NoError(d.t, err)
	return listings[0]
}

// Count counts the matching rows of a version, or of the newest if that is empty.
func (d Driver) Count(where, version string) (rows int64) {
	request := d.Request(where)
	request.CountOnly, request.Snapshot = true, version
	for _, unit := range d.Listing(request).Units {
		rows += unit.Rows
	}
	return rows
}

// JobOf is the job of one request on one unit.
func JobOf(request table.Request, unit table.Unit) table.Job {
	return table.Job{Unit: unit.Name, Version: unit.Version, Work: []table.Work{{Request: request, Detail: unit.Detail}}}
}

// Stage purges every listed unit that is not stale, and commits nothing.
func (d Driver) Stage(request table.Request) table.Batch {
	batch := table.Batch{ID: uuid.NewString()}
	for _, unit := range d.Listing(request).Units {
		outcome, err := d.Purge(d.t.Context(), JobOf(request, unit))
		if !errors.Is(err, table.ErrStale) {
			require.NoError(d.t, err)
			require.Equal(d.t, unit.Action, outcome.Action)
			batch.Outcomes = append(batch.Outcomes, outcome)
		}
	}
	return batch
}

// Report is what a whole purge did.
type Report struct {
	table.Verification
	Rows    int64
	Actions []table.Action
}

// Held gives the kind of each copy that makes the request incomplete.
func (r Report) Held() (kinds []string) {
	for _, remaining := range r.Remaining {
		if remaining.Incomplete {
			kinds = append(kinds, remaining.Kind)
		}
	}
	return kinds
}

// Run purges until a listing is empty, planning again after a conflict, and finishes.
func (d Driver) Run(request table.Request) (report Report) {
	_, err := d.Check(d.t.Context(), request)
	require.NoError(d.t, err)
	var outcomes []table.Outcome
	for round := 0; len(d.Listing(request).Units) > 0; round++ {
		require.Less(d.t, round, 50, "the purge does not converge")
		batch := d.Stage(request)
		if err := d.Settle(d.t.Context(), batch); !errors.Is(err, table.ErrStale) {
			require.NoError(d.t, err)
			outcomes = append(outcomes, batch.Outcomes...)
		}
	}
	for _, outcome := range outcomes {
		report.Rows, report.Actions = report.Rows+outcome.Rows[0], append(report.Actions, outcome.Action)
	}
	report.Verification, err = d.Finish(d.t.Context(), request, outcomes)
	require.NoError(d.t, err)
	require.Empty(d.t, d.Listing(request).Units)
	return report
}

// Delete runs a request that does not erase.
func (d Driver) Delete(where string) Report { return d.Run(d.Request(where)) }
