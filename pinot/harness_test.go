package pinot_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// watchedStore counts reads, and lets a test step in.
type watchedStore struct {
	segstore.Store
	gets      atomic.Int64
	beforeGet func(key string)
	wrapBody  func(io.ReadCloser) io.ReadCloser
	replace   func(forward func() (segstore.Object, error)) (segstore.Object, error)
}

func (w *watchedStore) Get(ctx context.Context, key string) (io.ReadCloser, segstore.Object, error) {
	if w.gets.Add(1); w.beforeGet != nil {
		w.beforeGet(key)
	}
	body, object, err := w.Store.Get(ctx, key)
	if err == nil && w.wrapBody != nil {
		body = w.wrapBody(body)
	}
	return body, object, err
}

func (w *watchedStore) Replace(ctx context.Context, key, version string, body io.Reader) (segstore.Object, error) {
	forward := func() (segstore.Object, error) { return w.Store.Replace(ctx, key, version, body) }
	if w.replace != nil {
		return w.replace(forward)
	}
	return forward()
}

// world is one table in a folder of its own.
type world struct {
	testing.TB
	name, dir, tables string
	store             *watchedStore
}

func newWorld(t testing.TB, name, dir, tables string) *world {
	store, err := segstore.Open(t.Context(), dir, segstore.Options{})
	require.NoError(t, err)
	return &world{TB: t, name: name, dir: dir, tables: tables, store: &watchedStore{Store: store}}
}

func fixtureWorld(t testing.TB, name string) *world {
	dir, tables := fixture.PinotTable(t, name)
	return newWorld(t, name, dir, tables)
}

func (w *world) path(file string) string { return filepath.Join(w.dir, w.name, file) }

func (w *world) write(file string, data []byte) {
	require.NoError(w, os.MkdirAll(filepath.Dir(w.path(file)), 0o700))
	require.NoError(w, os.WriteFile(w.path(file), data, 0o600))
}

// reads is the number of files read since the last call.
func (w *world) reads() int { return int(w.store.gets.Swap(0)) }

// catalog stands for a new process.
func (w *world) catalog(options pinot.StoreOptions) *pinot.Catalog {
	catalog, err := pinot.OpenStore(w.store, options)
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, catalog.Close()) })
	return catalog
}

func (w *world) openWith(options pinot.StoreOptions) pinottest.Driver {
	return pinottest.Open(w, w.catalog(options), w.name)
}

func (w *world) open() pinottest.Driver { return w.openWith(pinot.StoreOptions{TablesDir: w.tables}) }

func (w *world) openBare() pinottest.Driver { return w.openWith(pinot.StoreOptions{AppendOnly: true}) }

func unitNames(listing table.Listing) (names []string) {
	for _, unit := range listing.Units {
		names = append(names, unit.Name)
	}
	return names
}
