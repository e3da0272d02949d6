package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// literal is the user of 5 rows in each of the 4 segments of the spans fixture.
const (
	literal  = "user-erase-me"
	where    = "userId = '" + literal + "'"
	configs  = `{"purge.query.predicate": "WHERE ` + where + `"}`
	prefix   = "Task_SegmentPurgeTask_"
	typePath = "/tasks/SegmentPurgeTask"
	dryRun   = typePath + "/spans_OFFLINE/dryRun"
)

type setup struct {
	api.Config
	// wrap, if set, stands between the scheduler and the table.
	wrap func(table.Table) table.Table
}

type harness struct {
	*client.Client
	t     *testing.T
	url   string
	token string
	logs  *observer.ObservedLogs
}

type wrapping struct {
	table.Catalog
	wrap func(table.Table) table.Table
}

func (w wrapping) Open(ctx context.Context, name string) (table.Table, error) {
	opened, err := w.Catalog.Open(ctx, name)
	if err != nil || w.wrap == nil {
		return opened, err
	}
	return w.wrap(opened), nil
}

// start serves a copy of the spans fixture. When the test ends, no log line may hold the literal or a token.
func start(t *testing.T, s setup) *harness {
	t.Parallel()
	storeDir, tablesDir := fixture.PinotTable(t, "spans")
	catalog := servicetest.PinotStore(t, storeDir, tablesDir)
	core, logs := observer.New(zap.DebugLevel)
	s.Log = zap.New(core)
	embedded, err := tasks.Embed(t.Context(), tasks.SchedulerConfig{
		Catalog: wrapping{catalog, s.wrap}, Log: s.Log, QueueRetention: time.Hour, Policy: tasks.Policy{RetryDelay: time.Millisecond},
	}, tasks.MinionConfig{})
	require.NoError(t, err)
	s.Scheduler, s.Redis = embedded.Scheduler, embedded.Redis
	routes := api.New(s.Config)
	server := httptest.NewUnstartedServer(nil)
	server.Config = routes.HTTPServer()
	server.Start()

	h := &harness{t: t, url: server.URL, token: s.Tokens.Full, logs: logs}
	h.Client, err = client.New(server.URL, h.token)
	require.NoError(t, err)
	h.HTTP.Transport = server.Client().Transport
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, routes.Close())
		require.NoError(t, embedded.Close())
		for _, entry := range logs.All() {
			line := fmt.Sprint(entry.Message, entry.ContextMap())
			require.NotContains(t, line, literal)
			require.NotContains(t, line, "secret")
		}
	})
	return h
}

type reply struct {
	status int
	header http.Header
	body   string
}

// call sends "METHOD /path", with the full token unless the headers, given as names and values, say otherwise.
func (h *harness) call(route, body string, headers ...string) reply {
	h.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(h.t.Context(), method, h.url+path, strings.NewReader(body))
	require.NoError(h.t, err)
	request.Header.Set("Authorization", "Bearer "+h.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := h.HTTP.Do(request)
	require.NoError(h.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(h.t, err)
	require.NotContains(h.t, string(data), literal, "no reply echoes a literal")
	return reply{response.StatusCode, response.Header, string(data)}
}

// ok returns the body of a call that must succeed.
func (h *harness) ok(route, body string) string {
	h.t.Helper()
	got := h.call(route, body)
	require.Equal(h.t, http.StatusOK, got.status, "%s: %s", route, got.body)
	return got.body
}

func (r reply) refusal(t *testing.T, status int, rule string) api.Error {
	t.Helper()
	require.Equal(t, status, r.status, r.body)
	failure := decode[api.Error](t, r.body)
	require.Equal(t, []any{status, rule, r.header.Get("X-Request-Id")}, []any{failure.Code, failure.Rule, failure.RequestID}, r.body)
	require.NotEmpty(t, failure.RequestID)
	return failure
}

func decode[T any](t *testing.T, body string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(body), &value), body)
	return value
}

func execute(name, taskConfigs string) string {
	return `{"taskType": "SegmentPurgeTask", "tableName": "spans", "taskName": "` + name + `", "taskConfigs": ` + taskConfigs + `}`
}

// request chooses the literal's rows, with more configs given as keys and values.
func request(name string, more ...string) tasks.Request {
	r := tasks.Request{Table: "spans", Name: name, Configs: taskconfig.Configs{taskconfig.Predicate: where}}
	for i := 0; i < len(more); i += 2 {
		r.Configs[more[i]] = more[i+1]
	}
	return r
}

func (h *harness) submit(r tasks.Request) {
	h.t.Helper()
	_, err := h.Execute(h.t.Context(), r)
	require.NoError(h.t, err)
}

func (h *harness) wait(name string) *tasks.Status {
	h.t.Helper()
	status, err := h.Wait(h.t.Context(), name, nil)
	require.NoError(h.t, err)
	return status
}

func (h *harness) matches() int64 {
	h.t.Helper()
	rows, err := h.Count(h.t.Context(), request(""))
	require.NoError(h.t, err)
	return rows
}
