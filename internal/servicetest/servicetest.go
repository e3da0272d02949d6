// Package servicetest starts what the tests of the scheduler, the API and the console stand on.
package servicetest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// PinotStore opens a deep store in a folder until the test ends.
func PinotStore(t testing.TB, storeDir, tablesDir string) table.Catalog {
	t.Helper()
	store, err := segstore.Open(t.Context(), storeDir, segstore.Options{})
	require.NoError(t, err)
	catalog, err := pinot.OpenStore(store, pinot.StoreOptions{TablesDir: tablesDir})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	return catalog
}

// Background runs a service until the test ends or the returned function is called.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}
