package tasks

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// The spans table has four segments of 3,000 rows, and this user has five rows in each.
const (
	erasedUser = "user-erase-me"
	eraseUser  = "userId = '" + erasedUser + "'"
)

var hasty = Policy{Attempts: 3, RetryDelay: 5 * time.Millisecond, WaitTimeout: time.Minute, Lease: 400 * time.Millisecond}

// fleet is a Redis and a real Pinot store, on which a test starts schedulers and minions and stages faults.
type fleet struct {
	*Scheduler
	t      *testing.T
	server *miniredis.Miniredis
	redis  *Redis
	store  string
	tables *hooks
	logs   *observer.ObservedLogs
	config SchedulerConfig
}

// newFleet starts nothing but Redis. Its Scheduler answers calls and moves no task on.
func newFleet(t *testing.T, adjust ...func(*SchedulerConfig)) *fleet {
	t.Parallel()
	f := &fleet{t: t, server: miniredis.RunT(t)}
	var err error
	f.redis, err = ConnectRedis(t.Context(), "redis://"+f.server.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.redis.Close()) })

	store, tables := fixture.PinotTable(t, "spans")
	for _, other := range []string{"types_indexed", "partitioned"} {
		require.NoError(t, os.CopyFS(filepath.Join(store, other), os.DirFS(fixture.Path(t, "pinot/store/"+other))))
		require.NoError(t, os.CopyFS(filepath.Join(tables, other), os.DirFS(fixture.Path(t, "pinot/tables/"+other))))
	}
	f.store, f.tables = store, &hooks{Catalog: servicetest.PinotStore(t, store, tables)}
	core, logs := observer.New(zap.DebugLevel)
	f.logs, f.config = logs, SchedulerConfig{Redis: f.redis, Catalog: f.tables, Log: zap.New(core), Policy: hasty, QueueRetention: time.Hour}
	for _, change := range adjust {
		change(&f.config)
	}
	f.Scheduler = NewScheduler(f.config)
	return f
}

func (f *fleet) startMinion(adjust ...func(*MinionConfig)) (stop func()) {
	config := MinionConfig{
		Redis: f.redis, Catalog: f.tables, Log: f.config.Log, Policy: f.config.Policy,
		Workers: 2, PollInterval: 10 * time.Millisecond, ShutdownTimeout: 50 * time.Millisecond,
	}
	for _, change := range adjust {
		change(&config)
	}
	return servicetest.Background(f.t, NewMinion(config).Run)
}

func (f *fleet) start() *fleet {
	servicetest.Background(f.t, f.Run)
	f.startMinion()
	return f
}

func where(sql string, more ...string) taskconfig.Configs {
	return configs(append([]string{taskconfig.Predicate, sql}, more...)...)
}

func configs(pairs ...string) taskconfig.Configs {
	given := taskconfig.Configs{}
	for i := 0; i < len(pairs); i += 2 {
		given[pairs[i]] = pairs[i+1]
	}
	return given
}

func (f *fleet) submit(given taskconfig.Configs) string { return f.submitOn("spans", given) }

func (f *fleet) submitOn(tableName string, given taskconfig.Configs) string {
	f.t.Helper()
	status, err := f.Execute(f.t.Context(), Request{Table: tableName, Configs: given, RequestedBy: "tester"})
	require.NoError(f.t, err)
	return status.Name
}

func (f *fleet) await(name string, want State) *Status {
	f.t.Helper()
	status := f.until(name, func(s *Status) bool { return s.State.Final() })
	require.Equal(f.t, want, status.State, "%+v", status.Failure)
	return status
}

// until returns the first status that meets the condition.
func (f *fleet) until(name string, met func(*Status) bool) (status *Status) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		var err error
		status, err = f.Status(f.t.Context(), name)
		return err == nil && met(status)
	}, 20*time.Second, 5*time.Millisecond)
	return status
}

func (f *fleet) count(sql string) int64 {
	f.t.Helper()
	rows, err := NewScheduler(SchedulerConfig{Redis: f.redis, Catalog: f.tables.Catalog}).Count(f.t.Context(), Request{Table: "spans", Configs: where(sql)})
	require.NoError(f.t, err)
	return rows
}

func (f *fleet) plan(given taskconfig.Configs) *Plan {
	f.t.Helper()
	v, err := f.Validate(f.t.Context(), Request{Table: "spans", Configs: given})
	require.NoError(f.t, err)
	plan, err := f.Plan(f.t.Context(), v, true)
	require.NoError(f.t, err)
	return plan
}

// inRedis reports whether any key or value holds the text.
func (f *fleet) inRedis(text string) bool {
	for _, key := range f.server.Keys() {
		var values []string
		switch f.server.Type(key) {
		case "string":
			value, _ := f.server.Get(key)
			values = []string{value}
		case "hash":
			fields, _ := f.server.HKeys(key)
			for _, field := range fields {
				values = append(values, field, f.server.HGet(key, field))
			}
		case "list":
			values, _ = f.server.List(key)
		case "set":
			values, _ = f.server.Members(key)
		case "zset":
			values, _ = f.server.ZMembers(key)
		}
		if strings.Contains(key+strings.Join(values, ""), text) {
			return true
		}
	}
	return false
}

// hooks lets a test stand between the services and the real table. A nil hook passes the call on.
type hooks struct {
	table.Catalog
	list   func(ctx context.Context, actual table.Table, requests []table.Request) ([]table.Listing, error)
	purge  func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error)
	settle func(ctx context.Context, actual table.Table, batch table.Batch) error
	finish func(request table.Request) (table.Verification, error)
	seal   func(units []string) error

	lists, purges atomic.Int32
}

type hookedTable struct {
	table.Table
	*hooks
}

func (h *hooks) Open(ctx context.Context, name string) (table.Table, error) {
	actual, err := h.Catalog.Open(ctx, name)
	return hookedTable{actual, h}, err
}

func (h hookedTable) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	if h.lists.Add(1); h.list != nil {
		return h.list(ctx, h.Table, requests)
	}
	return h.Table.List(ctx, requests)
}

func (h hookedTable) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	if h.purges.Add(1); h.purge != nil {
		return h.purge(ctx, h.Table, job)
	}
	return h.Table.Purge(ctx, job)
}

func (h hookedTable) Settle(ctx context.Context, batch table.Batch) error {
	if h.settle != nil {
		return h.settle(ctx, h.Table, batch)
	}
	return h.Table.Settle(ctx, batch)
}

func (h hookedTable) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	if h.finish != nil {
		return h.finish(request)
	}
	return h.Table.Finish(ctx, request, outcomes)
}

func (h hookedTable) Seal(_ context.Context, units []string) error { return h.seal(units) }

// gate holds the goroutines that reach it until the test opens it.
type gate struct {
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}, 1000), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) pass() {
	g.reached <- struct{}{}
	<-g.opened
}

// around runs the functions before and after a job's announcement.
func around(job table.Job, before, after func()) table.Job {
	announce := job.BeforeWrite
	job.BeforeWrite = func(ctx context.Context, outcome table.Outcome) error {
		before()
		defer after()
		return announce(ctx, outcome)
	}
	return job
}

func nothing() {}

// announcedOnly fails a job between its announcement and its write, which unannounced can then make late.
func announcedOnly(job table.Job) table.Job {
	announce := job.BeforeWrite
	job.BeforeWrite = func(ctx context.Context, outcome table.Outcome) error {
		return errors.Join(announce(ctx, outcome), errStaged)
	}
	return job
}

func unannounced(job table.Job) table.Job {
	job.BeforeWrite = func(context.Context, table.Outcome) error { return nil }
	return job
}
