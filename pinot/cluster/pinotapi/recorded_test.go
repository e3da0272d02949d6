package pinotapi_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

var (
	events   = pinotapi.Table{Raw: "events", Type: pinotapi.Offline}
	orders   = pinotapi.Table{Raw: "orders", Type: pinotapi.Offline}
	accounts = pinotapi.Table{Raw: "accounts", Type: pinotapi.Realtime}
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, config pinotapi.Config) *pinotapi.Client {
	client, err := pinotapi.New(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func reply(w http.ResponseWriter, exchange clustertest.Exchange) {
	for key, value := range exchange.Response.Headers {
		w.Header().Set(key, value)
	}
	w.WriteHeader(exchange.Response.Status)
	_, _ = w.Write(exchange.Response.JSON)
}

// replaying gives a recorded reply only to the method and path that were recorded with it.
func replaying(t *testing.T, name string) *pinotapi.Client {
	exchange := clustertest.Recorded(t, name)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		path, query, _ := strings.Cut(exchange.Request.Path, "?")
		assert.Equal(t, exchange.Request.Method+" "+path, r.Method+" "+r.URL.Path)
		if r.Method != http.MethodDelete {
			assert.Contains(t, r.URL.RawQuery, query)
		}
		reply(w, exchange)
	})
	return connect(t, pinotapi.Config{Controller: url, Broker: url})
}

func rule(err error) string {
	if refusal, ok := errors.AsType[*table.Refusal](err); ok {
		return refusal.Rule
	}
	return ""
}

func TestRecordedTables(t *testing.T) {
	configs, err := replaying(t, "table-get").TableConfigs(t.Context(), "events")
	require.NoError(t, err)
	require.Len(t, configs, 1)
	require.Contains(t, string(configs[pinotapi.Offline]), "events_OFFLINE")

	_, err = replaying(t, "table-get-unknown").TableConfigs(t.Context(), "nosuch")
	require.ErrorIs(t, err, table.ErrNotFound)

	_, err = replaying(t, "auth-controller-missing").TableConfigs(t.Context(), "events")
	require.Equal(t, "cluster-access", rule(err))
	require.ErrorContains(t, err, "Permission is denied for READ")
}

func TestRecordedSegments(t *testing.T) {
	segments, err := replaying(t, "realtime-zkmetadata").Segments(t.Context(), accounts)
	require.NoError(t, err)
	done, consuming := segments["accounts__0__1__20270102T0848Z"], segments["accounts__0__2__20270102T0848Z"]
	require.True(t, done.Committed() && done.BuiltByReplicas())
	require.Equal(t, "2236568646", done.CRC)
	require.Equal(t, []int64{4, 3220}, []int64{done.Rows, done.Bytes})
	require.Equal(t, table.Span{Start: time.UnixMilli(1700000000101).UTC(), End: time.UnixMilli(1700000000104).UTC()}, done.Span)
	require.False(t, consuming.Committed())

	refreshed, found, err := replaying(t, "realtime-segment-metadata-refreshed").Segment(t.Context(), accounts, "accounts__0__1__20270102T0848Z")
	require.NoError(t, err)
	require.True(t, found && refreshed.Committed() && !refreshed.BuiltByReplicas())
	require.Equal(t, map[string]string{"p": "1"}, refreshed.Custom)

	_, found, err = replaying(t, "segment-metadata-unknown").Segment(t.Context(), events, "nosuch")
	require.NoError(t, err)
	require.False(t, found)
}

func TestSegmentFields(t *testing.T) {
	parse := func(text string) (s pinotapi.Segment) {
		require.NoError(t, json.Unmarshal([]byte(text), &s))
		return s
	}
	require.False(t, parse(`{"segment.crc":"5","segment.realtime.status":"COMMITTING"}`).Committed())
	require.False(t, parse(`{"segment.crc":"5","segment.realtime.status":"A_NEW_ONE"}`).Committed())
	require.False(t, parse(`{"segment.crc":"-1"}`).Committed())
	require.Equal(t, "s3://b/k", parse(`{"segment.realtime.download.url":"s3://b/k"}`).URL)
	days := parse(`{"segment.start.time":"16071","segment.end.time":"16071","segment.time.unit":"DAYS"}`)
	require.Equal(t, time.Date(2014, 1, 1, 0, 0, 0, 0, time.UTC), days.Span.Start)
	require.Zero(t, parse(`{"segment.start.time":"1","segment.end.time":"9999999999999","segment.time.unit":"DAYS"}`).Span)
	require.False(t, parse(`{"segment.upload.start.time":"1000"}`).Locked, "the lock has expired")
}

func TestRecordedPlacement(t *testing.T) {
	ideal, err := replaying(t, "realtime-idealstate").IdealState(t.Context(), accounts)
	require.NoError(t, err)
	require.True(t, ideal.Has("accounts__0__2__20270102T0848Z", pinotapi.Consuming))
	require.False(t, ideal.Has("accounts__0__1__20270102T0848Z", pinotapi.Consuming))

	external, err := replaying(t, "externalview-server-down").ExternalView(t.Context(), events)
	require.NoError(t, err)
	require.Equal(t, map[string]pinotapi.State{"Server_127.0.0.1_9004": pinotapi.Online}, external["events_0"])

	for name, hidden := range map[string]map[string]bool{
		"lineage-completed":   {"orders_1": true, "orders_2": true},
		"lineage-in-progress": {"orders_merged": true},
	} {
		lineage, err := replaying(t, name).Lineage(t.Context(), orders)
		require.NoError(t, err)
		require.Equal(t, hidden, lineage.Hidden())
	}
	lineage, err := replaying(t, "lineage-none").Lineage(t.Context(), events)
	require.NoError(t, err)
	require.Empty(t, lineage)
}

