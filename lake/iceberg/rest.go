package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// restCatalog asks for the catalog's configuration on first use, and again after a failure to.
type restCatalog struct {
	root   string
	client *restClient
	// last spares parsing the same reply again for each unit of a batch.
	last atomic.Pointer[version]

	mu     sync.Mutex
	config *restConfig
}

type restConfig struct {
	// base is the URL that routes follow, and separator what joins a namespace's levels in one.
	base, separator string
	// warehouse is empty unless it is known as a location.
	warehouse string
	empty     bool
}

// IsREST reports whether Open takes a location for a REST catalog.
func IsREST(location string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(location), "://")
	return scheme == "http" || scheme == "https"
}

// RESTRoot gives a REST catalog's URL without the slashes and the version that may end it.
func RESTRoot(address string) string {
	return strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")
}

func newRESTCatalog(ctx context.Context, address string, o Options) (*restCatalog, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		// The URL is not echoed, as it may hold a secret.
		return nil, errors.New("a catalog's URL has the form https://host/path, with no user, password or query")
	}
	root := RESTRoot(address) + "/v1"
	client, err := newRESTClient(ctx, root, o)
	return &restCatalog{root: root, client: client}, err
}

func (r *restCatalog) close() error {
	r.client.http.CloseIdleConnections()
	return nil
}

func (r *restCatalog) connect(ctx context.Context) (*restConfig, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.config != nil {
		return r.config, nil
	}
	address, chosen := r.root+"/config", r.client.options.Warehouse
	if chosen != "" {
		address += "?warehouse=" + url.QueryEscape(chosen)
	}
	reply, err := r.client.send(ctx, http.MethodGet, address, nil)
	if err != nil {
		// Its status is dropped, so that a 404 here is not taken for a missing table.
		if _, refused := errors.AsType[*table.Refusal](err); !refused {
			err = fmt.Errorf("get %s: %s", address, err.Error())
		}
		return nil, err
	}
	overrides, defaults := reply.Get("overrides").Map(), reply.Get("defaults").Map()
	setting := func(key string) string { return cmp.Or(overrides[key].Str, defaults[key].Str) }
	r.config = &restConfig{
		base: strings.TrimRight(r.root+"/"+setting("prefix"), "/"), separator: cmp.Or(setting("namespace-separator"), "%1F"),
		empty: len(overrides)+len(defaults)+len(reply.Get("endpoints").Array()) == 0,
	}
	for _, stated := range []string{defaults["warehouse"].Str, chosen, overrides["warehouse"].Str} {
		if isLocal(stated) || strings.Contains(stated, "://") {
			r.config.warehouse = stated
		}
	}
	return r.config, nil
}

// deletesOnDrop recognises SeaweedFS 4.18, which deletes a table's folder with its pointer even when asked not to. It
// does not name itself, but no other catalog is known to have no configuration and the Hadoop layout's names on S3.
func (c *restConfig) deletesOnDrop(v *version) bool {
	return c.empty && !isLocal(v.file) && versionName.MatchString(path.Base(v.file))
}

func (c *restConfig) namespace(levels []string) string {
	escaped := make([]string, len(levels))
	for i, level := range levels {
		escaped[i] = strings.ReplaceAll(url.QueryEscape(level), "+", "%20")
	}
	return strings.Join(escaped, c.separator)
}

// call makes a request about one of the tables or views.
func (r *restCatalog) call(ctx context.Context, method, kind, name, query string, payload any) (gjson.Result, error) {
	if _, err := r.canonical(ctx, name); err != nil {
		return gjson.Result{}, err
	}
	config, err := r.connect(ctx)
	if err != nil {
		return gjson.Result{}, &rejection{err}
	}
	levels := strings.Split(name, ".")
	last := len(levels) - 1
	address := config.base + "/namespaces/" + config.namespace(levels[:last]) + "/" + kind + "/" + url.PathEscape(levels[last])
	reply, err := r.client.send(ctx, method, address+query, payload)
	if statusOf(err) == http.StatusNotFound {
		err = fmt.Errorf("%w: %s: %w", table.ErrNotFound, name, err)
	}
	return reply, err
}

