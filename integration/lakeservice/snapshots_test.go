//go:build integration

package lakeservice_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestARegisteredTableIsCachedPinnedAndErased(t *testing.T) {
	lake := people(t)
	f := newFleet(t, "--lake-root", lake.Warehouse)
	f.startScheduler()
	caches := []string{t.TempDir(), t.TempDir()}
	minions := []service{f.startMinion("--cache-dir", caches[0]), f.startMinion("--cache-dir", caches[1])}
	awaitHead := func() string {
		head := strconv.FormatInt(lake.Load().CurrentSnapshot().SnapshotID, 10)
		f.scheduler.Until(t, func() bool {
			status, err := f.Registration(t.Context(), "people")
			require.NoError(t, err)
			return slices.Contains(status.Active, head)
		})
		return head
	}
	count := func(status int, args ...string) string {
		return strings.TrimSpace(f.segpurge(status, append([]string{"count", "--table", "people", "--where", "id > 0"}, args...)...))
	}

	_, err := f.Register(t.Context(), "people", taskconfig.Configs{
		"kind": "iceberg", "location": lake.Dir, "enableDeletionVectors": "true", "iceberg.dv.syncIntervalMs": "3600000",
	})
	require.NoError(t, err)
	first := awaitHead()
	for i, minion := range minions {
		status, body := get(t, minion.url+"/tables/people/snapshots/"+first+"/readiness")
		require.Equal(t, http.StatusOK, status, body)
		require.Equal(t, table.Readiness{Ready: true, Loaded: 1, Total: 1}, parse[table.Readiness](t, body))
		require.Len(t, icebergtest.Files(t, filepath.Join(caches[i], "dv-puffin-cache")), 2)
		status, _ = get(t, minion.url+"/tables/people/snapshots/1/readiness")
		require.Equal(t, http.StatusPreconditionFailed, status)
	}

	lake.Append(`[{"id": 4, "name": "ann"}, {"id": 5, "name": "eve"}]`)
	require.Equal(t, "2", count(0))
	_, err = f.Sync(t.Context(), "people")
	require.NoError(t, err)
	awaitHead()
	require.Equal(t, "4", count(0))
	require.Equal(t, "2", count(0, "--snapshot", first))
	unsynced := strconv.FormatInt(lake.Load().Metadata().Snapshots()[0].SnapshotID, 10)
	require.Equal(t, tasks.RuleSnapshotInactive, parse[refusal](t, count(2, "--json", "--snapshot", unsynced)).Rule)

	// The minion that is down during the erasure clears its cache when it is back.
	minions[1].stop(t)
	f.segpurge(0, "run", "--table", "people", "--where", "name = 'ann'", "--erase", "--history-retention", "0s", "--yes")
	require.Equal(t, []int64{2, 3, 5}, lake.IDs())
	puffins := func(cache string) []string {
		found, err := filepath.Glob(filepath.Join(cache, "dv-puffin-cache", "*", "files", "*"))
		require.NoError(t, err)
		return found
	}
	require.Empty(t, puffins(caches[0]))
	require.Len(t, puffins(caches[1]), 1)
	f.startMinion("--cache-dir", caches[1]).Until(t, func() bool { return len(puffins(caches[1])) == 0 })
	awaitHead()
	require.Equal(t, "3", count(0))
}
