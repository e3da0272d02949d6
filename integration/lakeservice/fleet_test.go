//go:build integration

// Package lakeservice_test runs the three programs on lake tables, as processes on a real Redis.
package lakeservice_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
)

func TestMain(m *testing.M) { programs.Main(m) }

const token = "the-fleets-token"

var listening = regexp.MustCompile(`"listening".*"address":"([^"]+)"`)

type fleet struct {
	*client.Client
	t         *testing.T
	env       []string
	places    []string
	scheduler service
}

type service struct {
	*programs.Process
	url string
}

func newFleet(t *testing.T, places ...string) *fleet {
	return &fleet{t: t, places: places, env: []string{"SEGPURGE_TOKEN=" + token, "SEGPURGE_REDIS=" + servers.StartRedis(t).URL}}
}

func (f *fleet) start(name string, args ...string) service {
	p := programs.Start(f.t, f.env, name, append(args, f.places...)...)
	p.Until(f.t, func() bool { return listening.MatchString(p.Stderr()) })
	return service{p, "http://" + listening.FindStringSubmatch(p.Stderr())[1]}
}

func (f *fleet) startScheduler(args ...string) {
	f.scheduler = f.start("scheduler", append(args, "--listen", "127.0.0.1:0")...)
	var err error
	f.Client, err = client.New(f.scheduler.url, token)
	require.NoError(f.t, err)
}

func (f *fleet) startMinion(args ...string) service {
	minion := f.start("minion", append(args, "--health-listen", "127.0.0.1:0")...)
	minion.Until(f.t, func() bool { return strings.Contains(minion.Stderr(), "minion started") })
	return minion
}

func (s service) stop(t *testing.T) {
	s.Signal(t, syscall.SIGTERM)
	s.Wait(t, 0)
}

// segpurge runs a command against the scheduler.
func (f *fleet) segpurge(status int, args ...string) string {
	f.t.Helper()
	return programs.Run(f.t, status, f.env, "segpurge", append(args, "--scheduler", f.scheduler.url)...)
}

func get(t *testing.T, url string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// people has the ids 1 to 3, and a vector that hides 1.
func people(t *testing.T) *icebergtest.Table {
	table := icebergtest.New(t, icebergtest.Spec{Version: "3"})
	table.Append(`[{"id": 1, "name": "ann"}, {"id": 2, "name": "bob"}, {"id": 3, "name": "cy"}]`)
	table.Hide(1)
	return table
}