func (r *restCatalog) canonical(_ context.Context, name string) (string, error) {
	if levels := strings.Split(name, "."); len(levels) < 2 || slices.Contains(levels, "") {
		return "", fmt.Errorf("%w: a table in an Iceberg catalog is named namespace.table, not %q", table.ErrNotFound, name)
	}
	return name, nil
}

func (r *restCatalog) names(ctx context.Context) ([]string, error) {
	config, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for pending := [][]string{nil}; len(pending) > 0; pending = pending[1:] {
		parent, query := pending[0], ""
		if len(parent) > 0 {
			query = "parent=" + config.namespace(parent) + "&"
			tables, err := r.pages(ctx, config.base+"/namespaces/"+config.namespace(parent)+"/tables?", "identifiers")
			if err != nil {
				return nil, err
			}
			for _, each := range tables {
				names = append(names, strings.Join(parent, ".")+"."+each.Get("name").Str)
			}
		}
		// A catalog without nested namespaces may refuse a parent, or ignore it and list the top level again.
		children, err := r.pages(ctx, config.base+"/namespaces?"+query, "namespaces")
		if err != nil && (len(parent) == 0 || statusOf(err) != http.StatusBadRequest) {
			return nil, err
		}
		for _, child := range children {
			var levels []string
			for _, level := range child.Array() {
				levels = append(levels, level.Str)
			}
			if len(levels) > len(parent) && len(levels) <= MaxNamespaceDepth {
				pending = append(pending, levels)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (r *restCatalog) pages(ctx context.Context, address, key string) ([]gjson.Result, error) {
	var all []gjson.Result
	for token, seen := "", map[string]bool{}; !seen[token]; {
		seen[token] = true
		reply, err := r.client.send(ctx, http.MethodGet, address+"pageToken="+url.QueryEscape(token), nil)
		if err != nil {
			return nil, err
		}
		all, token = append(all, reply.Get(key).Array()...), reply.Get("next-page-token").Str
	}
	return all, nil
}

func (r *restCatalog) load(ctx context.Context, name string) (*version, error) {
	reply, err := r.call(ctx, http.MethodGet, "tables", name, "?snapshots=all", nil)
	if err != nil {
		return nil, err
	}
	text, file := reply.Get("metadata").Raw, reply.Get("metadata-location").Str
	if last := r.last.Load(); last != nil && last.file == file && string(last.Text()) == text {
		return last, nil
	}
	loaded, err := parseVersion([]byte(text), file)
	r.last.Store(loaded)
	return loaded, err
}

func (r *restCatalog) commit(ctx context.Context, name string, _ *version, change metadata.Change) error {
	requirements, updates := change.Request()
	_, err := r.call(ctx, http.MethodPost, "tables", name, "", map[string]any{"requirements": requirements, "updates": updates})
	switch status := statusOf(err); {
	case status == http.StatusConflict:
		return table.ErrStale
	case status == http.StatusBadRequest, status == http.StatusMethodNotAllowed, status == http.StatusUnprocessableEntity:
		return &rejection{table.Refuse("iceberg-commit-rejected", "the commit was rejected: %w", err)}
	case status/100 == 4 && status != http.StatusRequestTimeout:
		return &rejection{err}
	}
	return err
}

// viewMetadata returns a view's location, metadata file and UUID. Catalogs without views say so in many ways.
func (r *restCatalog) viewMetadata(ctx context.Context, name string) (location, file, uuid string, _ error) {
	reply, err := r.call(ctx, http.MethodGet, "views", name, "", nil)
	if status := statusOf(err); status == http.StatusNotImplemented || status/100 == 4 {
		err = table.ErrNotFound
	}
	return reply.Get("metadata.location").Str, reply.Get("metadata-location").Str, reply.Get("metadata.view-uuid").Str, err
}

// drop never asks the catalog to purge: it would delete by rules of its own.
func (r *restCatalog) drop(ctx context.Context, name string, view bool) error {
	kind, query := "tables", "?purgeRequested=false"
	if view {
		kind, query = "views", ""
	}
	_, err := r.call(ctx, http.MethodDelete, kind, name, query, nil)
	return err
}
