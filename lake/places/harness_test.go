// These tests run a scheduler, its REST API and minions in one process, on real tables.
package places_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/lake/places"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	people    = icebergtest.Name
	fullToken = "full-token"
	readToken = "read-token"
)

var hasty = tasks.Policy{Attempts: 2, RetryDelay: 5 * time.Millisecond, Lease: 800 * time.Millisecond}

type setup struct {
	// rest puts a catalog before the warehouse.
	rest                       bool
	roots                      []string
	purgeTimeout, writeTimeout time.Duration
	// gate, if set, is called before each run of a drop's deletion.
	gate func(context.Context)
}

// fleet serves db.people, which has the ids 1 to 4 in two files, and a vector that hides 1.
type fleet struct {
	*client.Client
	setup
	t        *testing.T
	table    *icebergtest.Table
	catalog  *icebergtest.REST
	location string
	server   *miniredis.Miniredis
	redis    *tasks.Redis
	log      *zap.Logger
	logs     *observer.ObservedLogs
	url      string
	// stop ends the scheduler's duties, but not its API.
	stop func()
}

func start(t *testing.T, s setup) *fleet {
	f := &fleet{setup: s, t: t, server: miniredis.RunT(t), table: icebergtest.New(t, icebergtest.Spec{Version: "3"})}
	f.table.Append(`[{"id": 1, "name": "ann"}, {"id": 2, "name": "bob"}]`)
	f.table.Append(`[{"id": 3, "name": "cy"}, {"id": 4, "name": "di"}]`)
	f.table.Hide(1)
	if f.location = f.table.Warehouse; s.rest {
		f.catalog = icebergtest.NewREST(t, f.table.Warehouse)
		f.location = f.catalog.URL
	}
	var err error
	f.redis, err = tasks.ConnectRedis(t.Context(), "redis://"+f.server.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.redis.Close()) })
	core, logs := observer.New(zap.DebugLevel)
	f.log, f.logs = zap.New(core), logs
	f.startScheduler()
	return f
}

// open gives what one process is started with.
func (f *fleet) open(cacheDir string) (table.Catalog, table.Lakes) {
	catalog, err := iceberg.Open(f.t.Context(), f.location, iceberg.Options{})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, catalog.Close()) })
	return catalog, &places.Lakes{
		Given: []string{f.location}, Roots: f.roots, CacheDir: cacheDir, Log: f.log,
		Locate: func(_ context.Context, name string) (places.Place, error) {
			return places.Place{Kind: table.Iceberg, Location: f.location, Name: name}, nil
		},
	}
}

func (f *fleet) startScheduler() {
	catalog, lakes := f.open("")
	if f.gate != nil {
		lakes = gatedLakes{lakes, f.gate}
	}
	scheduler := tasks.NewScheduler(tasks.SchedulerConfig{
		Redis: f.redis, Catalog: catalog, Lakes: lakes, Log: f.log, Policy: hasty, PurgeTimeout: f.purgeTimeout,
	})
	routes := api.New(api.Config{
		Scheduler: scheduler, Redis: f.redis, Log: f.log, WriteTimeout: f.writeTimeout, Tokens: api.Tokens{Full: fullToken, Read: readToken},
	})
	server := httptest.NewServer(routes)
	f.t.Cleanup(func() {
		server.Close()
		require.NoError(f.t, routes.Close())
	})
	var err error
	f.Client, err = client.New(server.URL, fullToken)
	require.NoError(f.t, err)
	f.url, f.stop = server.URL, servicetest.Background(f.t, scheduler.Run)
}

type minion struct {
	url, cache string
	stop       func()
}

func (f *fleet) startMinion(cacheDir string) minion {
	catalog, lakes := f.open(cacheDir)
	before := f.logs.FilterMessage("minion started").Len()
	worker := tasks.NewMinion(tasks.MinionConfig{
		Redis: f.redis, Catalog: catalog, Lakes: lakes, Log: f.log, Policy: hasty, PollInterval: 10 * time.Millisecond, ShutdownTimeout: time.Millisecond,
	})
	server := httptest.NewServer(api.MinionServer(f.redis, f.log, api.Readiness(worker.Readiness, api.Tokens{Read: readToken})).Handler)
	f.t.Cleanup(server.Close)
	stop := servicetest.Background(f.t, worker.Run)
	f.until(func() bool { return f.logs.FilterMessage("minion started").Len() > before })
	return minion{server.URL, filepath.Join(cacheDir, places.CacheFolder), stop}
}

func (f *fleet) until(met func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !met(); time.Sleep(10 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "gave up waiting; the log: %v", f.logs.FilterLevelExact(zap.WarnLevel).All())
	}
}

func (f *fleet) send(method, address, token string) (status int, header http.Header, body string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, address, nil)
	require.NoError(f.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("X-Request-Id", "ticket-7")
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, response.Header, string(content)
}

func (f *fleet) head() string {
	return strconv.FormatInt(f.table.Load().CurrentSnapshot().SnapshotID, 10)
}

func configs(pairs ...string) taskconfig.Configs {
	given := taskconfig.Configs{}
	for i := 0; i < len(pairs); i += 2 {
		given[pairs[i]] = pairs[i+1]
	}
	return given
}

func where(name, sql string, more ...string) tasks.Request {
	return tasks.Request{Table: name, Configs: configs(append(more, taskconfig.Predicate, sql)...)}
}

func requireRule(t *testing.T, err error, code int, rule string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, []any{code, rule}, []any{api.ErrorOf(err).Code, api.ErrorOf(err).Rule}, "%v", err)
}

type gatedLakes struct {
	table.Lakes
	gate func(context.Context)
}

type gatedLake struct {
	table.Lake
	gate func(context.Context)
}

type gatedDropper struct {
	table.Dropper
	gate func(context.Context)
}

func (g gatedLakes) Open(ctx context.Context, r table.Registration) (table.Lake, error) {
	lake, err := g.Lakes.Open(ctx, r)
	return gatedLake{lake, g.gate}, err
}

func (g gatedLake) Dropper() (table.Dropper, string) {
	dropper, name := g.Lake.Dropper()
	return gatedDropper{dropper, g.gate}, name
}

func (g gatedDropper) PurgeFiles(ctx context.Context, plan table.DropPlan, requestID string) (table.DropResult, error) {
	g.gate(ctx)
	return g.Dropper.PurgeFiles(ctx, plan, requestID)
}
