package iceberg_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

// Each test here sets up a case in which iceberg-go v0.7.0's own delete, commit, expiry or purge goes wrong.

func requireVectors(t *testing.T, d *Driver, cardinalities ...int64) {
	t.Helper()
	vectors, err := d.Vectors(t.Context(), "")
	require.NoError(t, err)
	var got []int64
	for _, vector := range vectors {
		got = append(got, vector.Cardinality)
	}
	require.ElementsMatch(t, cardinalities, got)
}

func TestARewriteDoesNotBringBackAVectorsRows(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	x.Hide(1)
	d.Run("id = 2", Erase)
	require.Equal(t, []int64{3, 4, 5, 6, 7}, x.IDs())
	requireVectors(t, d)
}

func TestARewriteKeepsRowsWhoseColumnIsNull(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		x, d := people(t, Spec{Version: version})
		d.Run("name = 'ann'", Erase)
		require.Equal(t, []int64{2, 3, 4, 5, 6, 7}, x.IDs())
		d.Run("NOT (name = 'bob')", Erase)
		require.Equal(t, []int64{3, 4}, x.IDs())
	})
}

func TestAVectorTakesInThePositionDeletesOfAnUpgradedTable(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	d.Run("id IN (1, 5)", hide) // One delete file for both data files.
	x.Hide(3)
	x.Change(func(tx *icetable.Transaction) error { return tx.UpgradeFormatVersion(3) })
	d.Run("id = 2", hide)
	require.Equal(t, []int64{4, 6, 7}, x.IDs())
	requireVectors(t, d, 3)
}

func TestANewVectorReplacesTheOldOne(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	x.Hide(1, 5)
	d.Run("id = 2", hide)
	d.Run("id = 3", hide)
	require.Equal(t, []int64{4, 6, 7}, x.IDs())
	requireVectors(t, d, 3, 1)
}

func TestTwoWritersOfAFilesFirstVectorCommitOnlyOne(t *testing.T) {
	x, rival := people(t, Spec{Version: "3", Properties: ice.Properties{"commit.retry.num-retries": "4"}})
	catalog := NewREST(t, x.Warehouse)
	d := Drive(t, catalog.URL, Name, iceberg.Options{})
	ours, theirs := d.Stage(d.Request("id = 1", hide)), rival.Stage(rival.Request("id = 2", hide))
	catalog.Next(func(apply func() int) int {
		if rival.Settle(t.Context(), theirs) != nil {
			return http.StatusTeapot
		}
		return apply()
	})
	require.ErrorIs(t, d.Settle(t.Context(), ours), table.ErrStale)
	requireVectors(t, d, 1)
	d.Run("id = 1", hide)
	requireVectors(t, d, 2)
	require.Equal(t, []int64{3, 4, 5, 6, 7}, x.IDs())
}

func TestEveryLostRaceInAFolderIsAConflict(t *testing.T) {
	x, _ := people(t, Spec{Version: "3"})
	clauses := []string{"id = 1", "id = 2", "id = 5", "id = 6"}
	results := make(chan error)
	start := make(chan struct{})
	for _, where := range clauses {
		d := Drive(t, x.Dir, "", iceberg.Options{})
		batch := d.Stage(d.Request(where, hide))
		go func() {
			<-start
			results <- d.Settle(t.Context(), batch)
		}()
	}
	close(start)
	won := 0
	for range clauses {
		if err := <-results; err == nil {
			won++
		} else {
			require.ErrorIs(t, err, table.ErrStale)
		}
	}
	require.Contains(t, []int{1, 2}, won)
	require.Len(t, x.IDs(), 7-won)
	require.Len(t, filesEnding(t, x.Dir, ".puffin"), won)
}

func TestASecondExpiryAfterARewriteSucceeds(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	for _, where := range []string{"id = 1", "id = 2", "id = 6"} {
		verification := d.Run(where, Erase)
		require.Positive(t, Counts(verification)["expired"])
		require.Empty(t, verification.Remaining)
	}
	require.Equal(t, []int64{3, 4, 5, 7}, x.IDs())
}

func TestFilesOutsideTheLocationAreNeverDeleted(t *testing.T) {
	x := New(t, Spec{Version: "2"})
	sibling := x.Dir + "-archive"
	x.Update(icetable.NewSetPropertiesUpdate(ice.Properties{"write.data.path": sibling}))
	x.Append(firstRows)
	x.Update(icetable.NewRemovePropertiesUpdate([]string{"write.data.path"}))
	outside := Files(t, sibling)
	d := Drive(t, x.Dir, "", iceberg.Options{})

	inventory, err := d.Catalog.Inventory(t.Context(), "people", true)
	require.NoError(t, err)
	require.Equal(t, x.Dir, inventory.Location)
	require.Contains(t, kinds(inventory)[lake.DataFile], outside[0])

	for range 2 {
		require.Equal(t, []string{"file outside the table's location"}, Incomplete(d.Run(secret, Erase)))
		require.Equal(t, outside, Files(t, sibling))
	}
	require.Equal(t, []int64{1, 3, 4}, x.IDs())
	require.NoError(t, os.Remove(outside[0]))
	require.Empty(t, d.Run(secret, Erase).Remaining)
	journals, err := filepath.Glob(filepath.Join(x.Dir, "metadata", "5e900000-0000-*"))
	require.NoError(t, err)
	require.Empty(t, journals)
}
