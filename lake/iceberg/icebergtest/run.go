package icebergtest

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Erase is --erase --history-retention 0s.
var Erase = table.Options{Erase: true, HistoryRetention: new(time.Duration)}

// Driver makes a scheduler's and a minion's calls on one table.
type Driver struct {
	t       testing.TB
	Catalog *iceberg.Catalog
	*iceberg.Table
}

// Drive opens a table, with caches of its own.
func Drive(t testing.TB, location, name string, options iceberg.Options) *Driver {
	t.Helper()
	catalog, err := iceberg.Open(t.Context(), location, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	names, err := catalog.Resolve(t.Context(), name)
	require.NoError(t, err)
	return &Driver{t, catalog, catalog.Table(names[0])}
}

// Request parses a WHERE clause against the table.
func (d *Driver) Request(where string, options table.Options) table.Request {
	d.t.Helper()
	description, err := d.Describe(d.t.Context())
	require.NoError(d.t, err)
	parsed, err := predicate.Parse(where, description.Schema)
	require.NoError(d.t, err)
	return table.Request{ID: rand.Text(), Digest: where, Predicate: parsed, Options: options}
}

// Plan lists one request's work.
func (d *Driver) Plan(request table.Request) table.Listing {
	d.t.Helper()
	listings, err := d.List(d.t.Context(), []table.Request{request})
	require.NoError(d.t, err)
	return listings[0]
}

// Count is the number of visible rows that match.
func (d *Driver) Count(where string) (rows int64) {
	d.t.Helper()
	request := d.Request(where, table.Options{})
	request.CountOnly = true
	for _, unit := range d.Plan(request).Units {
		rows += unit.Rows
	}
	return rows
}

// Job is a unit's job for some requests.
func Job(unit table.Unit, requests ...table.Request) table.Job {
	job := table.Job{Unit: unit.Name, Version: unit.Version}
	for _, request := range requests {
		job.Work = append(job.Work, table.Work{Request: request, Detail: unit.Detail})
	}
	return job
}

// Stage purges every unit of a listing, and settles nothing.
func (d *Driver) Stage(request table.Request) table.Batch {
	d.t.Helper()
	batch := table.Batch{ID: rand.Text()}
	for _, unit := range d.Plan(request).Units {
		outcome, err := d.Purge(d.t.Context(), Job(unit, request))
		require.NoError(d.t, err)
		require.Equal(d.t, []int64{unit.Rows}, outcome.Rows, "the plan and the purge disagree")
		require.Equal(d.t, unit.Action, outcome.Action, "the plan and the purge disagree")
		batch.Outcomes = append(batch.Outcomes, outcome)
	}
	return batch
}

// Run takes a request to its end, which must need one batch.
func (d *Driver) Run(where string, options table.Options) table.Verification {
	d.t.Helper()
	request := d.Request(where, options)
	_, err := d.Check(d.t.Context(), request)
	require.NoError(d.t, err)
	batch := d.Stage(request)
	require.NoError(d.t, d.Settle(d.t.Context(), batch))
	require.Empty(d.t, d.Plan(request).Units)
	verification, err := d.Finish(d.t.Context(), request, batch.Outcomes)
	require.NoError(d.t, err)
	require.Empty(d.t, d.Plan(request).Units)
	return verification
}

// Counts gives each stage's count by its name.
func Counts(verification table.Verification) map[string]int64 {
	counts := map[string]int64{}
	for _, stage := range verification.Stages {
		counts[stage.Name] = stage.Count
	}
	return counts
}

// Incomplete gives the kinds of the copies that make a request incomplete.
func Incomplete(verification table.Verification) []string {
	var kinds []string
	for _, remaining := range verification.Remaining {
		if remaining.Incomplete {
			kinds = append(kinds, remaining.Kind)
		}
	}
	return kinds
}
