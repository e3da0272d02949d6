// Package cluster meets the table contract for a live Pinot cluster, through its public HTTP routes alone.
//
// A listing asks a broker which segments match. A purge downloads one segment, rewrites it, and uploads it on condition
// that it is unchanged. Settle and Finish read the CRC that each server is serving, and wait out whatever could bring
// the rows back. Only List and Finish call a broker, so a minion needs no access to one.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// The defaults of Options.
const (
	DefaultMaxRefreshes = 4
	DefaultRefreshWait  = 30 * time.Second
)

// The sizes of what a catalog remembers. Forgetting costs time, and never changes a result.
const (
	rememberedFiles = 200_000
	rememberedOther = 4096
)

// Options say how to reach a cluster and how hard to press it.
type Options struct {
	Connection pinotapi.Config
	// Storage reaches the segments whose download URL is on S3.
	Storage segstore.Options
	// MaxRefreshes bounds the segments of a table that are being replaced at once, and those being reloaded.
	MaxRefreshes int
	// RefreshWait is how long a server may take to load a new file before the segment is reloaded.
	RefreshWait time.Duration
}

// Catalog is the tables of one cluster.
type Catalog struct {
	options Options
	client  *pinotapi.Client

	buckets       *lru.Cache[string, segstore.Reader]
	findings      *lru.Cache[findingKey, finding]
	repairs       *lru.Cache[fileKey, repair]
	moments       *lru.Cache[momentKey, []string]
	silentServers *lru.Cache[string, time.Time]
}

var _ table.Catalog = (*Catalog)(nil)

// New checks the options. It makes no call.
func New(options Options) (*Catalog, error) {
	if options.MaxRefreshes < 0 || options.RefreshWait < 0 {
		return nil, errors.New("the bound on refreshes and the wait for one cannot be negative")
	}
	options.MaxRefreshes = cmp.Or(options.MaxRefreshes, DefaultMaxRefreshes)
	options.RefreshWait = cmp.Or(options.RefreshWait, DefaultRefreshWait)
	client, err := pinotapi.New(options.Connection)
	if err != nil {
		return nil, err
	}
	return &Catalog{
		options: options, client: client,
		buckets:       newCache[string, segstore.Reader](rememberedOther),
		findings:      newCache[findingKey, finding](rememberedFiles),
		repairs:       newCache[fileKey, repair](rememberedFiles),
		moments:       newCache[momentKey, []string](rememberedOther),
		silentServers: newCache[string, time.Time](rememberedOther),
	}, nil
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only for a size below 1.
	return cache
}

// Close drops the idle connections.
func (c *Catalog) Close() error {
	c.client.Close()
	return nil
}

// Tables names the tables of the configured database, each half of a hybrid table on its own.
func (c *Catalog) Tables(ctx context.Context) ([]string, error) {
	tables, err := c.client.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the cluster's tables: %w", err)
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.String()
	}
	slices.Sort(names)
	return names, nil
}

// Resolve puts a hybrid table's REALTIME half first, because rows move from it to the other.
func (c *Catalog) Resolve(ctx context.Context, name string) ([]string, error) {
	wanted, err := c.client.ParseTable(name)
	if err != nil {
		return nil, err
	}
	configs, err := c.client.TableConfigs(ctx, wanted.Raw)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, kind := range []pinotapi.Type{pinotapi.Realtime, pinotapi.Offline} {
		if configs[kind] != nil && cmp.Or(wanted.Type, kind) == kind {
			names = append(names, canonical(pinotapi.Table{Raw: wanted.Raw, Type: kind}, c.client))
		}
	}
	if names == nil {
		return nil, fmt.Errorf("%w: %s has no %s half", table.ErrNotFound, wanted.Raw, wanted.Type)
	}
	return names, nil
}

// canonical spells out the default database where the bare name would be read as another database's table.
func canonical(name pinotapi.Table, client *pinotapi.Client) string {
	if again, _ := client.ParseTable(name.String()); again != name {
		return "default." + name.String()
	}
	return name.String()
}

// Open makes no call.
func (c *Catalog) Open(_ context.Context, name string) (table.Table, error) {
	parsed, err := c.client.ParseTable(name)
	if err != nil {
		return nil, err
	}
	if parsed.Type == "" {
		return nil, fmt.Errorf("%w: %s ends in neither _OFFLINE nor _REALTIME", table.ErrNotFound, name)
	}
	return &Table{Catalog: c, name: parsed}, nil
}
