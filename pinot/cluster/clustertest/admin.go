package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture" //nolint:depguard // Only tests import this package.
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

// Patience bounds each wait for a cluster.
const Patience = 2 * time.Minute

// oneShot keeps no connection, and so no goroutine, after a call.
var oneShot = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// Admin plays a cluster's other users, through its controller. It works on a real cluster and on the fake.
type Admin struct {
	URL    string
	Client *pinotapi.Client
	t      testing.TB
}

// NewAdmin calls the controller at a URL, which may hold a user and password.
func NewAdmin(t testing.TB, controller string) *Admin {
	t.Helper()
	client, err := pinotapi.New(pinotapi.Config{Controller: controller})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &Admin{URL: strings.TrimRight(controller, "/"), Client: client, t: t}
}

// Call makes any call to the controller, and returns the status and the body.
func (a *Admin) Call(method, path string, header http.Header, body []byte) (int, []byte) {
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(body))
	require.NoError(a.t, err)
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, header)
	response, err := oneShot.Do(request)
	require.NoError(a.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(a.t, err)
	return response.StatusCode, reply
}

func (a *Admin) must(method, path string, header http.Header, body []byte) []byte {
	a.t.Helper()
	status, reply := a.Call(method, path, header, body)
	require.Equal(a.t, http.StatusOK, status, "%s %s: %s", method, path, reply)
	return reply
}

// Definition is a table's config and schema, as JSON objects that a test may change.
type Definition struct {
	Config, Schema map[string]any
}

// Define reads table.json and schema.json from a fixture folder, and gives the table two replicas and a fresh name.
func Define(t testing.TB, folder string) Definition {
	t.Helper()
	return DefineAt(t, fixture.Path(t, folder))
}

// DefineAt is Define for any folder.
func DefineAt(t testing.TB, dir string) Definition {
	t.Helper()
	var d Definition
	for name, into := range map[string]*map[string]any{"table.json": &d.Config, "schema.json": &d.Schema} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, into))
	}
	d.Config["segmentsConfig"].(map[string]any)["replication"] = "2"
	return d.Named("segpurgeTest" + uuid.NewString()[:8])
}

// Named changes the table's raw name.
func (d Definition) Named(raw string) Definition {
	d.Config["tableName"], d.Schema["schemaName"] = raw, raw
	delete(d.Config["segmentsConfig"].(map[string]any), "schemaName")
	return d
}

// With sets a top-level key of the table's config to some JSON.
func (d Definition) With(key, value string) Definition {
	d.Config[key] = json.RawMessage(value)
	return d
}

// Realtime makes the table read the topic "clicks", which only the fake can do.
func (d Definition) Realtime() Definition {
	d.Config["tableType"] = "REALTIME"
	return d.With("ingestionConfig", `{"streamIngestionConfig":{"streamConfigMaps":[{"streamType":"kafka","stream.kafka.topic.name":"clicks"}]}}`)
}

// Create adds a table, and drops it when the test ends.
func (a *Admin) Create(d Definition) pinotapi.Table {
	a.t.Helper()
	schema, err := json.Marshal(d.Schema)
	require.NoError(a.t, err)
	config, err := json.Marshal(d.Config)
	require.NoError(a.t, err)
	a.must(http.MethodPost, "/schemas", nil, schema)
	a.must(http.MethodPost, "/tables", nil, config)
	t := pinotapi.Table{Raw: d.Config["tableName"].(string), Type: pinotapi.Type(d.Config["tableType"].(string))}
	a.t.Cleanup(func() {
		a.Call(http.MethodDelete, fmt.Sprintf("/tables/%s?type=%s&retention=0d", t.Raw, t.Type), nil, nil)
		a.Call(http.MethodDelete, "/schemas/"+t.Raw, nil, nil)
	})
	return t
}

// CreateEvents adds an events table with a segment of each kind that Events knows, named s0, s1 and so on.
func (a *Admin) CreateEvents(kinds ...string) pinotapi.Table {
	a.t.Helper()
	t := a.Create(Define(a.t, "cluster/events"))
	for i, kind := range kinds {
		a.Push(t, Relabel(a.t, Events(a.t, kind), fmt.Sprintf("s%d", i), ""))
	}
	a.AwaitServing(t)
	return t
}

// Push uploads a segment without any precondition.
func (a *Admin) Push(t pinotapi.Table, archive Archive) {
	a.t.Helper()
	contentType, body := Form(a.t, archive)
	a.must(http.MethodPost, "/v2/segments"+uploadQuery(t), http.Header{"Content-Type": {contentType}}, body)
}

// Form wraps an archive for an upload.
func Form(t testing.TB, archive Archive) (contentType string, body []byte) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	part, err := form.CreateFormFile("segment", "segment.tar.gz")
	require.NoError(t, err)
	_, err = part.Write(archive)
	require.NoError(t, err)
	require.NoError(t, form.Close())
	return form.FormDataContentType(), out.Bytes()
}

