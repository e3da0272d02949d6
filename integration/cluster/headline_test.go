//go:build integration

package cluster_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// load creates a table from a fixture, and pushes all of its segments.
func load(t *testing.T, admin *clustertest.Admin, definition clustertest.Definition, name string) pinotapi.Table {
	created := admin.Create(definition)
	files, err := os.ReadDir(fixture.Path(t, "pinot/store/"+name))
	require.NoError(t, err)
	for _, file := range files {
		admin.Push(created, clustertest.ReadArchive(t, "pinot/store/"+name+"/"+file.Name()))
	}
	return created
}

// save copies the controller's files of a table into a folder.
func save(t *testing.T, admin *clustertest.Admin, name pinotapi.Table) (dir string, paths []string) {
	dir = t.TempDir()
	for _, segment := range admin.Segments(name) {
		paths = append(paths, filepath.Join(dir, segment+".tar.gz"))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], admin.Download(name, segment), 0o600))
	}
	return dir, paths
}

// watch runs a dashboard's query until stop is called, which gives the first fault that it saw.
func watch(t *testing.T, admin *clustertest.Admin, name pinotapi.Table, where string, least, most int64) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	var group errgroup.Group
	group.Go(func() error {
		seen := map[int64]int{}
		for queries := 1; ctx.Err() == nil; queries++ {
			count, err := admin.TryCount(name, where)
			if err != nil || count < least || count > most {
				return fmt.Errorf("query %d counted %d, where %d to %d is right: %w", queries, count, least, most, err)
			}
			seen[count]++
			time.Sleep(50 * time.Millisecond)
		}
		t.Logf("the queries for %q saw these counts, so many times: %v", where, seen)
		if len(seen) < 2 && least != most {
			return fmt.Errorf("the queries did not overlap the purge: %v", seen)
		}
		return nil
	})
	return func() error {
		cancel()
		return group.Wait()
	}
}

func TestTheCommandPurgesATableWhileItIsQueried(t *testing.T) {
	programs.Run(t, 0, nil, "segpurge", "--help") // It is built before the queries begin.
	for _, c := range []struct {
		fixture, where, kept string
		total, matches       int64
		deleted              int
	}{
		// Two whole days go, and one carrier from each of the other 29.
		{"airlineStats", "Carrier = 'AA' OR DaysSinceEpoch BETWEEN 16072 AND 16073", "Carrier = 'UA' AND DaysSinceEpoch > 16073", 9746, 1660, 2},
		{"partitioned", "id < 100", "id >= 100", 600, 100, 0},
	} {
		t.Run(c.fixture, func(t *testing.T) {
			admin := clustertest.NewAdmin(t, target(t).Controller)
			definition := clustertest.Define(t, "pinot/tables/"+c.fixture)
			indexing := definition.Config["tableIndexConfig"].(map[string]any)
			if trees, has := indexing["starTreeIndexConfigs"].([]any); has {
				indexing["starTreeIndexConfigs"] = trees[:1] // The second needs AVGMV, which 0.11.0 servers lack.
			}
			name := load(t, admin, definition, c.fixture)
			admin.AwaitServing(name)
			require.Equal(t, []int64{c.total, c.matches}, []int64{admin.Count(name, ""), admin.Count(name, c.where)})
			kept, segments := admin.Count(name, c.kept), len(admin.Segments(name))
			require.Positive(t, kept)

			stopTotal := watch(t, admin, name, "", c.total-c.matches, c.total)
			stopKept := watch(t, admin, name, c.kept, kept, kept)
			output := programs.Run(t, 0, nil, "segpurge", "run", "--yes", "--json", "--force",
				"--controller", admin.URL, "--table", name.Raw, "--where", c.where)
			for range 4 { // At once, and on both replicas.
				require.Zero(t, admin.Count(name, c.where))
			}
			require.Equal(t, c.total-c.matches, admin.Count(name, ""))
			require.NoError(t, stopTotal())
			require.NoError(t, stopKept())

			filed, err := receipt.Parse([]byte(output))
			require.NoError(t, err)
			require.Equal(t, receipt.Done, filed.Result)
			require.Equal(t, c.matches, filed.RowsPurged)
			require.Len(t, filed.Tables[0].Replicas, 2*len(filed.Tables[0].Segments))
			require.Len(t, admin.Segments(name), segments-c.deleted)

			after, _ := save(t, admin, name)
			tables, store := fixture.Path(t, "pinot/tables/"+c.fixture), fixture.Path(t, "pinot/store/"+c.fixture)
			verdict, err := judge.Shared(t).CompareTable(tables, store, after, c.where)
			require.NoError(t, err)
			require.Empty(t, verdict.Faults)
			require.EqualValues(t, c.matches, verdict.Removed)
		})
	}
}
