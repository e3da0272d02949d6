//go:build integration

package delta_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/drop"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { programs.Main(m) }

// without drops the rows whose column has one of the values.
func without(rows []lakejudge.Row, column string, values ...string) []lakejudge.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row lakejudge.Row) bool { return slices.Contains(values, fmt.Sprint(row[column])) })
}

func TestKernelReadsEveryPurgedFixture(t *testing.T) {
	for name, column := range map[string]string{
		"table-with-dv-small": "value", "table-with-dv-large": "value", "log-replay-dv-key-cases": "id",
		"dv-partitioned-with-checkpoint": "col1", "dv-with-columnmapping": "col1", "multi-part-checkpoint": "id",
		"v2-checkpoint-json": "id", "v2-checkpoint-parquet": "id",
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Copy(t, "lakehouse/delta/"+name+"/delta")
			driver := deltatest.Open(t, dir)
			before, err := driver.Catalog.Inspect(t.Context(), "")
			require.NoError(t, err)
			original := lakejudge.ReadDelta(t, dir)

			want := without(original, column, "0", "3", "31", "300")
			report := driver.Delete(column + " IN (0, 3, 31, 300)")
			require.EqualValues(t, len(original)-len(want), report.Rows)
			require.Equal(t, before.VectorsWritable, slices.Contains(report.Actions, table.Mark))
			require.ElementsMatch(t, want, lakejudge.ReadDelta(t, dir))
			require.ElementsMatch(t, original, lakejudge.ReadDeltaAt(t, dir, before.Version))

			// The erasure rewrites, and leaves only our checkpoint to read the table from.
			want = without(want, column, "5")
			require.Empty(t, driver.Run(driver.Erasure(column+" IN (0, 3, 5)", 0)).Held())
			require.NoFileExists(t, filepath.Join(dir, deltatest.CommitKey(before.Version)))
			require.ElementsMatch(t, want, lakejudge.ReadDelta(t, dir))

			deltatest.Open(t, dir).Delete(column + " = 1")
			require.ElementsMatch(t, without(want, column, "1"), lakejudge.ReadDelta(t, dir))
		})
	}
}

func specs() map[string]deltatest.Spec {
	return map[string]deltatest.Spec{
		"plain":            {},
		"vectors":          deltatest.WithVectors(),
		"feed":             deltatest.Spec{}.With("delta.enableChangeDataFeed", "true", "changeDataFeed"),
		"feed and vectors": deltatest.WithVectors().With("delta.enableChangeDataFeed", "true", "changeDataFeed"),
		"manifests":        deltatest.Spec{}.With("delta.compatibility.symlinkFormatManifest.enabled", "true"),
		"tracking and timestamps": deltatest.WithVectors().With("delta.enableRowTracking", "true", "rowTracking", "domainMetadata").
			With("delta.rowTracking.materializedRowIdColumnName", "_id").With("delta.rowTracking.materializedRowCommitVersionColumnName", "_version").
			With("delta.enableInCommitTimestamps", "true", "inCommitTimestamp"),
	}
}

func TestErasedValueIsInNoFile(t *testing.T) {
	for name, spec := range specs() {
		t.Run(name, func(t *testing.T) {
			spec.Partitioned = true
			b := deltatest.Create(t, spec)
			b.Append("new york: 1+1", 0, 19)
			b.Append("", 20, 39)
			b.Append("secretville", 40, 45)
			driver, original := deltatest.Open(t, b.Dir), lakejudge.ReadDelta(t, b.Dir)
			// Both addresses are bounds in the log, and the first is hidden before it is erased.
			driver.Delete("email = 'user-0000@x'")
			values := []string{"user-0000", "user-0038", "secretville", "user-0040"}
			for _, value := range values {
				require.NotEmpty(t, lakejudge.Grep(t, b.Dir, value))
			}
			report := driver.Run(driver.Erasure("email IN ('user-0000@x', 'user-0038@x') OR city = 'secretville'", 0))
			require.EqualValues(t, 7, report.Rows)
			require.Empty(t, report.Remaining)
			receipt, err := json.Marshal(report)
			require.NoError(t, err)
			for _, value := range values {
				require.Empty(t, lakejudge.Grep(t, b.Dir, value))
				require.NotContains(t, string(receipt), value)
			}
			require.NoDirExists(t, filepath.Join(b.Dir, "city=secretville"))
			require.ElementsMatch(t, without(without(original, "id", "0", "38"), "city", "secretville"), lakejudge.ReadDelta(t, b.Dir))
		})
	}
}

func TestKernelReadsALargeVector(t *testing.T) {
	b := deltatest.Create(t, deltatest.WithVectors())
	b.Append("", 0, 140_000)
	report := deltatest.Open(t, b.Dir).Delete("email IS NOT NULL")
	require.Equal(t, []table.Action{table.Mark}, report.Actions)
	ids := lakejudge.Ints(t, lakejudge.ReadDelta(t, b.Dir), "id")
	require.Len(t, ids, 14_000)
	require.False(t, slices.ContainsFunc(ids, func(id int64) bool { return id%10 != 9 }))
}

func TestRaceEraseAndDropOnS3(t *testing.T) {
	s3 := servers.SharedSeaweedFS(t)
	for _, name := range []string{"plain", "vectors"} {
		spec := specs()[name]
		spec.Partitioned = true
		b := deltatest.Create(t, spec)
		b.Append("a b", 0, 19)
		b.Append("c", 20, 39)
		location := "s3://" + s3.Bucket(t) + "/lake/people"
		s3.Upload(t, b.Dir, location)
		open := func() deltatest.Driver {
			catalog, err := delta.Open(t.Context(), location, delta.Options{Storage: s3.Options()})
			require.NoError(t, err)
			return deltatest.Drive(t, catalog)
		}
		var writers sync.WaitGroup
		var gone []string
		for id := range 3 {
			gone = append(gone, strconv.Itoa(id), strconv.Itoa(20+id))
			writers.Go(func() { open().Delete(fmt.Sprintf("id IN (%d, %d)", id, 20+id)) })
		}
		writers.Wait()
		want := without(lakejudge.ReadDelta(t, b.Dir), "id", gone...)
		require.ElementsMatch(t, want, lakejudge.ReadDelta(t, s3.Download(t, location)))

		driver := open()
		require.Empty(t, driver.Run(driver.Erasure("id = 0", 0)).Held())
		copied := s3.Download(t, location)
		require.Empty(t, lakejudge.Grep(t, copied, "user-0000"))
		require.ElementsMatch(t, want, lakejudge.ReadDelta(t, copied))

		s3.Upload(t, b.Dir, location+"2")
		dropper := drop.New(driver.Catalog, zap.NewNop())
		plan, err := dropper.PlanDrop(t.Context(), "people", true)
		require.NoError(t, err)
		require.Equal(t, location, plan.Location)
		require.NoError(t, dropper.RemovePointer(t.Context(), plan))
		_, err = dropper.PurgeFiles(t.Context(), plan, "r1")
		require.NoError(t, err)
		require.Empty(t, deltatest.Files(t, s3.Download(t, location)))
		require.Equal(t, deltatest.Files(t, b.Dir), deltatest.Files(t, s3.Download(t, location+"2")))
	}
}
