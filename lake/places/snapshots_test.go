package places_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	vectorsOn     = "enableDeletionVectors"
	consistencyOn = "enableSnapshotConsistency"
	maxActive     = "iceberg.snapshotProcessing.retention.maxActiveVersions"
	everyRow      = "id > 0"
)

// register leaves it to the test to call for each sync after the first.
func (f *fleet) register(name string, pairs ...string) *tasks.LakeStatus {
	f.t.Helper()
	status, err := f.Register(f.t.Context(), name, configs(append([]string{"iceberg.dv.syncIntervalMs", "3600000", "iceberg.dv.cacheRetryIntervalMs", "20"}, pairs...)...))
	require.NoError(f.t, err)
	return status
}

func (f *fleet) await(name string, met func(*tasks.LakeStatus) bool) (status *tasks.LakeStatus) {
	f.t.Helper()
	f.until(func() bool {
		var err error
		status, err = f.Registration(f.t.Context(), name)
		require.NoError(f.t, err)
		return met(status)
	})
	return status
}

func (f *fleet) awaitActive(name, snapshot string) []string {
	f.t.Helper()
	return f.await(name, func(s *tasks.LakeStatus) bool { return slices.Contains(s.Active, snapshot) }).Active
}

func (f *fleet) awaitFailure() *tasks.Failure {
	f.t.Helper()
	return f.await(people, func(s *tasks.LakeStatus) bool { return s.Failure != nil }).Failure
}

func (f *fleet) sync(name string) {
	_, err := f.Sync(f.t.Context(), name)
	require.NoError(f.t, err)
}

func (f *fleet) count(name string, more ...string) int64 {
	f.t.Helper()
	rows, err := f.Count(f.t.Context(), where(name, everyRow, more...))
	require.NoError(f.t, err)
	return rows
}

func (f *fleet) purge(request tasks.Request) {
	f.t.Helper()
	name, err := f.Execute(f.t.Context(), request)
	require.NoError(f.t, err)
	status, err := f.Wait(f.t.Context(), name, nil)
	require.NoError(f.t, err)
	require.Equal(f.t, tasks.Completed, status.State, "%+v", status.Failure)
}

func (f *fleet) readiness(m minion, snapshot string) (int, string) {
	code, _, body := f.send(http.MethodGet, m.url+"/tables/"+people+"/snapshots/"+snapshot+"/readiness", readToken)
	return code, body
}

func glob(t *testing.T, elements ...string) []string {
	found, err := filepath.Glob(filepath.Join(elements...))
	require.NoError(t, err)
	return found
}

func (m minion) puffins(t *testing.T) []string { return glob(t, m.cache, "*", "files", "*") }

// hidePuffin moves the table's one Puffin file away until the returned function is called.
func (f *fleet) hidePuffin() (restore func()) {
	found := glob(f.t, f.table.Dir, "data", "*.puffin")
	require.Len(f.t, found, 1)
	require.NoError(f.t, os.Rename(found[0], found[0]+".away"))
	return func() { require.NoError(f.t, os.Rename(found[0]+".away", found[0])) }
}

func TestReadsArePinnedAndPurgesAreNot(t *testing.T) {
	t.Parallel()
	f := start(t, setup{})
	f.startMinion(t.TempDir())
	f.register(people, consistencyOn, "true", maxActive, "2")
	first := f.head()
	require.Equal(t, []string{first}, f.awaitActive(people, first))

	f.table.Append(`[{"id": 5}]`)
	second := f.head()
	require.EqualValues(t, 3, f.count(people))
	plan, err := f.DryRun(t.Context(), where(people, "id = 5"), false)
	require.NoError(t, err)
	require.Equal(t, []any{first, int64(0)}, []any{plan.Tables[0].Snapshot, plan.Summary.MatchingRows})
	_, err = f.Count(t.Context(), where(people, everyRow, taskconfig.Snapshots, people+"="+second))
	requireRule(t, err, http.StatusBadRequest, tasks.RuleSnapshotInactive)

	f.purge(where(people, "id IN (4, 5)"))
	require.Equal(t, []int64{2, 3}, f.table.IDs())
	require.Equal(t, []string{second, f.head()}, f.awaitActive(people, f.head()))
	require.EqualValues(t, 2, f.count(people))
	require.EqualValues(t, 4, f.count(people, taskconfig.Snapshots, people+"="+second))
	_, err = f.DryRun(t.Context(), where(people, everyRow, taskconfig.Snapshots, people+"="+first), false)
	requireRule(t, err, http.StatusBadRequest, tasks.RuleSnapshotInactive)

	f.table.Append(`[{"id": 6}]`)
	require.Equal(t, 2, f.register(people).Version)
	require.EqualValues(t, 3, f.count(people))
	require.EqualValues(t, 3, f.count(people, taskconfig.Snapshots, people+"="+first))
}

