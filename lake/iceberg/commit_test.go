package iceberg_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

var survivors = []int64{1, 3, 4, 5, 7}

func behindREST(t *testing.T) (*Table, *REST, *Driver) {
	t.Parallel()
	x, _ := people(t, Spec{Version: "3"})
	catalog := NewREST(t, x.Warehouse)
	return x, catalog, Drive(t, catalog.URL, Name, iceberg.Options{})
}

func answer(status int) Commit { return func(func() int) int { return status } }

func applyAndAnswer(status int) Commit {
	return func(apply func() int) int {
		apply()
		return status
	}
}

func snapshotCount(x *Table) int { return len(x.Load().Metadata().Snapshots()) }

func TestSettlingAgainCommitsNothing(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	request := d.Request(secret, Erase)
	batch := d.Stage(request)
	for range 2 {
		require.NoError(t, d.Settle(t.Context(), batch))
		require.Equal(t, 3, snapshotCount(x))
	}
	// Even once the snapshot that recorded the batch has expired, its files are safe.
	_, err := d.Finish(t.Context(), request, batch.Outcomes)
	require.NoError(t, err)
	require.ErrorIs(t, d.Settle(t.Context(), batch), table.ErrStale)
	require.NoError(t, d.Settle(t.Context(), table.Batch{ID: "other", Discarded: batch.Outcomes}))
	require.Equal(t, survivors, x.IDs())
}

func TestAnAppendDoesNotHinderACommit(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	batch := d.Stage(d.Request(secret, hide))
	x.Append(`[{"id":8,"name":"zed-secret"}]`)
	require.NoError(t, d.Settle(t.Context(), batch))
	require.EqualValues(t, 1, d.Count(secret))
}

func TestAChangeToAPlannedFileMakesTheBatchStale(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *Table){
		"position delete": func(_ *testing.T, x *Table) { x.Hide(1) },
		"equality delete": func(_ *testing.T, x *Table) { x.DeleteByKey("id", `[{"id":1}]`) },
		"removal":         func(_ *testing.T, x *Table) { x.Hide(1, 2, 3, 4) },
		"schema": func(_ *testing.T, x *Table) {
			x.Change(func(tx *icetable.Transaction) error {
				return tx.UpdateSchema(true, false).RenameColumn([]string{"city"}, "town").Commit()
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			x, d := people(t, Spec{Version: "2"})
			request := d.Request("id = 2", Erase)
			planned := d.Plan(request).Units[0]
			unstaged := Files(t, x.Dir)
			batch := d.Stage(request)
			staged := slices.DeleteFunc(Files(t, x.Dir), func(path string) bool { return slices.Contains(unstaged, path) })
			change(t, x)
			rows := x.IDs()
			require.ErrorIs(t, d.Settle(t.Context(), batch), table.ErrStale)
			require.NoFileExists(t, staged[0])
			require.Equal(t, rows, x.IDs())
			_, err := d.Purge(t.Context(), Job(planned, request))
			require.ErrorIs(t, err, table.ErrStale)
		})
	}
}

func TestDiscardedOutcomesLoseTheirFiles(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	before := Files(t, x.Dir)
	batch := d.Stage(d.Request(secret, Erase))
	require.NoError(t, d.Settle(t.Context(), table.Batch{ID: batch.ID, Discarded: batch.Outcomes}))
	require.Equal(t, before, Files(t, x.Dir))
	require.ErrorIs(t, d.Settle(t.Context(), batch), table.ErrStale)

	batch = d.Stage(d.Request(secret, Erase))
	batch.Discarded = batch.Outcomes
	require.NoError(t, d.Settle(t.Context(), batch))
	require.Equal(t, survivors, x.IDs())
}

func TestACommitThatSurelyFailedLeavesNoFile(t *testing.T) {
	for status, rule := range map[int]string{
		http.StatusConflict: "", http.StatusForbidden: "iceberg-catalog-access", http.StatusBadRequest: "iceberg-commit-rejected",
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			x, catalog, d := behindREST(t)
			before := Files(t, x.Dir)
			for _, options := range []table.Options{hide, Erase} {
				catalog.Next(answer(status))
				err := d.Settle(t.Context(), d.Stage(d.Request(secret, options)))
				if rule == "" {
					require.ErrorIs(t, err, table.ErrStale)
				} else {
					requireRule(t, err, rule)
				}
				require.Equal(t, before, Files(t, x.Dir))
			}
		})
	}
}

func TestAThrottledCommitCanBeSettledAgain(t *testing.T) {
	x, catalog, d := behindREST(t)
	catalog.Next(answer(http.StatusTooManyRequests))
	batch := d.Stage(d.Request(secret, Erase))
	err := d.Settle(t.Context(), batch)
	require.ErrorContains(t, err, "Too Many Requests")
	require.NotErrorAs(t, err, new(*table.Refusal))
	require.NoError(t, d.Settle(t.Context(), batch))
	require.Equal(t, survivors, x.IDs())
}

