package places_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

const unfinished = "purge: request ended before the purge finished"

var purgePeople = tasks.DropRequest{Table: people, Purge: true, Name: "ticket"}

func (f *fleet) files() []string { return icebergtest.Files(f.t, f.table.Warehouse) }

func (f *fleet) waitDrop(state tasks.State) *tasks.DropStatus {
	f.t.Helper()
	status, err := f.WaitDrop(f.t.Context(), purgePeople.Name)
	require.NoError(f.t, err)
	require.Equal(f.t, state, status.State, "%+v", status.Failure)
	return status
}

// holdUntil keeps a deletion waiting.
func holdUntil(open <-chan struct{}) func(context.Context) {
	return func(ctx context.Context) {
		select {
		case <-open:
		case <-ctx.Done():
		}
	}
}

func TestADropDoesWhatItsDryRunSaid(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rest: true})
	before, address := f.files(), f.url+"/tables/"+people
	code, _, body := f.send(http.MethodGet, address+"/drop?purgeRequested=true", readToken)
	require.Equal(t, http.StatusOK, code, body)
	require.NotContains(t, body, "steps")
	plan, err := f.PlanDrop(t.Context(), purgePeople)
	require.NoError(t, err)
	code, _, _ = f.send(http.MethodDelete, address+"?purgeRequested=true", readToken)
	require.Equal(t, http.StatusForbidden, code)
	for _, query := range []string{"?purgeRequested=true&dryRun=true", "?purge=true", "?purgeRequested=maybe"} {
		code, _, _ = f.send(http.MethodDelete, address+query, fullToken)
		require.Equal(t, http.StatusBadRequest, code, query)
	}
	_, err = f.Drop(t.Context(), tasks.DropRequest{Table: people, Purge: true, Identity: "an earlier table's"})
	requireRule(t, err, http.StatusConflict, tasks.RuleTableChanged)
	require.Equal(t, before, f.files())

	code, header, body := f.send(http.MethodDelete, address+"?purgeRequested=True&taskName=ticket", fullToken)
	require.Equal(t, http.StatusNoContent, code, body)
	require.Equal(t, "/drops/ticket", header.Get("Location"))
	require.Greater(t, plan.Files, 8)
	require.Len(t, f.files(), len(before)-plan.Files)
	status := f.waitDrop(tasks.Completed)
	require.Equal(t, []any{plan.Files, plan.Bytes, 0}, []any{status.FilesDeleted, status.BytesDeleted, status.FilesLeft})
	require.Equal(t, 1, f.logs.FilterMessage("purge: finished").FilterField(zap.String("requestId", "ticket-7")).Len())
	require.Zero(t, f.logs.FilterMessage(unfinished).Len())
	require.NotContains(t, strings.Join(f.server.Keys(), " "), "drop-plan")

	_, err = f.Drop(t.Context(), purgePeople)
	requireRule(t, err, http.StatusConflict, "name-in-use")
	code, _, _ = f.send(http.MethodDelete, address, fullToken)
	require.Equal(t, http.StatusNotFound, code)
}

func TestWithoutPurgeOnlyThePointerGoes(t *testing.T) {
	t.Parallel()
	f := start(t, setup{rest: true})
	f.catalog.Set(func(s *icebergtest.State) { s.Views["db.recent"] = f.table.Dir })
	before := f.files()
	for _, request := range []tasks.DropRequest{{Table: "db.recent", Purge: true}, {Table: people}} {
		_, err := f.Drop(t.Context(), request)
		require.NoError(t, err)
		_, err = f.PlanDrop(t.Context(), request)
		requireRule(t, err, http.StatusNotFound, "table-not-found")
	}
	require.Equal(t, before, f.files())
	drops, err := f.Drops(t.Context())
	require.NoError(t, err)
	require.Len(t, drops, 2)

	_, err = start(t, setup{}).Drop(t.Context(), tasks.DropRequest{Table: people})
	requireRule(t, err, http.StatusBadRequest, "drop-needs-purge")
}

func TestDeletionOutlivesTheRequestsDeadline(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	f := start(t, setup{writeTimeout: 3 * time.Second, gate: holdUntil(open)})
	_, err := f.Drop(t.Context(), purgePeople)
	require.NoError(t, err)
	require.Equal(t, 1, f.logs.FilterMessage(unfinished).Len())
	require.NotEmpty(t, f.files())
	close(open)
	f.waitDrop(tasks.Completed)
	require.Empty(t, f.files())
}

