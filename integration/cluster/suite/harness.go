// Package suite is the tests that the fake cluster and a real one both pass, and the harness that runs them. It needs
// only a controller's URL, and stages every fault through a proxy before that controller.
package suite

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// Bob selects the rows that the events segments are named for.
const Bob = "name = 'bob'"

// Target is a cluster to test.
type Target struct {
	Controller string
	// Slack is how long the cluster may take over one step, such as loading a small segment.
	Slack time.Duration
}

// Harness runs the product's scheduler and minion on a cluster. Its settings may be changed before the first request.
type Harness struct {
	*clustertest.Admin
	Proxy   *clustertest.Proxy
	Options cluster.Options
	Policy  tasks.Policy

	t        *testing.T
	slack    time.Duration
	services *tasks.Embedded
}

// New starts nothing but the proxy.
func New(t *testing.T, target Target) *Harness {
	h := &Harness{Admin: clustertest.NewAdmin(t, target.Controller), Proxy: clustertest.NewProxy(t, target.Controller), t: t, slack: target.Slack}
	h.Options = cluster.Options{Connection: pinotapi.Config{Controller: h.Proxy.URL}, RefreshWait: target.Slack}
	h.Policy = tasks.Policy{Attempts: 4, RetryDelay: target.Slack / 10, WaitTimeout: clustertest.Patience}
	return h
}

// Impatient makes a wait run out soon, for a test in which it must.
func (h *Harness) Impatient() { h.Policy.WaitTimeout = 4 * h.slack }

// Catalog is a new catalog with the harness's options.
func (h *Harness) Catalog() *cluster.Catalog {
	catalog, err := cluster.New(h.Options)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { require.NoError(h.t, catalog.Close()) })
	return catalog
}

// Services starts the scheduler and minion if they are not running.
func (h *Harness) Services() *tasks.Embedded {
	if h.services == nil {
		var err error
		config := tasks.SchedulerConfig{Catalog: h.Catalog(), Log: zap.NewNop(), Policy: h.Policy}
		h.services, err = tasks.Embed(h.t.Context(), config, tasks.MinionConfig{Workers: 8, PollInterval: 20 * time.Millisecond})
		require.NoError(h.t, err)
		h.t.Cleanup(h.Wipe)
	}
	return h.services
}

// Wipe stops the services, so that the next request finds an empty Redis and no memory of earlier ones.
func (h *Harness) Wipe() {
	if h.services != nil {
		require.NoError(h.t, h.services.Close())
		h.services = nil
	}
}

// Request is a forced SQL purge, with more task configs as pairs of key and value.
func Request(table, where string, more ...string) tasks.Request {
	configs := taskconfig.Configs{taskconfig.Predicate: where, taskconfig.Force: "true"}
	for i := 0; i < len(more); i += 2 {
		configs[more[i]] = more[i+1]
	}
	return tasks.Request{Table: table, Configs: configs, RequestedBy: "tester"}
}

// Plan makes a verbose dry run.
func (h *Harness) Plan(table, where string, more ...string) (*tasks.Plan, error) {
	validated, err := h.Services().Validate(h.t.Context(), Request(table, where, more...))
	if err != nil {
		return nil, err
	}
	return h.Services().Plan(h.t.Context(), validated, true)
}

// Start submits a purge, and returns the task's name.
func (h *Harness) Start(table, where string, more ...string) string {
	h.t.Helper()
	status, err := h.Services().Execute(h.t.Context(), Request(table, where, more...))
	require.NoError(h.t, err)
	return status.Name
}

// Result is how a task ended.
type Result struct {
	*tasks.Status
	// Receipt is the part for the task's last table.
	Receipt receipt.Table
}

// Await returns once the task has ended.
func (h *Harness) Await(task string) Result {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*clustertest.Patience)
	defer cancel()
	status, err := h.Services().Wait(ctx, task, nil)
	require.NoError(h.t, err)
	filed, err := h.Services().Receipt(ctx, task)
	require.NoError(h.t, err)
	return Result{Status: status, Receipt: filed.Tables[len(filed.Tables)-1]}
}

// AwaitWaiting returns once the task says that it waits for something.
func (h *Harness) AwaitWaiting(task, reason string) {
	h.t.Helper()
	for deadline := time.Now().Add(clustertest.Patience); ; time.Sleep(h.slack / 20) {
		status, err := h.Services().Status(h.t.Context(), task)
		require.NoError(h.t, err)
		if strings.Contains(status.Waiting, reason) {
			return
		}
		require.False(h.t, status.State.Final() || time.Now().After(deadline), "the task is %s: %s %+v", status.State, status.Waiting, status.Failure)
	}
}

// Done requires that a task ends as done, having purged so many rows.
func (h *Harness) Done(task string, rows int64) Result {
	h.t.Helper()
	result := h.Await(task)
	require.Equal(h.t, tasks.Completed, result.State, "%+v", result.Failure)
	require.Equal(h.t, rows, result.RowsPurged)
	return result
}

// Failed requires that a task fails with a message that holds the text.
func (h *Harness) Failed(task, text string) Result {
	h.t.Helper()
	result := h.Await(task)
	require.Equal(h.t, tasks.Failed, result.State)
	require.Contains(h.t, result.Message+" "+result.Rule, text)
	return result
}

// Purged requires that no query finds Bob, and that so many rows are left. Brokers take turns between the replicas.
func (h *Harness) Purged(table pinotapi.Table, left int64) {
	h.t.Helper()
	for range 2 {
		require.Zero(h.t, h.Count(table, Bob))
	}
	for range 2 {
		require.Equal(h.t, left, h.Count(table, ""))
	}
}

// Remaining gives the locations of the receipt's remaining copies of one kind.
func (r Result) Remaining(kind string) []string {
	var locations []string
	for _, remaining := range r.Receipt.Remaining {
		if remaining.Kind == kind {
			locations = append(locations, remaining.Location)
		}
	}
	return locations
}