func TestRecordedReloads(t *testing.T) {
	job, err := replaying(t, "reload").Reload(t.Context(), events, "events_0")
	require.NoError(t, err)
	require.Equal(t, "6bafbf0c-b562-433d-9da5-da8058f50e3f", job)
	for name, done := range map[string]bool{"reload-status": true, "reload-status-failed": false, "reload-status-server-down": false} {
		path := clustertest.Recorded(t, name).Request.Path
		status, err := replaying(t, name).ReloadStatus(t.Context(), path[strings.LastIndex(path, "/")+1:])
		require.NoError(t, err)
		require.Equal(t, done, status.Done(), name)
	}
}

func TestUploadIsTheRecordedOne(t *testing.T) {
	recorded := clustertest.Recorded(t, "upload-refresh")
	const modifier = "Pinot-SegmentZKMetadataCustomMapModifier"
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, recorded.Request.Path, r.URL.RequestURI())
		assert.Equal(t, recorded.Request.Headers["If-Match"], r.Header.Get("If-Match"))
		assert.Equal(t, "true", r.Header.Get("REFRESH_ONLY"))
		assert.JSONEq(t, recorded.Request.Headers[modifier], r.Header.Get(modifier))
		file, _, err := r.FormFile("segment")
		if assert.NoError(t, err) {
			content, _ := io.ReadAll(file)
			assert.Equal(t, "archive", string(content))
		}
		reply(w, recorded)
	})
	require.NoError(t, connect(t, pinotapi.Config{Controller: url}).Replace(t.Context(), events, pinotapi.Replacement{
		OldCRC: "2684437626", Archive: strings.NewReader("archive"), Size: 7, Custom: map[string]string{"purge": "job1"},
	}))
}

func query(t *testing.T, client *pinotapi.Client) ([][]any, error) {
	broker, err := client.Broker(t.Context(), events)
	require.NoError(t, err)
	return broker.Rows(t.Context(), pinotapi.Query{SQL: "SELECT 1"})
}

func TestRecordedQueries(t *testing.T) {
	rows, err := query(t, replaying(t, "query-list-page1"))
	require.NoError(t, err)
	require.Len(t, rows, 5)
	require.Equal(t, []any{"events_10", json.Number("2")}, rows[2])

	rows, err = query(t, replaying(t, "query-list-all-pruned"))
	require.NoError(t, err)
	require.Empty(t, rows)

	for name, want := range map[string]struct{ text, rule string }{
		"query-error-bad-literal":    {text: "error 700", rule: "broker-query"},
		"query-error-syntax":         {text: "error 150", rule: "broker-query"},
		"query-error-unknown-column": {text: "error 710", rule: "broker-query"},
		"query-error-unknown-table":  {text: "error 190"},
		"query-error-no-replica":     {text: "error 305"},
		"query-error-partial-rows":   {text: "error 305"},
		"query-error-server-down":    {text: "error 425 (a server refused the connection), error 427"},
		"auth-broker-forbidden":      {text: "403", rule: "cluster-access"},
		"auth-broker-missing":        {text: "401", rule: "cluster-access"},
	} {
		rows, err := query(t, replaying(t, name))
		require.ErrorContains(t, err, want.text, name)
		require.Equal(t, want.rule, rule(err), name)
		require.Nil(t, rows, name)
		require.NotRegexp(t, `'x'|SELECT|nope`, err.Error(), "the broker's text quotes the query")
	}
}

func TestEachSignOfAPartialReplyAloneFailsTheQuery(t *testing.T) {
	const whole = `"resultTable":{"rows":[["secret",1]]},"numServersQueried":2,"numServersResponded":2`
	for name, c := range map[string]struct {
		body, code string
		status     int
	}{
		"exception":       {body: `{` + whole + `,"exceptions":[{"errorCode":235,"message":"secret"}]}`},
		"header":          {body: `{` + whole + `}`, code: "250"},
		"partial":         {body: `{` + whole + `,"partialResult":true}`},
		"groups":          {body: `{` + whole + `,"numGroupsLimitReached":true}`},
		"row security":    {body: `{` + whole + `,"rlsFiltersApplied":true}`},
		"silent server":   {body: `{` + whole + `,"numServersResponded":1}`},
		"no table":        {body: `{"numServersQueried":2,"numServersResponded":2}`},
		"not a broker":    {body: `{}`},
		"cut short":       {body: `{` + whole},
		"login page":      {body: `<html>secret</html>`},
		"quoting failure": {body: `{"error":"bad SQL near secret"}`, status: http.StatusInternalServerError},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Pinot-Error-Code", c.code)
			w.WriteHeader(cmp.Or(c.status, http.StatusOK))
			_, _ = io.WriteString(w, c.body)
		})
		_, err := query(t, connect(t, pinotapi.Config{Controller: url, Broker: url}))
		require.Error(t, err, name)
		require.NotContains(t, err.Error(), "secret", name)
	}
}
