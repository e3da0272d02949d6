//go:build integration

package lakeservice_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

type refusal struct{ Rule string }

func TestDropInOneProcess(t *testing.T) {
	delta := deltatest.Create(t, deltatest.Spec{Partitioned: true})
	delta.Append("oslo", 1, 5)
	for flag, dir := range map[string]string{"--iceberg": people(t).Dir, "--delta": delta.Dir} {
		drop := func(status int, args ...string) string {
			return programs.Run(t, status, nil, "segpurge", append([]string{"drop", "--json", flag, dir}, args...)...)
		}
		sibling, stray := filepath.Join(dir+"_old", "kept"), filepath.Join(dir, "notes.txt")
		require.NoError(t, os.Mkdir(filepath.Dir(sibling), 0o700))
		require.NoError(t, os.WriteFile(sibling, nil, 0o600))
		require.NoError(t, os.WriteFile(stray, nil, 0o600))
		before := icebergtest.Files(t, dir)

		require.Equal(t, "drop-needs-purge", parse[refusal](t, drop(2, "--yes")).Rule)
		require.Equal(t, "not-confirmed", parse[refusal](t, drop(2, "--purge")).Rule)
		require.Equal(t, "usage", parse[refusal](t, drop(2, "--purge", "--yes", "--purge-timeout=-1s")).Rule)
		require.Equal(t, len(before)-1, parse[table.DropPlan](t, drop(0, "--purge", "--dry-run")).Files)
		require.Equal(t, tasks.Stopped, parse[tasks.DropStatus](t, drop(1, "--purge", "--yes", "--purge-timeout", "1ns")).State)
		require.Equal(t, before, icebergtest.Files(t, dir))

		require.Equal(t, len(before)-1, parse[tasks.DropStatus](t, drop(0, "--purge", "--yes")).FilesDeleted)
		require.ElementsMatch(t, []string{sibling, stray}, icebergtest.Files(t, filepath.Dir(dir)))
		require.Equal(t, "table-not-found", parse[refusal](t, drop(2, "--purge", "--yes")).Rule)
	}
}

func TestAStoppedDropIsResumedByTheNextScheduler(t *testing.T) {
	lake := people(t)
	store, _ := fixture.PinotTable(t, "spans")
	f := newFleet(t, "--store", store, "--iceberg", icebergtest.NewREST(t, lake.Warehouse).URL)
	f.startScheduler("--purge-timeout", "1ns")
	require.Equal(t, "not-a-lake-table", parse[refusal](t, f.segpurge(2, "drop", "--json", "--table", "spans", "--purge", "--yes")).Rule)

	before := icebergtest.Files(t, lake.Dir)
	stopped := parse[tasks.DropStatus](t, f.segpurge(1, "drop", "--json", "--table", icebergtest.Name, "--purge", "--yes"))
	require.Equal(t, []any{tasks.Stopped, true}, []any{stopped.State, stopped.Dropped})
	require.Regexp(t, `purge: stopped before finishing.*"requestId":"`+stopped.RequestID, f.scheduler.Stderr())
	require.Equal(t, before, icebergtest.Files(t, lake.Dir))
	f.segpurge(2, "count", "--table", icebergtest.Name, "--where", "id > 0")

	f.scheduler.stop(t)
	f.startScheduler()
	require.Contains(t, f.segpurge(0, "status", stopped.Name), "STOPPED")
	require.Contains(t, f.segpurge(0, "resume", stopped.Name), "Dropped iceberg:db.people")
	require.NoDirExists(t, filepath.Join(lake.Dir, "data"))
	require.Len(t, icebergtest.Files(t, lake.Warehouse), len(before)-stopped.Plan.Files)
	require.Contains(t, f.scheduler.Stderr(), "purge: finished")
}
