// Package pinottest drives a table through its contract in tests, in place of a scheduler and its minions.
package pinottest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Driver fails the test at any error, except in the methods of the Table itself.
type Driver struct {
	table.Table
	// Minion takes the calls to Purge. It starts as the Table.
	Minion table.Table
	t      testing.TB
}

// Open opens a table that has one half.
func Open(t testing.TB, catalog table.Catalog, name string) Driver {
	t.Helper()
	names, err := catalog.Resolve(t.Context(), name)
	require.NoError(t, err)
	require.Len(t, names, 1)
	opened, err := catalog.Open(t.Context(), names[0])
	require.NoError(t, err)
	return Driver{Table: opened, Minion: opened, t: t}
}

// Request parses a WHERE clause against the table.
func (d Driver) Request(where string) table.Request {
	d.t.Helper()
	description, err := d.Describe(d.t.Context())
	require.NoError(d.t, err)
	parsed, err := predicate.Parse(where, description.Schema)
	require.NoError(d.t, err)
	return table.Request{Digest: where, Predicate: parsed, Clean: map[string]string{}}
}

// Listing lists for one request.
func (d Driver) Listing(request table.Request) table.Listing {
	d.t.Helper()
	listings, err := d.List(d.t.Context(), []table.Request{request})
	require.NoError(d.t, err)
	return listings[0]
}

// ListError is the error of listing for a WHERE clause.
func (d Driver) ListError(where string) error {
	d.t.Helper()
	_, err := d.List(d.t.Context(), []table.Request{d.Request(where)})
	return err
}

// Count is the number of rows that match.
func (d Driver) Count(where string) (rows int64) {
	d.t.Helper()
	request := d.Request(where)
	request.CountOnly = true
	for _, unit := range d.Listing(request).Units {
		rows += unit.Rows
	}
	return rows
}

// Job is the job for a unit, with a BeforeWrite that allows anything.
func Job(unit table.Unit, requests ...table.Request) table.Job {
	job := table.Job{Unit: unit.Name, Version: unit.Version, BeforeWrite: func(context.Context, table.Outcome) error { return nil }}
	for _, request := range requests {
		job.Work = append(job.Work, table.Work{Request: request, Detail: unit.Detail})
	}
	return job
}

// Report is what a whole purge did.
type Report struct {
	Rows               int64
	Rewritten, Deleted int
	Outcomes           []table.Outcome
	table.Verification
}

// Run purges in batches until a listing is empty. It checks that each unit's outcome is what its listing said.
func (d Driver) Run(request table.Request, batchSize int) (report Report) {
	d.t.Helper()
	ctx := d.t.Context()
	request.Limit = batchSize
	for {
		_, err := d.Describe(ctx)
		require.NoError(d.t, err)
		units := d.Listing(request).Units
		if len(units) == 0 {
			break
		}
		batch := table.Batch{Outcomes: d.purgeBatch(request, units)}
		require.NoError(d.t, d.Settle(ctx, batch))
		for _, outcome := range batch.Outcomes {
			report.Outcomes, report.Rows = append(report.Outcomes, outcome), report.Rows+outcome.Rows[0]
			if outcome.Action == table.Delete {
				report.Deleted++
			} else {
				report.Rewritten++
			}
			if outcome.Action == table.Rewrite {
				request.Clean[outcome.Unit] = outcome.NewVersion
			}
		}
	}
	var err error
	report.Verification, err = d.Finish(ctx, request, report.Outcomes)
	require.NoError(d.t, err)
	require.Empty(d.t, d.Listing(request).Units)
	return report
}

func (d Driver) purgeBatch(request table.Request, units []table.Unit) (outcomes []table.Outcome) {
	d.t.Helper()
	for _, deferred := range []bool{false, true} {
		for _, unit := range units {
			if unit.Deferred != deferred {
				continue
			}
			outcome, err := d.Minion.Purge(d.t.Context(), Job(unit, request))
			require.NoError(d.t, err)
			require.Equal(d.t, unit.Action, outcome.Action, unit.Name)
			require.Equal(d.t, []int64{unit.Rows}, outcome.Rows, unit.Name)
			outcomes = append(outcomes, outcome)
		}
		if len(outcomes) > 0 {
			break
		}
	}
	return outcomes
}

// Delete is Run for a WHERE clause, in one batch.
func (d Driver) Delete(where string) Report {
	d.t.Helper()
	return d.Run(d.Request(where), 0)
}
