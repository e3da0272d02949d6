package table

import (
	"context"
	"time"
)

// Job is one unit, and every request that has matches in it.
type Job struct {
	Unit    string
	Version string
	// Work is in the order in which the requests came.
	Work []Work
	// BeforeWrite must be called with the outcome to come, right before a write that changes the table. If it fails,
	// nothing may be written. It is how a cancel stops a write, and how rows are counted when a reply is lost.
	BeforeWrite func(ctx context.Context, announced Outcome) error
}

// Work is one request's share of a job.
type Work struct {
	Request Request
	// Detail is Unit.Detail from that request's listing.
	Detail []byte
}

// Outcome is what a purge did to a unit. It is stored as JSON.
type Outcome struct {
	Unit string `json:"unit"`
	// Action is empty if the unit held nothing to purge after all, and was left alone.
	Action     Action `json:"action,omitempty"`
	OldVersion string `json:"oldVersion"`
	// NewVersion is what listings will report for the unit. It is empty if unknown, or if the unit is gone.
	NewVersion string `json:"newVersion,omitempty"`
	OldCRC     string `json:"oldCrc,omitempty"`
	NewCRC     string `json:"newCrc,omitempty"`
	// Rows has a count for each of Job.Work. A row that several requests match counts for the first alone.
	// In a call to Finish it has one element, that request's.
	Rows []int64 `json:"rows"`
	// Staged says that the table does not change until Settle commits this outcome.
	Staged       bool  `json:"staged,omitempty"`
	BytesRead    int64 `json:"bytesRead,omitempty"`
	BytesWritten int64 `json:"bytesWritten,omitempty"`
	// Timings has the time spent in each stage: download, filter, rewrite, upload.
	Timings map[string]time.Duration `json:"timings,omitempty"`
	// Remaining are the copies that this write left behind.
	Remaining []Copy `json:"remaining,omitempty"`
	// Detail is passed to Landed, Settle and Finish. It is removed with the predicate.
	Detail []byte `json:"detail,omitempty"`
}

// Batch is the outcomes of one round of jobs.
type Batch struct {
	// ID is unique, and the same each time that the batch is settled. It may be written into a commit summary.
	ID string
	// Outcomes include those with no action.
	Outcomes []Outcome
	// Discarded are staged outcomes that will never be committed: a cancelled request's, or a job's second run.
	// Settle removes the files that they staged, but none that Outcomes names too.
	Discarded []Outcome
}

// Verification is a table's part of a receipt.
type Verification struct {
	Replicas []Replica `json:"replicas,omitempty"`
	Stages   []Stage   `json:"stages,omitempty"`
	// Remaining are the copies known to remain, beyond those in the outcomes.
	Remaining []Copy `json:"remaining,omitempty"`
	// Notes say what was and was not checked, such as that no cluster was consulted.
	Notes []string `json:"notes,omitempty"`
}

// Replica is one server's copy of a segment.
type Replica struct {
	Unit      string `json:"segment"`
	Server    string `json:"server"`
	CRC       string `json:"crc,omitempty"`
	Confirmed bool   `json:"confirmed"`
}

// Stage is one step from hidden to gone on a lake table: hidden, rewritten, expired or deleted.
type Stage struct {
	Name string `json:"name"`
	// Count is in the stage's own unit, which Unit names: rows, files or snapshots.
	Count int64    `json:"count"`
	Unit  string   `json:"unit"`
	Items []string `json:"items,omitempty"`
}

// Copy is a place where purged rows still exist.
type Copy struct {
	// Kind is a short phrase, such as "object version" or "source stream".
	Kind     string `json:"kind"`
	Location string `json:"location"`
	// Goes says when or how the copy goes.
	Goes string `json:"goes"`
	// Incomplete says that the user asked for this copy to go too, so the request ends as incomplete.
	Incomplete bool `json:"incomplete,omitempty"`
}
