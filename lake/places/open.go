package places

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/drop"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/dvcache"
	"github.com/segpurge/segpurge/lake/iceberg/dvindex"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// Open opens a table with the registration's credentials.
func (l *Lakes) Open(ctx context.Context, r table.Registration) (table.Lake, error) {
	place, err := l.placeOf(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Location != "" && place.Name == "" {
		place.Name = path.Base(place.Location)
	}
	if place.Kind == table.Delta {
		return l.openDelta(ctx, place, r)
	}
	return l.openIceberg(ctx, place, r)
}

func withKeys(options segstore.Options, c table.Credentials) segstore.Options {
	if c.AccessKey != "" {
		options.AccessKey, options.SecretKey, options.SessionToken = c.AccessKey, c.SecretKey, c.SessionToken
	}
	return options
}

// opened is what both formats share.
type opened struct {
	table   table.Table
	dropper table.Dropper
	name    string
	// cache is nil unless vectors are cached.
	cache *dvcache.Cache
}

func (o *opened) Table() table.Table { return o.table }

func (o *opened) Dropper() (table.Dropper, string) { return o.dropper, o.name }

func (o *opened) Readiness(snapshot string, index func() ([]byte, error)) (table.Readiness, error) {
	if o.cache == nil {
		return table.Readiness{}, table.ErrNoVectorIndex
	}
	return o.cache.Readiness(snapshot, index)
}

func (o *opened) Retain(snapshots []string) error {
	if o.cache == nil {
		return nil
	}
	return o.cache.Retain(snapshots)
}

type deltaLake struct {
	opened
	catalog *delta.Catalog
}

func (l *Lakes) openDelta(ctx context.Context, place Place, r table.Registration) (table.Lake, error) {
	options := l.Delta
	options.Name, options.Storage = place.Name, withKeys(options.Storage, r.Credentials)
	catalog, err := delta.Open(ctx, place.Location, options)
	if err != nil {
		return nil, err
	}
	target, err := catalog.Open(ctx, place.Name)
	return &deltaLake{opened{table: target, dropper: drop.New(catalog, l.Log), name: place.Name}, catalog}, err
}

func (d *deltaLake) Lineage(ctx context.Context, most int) ([]string, error) {
	return d.catalog.Versions(ctx, most)
}

func (d *deltaLake) IndexVectors(context.Context, string) ([]byte, error) {
	return nil, table.ErrNoVectorIndex
}

func (d *deltaLake) Close() error { return nil }

type icebergLake struct {
	opened
	catalog *iceberg.Catalog
}

func (l *Lakes) openIceberg(ctx context.Context, place Place, r table.Registration) (table.Lake, error) {
	options, lake := l.Iceberg, &icebergLake{}
	options.Storage = withKeys(options.Storage, r.Credentials)
	if c := r.Credentials; c.Token != "" || c.OAuthClient != "" {
		options.Token, options.Credential = c.Token, c.OAuthClient
	}
	if r.Vectors && l.CacheDir != "" {
		lake.cache = dvcache.New(dvcache.Config{
			Folder: filepath.Join(l.CacheDir, CacheFolder, dvcache.NameOf(r.Table)), Retry: r.CacheRetry, MaxBytes: r.CacheBytes,
			Read: func(ctx context.Context, location string, use func(segstore.File) error) error {
				return lake.catalog.ReadFile(ctx, location, use)
			},
		})
		options.Vectors = lake.cache
	}
	var err error
	if lake.catalog, err = iceberg.Open(ctx, place.Location, options); err != nil {
		return nil, err
	}
	lake.table, lake.dropper, lake.name = lake.catalog.Table(place.Name), drop.New(lake.catalog, l.Log), place.Name
	return lake, nil
}

func (i *icebergLake) Lineage(ctx context.Context, most int) ([]string, error) {
	snapshots, err := i.catalog.Table(i.name).Snapshots(ctx)
	parents, next := map[string]string{}, ""
	for _, s := range snapshots {
		if parents[s.ID] = s.Parent; s.Current {
			next = s.ID
		}
	}
	var lineage []string
	for len(lineage) < min(most, len(snapshots)) {
		parent, exists := parents[next]
		if !exists {
			break
		}
		lineage, next = append(lineage, next), parent
	}
	slices.Reverse(lineage)
	return lineage, err
}

func (i *icebergLake) IndexVectors(ctx context.Context, snapshot string) ([]byte, error) {
	vectors, err := i.catalog.Table(i.name).Vectors(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return dvindex.Build(snapshot, vectors)
}

func (i *icebergLake) Close() error {
	if i.cache != nil {
		i.cache.Close()
	}
	return i.catalog.Close()
}
