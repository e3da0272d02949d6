//go:build integration

// Package service_test runs the scheduler and minions as processes, on real Redis and SeaweedFS.
package service_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestMain(m *testing.M) { programs.Main(m) }

const (
	token = "the-fleets-token"
	// leaver has 5 rows in each of the spans fixture's 4 segments.
	leaver = "user-erase-me"
)

// fleet is a scheduler and its minions, all set up by their environment.
type fleet struct {
	*client.Client
	t         *testing.T
	env       []string
	url       string
	scheduler *programs.Process
	// processes are all that were started, the ended ones too.
	processes []*programs.Process
}

var listening = regexp.MustCompile(`"listening".*"address":"([^"]+)"`)

func startFleet(t *testing.T, env ...string) *fleet {
	f := &fleet{t: t, env: slices.Concat([]string{"SEGPURGE_TOKEN=" + token, "SEGPURGE_LOG_LEVEL=debug"}, env)}
	f.startScheduler()
	return f
}

// spansEnv names a copy of the spans fixture in a folder.
func spansEnv(t *testing.T, redisURL string, more ...string) []string {
	store, tables := fixture.PinotTable(t, "spans")
	return append([]string{"SEGPURGE_REDIS=" + redisURL, "SEGPURGE_STORE=" + store, "SEGPURGE_TABLES=" + tables}, more...)
}

func (f *fleet) start(name, ready string, args ...string) *programs.Process {
	p := programs.Start(f.t, f.env, name, args...)
	p.Until(f.t, func() bool { return strings.Contains(p.Stderr(), ready) })
	f.processes = append(f.processes, p)
	return p
}

func (f *fleet) startScheduler() {
	f.scheduler = f.start("scheduler", `"listening"`, "--listen", "127.0.0.1:0")
	f.url = "http://" + listening.FindStringSubmatch(f.scheduler.Stderr())[1]
	var err error
	f.Client, err = client.New(f.url, token)
	require.NoError(f.t, err)
}

func (f *fleet) startMinion(args ...string) *programs.Process {
	return f.start("minion", "minion started", args...)
}

func stop(t *testing.T, p *programs.Process) {
	p.Signal(t, syscall.SIGTERM)
	p.Wait(t, 0)
}

func (f *fleet) logs() string {
	var all strings.Builder
	for _, p := range f.processes {
		all.WriteString(p.Stdout() + p.Stderr())
	}
	return all.String()
}

func fetch(t *testing.T, url string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

func (f *fleet) get(path string) string {
	status, body := fetch(f.t, f.url+path)
	require.Equal(f.t, http.StatusOK, status, body)
	return body
}

func leaverRequest(name string) tasks.Request {
	return tasks.Request{Table: "spans", Name: name, Configs: taskconfig.Configs{taskconfig.Predicate: "userId = '" + leaver + "'"}}
}

func (f *fleet) submit(request tasks.Request) string {
	name, err := f.Execute(f.t.Context(), request)
	require.NoError(f.t, err)
	return name
}

func (f *fleet) until(name string, met func(*tasks.Status) bool) (status *tasks.Status) {
	f.scheduler.Until(f.t, func() bool {
		var err error
		status, err = f.Status(f.t.Context(), name)
		require.NoError(f.t, err)
		return met(status)
	})
	return status
}

// completes requires a task to end as done, with this many rows purged.
func (f *fleet) completes(name string, rows int64) *tasks.Status {
	status := f.until(name, func(status *tasks.Status) bool { return status.State.Final() })
	require.Equal(f.t, tasks.Completed, status.State, "%+v", status.Failure)
	require.Equal(f.t, rows, status.RowsPurged)
	return status
}
