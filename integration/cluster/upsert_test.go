//go:build integration

package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// visible is the rows that Pinot's own upsert logic shows of some segment files, by key.
func visible(t *testing.T, paths []string) map[string]judge.Row {
	j, config := judge.Shared(t), fixture.Path(t, "pinot/tables/accounts")
	docs, err := j.Visible(config, paths...)
	require.NoError(t, err)
	shown := map[string]judge.Row{}
	for i, path := range paths {
		rows, err := j.Dump(config, path)
		require.NoError(t, err)
		for _, doc := range docs[i] {
			shown[fmt.Sprint(rows[doc]["account"])] = rows[doc]
		}
	}
	return shown
}

// The real test cluster ignores upsert, so the fake serves the table and Pinot's own code judges the files.
func TestUpsertOnTheFakeIsJudgedByPinot(t *testing.T) {
	for _, erase := range []string{"false", "true"} {
		t.Run("erase="+erase, func(t *testing.T) {
			h := suite.New(t, suite.Target{Controller: clustertest.Start(t).ControllerURL, Slack: 200 * time.Millisecond})
			accounts := load(t, h.Admin, clustertest.Define(t, "pinot/tables/accounts"), "accounts")
			_, paths := save(t, h.Admin, accounts)
			want := visible(t, paths)
			require.EqualValues(t, len(want), h.Count(accounts, ""), "the fake's broker sees what Pinot does")
			var keys int64
			for key, row := range want {
				if row["plan"] == "trial" {
					delete(want, key)
					keys++
				}
			}
			require.Positive(t, keys)

			h.Done(h.Start(accounts.Raw, "plan = 'trial'", taskconfig.Erase, erase), keys)
			_, paths = save(t, h.Admin, accounts)
			require.Equal(t, want, visible(t, paths))
			slices.Reverse(paths)
			require.Equal(t, want, visible(t, paths), "a restart may load the segments in any order")
			for _, segment := range h.Segments(accounts) {
				require.Equal(t, erase == "false", h.Download(accounts, segment).Holds(t, "trial"))
			}
		})
	}
}
