package cluster_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// versions builds a segment of the events table from rows of "id time name".
func versions(t *testing.T, rows string) clustertest.Archive {
	columns := []segment.ColumnSpec{
		{Name: "id", Type: stored.Int}, {Name: "ts", Type: stored.Long}, {Name: "name", Type: stored.String}, {Name: "deleted", Type: stored.Boolean},
	}
	for row := range strings.SplitSeq(rows, ", ") {
		cells := append(strings.Fields(row), "0")
		cells[1] = "170000000000" + cells[1]
		for i := range columns {
			value, err := columns[i].Type.ParseText(cells[i])
			require.NoError(t, err)
			columns[i].Values = append(columns[i].Values, value)
		}
	}
	return segmenttest.Build(t, segment.Spec{Name: "versions", Table: "users", TimeColumn: "ts", Columns: columns})
}

func usersDefinition(t *testing.T) clustertest.Definition {
	d := clustertest.Define(t, "cluster/events").Named("users").Realtime().
		With("upsertConfig", `{"mode":"FULL","deleteRecordColumn":"deleted"}`).
		With("task", `{"taskTypeConfigsMap":{"UpsertCompactionTask":{}}}`)
	d.Schema["primaryKeyColumns"] = []string{"id"}
	return d
}

// users makes an upsert table whose last segment is consuming.
func users(t *testing.T, fake *clustertest.Fake, h *suite.Harness, segments ...string) (pinotapi.Table, []string) {
	name := h.Create(usersDefinition(t))
	var names []string
	for _, rows := range segments {
		names = append(names, fake.Consume(name, 0, versions(t, rows)))
	}
	return name, names
}

// marks spells a segment's rows as "id name", with a star for each that is marked.
func marks(t *testing.T, h *suite.Harness, name pinotapi.Table, segment string) string {
	rows, err := h.Download(name, segment).Rows()
	require.NoError(t, err)
	spelt := make([]string, len(rows))
	for i, row := range rows {
		spelt[i] = fmt.Sprintf("%v %v%s", row["id"], row["name"], map[any]string{true: "*"}[row["deleted"]])
	}
	return strings.Join(spelt, ", ")
}

func TestUpsertMarksEveryVersionOldestFirst(t *testing.T) {
	fake, h := start(t)
	// Key 1 is bob now, key 2 was bob, key 3 never was, and key 4 stopped being bob in the consuming segment.
	name, segments := users(t, fake, h, "1 1 ann, 2 1 bob, 3 1 cy", "1 2 bob, 2 2 dee, 4 2 bob", "4 3 eve")
	fake.SetTask(name, "UpsertCompactionTask", "Task_Compact", "NOT_STARTED")
	plan, err := h.Plan("users", bob)
	require.NoError(t, err)
	require.EqualValues(t, 1, plan.Summary.MatchingRows)
	require.Contains(t, strings.Join(plan.Summary.Warnings, " "), "[ACTIVE_TASKS_PRESENT]")

	var mu sync.Mutex
	var before []string
	h.Proxy.On(clustertest.Upload, clustertest.Before(func() {
		mu.Lock()
		defer mu.Unlock()
		before = append(before, marks(t, h, name, segments[0])+" / "+marks(t, h, name, segments[1]))
	}))
	result := h.Done(h.Start("users", bob), 1)
	require.Equal(t, []string{"1 ann, 2 bob, 3 cy / 1 bob, 2 dee, 4 bob", "1 ann*, 2 bob*, 3 cy / 1 bob, 2 dee, 4 bob"}, before)
	require.Equal(t, "1 bob*, 2 dee, 4 bob*", marks(t, h, name, segments[1]))
	h.Purged(name, 3)
	require.Len(t, result.Remaining("unerased upsert rows"), 1)

	result = h.Done(h.Start("users", bob, taskconfig.Erase, "true"), 0)
	h.Purged(name, 3)
	for _, segment := range segments[:2] {
		require.False(t, h.Download(name, segment).Holds(t, "bob") || h.Download(name, segment).Holds(t, "ann"))
	}
	require.Len(t, result.Remaining("keys of erased upsert rows"), 1)
}

func TestUpsertWaitsForVersionsInAConsumingSegment(t *testing.T) {
	for name, c := range map[string]struct {
		committed, consuming, want string
		keys                       int64
	}{
		"the current one":        {"1 1 ann, 2 1 cy", "1 2 bob", "1 ann*, 2 cy / 1 bob*", 1},
		"one that came too late": {"1 2 bob, 2 1 cy", "1 1 ann", "1 bob*, 2 cy / 1 ann*", 1},
		"a superseded match":     {"1 2 ann", "1 1 bob", "1 ann / 1 bob*", 0},
	} {
		t.Run(name, func(t *testing.T) {
			fake, h := start(t)
			name, segments := users(t, fake, h, c.committed, c.consuming)
			task := h.Start("users", bob)
			h.AwaitWaiting(task, segments[1])
			require.Equal(t, c.keys, h.Count(name, bob), "the current version is marked last")
			fake.Consume(name, 0, nil)
			h.Done(task, c.keys)
			require.Equal(t, c.want, marks(t, h, name, segments[0])+" / "+marks(t, h, name, segments[1]))
			h.Purged(name, 1)
		})
	}
}

