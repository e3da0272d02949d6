// Package delta purges rows from Delta Lake tables, with the data file as the unit of work.
//
// Minions find the rows and stage a deletion vector or a rewritten file for each data file. Settle publishes a batch in
// one commit, which is created only if its version is absent. The protocol is never upgraded. With Options.Erase,
// Finish deletes the old files that held the rows and cleans the log, as far as the retention allows.
package delta

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// DefaultOrphanAge is the default of Options.OrphanAge.
const DefaultOrphanAge = 72 * time.Hour

// Options configure a Catalog.
type Options struct {
	Storage segstore.Options
	// Name is the table's name. The default is that of its folder.
	Name string
	// OrphanAge is how old a file that the log never named must be before an erasure deletes it, as a younger one may
	// be part of a commit to come.
	OrphanAge time.Duration
}

// Catalog holds the one table at a location.
type Catalog struct{ table *Table }

// Table is a Delta table. It is safe for concurrent use.
type Table struct {
	name      string
	store     *storage
	orphanAge time.Duration
	matcher   lake.Matcher
	// newest is the last head that was loaded. loading keeps goroutines from each replaying the same commits.
	newest  atomic.Pointer[snapshot]
	loading sync.Mutex
}

// Open takes a folder or s3://bucket/prefix. It touches neither disk nor network.
func Open(ctx context.Context, location string, options Options) (*Catalog, error) {
	store, err := segstore.Open(ctx, location, options.Storage)
	if err != nil {
		return nil, err
	}
	catalog := New(store, options)
	if scheme, _, _ := strings.Cut(location, "://"); catalog.table.store.scheme != "" {
		catalog.table.store.scheme = strings.ToLower(scheme)
	}
	return catalog, nil
}

// New takes the store whose root is the table's folder.
func New(store segstore.Store, options Options) *Catalog {
	files := &storage{Store: store, options: options.Storage}
	if strings.HasPrefix(store.Location(""), "s3://") {
		files.scheme = "s3"
	}
	return &Catalog{table: &Table{
		name: cmp.Or(options.Name, path.Base(store.Location(""))), store: files,
		orphanAge: cmp.Or(options.OrphanAge, DefaultOrphanAge),
	}}
}

// Tables names the table.
func (c *Catalog) Tables(context.Context) ([]string, error) { return []string{c.table.name}, nil }

// Resolve takes the table's name, or none.
func (c *Catalog) Resolve(ctx context.Context, name string) ([]string, error) {
	if err := c.check(cmp.Or(name, c.table.name)); err != nil {
		return nil, err
	}
	if _, err := c.table.store.listLog(ctx); err != nil {
		return nil, err
	}
	return c.Tables(ctx)
}

// Open returns the table.
func (c *Catalog) Open(_ context.Context, name string) (table.Table, error) {
	if err := c.check(name); err != nil {
		return nil, err
	}
	return c.table, nil
}

func (c *Catalog) check(name string) error {
	if name != c.table.name {
		return fmt.Errorf("%w: the Delta table at %s is named %s", table.ErrNotFound, c.table.store.Location(""), c.table.name)
	}
	return nil
}