func TestACommitThatLandedIsFoundWhateverTheReply(t *testing.T) {
	for _, status := range []int{Lost, 409, 500, 502, 503, 504} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			x, catalog, d := behindREST(t)
			// The batch, the scrub and the expiry.
			catalog.Next(applyAndAnswer(status), applyAndAnswer(status), applyAndAnswer(status))
			require.Equal(t, map[string]int64{"hidden": 2, "rewritten": 2, "expired": 3, "deleted": 9}, Counts(d.Run(secret, Erase)))
			require.Equal(t, survivors, x.IDs())
		})
	}
}

func TestAnUnknownCommitDeletesNothingAndMayStillLand(t *testing.T) {
	x, catalog, d := behindREST(t)
	late := make(chan func() int, 1)
	catalog.Next(func(apply func() int) int {
		late <- apply
		return http.StatusGatewayTimeout
	}, answer(http.StatusConflict))
	batch := d.Stage(d.Request(secret, Erase))
	for range 2 {
		err := d.Settle(t.Context(), batch)
		require.ErrorIs(t, err, table.ErrCommitUnknown)
		require.NotErrorIs(t, err, table.ErrStale)
	}
	require.Equal(t, http.StatusOK, (<-late)())
	require.Equal(t, survivors, x.IDs())
	require.NoError(t, d.Settle(t.Context(), batch))
	require.Equal(t, 3, snapshotCount(x))
}

func TestOnlyOneOfTwoAttemptsLands(t *testing.T) {
	x, catalog, d := behindREST(t)
	late := make(chan func() int, 1)
	catalog.Next(func(apply func() int) int {
		late <- apply
		return Lost
	})
	batch := d.Stage(d.Request(secret, hide))
	require.ErrorIs(t, d.Settle(t.Context(), batch), table.ErrCommitUnknown)
	require.NoError(t, d.Settle(t.Context(), batch))
	require.Equal(t, http.StatusConflict, (<-late)())
	require.Equal(t, survivors, x.IDs())
}

func TestACommitIsUnknownWhileTheCatalogIsDown(t *testing.T) {
	x, catalog, d := behindREST(t)
	catalog.Next(func(apply func() int) int {
		apply()
		catalog.Set(func(s *State) { s.Down = true })
		return http.StatusConflict
	})
	require.ErrorIs(t, d.Settle(t.Context(), d.Stage(d.Request(secret, Erase))), table.ErrCommitUnknown)
	require.Equal(t, survivors, x.IDs())
}

func TestAnUnknownCommitIsSettledByARivalsCommit(t *testing.T) {
	x, catalog, d := behindREST(t)
	rival := Drive(t, x.Dir, "", iceberg.Options{})
	theirs := rival.Stage(rival.Request("id = 7", hide))
	catalog.Next(func(func() int) int {
		if rival.Settle(t.Context(), theirs) != nil {
			return http.StatusTeapot
		}
		return http.StatusInternalServerError
	})
	require.ErrorIs(t, d.Settle(t.Context(), d.Stage(d.Request("id = 1", Erase))), table.ErrStale)
	require.Len(t, filesEnding(t, x.Dir, ".parquet"), 2)
}

func TestAnUnknownExpiryDeletesNothingAndIsFinishedLater(t *testing.T) {
	x, catalog, d := behindREST(t)
	old := filesEnding(t, x.Dir, ".parquet")
	request := d.Request(secret, Erase)
	require.NoError(t, d.Settle(t.Context(), d.Stage(request)))
	late := make(chan func() int, 1)
	catalog.Next(applyAndAnswer(http.StatusOK), func(apply func() int) int {
		late <- apply
		return Lost
	})
	_, err := d.Finish(t.Context(), request, nil)
	require.ErrorIs(t, err, table.ErrCommitUnknown)
	require.Subset(t, Files(t, x.Dir), old)

	require.Equal(t, http.StatusOK, (<-late)())
	require.Empty(t, Drive(t, catalog.URL, Name, iceberg.Options{}).Run(secret, Erase).Remaining)
	require.NoFileExists(t, old[0])
	require.NoFileExists(t, old[1])
}

func TestAnErasureReplansItsOwnCommitsFourTimes(t *testing.T) {
	x, catalog, d := behindREST(t)
	request := d.Request(secret, Erase)
	require.NoError(t, d.Settle(t.Context(), d.Stage(request)))
	before := Files(t, x.Dir)
	catalog.Next(slices.Repeat([]Commit{answer(http.StatusConflict)}, 5+4)...)
	_, err := d.Finish(t.Context(), request, nil)
	require.ErrorContains(t, err, "409")
	require.Equal(t, before, Files(t, x.Dir))
	verification, err := d.Finish(t.Context(), request, nil)
	require.NoError(t, err)
	require.EqualValues(t, 3, Counts(verification)["expired"])
}