func TestDeletionOutlivesItsClientAndKeepsPurgesOut(t *testing.T) {
	t.Parallel()
	asking, hangUp := context.WithCancel(t.Context())
	open := make(chan struct{})
	f := start(t, setup{gate: func(ctx context.Context) {
		hangUp()
		holdUntil(open)(ctx)
	}})
	_, err := f.Drop(asking, purgePeople)
	require.ErrorIs(t, err, context.Canceled)
	f.until(func() bool { return f.logs.FilterMessage(unfinished).Len() == 1 })

	_, err = f.Execute(t.Context(), where(people, "id = 2"))
	requireRule(t, err, http.StatusConflict, "table-busy")
	_, err = f.Drop(t.Context(), tasks.DropRequest{Table: people, Purge: true})
	requireRule(t, err, http.StatusConflict, "table-busy")
	close(open)
	f.waitDrop(tasks.Completed)
	require.Empty(t, f.files())
}

func TestNoDropStartsBesideAPurge(t *testing.T) {
	t.Parallel()
	f := start(t, setup{})
	purge, err := f.Execute(t.Context(), where(people, "id = 2"))
	require.NoError(t, err)
	_, err = f.Drop(t.Context(), purgePeople)
	requireRule(t, err, http.StatusConflict, "table-busy")
	require.Equal(t, []int64{2, 3, 4}, f.table.IDs())

	f.startMinion(t.TempDir())
	_, err = f.Wait(t.Context(), purge, nil)
	require.NoError(t, err)
	_, err = f.Drop(t.Context(), purgePeople)
	require.NoError(t, err)
	require.Empty(t, f.files())
}

func TestAStoppedDropResumesThoughItsPointerIsGone(t *testing.T) {
	t.Parallel()
	for rule, line := range map[string]string{tasks.RulePurgeTimeout: "purge: stopped before finishing", tasks.RuleShutdown: "purge: abandoned at shutdown"} {
		t.Run(rule, func(t *testing.T) {
			s, held := setup{rest: true}, make(chan struct{})
			s.gate = func(ctx context.Context) {
				close(held)
				<-ctx.Done()
			}
			if rule == tasks.RulePurgeTimeout {
				s.purgeTimeout = 20 * time.Millisecond
			}
			f := start(t, s)
			before, answered := f.files(), make(chan error)
			go func() {
				_, err := f.Drop(t.Context(), purgePeople)
				answered <- err
			}()
			if <-held; rule == tasks.RuleShutdown {
				f.stop()
			}
			require.NoError(t, <-answered)
			stopped := f.waitDrop(tasks.Stopped)
			require.Equal(t, []any{rule, true, stopped.Plan.Files}, []any{stopped.Rule, stopped.Dropped, stopped.FilesLeft})
			require.Equal(t, 1, f.logs.FilterMessage(line).FilterField(zap.String("requestId", stopped.RequestID)).Len())
			require.Equal(t, before, f.files())

			f.stop()
			f.gate, f.purgeTimeout = nil, 0
			f.startScheduler()
			_, err := f.ResumeDrop(t.Context(), stopped.Name)
			require.NoError(t, err)
			f.waitDrop(tasks.Completed)
			require.Len(t, f.files(), len(before)-stopped.Plan.Files)
			_, err = f.ResumeDrop(t.Context(), stopped.Name)
			requireRule(t, err, http.StatusConflict, "wrong-state")
		})
	}
}

func TestAResumeSparesATableThatIsInUseAgain(t *testing.T) {
	t.Parallel()
	for _, rest := range []bool{false, true} {
		var runs atomic.Int32
		f := start(t, setup{rest: rest, purgeTimeout: 200 * time.Millisecond, gate: func(ctx context.Context) {
			if runs.Add(1) == 1 {
				<-ctx.Done()
			}
		}})
		_, err := f.Drop(t.Context(), purgePeople)
		require.NoError(t, err)
		f.waitDrop(tasks.Stopped)
		if rest {
			f.catalog.Set(func(s *icebergtest.State) { delete(s.Dropped, people) })
		} else {
			f.table.Append(`[{"id": 5}]`)
		}
		before := f.files()
		_, err = f.ResumeDrop(t.Context(), purgePeople.Name)
		require.NoError(t, err)
		failed := f.waitDrop(tasks.Failed)
		require.Equal(t, tasks.RuleTableChanged, failed.Rule)
		require.Contains(t, failed.Message, table.ErrStale.Error())
		require.Equal(t, before, f.files())
	}
}
