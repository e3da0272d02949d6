package cluster_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// direct calls a table without a scheduler.
type direct struct {
	table.Table
	t      *testing.T
	schema predicate.Schema
}

func open(t *testing.T, h *suite.Harness, name pinotapi.Table) direct {
	target, err := h.Catalog().Open(t.Context(), name.String())
	require.NoError(t, err)
	description, err := target.Describe(t.Context())
	require.NoError(t, err)
	return direct{Table: target, t: t, schema: description.Schema}
}

func (d direct) request(where string) table.Request {
	p, err := predicate.Parse(where, d.schema)
	require.NoError(d.t, err)
	return table.Request{ID: "task", Digest: where, Predicate: p}
}

func (d direct) list(request table.Request) table.Listing {
	listings, err := d.List(d.t.Context(), []table.Request{request})
	require.NoError(d.t, err)
	return listings[0]
}

func rowsByUnit(listing table.Listing) map[string]int64 {
	rows := map[string]int64{}
	for _, unit := range listing.Units {
		rows[unit.Name] = unit.Rows
	}
	return rows
}

func TestDescribe(t *testing.T) {
	_, h := start(t)
	description, err := open(t, h, h.CreateEvents()).Describe(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"inverted"}, description.Indexes["name"])
	require.Equal(t, "ts", description.TimeColumn)
	require.Equal(t, cluster.DefaultMaxRefreshes, description.MaxInFlight)
}

func TestListingIsWholeUnderEveryBoundOnLimit(t *testing.T) {
	fake, h := start(t)
	events := open(t, h, h.CreateEvents(slices.Repeat([]string{"some"}, 25)...))
	for _, settings := range []clustertest.Settings{{ClampLimit: 1}, {ClampLimit: 10}, {RejectLimit: 20}, {HideBroker: true}} {
		fake.Set(settings)
		listing := events.list(events.request(bob))
		require.Len(t, listing.Units, 25, "%+v", settings)
		require.Empty(t, listing.Skipped)
	}
	limited := events.request(bob)
	limited.Limit, limited.Timeline = 2, true
	listing := events.list(limited)
	require.True(t, listing.Truncated)
	require.Equal(t, map[string]int64{"s0": 2, "s1": 2}, rowsByUnit(listing))
	require.Len(t, listing.Timeline, 25)
	for _, sql := range fake.Queries() {
		require.Contains(t, sql, "SET enableNullHandling=false; SET ignoreMissingSegments=false;")
	}
}

func TestASegmentThatTheBrokerLeavesOutBlocks(t *testing.T) {
	fake, h := start(t)
	events := open(t, h, h.CreateEvents("some", "none"))
	fake.Set(clustertest.Settings{Unrouted: []string{"s0"}})
	listing := events.list(events.request(bob))
	require.Empty(t, listing.Units)
	require.Equal(t, []table.Skip{{Name: "s0", Reason: table.Unavailable, Blocks: true}}, listing.Skipped)
}

func TestFailedQueriesNeverQuoteThePredicate(t *testing.T) {
	fake, h := start(t)
	events := open(t, h, h.CreateEvents("some"))
	fake.Set(clustertest.Settings{RowLevelSecurity: true})
	_, err := events.List(t.Context(), []table.Request{events.request(bob)})
	requireRule(t, "row-level-security", err)

	fake.Set(clustertest.Settings{})
	fake.SetHealth(0, clustertest.Down)
	fake.SetHealth(1, clustertest.Down)
	_, err = events.List(t.Context(), []table.Request{events.request(bob)})
	requireWait(t, cluster.PhaseConvergence, err)
	require.ErrorContains(t, err, "error 305")
	require.NotContains(t, err.Error(), "SELECT")
}

func TestLooseQueriesShareOneDownloadOfEachSegment(t *testing.T) {
	_, h := start(t)
	name := h.CreateEvents("some", "all")
	events := open(t, h, name)
	var downloads atomic.Int64
	h.Proxy.On("GET /segments/"+name.Raw+"/s", clustertest.Before(func() { downloads.Add(1) }))
	requests := []table.Request{events.request(suite.Loose), events.request("name > '*'")}
	requests[0].CountOnly, requests[1].CountOnly = true, true
	for range 2 {
		listings, err := events.List(t.Context(), requests)
		require.NoError(t, err)
		require.Equal(t, map[string]int64{"s0": 1}, rowsByUnit(listings[0]))
		require.Equal(t, map[string]int64{"s0": 6, "s1": 3}, rowsByUnit(listings[1]))
		require.EqualValues(t, 2, downloads.Load())
	}
}

func TestAColumnThatTheBrokerRewritesIsReadFromTheFiles(t *testing.T) {
	fake, h := start(t)
	name := h.Create(clustertest.Define(t, "cluster/events").With("query", `{"expressionOverrideMap":{"lower(NAME)":"id"}}`))
	h.Push(name, clustertest.Events(t, "some"))
	h.Done(h.Start(name.Raw, "LOWER(name) = 'bob'"), 2)
	require.NotContains(t, strings.Join(fake.Queries(), " "), "bob")
}

func TestAnEncryptedSegmentIsRefusedInThePlanButCanBeCounted(t *testing.T) {
	fake, h := start(t)
	events := h.CreateEvents("some", "some")
	fake.SetMetadata(events, "s1", "segment.crypter", "Vault")
	_, err := h.Plan(events.Raw, bob)
	requireRule(t, cluster.RuleEncrypted, err)
	count, err := h.Services().Count(t.Context(), suite.Request(events.Raw, bob))
	require.NoError(t, err)
	require.EqualValues(t, 4, count)
}

func TestDatabasesAndCredentials(t *testing.T) {
	fake, h := start(t)
	plain := h.Create(clustertest.Define(t, "cluster/events").Named("events"))
	shop := h.Create(clustertest.Define(t, "cluster/events").Named("shop.events"))
	h.Push(plain, clustertest.Events(t, "merged"))
	h.Push(shop, clustertest.Events(t, "some"))
	fake.Set(clustertest.Settings{Authorization: "Bearer secret"})
	_, err := h.Plan("events", bob)
	requireRule(t, "cluster-access", err)

	h.Wipe()
	h.Options.Connection.Database, h.Options.Connection.Token = "shop", "secret"
	tables, err := h.Services().Tables(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"shop.events_OFFLINE"}, tables)
	result := h.Done(h.Start("events", bob), 2)
	require.NotContains(t, strings.Join(result.Receipt.Notes, " "), "did not answer", "the servers took the token too")
	h.Done(h.Start("default.events", bob), 4)
	fake.Set(clustertest.Settings{})
}

func TestAMinionCallsNoBroker(t *testing.T) {
	fake, h := start(t)
	events := open(t, h, h.CreateEvents("some"))
	request := events.request(bob)
	job := jobOf(request, events.list(request).Units[0])
	before := len(fake.Queries())
	h.Proxy.On("GET /v2/brokers", func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("a broker was looked for") })
	outcome, err := events.Purge(t.Context(), job)
	require.NoError(t, err)
	require.Equal(t, []int64{2}, outcome.Rows)
	require.Len(t, fake.Queries(), before)
}

func TestABrokersRefusalNamesTheTableThatItMustAllow(t *testing.T) {
	fake, h := start(t)
	events := h.CreateEvents("some")
	broker := clustertest.NewProxy(t, fake.BrokerURL)
	h.Options.Connection.Broker = broker.URL
	broker.On("POST /query", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	_, err := h.Plan(events.Raw, bob)
	requireRule(t, "cluster-access", err)
	require.ErrorContains(t, err, `let this user query "`+events.Raw+`_OFFLINE"`)
}
