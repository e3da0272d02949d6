// Package receipt is the record of a purge that a privacy officer files. It holds no literal and no key.
package receipt

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/segpurge/segpurge/table"
)

// Version is the format that this release writes.
const Version = 1

// Result is how a request ended.
type Result string

// The results. Only Done says that no matching row is left.
const (
	Done       Result = "done"
	Incomplete Result = "incomplete"
	Cancelled  Result = "cancelled"
)

// Receipt is the record of one request, over all of its tables.
type Receipt struct {
	Version int    `json:"version"`
	Task    string `json:"task"`
	// ID tells apart two tasks that had the same name.
	ID          string    `json:"id"`
	Result      Result    `json:"result"`
	RequestedBy string    `json:"requestedBy"`
	RequestedAt time.Time `json:"requestedAt"`
	FinishedAt  time.Time `json:"finishedAt"`
	RowsPurged  int64     `json:"rowsPurged"`
	Erase       bool      `json:"erase"`
	Digest      Digest    `json:"requestDigest"`
	Tables      []Table   `json:"tables"`
	Warnings    []string  `json:"warnings,omitempty"`
}

// Table is what the request did to one table.
type Table struct {
	Name string     `json:"table"`
	Kind table.Kind `json:"kind"`
	// Shape is the predicate with its literals removed.
	Shape      string `json:"predicateShape"`
	RowsPurged int64  `json:"rowsPurged"`
	// FinalCount is the rows that still matched at the end. It is null if the request ended without counting them.
	FinalCount *int64    `json:"finalCount"`
	Error      string    `json:"error,omitempty"`
	Segments   []Segment `json:"segments"`
	table.Verification
}

// Segment is one change to a segment or data file.
type Segment struct {
	Name   string       `json:"segment"`
	Action table.Action `json:"action"`
	Rows   int64        `json:"rows"`
	OldCRC string       `json:"oldCrc,omitempty"`
	NewCRC string       `json:"newCrc,omitempty"`
}

// Parse reads a stored receipt.
func Parse(data []byte) (*Receipt, error) {
	var r Receipt
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("read receipt: %w", err)
	}
	if r.Version != Version {
		return nil, fmt.Errorf("the receipt has format version %d, and this release reads %d", r.Version, Version)
	}
	return &r, nil
}
