package icebergtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go/catalog/hadoop"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Commit decides what becomes of a commit. Calling apply, now or later, makes it take effect if its requirements
// hold, and gives the status that a sound catalog would. The result is the status to send, or Lost.
type Commit func(apply func() int) int

// Lost closes the connection without a reply.
const Lost = 0

// REST is a REST catalog over a warehouse in the Hadoop layout, so that other readers can see what it commits.
type REST struct {
	URL string

	folders   *hadoop.Catalog
	endpoints []string
	mu        sync.Mutex
	state     State
}

// State is what a test can set in a REST catalog.
type State struct {
	// Warehouse is what the configuration states.
	Warehouse string
	// Token, if set, must be every request's bearer token.
	Token string
	// Commits handle the next commits, one each.
	Commits []Commit
	// Views are locations by name, and Dropped the tables that the catalog has forgotten.
	Views   map[string]string
	Dropped map[string]bool
	// Down makes every request fail with 503.
	Down bool
}

// NewREST serves a warehouse until the test ends.
func NewREST(t testing.TB, warehouse string) *REST {
	t.Helper()
	c, stop, err := ServeREST(warehouse)
	require.NoError(t, err)
	t.Cleanup(stop)
	return c
}

// ServeREST serves a warehouse on a loopback port until stop is called.
func ServeREST(warehouse string) (_ *REST, stop func(), _ error) {
	folders, err := hadoop.NewCatalog("test", warehouse, nil)
	if err != nil {
		return nil, nil, err
	}
	c := &REST{folders: folders, state: State{Warehouse: warehouse, Views: map[string]string{}, Dropped: map[string]bool{}}}
	routes := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (int, any){
		"GET /v1/config":                           c.config,
		"GET /v1/namespaces":                       c.namespaces,
		"GET /v1/namespaces/{ns}":                  c.namespace,
		"GET /v1/namespaces/{ns}/tables":           c.tables,
		"GET /v1/namespaces/{ns}/tables/{name}":    c.load,
		"POST /v1/namespaces/{ns}/tables/{name}":   c.commit,
		"DELETE /v1/namespaces/{ns}/tables/{name}": c.drop,
		"GET /v1/namespaces/{ns}/views/{name}":     c.view,
		"DELETE /v1/namespaces/{ns}/views/{name}":  c.dropView,
	} {
		c.endpoints = append(c.endpoints, specNames.Replace(pattern))
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, handle) })
	}
	server := httptest.NewServer(routes)
	c.URL = server.URL
	return c, server.Close, nil
}

// specNames spell a route as the REST specification does.
var specNames = strings.NewReplacer("/v1/namespaces", "/v1/{prefix}/namespaces", "{ns}", "{namespace}", "tables/{name}", "tables/{table}", "views/{name}", "views/{view}")

// Set changes the catalog's state.
func (c *REST) Set(change func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
}

// Next queues handlers for the next commits.
func (c *REST) Next(commits ...Commit) {
	c.Set(func(s *State) { s.Commits = append(s.Commits, commits...) })
}

type object = map[string]any

func (c *REST) serve(w http.ResponseWriter, r *http.Request, handle func(*http.Request) (int, any)) {
	var status int
	var body any
	c.Set(func(s *State) {
		if s.Down {
			status = http.StatusServiceUnavailable
		} else if s.Token != "" && r.Header.Get("Authorization") != "Bearer "+s.Token {
			status = http.StatusUnauthorized
		}
	})
	if status == 0 {
		status, body = handle(r)
	}
	if status == Lost {
		panic(http.ErrAbortHandler)
	}
	if status >= http.StatusBadRequest {
		body = object{"error": object{"code": status, "type": "Exception", "message": http.StatusText(status)}}
	}
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // The client notices.
	}
}

func (c *REST) config(*http.Request) (int, any) {
	defaults := object{}
	c.Set(func(s *State) { defaults["warehouse"] = s.Warehouse })
	return http.StatusOK, object{"defaults": defaults, "overrides": object{}, "endpoints": c.endpoints}
}

