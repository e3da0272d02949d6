//go:build integration

// Package cli_test runs the real binary, and has Pinot judge what it wrote.
package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestMain(m *testing.M) { programs.Main(m) }

// purge purges a copy of a store, and requires that Pinot finds no fault and agrees with the receipt.
func purge(t *testing.T, store, tables, table, where string, more ...string) judge.TableVerdict {
	t.Helper()
	before, after := filepath.Join(store, table), filepath.Join(t.TempDir(), table)
	require.NoError(t, os.CopyFS(after, os.DirFS(before)))
	args := append([]string{"run", "--store", filepath.Dir(after), "--tables", tables, "--table", table, "--where", where, "--yes", "--json"}, more...)
	filed, err := receipt.Parse([]byte(programs.Run(t, 0, nil, "segpurge", args...)))
	require.NoError(t, err)

	verdict, err := judge.Shared(t).CompareTable(filepath.Join(tables, table), before, after, where)
	require.NoError(t, err)
	require.Empty(t, verdict.Faults)
	require.EqualValues(t, verdict.Removed, filed.RowsPurged)
	require.Len(t, filed.Tables[0].Segments, verdict.Rewritten+verdict.Deleted)
	return verdict
}

func purgeFixture(t *testing.T, table, where string, more ...string) judge.TableVerdict {
	t.Helper()
	return purge(t, filepath.Dir(fixture.Path(t, "pinot/store/"+table)), filepath.Dir(fixture.Path(t, "pinot/tables/"+table)), table, where, more...)
}

func TestTheFlightData(t *testing.T) {
	verdict := purgeFixture(t, "airlineStats", "Carrier = 'AA'")
	require.Equal(t, []int{905, 31, 0}, []int{verdict.Removed, verdict.Rewritten, verdict.Deleted})
}

func TestEveryOtherFixtureTable(t *testing.T) {
	// Pinot's own filter throws on a range over a nullable column with a v1 range index, so these go by id.
	const someTypes = "id IN (0, 5, 64, 699)"
	for table, where := range map[string]string{
		"starbucksStores": "lat > 60",
		"spans":           "userId = 'user-erase-me' OR startTimeMs < 1763082000000",
		"types_indexed":   someTypes, "types_plain": someTypes, "types_raw": someTypes, "types_v1": someTypes,
		"codecs": "id < 7", "startree": "id < 7", "sketchtree": "id < 7", "json": "id < 7", "text": "id < 7",
		"noforward": "id < 7", "entrydict": "id < 7", "clp": "id < 7", "partitioned": "id < 7",
	} {
		t.Run(table, func(t *testing.T) { require.Positive(t, purgeFixture(t, table, where, "--force").Rewritten) })
	}
}

func TestTheDemoAndItsTable(t *testing.T) {
	require.Regexp(t, `Rows purged +192`, programs.Run(t, 0, nil, "segpurge", "demo"))
	store, tables := t.TempDir(), t.TempDir()
	programs.Run(t, 0, nil, "segpurge", "demo", "--seed-store", store, "--seed-tables", tables)
	require.Equal(t, 1, purge(t, store, tables, "spans", "serviceVersion = '2.4.0' AND statusCode >= 500").Rewritten)
}

// The expected counts were computed from the source rows, in three-valued logic. One scheduler answers them all, as
// 1,200 starts of the command would take minutes.
func TestEveryPredicateCaseOnEveryTypesTable(t *testing.T) {
	cases, err := os.ReadFile(fixture.Path(t, "pinot/predicates.jsonl"))
	require.NoError(t, err)
	require.Equal(t, 300, bytes.Count(cases, []byte("\n")))
	store := fixture.Copy(t, "pinot/store")
	others, err := filepath.Glob(filepath.Join(store, "types_*", "*_[1-9].tar.gz"))
	require.NoError(t, err)
	for _, other := range others {
		require.NoError(t, os.Remove(other)) // The cases are on segment 0.
	}
	scheduler := startScheduler(t, "--store", store, "--tables", fixture.Path(t, "pinot/tables"))

	for _, table := range []string{"types_indexed", "types_plain", "types_raw", "types_v1"} {
		for line := range bytes.Lines(cases) {
			var c struct {
				Where string
				Count int64
			}
			require.NoError(t, json.Unmarshal(line, &c))
			got, err := scheduler.Count(t.Context(), tasks.Request{Table: table, Configs: taskconfig.Configs{taskconfig.Predicate: c.Where}})
			require.NoError(t, err, "%s: %s", table, c.Where)
			require.Equal(t, c.Count, got, "%s: %s", table, c.Where)
		}
	}
}

func startScheduler(t *testing.T, places ...string) *client.Client {
	ports, err := servers.FreePorts(1)
	require.NoError(t, err)
	address := "127.0.0.1:" + ports[0]
	p := programs.Start(t, nil, "scheduler", append(places, "--redis", servers.StartRedis(t).URL, "--listen", address, "--rate-limit", "0")...)
	p.Until(t, func() bool { return strings.Contains(p.Stderr(), `"listening"`) })
	scheduler, err := client.New("http://"+address, "")
	require.NoError(t, err)
	return scheduler
}