// PushURI records a segment that stays where it is.
func (a *Admin) PushURI(t pinotapi.Table, uri string) {
	a.t.Helper()
	a.must(http.MethodPost, "/segments"+uploadQuery(t), http.Header{"UPLOAD_TYPE": {"URI"}, "DOWNLOAD_URI": {uri}}, nil)
}

func uploadQuery(t pinotapi.Table) string {
	return "?tableName=" + t.Raw + "&tableType=" + string(t.Type)
}

// Delete removes a segment.
func (a *Admin) Delete(t pinotapi.Table, segment string) {
	a.t.Helper()
	a.must(http.MethodDelete, "/segments/"+t.String()+"/"+url.PathEscape(segment), nil, nil)
}

// Download returns the controller's file of a segment.
func (a *Admin) Download(t pinotapi.Table, segment string) Archive {
	a.t.Helper()
	return a.must(http.MethodGet, "/segments/"+t.Raw+"/"+url.QueryEscape(segment), nil, nil)
}

// StartMerge pushes a segment that is to replace others. Calling the result makes it do so.
func (a *Admin) StartMerge(t pinotapi.Table, from []string, to Archive) (finish func()) {
	a.t.Helper()
	request, err := json.Marshal(map[string][]string{"segmentsFrom": from, "segmentsTo": {to.read(a.t).name}})
	require.NoError(a.t, err)
	var reply struct{ SegmentLineageEntryID string }
	path := "/segments/" + t.Raw + "/%sReplaceSegments?type=" + string(t.Type)
	require.NoError(a.t, json.Unmarshal(a.must(http.MethodPost, fmt.Sprintf(path, "start"), nil, request), &reply))
	a.Push(t, to)
	return func() {
		a.must(http.MethodPost, fmt.Sprintf(path, "end")+"&segmentLineageEntryId="+reply.SegmentLineageEntryID, nil, nil)
	}
}

// Segments names the segments in the ideal state.
func (a *Admin) Segments(t pinotapi.Table) []string {
	a.t.Helper()
	ideal, err := a.Client.IdealState(a.t.Context(), t)
	require.NoError(a.t, err)
	return sortedKeys(ideal)
}

// Metadata returns what ZooKeeper holds about a segment.
func (a *Admin) Metadata(t pinotapi.Table, segment string) pinotapi.Segment {
	a.t.Helper()
	metadata, found, err := a.Client.Segment(a.t.Context(), t, segment)
	require.NoError(a.t, err)
	require.True(a.t, found, "no segment %s", segment)
	return metadata
}

// TryCount asks a broker how many rows match, or how many there are if where is empty.
func (a *Admin) TryCount(t pinotapi.Table, where string) (int64, error) {
	broker, err := a.Client.Broker(a.t.Context(), t)
	if err != nil {
		return 0, err
	}
	sql := `SELECT COUNT(*) FROM "` + t.String() + `"`
	if where != "" {
		sql += " WHERE (" + where + ")"
	}
	rows, err := broker.Rows(a.t.Context(), pinotapi.Query{SQL: sql})
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0][0].(json.Number).Int64()
}

// Count is TryCount for a query that must succeed.
func (a *Admin) Count(t pinotapi.Table, where string) int64 {
	a.t.Helper()
	count, err := a.TryCount(t, where)
	require.NoError(a.t, err)
	return count
}

// AwaitServing waits until every replica serves what the controller holds, and the broker sees all of it.
func (a *Admin) AwaitServing(t pinotapi.Table) {
	a.t.Helper()
	ctx := a.t.Context()
	require.EventuallyWithT(a.t, func(c *assert.CollectT) {
		ideal, err := a.Client.IdealState(ctx, t)
		require.NoError(c, err)
		external, err := a.Client.ExternalView(ctx, t)
		require.NoError(c, err)
		segments, err := a.Client.Segments(ctx, t)
		require.NoError(c, err)
		lineage, err := a.Client.Lineage(ctx, t)
		require.NoError(c, err)
		var rows int64
		served, hidden := map[string]map[string]string{}, lineage.Hidden()
		for name, replicas := range ideal {
			if external.Has(name, "ERROR") {
				a.t.Errorf("a server failed to load %s", name)
				return
			}
			require.Equal(c, replicas, external[name])
			for server := range replicas {
				if served[server] == nil {
					served[server], err = a.Client.ServerCRCs(ctx, server, t)
					require.NoError(c, err)
				}
				require.Equal(c, segments[name].CRC, served[server][name])
			}
			if !hidden[name] {
				rows += segments[name].Rows
			}
		}
		count, err := a.TryCount(t, "")
		require.NoError(c, err)
		require.Equal(c, rows, count)
	}, Patience, 100*time.Millisecond)
}
