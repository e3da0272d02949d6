package wiring

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/cmd/internal/catalogs"
	"github.com/segpurge/segpurge/lake/places"
	"github.com/segpurge/segpurge/table"
)

// Dropping are the flags of whatever runs a drop.
type Dropping struct {
	PurgeTimeout time.Duration `group:"Lake tables" default:"10m" help:"How long a drop may spend deleting files before it stops, to be resumed; 0s for no bound."`
}

// Validate is called by the parser.
func (d *Dropping) Validate() error {
	if d.PurgeTimeout < 0 {
		return table.Refuse(RuleUsage, "--purge-timeout may not be negative")
	}
	return nil
}

// VectorCacheDir is the folder that holds a minion's dv-puffin-cache.
func (p *Places) VectorCacheDir() string {
	cache, _ := os.UserCacheDir() // Without a home there is none.
	return cmp.Or(p.CacheDir, filepath.Join(cmp.Or(cache, os.TempDir()), "segpurge"))
}

// OpenLakes reaches, one by one, the lake tables of the catalog that Open gave, and those registered under the roots.
func (p *Places) OpenLakes(catalog *catalogs.Catalog, roots []string, log *zap.Logger) *places.Lakes {
	lakes := &places.Lakes{Roots: roots, Iceberg: p.icebergOptions(), Delta: p.deltaOptions(), Log: log}
	for _, given := range slices.Concat(p.Iceberg, p.Delta) {
		_, location := splitLabel(given, "")
		lakes.Given = append(lakes.Given, location)
	}
	// The lake members come last, in the order of their flags.
	members := catalog.Members()[len(catalog.Members())-len(lakes.Given):]
	lakes.Locate = func(ctx context.Context, name string) (places.Place, error) {
		member, own, err := catalog.Locate(ctx, name)
		if err != nil {
			return places.Place{}, err
		}
		place := places.Place{Kind: member.Kind, Name: own}
		if i := slices.Index(members, member); i >= 0 {
			place.Location = lakes.Given[i]
		}
		return place, nil
	}
	return lakes
}
