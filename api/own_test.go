package api_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestTablesAreDescribed(t *testing.T) {
	h := start(t, setup{})
	names, err := h.Tables(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"spans_OFFLINE"}, names)
	infos, err := h.Describe(t.Context(), "spans")
	require.NoError(t, err)
	require.Equal(t, "startTimeMs", infos[0].TimeColumn)
	require.Contains(t, infos[0].Columns, api.ColumnInfo{Name: "tags", Type: "STRING", MultiValue: true, Indexes: []string{"inverted"}})
	require.Len(t, decode[[]tasks.MinionInfo](t, h.ok("GET /minions", "")), 1)
}

func TestAFailedTaskIsResumedAndGetsAReceipt(t *testing.T) {
	const name = "ticket #7? 100% <b>"
	h := start(t, setup{})
	asked := request(name, taskconfig.MaxRows, "19")
	asked.RequestedBy = "Dana <script>"
	h.submit(asked)
	require.Equal(t, tasks.RuleMaxRows, h.wait(name).Rule)
	require.EqualValues(t, 20, h.matches())

	_, err := h.Resume(t.Context(), name, 20)
	require.NoError(t, err)
	require.Equal(t, tasks.Completed, h.wait(name).State)
	filed, err := h.Receipt(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, []any{receipt.Done, int64(20)}, []any{filed.Result, filed.RowsPurged})
	require.Regexp(t, `^Dana <script> \(REST request \S+ from 127.0.0.1\)$`, filed.RequestedBy)

	const path = "/purges/ticket%20%237%3F%20100%25%20%3Cb%3E"
	page := h.call("GET "+path+"/receipt.html", "")
	require.Equal(t, "text/html; charset=utf-8", page.header.Get("Content-Type"))
	require.Contains(t, page.body, "Dana &lt;script&gt;")
	require.Len(t, decode[[]tasks.Subtask](t, h.ok("GET "+path+"/subtasks", "")), 4)
	h.call("POST "+path+"/cancel", "").refusal(t, http.StatusConflict, api.RuleWrongState)

	for sql, want := range map[string]bool{where: true, "userId = 'user-0'": false} {
		matches, err := h.CheckReceipt(t.Context(), filed, taskconfig.Configs{taskconfig.Predicate: sql})
		require.NoError(t, err)
		require.Equal(t, want, matches, sql)
	}
	h.call("POST /receipts/check", `{"taskConfigs": `+configs+`}`).refusal(t, 400, "request")
}

func TestACancelDuringTheHoldIsFinal(t *testing.T) {
	h := start(t, setup{})
	h.submit(request("t", taskconfig.Hold, "1h"))
	status, err := h.Status(t.Context(), "t")
	require.NoError(t, err)
	require.Contains(t, status.Waiting, "held until")
	h.call("GET /purges/t/receipt", "").refusal(t, http.StatusConflict, api.RuleWrongState)

	_, err = h.Cancel(t.Context(), "t")
	require.NoError(t, err)
	require.Equal(t, tasks.Aborted, h.wait("t").State)
	h.call("POST /purges/t/resume", "").refusal(t, http.StatusConflict, api.RuleWrongState)
	require.EqualValues(t, 20, h.matches())
}

// outrun stages its work like a lake table, and loses every commit to another writer.
type outrun struct{ table.Table }

func (outrun) Purge(_ context.Context, job table.Job) (table.Outcome, error) {
	return table.Outcome{Unit: job.Unit, OldVersion: job.Version, Action: table.Mark, Rows: []int64{5}, Staged: true}, nil
}

func (outrun) Settle(_ context.Context, batch table.Batch) error {
	if len(batch.Outcomes) == 0 {
		return nil
	}
	return table.ErrStale
}

func TestACommitConflictIsA409(t *testing.T) {
	h := start(t, setup{wrap: func(inner table.Table) table.Table { return outrun{inner} }})
	h.submit(request("t"))
	status := h.wait("t")
	require.Equal(t, []any{tasks.Failed, tasks.RuleCommitConflict, int64(0)}, []any{status.State, status.Rule, status.RowsPurged})
	require.Equal(t, http.StatusConflict, h.call("GET /purges/t", "").status)
	require.Equal(t, tasks.PhaseCommit, decode[api.TaskDebugInfo](t, h.ok("GET /tasks/task/t/debug", "")).Phase)
}

func TestMonitoringShowsAPurge(t *testing.T) {
	h := start(t, setup{})
	h.submit(request("t"))
	h.wait("t")
	require.Contains(t, h.ok("GET /metrics", ""), `segpurge_rows_purged_total{table="spans_OFFLINE"} 20`)
	require.Contains(t, h.ok("GET /queues/", ""), "Asynq")
	require.Equal(t, "/queues/", h.call("GET /queues", "").header.Get("Location"))

	document := decode[struct {
		Paths map[string]map[string]map[string]any
	}](t, h.ok("GET /openapi.json", ""))
	require.Contains(t, document.Paths["/tasks/execute"]["post"], "requestBody")
}

func TestTheClientOutwaitsARestartButTrustsNoStranger(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			_, _ = w.Write([]byte("{}"))
		case calls.Add(1) < 3:
			http.Error(w, "no upstream", http.StatusBadGateway)
		default:
			_, _ = w.Write([]byte(`{"taskState": "COMPLETED"}`))
		}
	}))
	defer server.Close()
	scheduler, err := client.New(server.URL, "")
	require.NoError(t, err)
	status, err := scheduler.Wait(t.Context(), "t", nil)
	require.NoError(t, err)
	require.Equal(t, tasks.Completed, status.State)

	_, err = scheduler.DryRun(t.Context(), request(""), false)
	require.ErrorContains(t, err, "not a segpurge scheduler's")
	_, err = scheduler.Count(t.Context(), request(""))
	require.ErrorContains(t, err, "not a segpurge scheduler's", "an empty reply is no count of 0")
}
