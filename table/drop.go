package table

import (
	"context"
	"errors"
	"time"
)

// Dropper drops lake tables. A drop goes:
//
//	PlanDrop         changes nothing, so it is also the dry run. Store the plan before going on
//	RemovePointer    from here on the table is gone, and a REST caller is answered 204
//	PurgeFiles       only if the plan has Purge set; repeat it with the same plan to resume
type Dropper interface {
	// PlanDrop takes a canonical name. It returns ErrNotFound, or a *Refusal such as that of a table that is only a
	// folder and so cannot be dropped without purge.
	PlanDrop(ctx context.Context, name string, purge bool) (DropPlan, error)
	// RemovePointer returns ErrStale, having changed nothing, if the table has changed since the plan or another has
	// taken its name. It is no error if the table is already gone.
	RemovePointer(ctx context.Context, plan DropPlan) error
	// PurgeFiles deletes the plan's files until ctx ends, and logs one closing line. It returns an error unless every
	// file is gone. Cancel ctx with the cause ErrShutdown when the process stops.
	PurgeFiles(ctx context.Context, plan DropPlan, requestID string) (DropResult, error)
}

// ErrShutdown is the cause with which a purge's context is cancelled when the process stops.
var ErrShutdown = errors.New("shutting down")

// DropPlanFormat is the version of DropPlan's JSON.
const DropPlanFormat = 1

// DropPlan is all that a drop will do. It is stored as JSON, and outlives the metadata that it was made from.
type DropPlan struct {
	Format int    `json:"format"`
	Table  string `json:"table"`
	Purge  bool   `json:"purge"`
	View   bool   `json:"view,omitempty"`
	// HasPointer is false for a table that is only a folder.
	HasPointer bool   `json:"hasPointer"`
	Location   string `json:"location"`
	// MetadataLocation is the current metadata file. After a drop without purge, the table can be registered from it.
	MetadataLocation string `json:"metadataLocation"`
	// Identity tells the table from a later one of the same name.
	Identity string `json:"identity,omitempty"`
	// Files and Bytes are what will be deleted.
	Files   int        `json:"files"`
	Bytes   int64      `json:"bytes"`
	Skipped []DropSkip `json:"skipped,omitempty"`
	// Steps name every file by its key, which may spell out partition values: leave them out of replies and logs.
	Steps []DropStep `json:"steps,omitempty"`
}

// DropStep is files that may be deleted in any order, once all those of the steps before are gone.
type DropStep struct {
	Kind  string     `json:"kind"`
	Files []DropFile `json:"files"`
}

// DropFile is a file strictly under the table's location.
type DropFile struct {
	// Key is the path below the location.
	Key   string `json:"key"`
	Bytes int64  `json:"bytes"`
	// Version guards against deleting a later table's file of the same name.
	Version string `json:"version"`
}

// DropSkip is the files that the metadata names and that stay, for one reason.
type DropSkip struct {
	Reason string `json:"reason"`
	Files  int    `json:"files"`
	// Examples name the first few, without their folders.
	Examples []string `json:"examples"`
}

// The reasons for which a drop leaves a file.
const (
	DropOutside  = "outside the table's location"
	DropGCOff    = "gc.enabled is false"
	DropForeign  = "the table was registered from outside the catalog's warehouse"
	DropSymlinks = "a symbolic link, or behind one"
)

// DropResult is what one call to PurgeFiles did.
type DropResult struct {
	// Deleted counts the files that were already gone too.
	Deleted int `json:"deleted"`
	Failed  int `json:"failed"`
	// Left were not tried, because the call ended or an earlier step had failures.
	Left    int           `json:"left"`
	Bytes   int64         `json:"bytes"`
	Elapsed time.Duration `json:"elapsed"`
}