func (c *REST) namespaces(r *http.Request) (int, any) {
	if r.URL.Query().Has("parent") {
		return http.StatusOK, object{"namespaces": []string{}}
	}
	namespaces, err := c.folders.ListNamespaces(r.Context(), nil)
	if err != nil {
		return http.StatusInternalServerError, nil
	}
	return http.StatusOK, object{"namespaces": namespaces}
}

func (c *REST) namespace(r *http.Request) (int, any) {
	levels := []string{r.PathValue("ns")}
	if exists, _ := c.folders.CheckNamespaceExists(r.Context(), levels); !exists {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"namespace": levels, "properties": object{}}
}

func (c *REST) tables(r *http.Request) (int, any) {
	identifiers := []object{}
	for levels, err := range c.folders.ListTables(r.Context(), []string{r.PathValue("ns")}) {
		if err != nil {
			return http.StatusNotFound, nil
		}
		if !c.dropped(levels) {
			identifiers = append(identifiers, object{"namespace": levels[:1], "name": levels[1]})
		}
	}
	return http.StatusOK, object{"identifiers": identifiers}
}

func levelsOf(r *http.Request) []string { return []string{r.PathValue("ns"), r.PathValue("name")} }

func (c *REST) dropped(levels []string) (dropped bool) {
	c.Set(func(s *State) { dropped = s.Dropped[strings.Join(levels, ".")] })
	return dropped
}

func (c *REST) load(r *http.Request) (int, any) {
	loaded, err := c.folders.LoadTable(r.Context(), levelsOf(r))
	if err != nil || c.dropped(levelsOf(r)) {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"metadata-location": loaded.MetadataLocation(), "metadata": loaded.Metadata()}
}

func (c *REST) commit(r *http.Request) (int, any) {
	var request struct {
		Requirements icetable.Requirements
		Updates      icetable.Updates
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return http.StatusBadRequest, nil
	}
	handle := Commit(func(apply func() int) int { return apply() })
	c.Set(func(s *State) {
		if len(s.Commits) > 0 {
			handle, s.Commits = s.Commits[0], s.Commits[1:]
		}
	})
	ctx := context.WithoutCancel(r.Context())
	status := handle(func() int {
		if _, _, err := c.folders.CommitTable(ctx, levelsOf(r), request.Requirements, request.Updates); err != nil {
			return http.StatusConflict
		}
		return http.StatusOK
	})
	if status != http.StatusOK {
		return status, nil
	}
	return c.load(r)
}

func (c *REST) drop(r *http.Request) (int, any) {
	if status, _ := c.load(r); status != http.StatusOK {
		return status, nil
	}
	if r.URL.Query().Get("purgeRequested") == "true" {
		return http.StatusBadRequest, nil
	}
	c.Set(func(s *State) { s.Dropped[strings.Join(levelsOf(r), ".")] = true })
	return http.StatusNoContent, nil
}

const viewMetadata = `{"view-uuid": "fa6506c3-7681-40c8-86dc-e36561f83385", "format-version": 1, "location": %q,
	"current-version-id": 1, "version-log": [{"timestamp-ms": 1, "version-id": 1}],
	"versions": [{"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "default-namespace": ["db"], "summary": {},
		"representations": [{"type": "sql", "sql": "SELECT 1 AS id", "dialect": "spark"}]}],
	"schemas": [{"schema-id": 0, "type": "struct", "fields": [{"id": 1, "name": "id", "required": false, "type": "int"}]}]}`

func (c *REST) view(r *http.Request) (int, any) {
	var location string
	c.Set(func(s *State) { location = s.Views[strings.Join(levelsOf(r), ".")] })
	if location == "" {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{
		"metadata-location": location + "/metadata/00001.metadata.json", "metadata": json.RawMessage(fmt.Sprintf(viewMetadata, location)),
	}
}

func (c *REST) dropView(r *http.Request) (int, any) {
	if status, _ := c.view(r); status != http.StatusOK {
		return status, nil
	}
	c.Set(func(s *State) { delete(s.Views, strings.Join(levelsOf(r), ".")) })
	return http.StatusNoContent, nil
}
