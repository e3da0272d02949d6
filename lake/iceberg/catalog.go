// Package iceberg purges rows from Apache Iceberg tables, in a folder of the Hadoop layout or behind a REST catalog.
//
// The unit of work is the data file. Purge finds its positions, and for an erasure writes its successor, but changes
// nothing that a reader sees: Settle publishes a whole batch in one commit. Finish then takes an erasure from the
// current snapshot to the table's history.
//
// The iceberg-go library gives schemas, partition transforms and manifests. Its own deletes, transactions, expiry and
// purge are never linked, as they lose rows or bring them back. Files are reached only through segstore.
//
// A path can hold partition values, so errors and receipts name a file as lake.FileName does.
package iceberg

import (
	"cmp"
	"context"
	"time"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// DefaultOrphanAge is the default of Options.OrphanAge, and of Iceberg's own removal of orphans.
const DefaultOrphanAge = 72 * time.Hour

// Options configure a Catalog. All may be left out.
type Options struct {
	// Storage says how to reach S3.
	Storage segstore.Options
	// Token is a REST catalog's bearer token.
	Token string
	// Credential is an OAuth2 client's "id:secret". It is exchanged at AuthURL, by default the catalog's, for Scope.
	Credential, AuthURL, Scope string
	// Warehouse chooses among a REST catalog's warehouses.
	Warehouse string
	// SigningName, such as glue or s3tables, turns on AWS signatures for a REST catalog, in SigningRegion.
	SigningName, SigningRegion string
	// OrphanAge is how old a file that no snapshot names must be before an erasure deletes it. A younger one may
	// belong to a write that is still going on.
	OrphanAge time.Duration
	// Vectors, if set, is asked for each deletion vector before its Puffin file is opened.
	Vectors VectorCache
}

// pointers keeps, for each table, which metadata is current.
type pointers interface {
	names(ctx context.Context) ([]string, error)
	// canonical gives the spelling of a name, without looking for the table.
	canonical(ctx context.Context, name string) (string, error)
	load(ctx context.Context, name string) (*version, error)
	// commit makes the change if its requirements hold. An error that is neither table.ErrStale nor a *rejection
	// leaves open whether it did.
	commit(ctx context.Context, name string, base *version, change metadata.Change) error
	close() error
}

// Catalog is the tables in one folder or REST catalog. It is safe for concurrent use.
type Catalog struct {
	options  Options
	storage  *storage
	pointers pointers
	matcher  lake.Matcher
	// What follows is derived from files that never change.
	snapshots cache[*snapshot]
	manifests cache[*manifest]
	positions cache[*positionFile]
	keys      cache[*keySet]
}

var (
	_ table.Catalog  = (*Catalog)(nil)
	_ lake.Droppable = (*Catalog)(nil)
)

// Open returns the catalog at an http or https URL, or in a folder or S3 prefix. A folder is either one table, or a
// warehouse in which the table ns.name lies at ns/name. Open touches neither disk nor network.
func Open(ctx context.Context, location string, options Options) (*Catalog, error) {
	options.OrphanAge = cmp.Or(options.OrphanAge, DefaultOrphanAge)
	c := &Catalog{options: options, storage: &storage{options: options.Storage}}
	var err error
	if IsREST(location) {
		c.pointers, err = newRESTCatalog(ctx, location, options)
	} else {
		c.pointers, err = newFolderCatalog(ctx, location, c.storage)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close releases the connections to a REST catalog.
func (c *Catalog) Close() error { return c.pointers.close() }

// Tables names every table.
func (c *Catalog) Tables(ctx context.Context) ([]string, error) { return c.pointers.names(ctx) }

// Resolve checks that a table or view exists. In a folder that is itself a table, the empty name means that table.
func (c *Catalog) Resolve(ctx context.Context, name string) ([]string, error) {
	name, err := c.pointers.canonical(ctx, name)
	if err == nil {
		_, err = c.Inventory(ctx, name, false)
	}
	if err != nil {
		return nil, err
	}
	return []string{name}, nil
}

// Open returns a *Table. It reads nothing.
func (c *Catalog) Open(_ context.Context, name string) (table.Table, error) {
	return c.Table(name), nil
}

// Table is Open with the concrete type.
func (c *Catalog) Table(name string) *Table { return &Table{catalog: c, name: name} }
