package tasks

import "github.com/segpurge/segpurge/table"

// Plan is what a request would cost, in the shape of StarTree's dry run with more fields.
type Plan struct {
	Mode string `json:"mode"`
	// Table joins the canonical names with commas.
	Table   string  `json:"table"`
	Summary Summary `json:"summary"`
	// Notes say how the predicate is read, and which indexes servers will rebuild.
	Notes   []string    `json:"notes"`
	Skipped []SkipGroup `json:"skippedSegments"`
	Tables  []TablePlan `json:"tables"`
	// The rest is given only in a verbose plan.
	Segments []PlannedSegment `json:"segments,omitempty"`
	KeyFiles []string         `json:"inputFilesProcessing,omitempty"`
	Timeline []TimelineEntry  `json:"timeline,omitempty"`
}

// Summary is a plan's figures, over all of its tables.
type Summary struct {
	MatchingRows int64 `json:"matchingRows"`
	TotalRows    int64 `json:"totalRows"`
	// PurgeCount is the segments to rewrite, and DeleteCount those that match whole.
	PurgeCount    int     `json:"purgeCount"`
	DeleteCount   int     `json:"deleteCount"`
	TotalSegments int     `json:"totalSegments"`
	PurgePercent  float64 `json:"purgePercent"`
	DeletePercent float64 `json:"deletePercent"`
	// PurgeTaskCount is the subtasks that rewrite, and TotalTaskCount all of them.
	PurgeTaskCount int `json:"purgeTaskCount"`
	TotalTaskCount int `json:"totalTaskCount"`
	// Batches is how many rounds of at most BatchSize subtasks it takes.
	Batches   int `json:"totalIterationRequired"`
	BatchSize int `json:"maxSubtasksPerIteration"`
	// BytesToMove is the segments to download, plus as much again for those that are uploaded.
	BytesToMove      int64   `json:"bytesToMove"`
	EstimatedSeconds float64 `json:"estimatedSeconds"`
	EstimateBasis    string  `json:"estimateBasis"`
	// Warnings never block. Each is "[CODE] text".
	Warnings []string `json:"warnings"`
}

// TablePlan is one table's part of a plan.
type TablePlan struct {
	Table        string     `json:"table"`
	Kind         table.Kind `json:"kind"`
	Shape        string     `json:"predicateShape"`
	Snapshot     string     `json:"snapshot,omitempty"`
	MatchingRows int64      `json:"matchingRows"`
	Segments     int        `json:"touchedSegments"`
	// Span holds the times of the matches.
	Span table.Span `json:"matchSpan,omitzero"`
}

// PlannedSegment is one subtask to come.
type PlannedSegment struct {
	// Action is DELETE or PURGE.
	Action  string `json:"action"`
	Segment string `json:"segment"`
	Reason  string `json:"reason"`
	Table   string `json:"table"`
	Rows    int64  `json:"matchingRows"`
	Bytes   int64  `json:"bytes"`
}

// SkipGroup is the segments that are passed over for one reason.
type SkipGroup struct {
	Reason table.SkipReason `json:"reason"`
	Count  int              `json:"count"`
	// Segments names them, in a verbose plan.
	Segments []string `json:"segments,omitempty"`
}

// TimelineEntry places one of the table's segments in time.
type TimelineEntry struct {
	Table   string `json:"table"`
	Segment string `json:"segment"`
	table.Span
	Touched bool `json:"touched"`
}
