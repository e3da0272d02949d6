// Package places is the table.Lakes of a process: it opens one Iceberg or Delta table at a time, and only in the
// places and under the roots that the operator gave.
package places

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/dvcache"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// CacheFolder is the folder, under Lakes.CacheDir, in which each table's Puffin files are kept.
const CacheFolder = "dv-puffin-cache"

const ruleLocation = "lake-location"

var fitName = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// Place is where one table is.
type Place struct {
	Kind table.Kind
	// Location is a folder, a warehouse or a REST catalog, and Name the table's name there.
	Location, Name string
}

// Lakes is a table.Lakes. Locate and Log are required.
type Lakes struct {
	// Locate finds a table of the process's own catalog, by its canonical name.
	Locate func(ctx context.Context, name string) (Place, error)
	// Given are the locations of that catalog.
	Given []string
	// Roots are the folders and S3 prefixes under which, and the REST catalogs in which, a table may be registered.
	Roots   []string
	Iceberg iceberg.Options
	Delta   delta.Options
	// CacheDir is empty in a process that caches no vectors.
	CacheDir string
	Log      *zap.Logger
}

// Admit checks a registration, and spells its location in one way.
func (l *Lakes) Admit(ctx context.Context, r table.Registration) (table.Registration, error) {
	place, err := l.placeOf(ctx, r)
	if err == nil && r.Location != "" {
		r.Location = place.Location
	}
	return r, err
}

func (l *Lakes) placeOf(ctx context.Context, r table.Registration) (place Place, err error) {
	if r.Location == "" {
		place, err = l.Locate(ctx, r.Table)
	} else {
		place, err = l.underRoot(ctx, r)
	}
	switch {
	case err != nil:
	case r.Location == "" && (r.CatalogTable != "" || r.Kind != "" && r.Kind != place.Kind):
		err = table.Refuse(ruleLocation, "%s is a table of the kind %s: without a location, leave out kind and catalogTable", r.Table, place.Kind)
	case place.Kind != table.Iceberg && place.Kind != table.Delta:
		err = table.Refuse("not-a-lake-table", "only Iceberg and Delta tables can be dropped or registered, and the kind of %s is %q", r.Table, place.Kind)
	case r.Vectors && place.Kind != table.Iceberg:
		err = table.Refuse("lake-setting", "enableDeletionVectors is for Iceberg: a Delta table's vectors are applied without it, and enableSnapshotConsistency pins its reads")
	}
	return place, err
}

// underRoot quotes no location, as a URL may hold a secret.
func (l *Lakes) underRoot(ctx context.Context, r table.Registration) (Place, error) {
	location := l.spelling(ctx, r.Location)
	holds := func(root string) bool {
		root = l.spelling(ctx, root)
		return root != "" && (location == root || !iceberg.IsREST(root) && strings.HasPrefix(location, strings.TrimSuffix(root, "/")+"/"))
	}
	var why string
	switch {
	case !fitName.MatchString(r.Table):
		why = "a registered table's name has at most 128 letters, digits, dots, dashes and underscores"
	case !filepath.IsAbs(r.Location) && !strings.Contains(r.Location, ":/"):
		why = "the location must be an absolute path or a URL"
	case slices.ContainsFunc(l.Given, holds):
		// Under two names, a drop could run beside a purge.
		why = "the location is in one of this process's own places: register the table by its name there, without a location"
	case !slices.ContainsFunc(l.Roots, holds):
		why = "the location is not under a --lake-root of this process"
	case iceberg.IsREST(location) && (r.Kind != table.Iceberg || r.CatalogTable == ""):
		why = "a REST catalog needs the kind iceberg and a catalogTable, such as db.events"
	case !iceberg.IsREST(location) && r.CatalogTable != "":
		why = "catalogTable is for a REST catalog: any other location is the table's own folder"
	default:
		return Place{r.Kind, location, r.CatalogTable}, nil
	}
	return Place{}, table.Refuse(ruleLocation, "%s", why)
}

// spelling resolves dots and symbolic links. It is empty for what is no location.
func (l *Lakes) spelling(ctx context.Context, location string) string {
	if iceberg.IsREST(location) {
		return iceberg.RESTRoot(location)
	}
	store, err := segstore.Open(ctx, location, l.Iceberg.Storage)
	if err != nil {
		return ""
	}
	if location = store.Location(""); !filepath.IsAbs(location) {
		return strings.TrimRight(location, "/")
	}
	return resolved(location)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// Evict removes the cache of every other table.
func (l *Lakes) Evict(keep []string) error {
	if l.CacheDir == "" {
		return nil
	}
	kept := map[string]bool{}
	for _, name := range keep {
		kept[dvcache.NameOf(name)] = true
	}
	return dvcache.RemoveAllBut(filepath.Join(l.CacheDir, CacheFolder), func(name string) bool { return kept[name] })
}
