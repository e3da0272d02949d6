package table

import (
	"context"
	"errors"
	"time"
)

// ErrNoVectorIndex means that a snapshot's vectors cannot be loaded: they are not enabled for the table, or the
// snapshot's index is missing or unreadable.
var ErrNoVectorIndex = errors.New("no index of deletion vectors")

// Lakes reaches lake tables one by one, to drop them or as they were registered. It is safe for concurrent use.
type Lakes interface {
	// Admit returns a *Refusal unless the operator allows the registration, and otherwise its one spelling.
	Admit(ctx context.Context, registration Registration) (Registration, error)
	// Open reads nothing of the table, so it works on one that is half dropped. It refuses what Admit would.
	Open(ctx context.Context, registration Registration) (Lake, error)
	// Evict removes this process's cached vectors of every table but the named ones.
	Evict(keep []string) error
}

// Registration says where a lake table is, and how to read it.
type Registration struct {
	// Table is the canonical name. Without a Location, it is that of a table in the process's Catalog.
	Table string
	Kind  Kind
	// Location is the table's own folder, or a REST catalog in which it is named CatalogTable.
	Location, CatalogTable string
	// Credentials replace the process's own, where they are set.
	Credentials Credentials
	// Vectors has minions cache the deletion vectors. They are applied either way.
	Vectors bool
	// CacheRetry is the pause after a failed load, and CacheBytes bounds one snapshot's Puffin files.
	CacheRetry time.Duration
	CacheBytes int64
}

// Credentials open a REST catalog and S3.
type Credentials struct {
	Token, OAuthClient                 string
	AccessKey, SecretKey, SessionToken string
}

// Lake is one lake table.
type Lake interface {
	Table() Table
	// Dropper also gives the name that its PlanDrop takes.
	Dropper() (dropper Dropper, name string)
	// Lineage gives the newest snapshots that lead to the head and can still be read, oldest first.
	Lineage(ctx context.Context, most int) ([]string, error)
	// IndexVectors builds a snapshot's dv-index.parquet. It holds paths, which may spell out partition values.
	IndexVectors(ctx context.Context, snapshot string) ([]byte, error)
	// Readiness starts caching a snapshot's vectors in the background, unless that has begun, and says how far it is.
	// It calls index only to begin. It returns ErrNoVectorIndex if that is unreadable.
	Readiness(snapshot string, index func() ([]byte, error)) (Readiness, error)
	// Retain removes from the cache all that these snapshots do not need.
	Retain(snapshots []string) error
	// Close stops the loads. Calls that are under way on the table go on.
	Close() error
}

// Readiness is how far a minion has come with a snapshot's Puffin files.
type Readiness struct {
	Ready                   bool   `json:"ready"`
	Loaded                  int    `json:"loaded"`
	Total                   int    `json:"total"`
	InFlight                int    `json:"inFlight"`
	ConsecutiveLoadFailures int    `json:"consecutiveLoadFailures"`
	LastLoadError           string `json:"lastLoadError,omitempty"`
}