func TestASnapshotWaitsForEveryLiveMinion(t *testing.T) {
	t.Parallel()
	f := start(t, setup{})
	warmDir := t.TempDir()
	warm, head := f.startMinion(warmDir), f.head()
	code, _ := f.readiness(warm, head)
	require.Equal(t, http.StatusPreconditionFailed, code)
	f.register(people, vectorsOn, "true")
	f.awaitActive(people, head)
	require.Len(t, glob(t, warm.cache, "*", "snapshots", head, "dv-index.parquet"), 1)

	// The restarted minion has the file, and the new one cannot get it.
	warm.stop()
	restore := f.hidePuffin()
	warm = f.startMinion(warmDir)
	cold := f.startMinion(t.TempDir())
	f.table.Append(`[{"id": 5}]`)
	f.sync(people)
	failure := f.awaitFailure()
	require.Equal(t, []string{tasks.PhaseReadiness, tasks.RuleStalled}, []string{failure.Phase, failure.Rule})
	f.until(func() bool {
		_, body := f.readiness(warm, f.head())
		return strings.TrimSpace(body) == `{"ready":true,"loaded":1,"total":1,"inFlight":0,"consecutiveLoadFailures":0}`
	})
	code, body := f.readiness(cold, f.head())
	require.Equal(t, http.StatusOK, code)
	require.Regexp(t, `"ready":false,"loaded":0,"total":1,.*"lastLoadError":"file `, body)
	code, _ = f.readiness(cold, "12345")
	require.Equal(t, http.StatusPreconditionFailed, code)
	code, _, _ = f.send(http.MethodGet, cold.url+"/tables/"+people+"/snapshots/1/readiness", "wrong")
	require.Equal(t, http.StatusUnauthorized, code)

	restore()
	require.EqualValues(t, 3, f.count(people))
	f.until(func() bool { return len(cold.puffins(t)) == 1 })
	f.sync(people)
	f.awaitActive(people, f.head())
	require.EqualValues(t, 4, f.count(people))

	// A damaged copy is passed over, so the row that it hides stays hidden.
	for _, path := range append(warm.puffins(t), cold.puffins(t)...) {
		require.NoError(t, os.WriteFile(path, make([]byte, 4096), 0o600))
	}
	f.purge(where(people, "id = 2"))
	require.Equal(t, []int64{3, 4, 5}, f.table.IDs())

	require.NoError(t, f.Unregister(t.Context(), people))
	f.until(func() bool { return len(glob(t, warm.cache, "*"))+len(glob(t, cold.cache, "*")) == 0 })
}

func TestASilentMinionHasOnlyTheDeadline(t *testing.T) {
	t.Parallel()
	f := start(t, setup{})
	require.NoError(t, f.server.Set("segpurge:minion:silent", `{"id": "silent"}`))
	_, err := f.server.SetAdd("segpurge:minions", "silent")
	require.NoError(t, err)
	f.register(people, vectorsOn, "true", "iceberg.dv.stallTimeoutMs", "1", "iceberg.dv.readinessTimeoutMs", "300")
	failure := f.awaitFailure()
	require.Equal(t, []string{tasks.PhaseReadiness, tasks.RuleReadinessTimeout}, []string{failure.Phase, failure.Rule})
	_, err = f.Count(t.Context(), where(people, everyRow))
	requireRule(t, err, http.StatusBadRequest, tasks.RuleNoActiveSnapshot)

	f.server.HSet("segpurge:dv-index:"+people, f.head(), "not Parquet")
	m := f.startMinion(t.TempDir())
	code, body := f.readiness(m, f.head())
	require.Equal(t, http.StatusPreconditionFailed, code)
	require.Contains(t, body, "unreadable")
	f.purge(where(people, "id = 2"))
	require.Equal(t, []int64{3, 4}, f.table.IDs())

	f.server.Del("segpurge:minion:silent")
	f.register(people, vectorsOn, "true")
	f.awaitActive(people, f.head())
}

