package delta_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/table"
)

const day = 24 * time.Hour

func TestRetentionHoldsFilesAndLog(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		driver := deltatest.Open(t, b.Dir)
		report := driver.Run(driver.Erasure("id = 3"))
		require.Equal(t, []string{"log statistics", "removed data file"}, report.Held())
		require.EqualValues(t, 20, driver.Count("id >= 0", "2"))

		// A later request finishes the job, though no row is left to purge.
		report = driver.Run(driver.Erasure("id = 3", 0))
		require.Empty(t, report.Remaining)
		require.Equal(t, table.Stage{Name: "expired", Unit: "snapshots", Count: 3, Items: []string{"0", "1", "2"}}, report.Stages[2])
		require.Contains(t, report.Stages[3].Items, "part-0.parquet")
		require.EqualValues(t, 19, deltatest.Open(t, b.Dir).Count("id >= 0", ""))
	})
}

func TestEraseGoesAsFarAsTheTableAllows(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{})
	old, unrelated := b.Append("", 0, 9), b.Append("", 50, 59)
	b.Commit(deltatest.Removal(old, time.Now().Add(-100*day)), deltatest.Removal(unrelated, time.Now().Add(-100*day)))
	driver := deltatest.Open(t, b.Dir)
	require.Contains(t, driver.Run(driver.Erasure("id = 0")).Held(), "removed data file", "the commit is newer than its stamp")

	b.Age(10 * day)
	b.Append("", 10, 19)
	require.Equal(t, []string{"log statistics"}, driver.Run(driver.Erasure("id = 0")).Held())
	require.NoFileExists(t, filepath.Join(b.Dir, "part-0.parquet"))
	require.FileExists(t, filepath.Join(b.Dir, "part-1.parquet"))
	require.Equal(t, []string{"log statistics"}, driver.Run(driver.Erasure("id = 0")).Held(), "the value is a bound of a file that is gone")
	require.Empty(t, driver.Run(driver.Erasure("id = 5")).Held(), "the value is only within its range")

	b.Age(25 * day)
	require.Empty(t, driver.Run(driver.Erasure("id = 0")).Held())
	require.NoFileExists(t, filepath.Join(b.Dir, deltatest.CommitKey(2)))
	require.Zero(t, deltatest.Open(t, b.Dir).Count("id >= 0", "3"), "the version that was current 30 days ago stays")
}

func TestHiddenRowsAreErasedDespiteTightBounds(t *testing.T) {
	b := deltatest.Create(t, deltatest.WithVectors())
	b.Append("", 0, 9)
	b.Append("", 10, 19)
	driver := deltatest.Open(t, b.Dir)
	driver.Delete("id IN (0, 10)")
	add := newest(b, "add").Get("0").Value().(object)
	add["stats"] = `{"numRecords":10,"minValues":{"id":1},"maxValues":{"id":9},"tightBounds":true}`
	b.Commit(object{"add": add})
	report := driver.Run(driver.Erasure("id = 0", 0))
	require.Equal(t, []table.Action{table.Rewrite}, report.Actions)
	require.Zero(t, report.Rows)
	require.Equal(t, "[false]", newest(b, "add.dataChange").Raw)
	require.EqualValues(t, 18, deltatest.Open(t, b.Dir).Count("id >= 0", ""), "the shared vector file stays")
}

func TestOrphansAndStrangers(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{})
	b.Append("", 10, 19)
	copied := []byte(b.Text(b.File("", 0, 9)["path"].(string)))
	strangers := []string{"inner/part.parquet", "inner/_delta_log/0.json", "_checkpoints/part.parquet"}
	for _, key := range strangers {
		b.Write(key, copied)
	}
	driver := deltatest.Open(t, b.Dir)
	require.Equal(t, []string{"unreferenced file"}, driver.Run(driver.Erasure("id = 3", 0)).Held())
	b.Age(4 * day)
	report := driver.Run(driver.Erasure("id = 3", 0))
	require.Empty(t, report.Held())
	require.Equal(t, []string{"part-1.parquet"}, report.Stages[3].Items)
	require.Subset(t, deltatest.Files(t, b.Dir), strangers)
}

func TestACloneNeverDeletesItsSource(t *testing.T) {
	source, clone := deltatest.Create(t, deltatest.Spec{}), deltatest.Create(t, deltatest.Spec{})
	add := source.Append("", 0, 9)
	add["path"] = "file://" + filepath.Join(source.Dir, "part-0.parquet")
	clone.Commit(object{"add": add})
	driver := deltatest.Open(t, clone.Dir)
	for range 2 {
		require.Equal(t, []string{"removed data file"}, driver.Run(driver.Erasure("id = 3", 0)).Held())
	}
	require.EqualValues(t, 9, driver.Count("id >= 0", ""))
	require.EqualValues(t, 10, deltatest.Open(t, source.Dir).Count("id >= 0", ""))
}

func TestAnotherWritersPredicateIsErased(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{})
	b.Append("", 10, 19)
	b.Commit(object{"commitInfo": object{"operationParameters": object{"predicate": `["email = 'x@y'"]`}}})
	driver := deltatest.Open(t, b.Dir)
	require.Equal(t, "another writer's predicate", driver.Run(driver.Erasure("email = 'x@y'")).Remaining[0].Kind)
	require.Empty(t, driver.Run(driver.Erasure("email = 'x@y'", 0)).Remaining)
	for _, key := range deltatest.Files(t, b.Dir) {
		require.NotContains(t, b.Text(key), "x@y")
	}
}