func TestARefusedForceCommitIsNotTriedAgain(t *testing.T) {
	fake, h := start(t)
	name := h.Create(usersDefinition(t).With("upsertConfig", `{"mode":"PARTIAL","deleteRecordColumn":"deleted"}`))
	fake.Consume(name, 0, versions(t, "1 1 bob"))
	fake.Consume(name, 0, versions(t, "2 1 bob"))
	result := h.Failed(h.Start("users", bob, taskconfig.ForceCommit, "true"), cluster.RuleForceCommit)
	require.Equal(t, tasks.PhaseConsuming, result.Phase)
	require.EqualValues(t, 1, result.RowsPurged, "the committed segment is purged all the same")
}

func TestUpsertKeepsAVersionThatArrivesDuringThePurge(t *testing.T) {
	fake, h := start(t)
	name, _ := users(t, fake, h, "1 1 ann", "1 2 bob", "2 1 cy")
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() { fake.Consume(name, 0, versions(t, "1 3 dee")) }))
	h.Done(h.Start("users", bob), 0)
	h.Purged(name, 2)
}

func TestUpsertKeepsTheWinnerOfATie(t *testing.T) {
	fake, h := start(t)
	name, _ := users(t, fake, h, "1 5 ann, 2 1 bob", "1 5 cy", "3 1 dee")
	h.Done(h.Start("users", bob), 1)
	require.Equal(t, []int64{0, 1}, []int64{h.Count(name, "name = 'ann'"), h.Count(name, "name = 'cy'")})
}

func TestUpsertPlansNothingWhileASegmentIsUnavailable(t *testing.T) {
	fake, h := start(t)
	name, segments := users(t, fake, h, "1 1 ann, 1 2 bob", "1 3 cy", "2 1 dee")
	fake.Set(clustertest.Settings{Unrouted: segments[1:2]})
	direct := open(t, h, name)
	listing := direct.list(direct.request(bob))
	require.Empty(t, listing.Units)
	require.Equal(t, []table.Skip{{Name: segments[1], Reason: table.Unavailable, Blocks: true}}, listing.Skipped)
}

func TestUpsertLimitKeepsTheUnitsThatComeFirst(t *testing.T) {
	fake, h := start(t)
	name, segments := users(t, fake, h, "1 2 bob", "1 1 ann", "2 1 cy")
	direct := open(t, h, name)
	request := direct.request(bob)
	request.Limit = 1
	listing := direct.list(request)
	require.True(t, listing.Truncated)
	require.Equal(t, map[string]int64{segments[1]: 0}, rowsByUnit(listing))
}

func TestUpsertReloadsAReplicaThatAnEarlierRunLeftBehind(t *testing.T) {
	fake, h := start(t)
	name, _ := users(t, fake, h, "1 1 bob, 2 1 ann", "3 1 cy")
	server := fake.SetHealth(0, clustertest.Stuck)
	h.Impatient()
	h.Failed(h.Start("users", bob), server)

	h.Wipe()
	h.Policy.WaitTimeout = clustertest.Patience
	fake.SetHealth(0, clustertest.MissesRefreshes)
	require.EqualValues(t, 1, h.Count(name, bob))
	h.Done(h.Start("users", bob), 0)
	h.Purged(name, 2)
}

func TestUpsertFileThatLacksTheBrokersHiddenRowsIsNeverSkipped(t *testing.T) {
	fake, h := start(t)
	name, segments := users(t, fake, h, "1 1 bob, 1 2 ann", "2 1 cy")
	fake.SetFile(name, segments[0], clustertest.Relabel(t, versions(t, "1 2 ann"), segments[0], h.Metadata(name, segments[0]).CRC))
	h.Failed(h.Start("users", bob), cluster.RuleBrokerDisagrees)
}

func TestUpsertCountsOfKeysAreTheBrokers(t *testing.T) {
	fake, h := start(t)
	name, _ := users(t, fake, h, "1 1 ann, 2 1 ann, 3 1 cy", "1 2 bob", "2 2 cy, 3 2 ann, 4 2 ann")
	for _, where := range []string{"name = 'ann'", suite.Loose} {
		count, err := h.Services().Count(t.Context(), suite.Request(name.Raw, where))
		require.NoError(t, err)
		require.EqualValues(t, 2, count, where)
	}
}

func TestUnsafeUpsertTablesAreRefused(t *testing.T) {
	_, h := start(t)
	for i, c := range []struct{ key, value, rule string }{
		{"upsertConfig", `{"mode":"FULL"}`, pinot.RuleUpsertDeleteColumn},
		{"upsertConfig", `{"mode":"FULL","deleteRecordColumn":"deleted","metadataTTL":86400000}`, pinot.RuleUpsertTTL},
		{"task", `{}`, pinot.RuleUpsertReclaim},
	} {
		_, err := h.Plan(h.Create(usersDefinition(t).Named("users"+strconv.Itoa(i)).With(c.key, c.value)).Raw, bob)
		requireRule(t, c.rule, err)
	}
}
