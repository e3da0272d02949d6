// Package clustertest is a fake Pinot cluster, and tools that set up and disturb any cluster, fake or real.
//
//	fake := clustertest.Start(t)
//	events := clustertest.NewAdmin(t, fake.ControllerURL).CreateEvents("some", "all")
//
// The fake has a controller, a broker and two servers, each on its own loopback port. It serves real segment archives,
// and every segment has a replica on both servers.
package clustertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

// Fake is a cluster in memory. Its methods are safe to call while it serves.
type Fake struct {
	ControllerURL, BrokerURL string

	t       testing.TB
	mu      sync.Mutex
	schemas map[string]json.RawMessage
	tables  map[string]*fakeTable
	// files is the controller's data folder, by raw table name and segment.
	files    map[[2]string][]byte
	deleted  map[[2]string][]byte
	servers  []*server
	reloads  map[string]reload
	tasks    map[string]map[string]task
	settings Settings
	queries  []string
	serial   int
}

// Settings are the ways in which a fake departs from a healthy cluster with default settings.
type Settings struct {
	// Authorization, if set, is the header that every call needs.
	Authorization string
	// ClampLimit, if set, silently lowers a query's LIMIT. RejectLimit makes a larger LIMIT an error instead.
	ClampLimit, RejectLimit int
	// RowLevelSecurity makes the broker say that it filtered rows.
	RowLevelSecurity bool
	// Unrouted segments are online, but the broker has not heard of them yet.
	Unrouted []string
	// HideBroker and HideServers make the controller name addresses at which nothing listens.
	HideBroker, HideServers bool
	// DeepStore, if set, is the URL of the data folder, and Fetch and Store reach it.
	DeepStore string
	Fetch     func(url string) ([]byte, error)
	Store     func(url string, archive []byte) error
}

type fakeTable struct {
	name   pinotapi.Table
	config json.RawMessage
	// zk outlives ideal for a deleted segment, until the next call that reads all of it.
	zk      map[string]map[string]string
	ideal   map[string]pinotapi.State
	lineage pinotapi.Lineage
}

type task struct{ table, state string }

// Start runs a fake until the test ends.
func Start(t testing.TB) *Fake {
	t.Helper()
	f := &Fake{
		t: t, schemas: map[string]json.RawMessage{}, tables: map[string]*fakeTable{}, files: map[[2]string][]byte{},
		deleted: map[[2]string][]byte{}, reloads: map[string]reload{}, tasks: map[string]map[string]task{},
	}
	f.ControllerURL = f.listen(f.controllerRoutes(), http.StatusForbidden)
	f.BrokerURL = f.listen(routes{"POST /query/sql": f.query}, http.StatusUnauthorized)
	for range 2 {
		s := &server{loaded: map[string]map[string]*segmentFile{}}
		s.url = f.listen(f.serverRoutes(s), http.StatusUnauthorized)
		s.name = "Server_127.0.0.1_" + strconv.Itoa(port(s.url))
		f.servers = append(f.servers, s)
	}
	return f
}

// Set changes the fake's settings.
func (f *Fake) Set(settings Settings) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.settings = settings
}

// Queries returns the SQL that the broker has been sent.
func (f *Fake) Queries() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.queries)
}

// SetTask records one of Pinot's own tasks.
func (f *Fake) SetTask(t pinotapi.Table, kind, name, state string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tasks[kind] == nil {
		f.tasks[kind] = map[string]task{}
	}
	f.tasks[kind][name] = task{table: t.String(), state: state}
}

// SetMetadata writes one of a segment's ZooKeeper fields.
func (f *Fake) SetMetadata(t pinotapi.Table, segment, key, value string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tables[t.String()].zk[segment][key] = value
}

// SetFile writes a file in the controller's data folder and tells nobody. Nil removes it.
func (f *Fake) SetFile(t pinotapi.Table, segment string, archive []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files[[2]string{t.Raw, segment}] = archive
}

// DeletedFile returns what Deleted_Segments holds of a segment.
func (f *Fake) DeletedFile(t pinotapi.Table, segment string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.deleted[[2]string{t.Raw, segment}]
}

// A handler runs under the fake's lock.
type (
	handler func(*http.Request) answer
	routes  map[string]handler
)

// answer has a body of []byte, which is sent as it is, or of anything else, which is sent as JSON.
type answer struct {
	status int
	body   any
	header map[string]string
}

func ok(body any) answer { return answer{status: http.StatusOK, body: body} }

func said(format string, args ...any) answer {
	return ok(map[string]string{"status": fmt.Sprintf(format, args...)})
}

func failed(status int, format string, args ...any) answer {
	return answer{status: status, body: map[string]any{"code": status, "error": fmt.Sprintf(format, args...)}}
}

func (f *Fake) listen(routes routes, denied int) string {
	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.serve(r, handle, denied).write(w)
		})
	}
	listener := httptest.NewServer(mux)
	f.t.Cleanup(listener.Close)
	return listener.URL
}

func (f *Fake) serve(r *http.Request, handle handler, denied int) answer {
	f.mu.Lock()
	defer f.mu.Unlock()
	if want := f.settings.Authorization; want != "" && r.Header.Get("Authorization") != want {
		if r.Header.Get("Authorization") != "" {
			denied = http.StatusForbidden
		}
		return failed(denied, "Permission is denied")
	}
	return handle(r)
}

func (a answer) write(w http.ResponseWriter) {
	for key, value := range a.header {
		w.Header().Set(key, value)
	}
	body, raw := a.body.([]byte)
	if !raw {
		w.Header().Set("Content-Type", "application/json")
		body, _ = json.Marshal(a.body)
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(body)
}

func port(url string) int {
	_, text, _ := net.SplitHostPort(url[len("http://"):])
	number, _ := strconv.Atoi(text)
	return number
}

// closedPort is a loopback port that the test holds, and at which nothing listens.
func (f *Fake) closedPort() int {
	conn, err := net.Dial("tcp", f.ControllerURL[len("http://"):])
	if err != nil {
		f.t.Errorf("reserve a port: %v", err)
		return 0
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().(*net.TCPAddr).Port
}

func (f *Fake) nextID() string {
	f.serial++
	return fmt.Sprintf("00000000-0000-0000-0000-%012d", f.serial)
}

func sortedKeys[V any](m map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}