func TestAnErasureEndsOnlyOnceTheCachesAreClear(t *testing.T) {
	t.Parallel()
	f := start(t, setup{})
	m, old := f.startMinion(t.TempDir()), f.head()
	f.register(people, vectorsOn, "true")
	f.awaitActive(people, old)
	require.Len(t, m.puffins(t), 1)

	f.purge(where(people, "name = 'ann'", taskconfig.Erase, "true", taskconfig.HistoryRetention, "0s"))
	require.Empty(t, glob(t, f.table.Dir, "data", "*.puffin"))
	require.Empty(t, m.puffins(t))
	require.Empty(t, glob(t, m.cache, "*", "snapshots", old))
	require.Empty(t, f.server.HGet("segpurge:dv-index:"+people, old))
	require.NotContains(t, f.awaitActive(people, f.head()), old)

	_, err := f.Drop(t.Context(), purgePeople)
	require.NoError(t, err)
	f.until(func() bool { return len(glob(t, m.cache, "*")) == 0 })
	require.False(t, f.server.Exists("segpurge:lakes") || f.server.Exists("segpurge:dv-index:"+people))
}

func TestNewCredentialsApplyAtOnceAndAreNeverShown(t *testing.T) {
	t.Parallel()
	other := icebergtest.New(t, icebergtest.Spec{Version: "3"})
	other.Append(`[{"id": 1}, {"id": 2}, {"id": 3}]`)
	catalog := icebergtest.NewREST(t, other.Warehouse)
	f := start(t, setup{roots: []string{catalog.URL + "/"}})
	f.startMinion(t.TempDir())
	place := []string{"kind", "iceberg", "location", catalog.URL, "catalogTable", people, "catalog.token"}
	for id, token := range []string{"secret-one", "secret-two"} {
		catalog.Set(func(s *icebergtest.State) { s.Token = token })
		_, err := f.Register(t.Context(), "others", configs(append(place, "secret-wrong")...))
		require.Error(t, err)
		require.NotContains(t, err.Error(), "secret-")
		f.register("others", append(place, token)...)
		f.purge(where("others", fmt.Sprint("id = ", id+1)))
	}
	require.Equal(t, []int64{3}, other.IDs())

	shown, err := f.Registration(t.Context(), "others")
	require.NoError(t, err)
	again, err := f.Register(t.Context(), "others", shown.Configs)
	require.NoError(t, err)
	require.Equal(t, 3, again.Version)
	require.EqualValues(t, 1, f.count("others"))
	_, _, body := f.send(http.MethodGet, f.url+"/registrations", readToken)
	require.Contains(t, body, "catalog.token")
	logged, err := json.Marshal(fmt.Sprint(f.logs.All()))
	require.NoError(t, err)
	require.NotContains(t, body+string(logged), "secret-")
}

func TestOnlyWhatTheOperatorAllowsIsRegistered(t *testing.T) {
	t.Parallel()
	inside, outside := deltatest.Create(t, deltatest.WithVectors()), deltatest.Create(t, deltatest.Spec{})
	inside.Append("", 1, 5)
	root := filepath.Dir(inside.Dir)
	require.NoError(t, os.Symlink(outside.Dir, filepath.Join(root, "link")))
	f := start(t, setup{roots: []string{root}})
	climb, err := filepath.Rel(root, outside.Dir)
	require.NoError(t, err)
	unlisted := icebergtest.NewREST(t, f.table.Warehouse).URL
	for _, location := range []string{outside.Dir, root + "/" + climb, root + "/link", root + "-old/people", "people", f.table.Dir, unlisted} {
		_, err := f.Register(t.Context(), "mine", configs("kind", "delta", "location", location))
		requireRule(t, err, http.StatusBadRequest, "lake-location")
	}
	place := []string{"kind", "delta", "location", inside.Dir}
	for _, bad := range [][]string{{"s3.endpoint", unlisted}, {maxActive, "0"}, {consistencyOn, "yes"}, {vectorsOn, "true"}, {"s3.secretKey", "x"}} {
		_, err := f.Register(t.Context(), "mine", configs(append(bad, place...)...))
		requireRule(t, err, http.StatusBadRequest, tasks.RuleLakeSetting)
	}
	_, err = f.Register(t.Context(), people, configs(place...))
	requireRule(t, err, http.StatusBadRequest, "ambiguous-table")

	f.register("mine", append(place, consistencyOn, "true")...)
	_, err = f.Register(t.Context(), "twin", configs("kind", "delta", "location", inside.Dir+"/"))
	requireRule(t, err, http.StatusBadRequest, tasks.RuleLakeSetting)
	names, err := f.Tables(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{people, "mine"}, names)
	f.awaitActive("mine", "1")
	inside.Append("", 6, 8)
	require.EqualValues(t, 5, f.count("mine"))
	f.sync("mine")
	require.Equal(t, []string{"1", "2"}, f.awaitActive("mine", "2"))
	require.EqualValues(t, 8, f.count("mine"))
}
