package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/table"
)

// RequestTimeout bounds each call to a REST catalog.
const RequestTimeout = 2 * time.Minute

// restCatalog connects on first use, and again after a failure to.
type restCatalog struct {
	url       string
	options   []rest.Option
	transport *http.Transport

	mu     sync.Mutex
	client *rest.Catalog
	// warehouse is as the user or the catalog's configuration gives it: a location, a name or nothing.
	warehouse string
	// unconfigured says that the catalog's configuration is empty.
	unconfigured bool
}

func newRESTCatalog(address string, o Options) (*restCatalog, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		// The URL is not echoed, as it may hold a secret.
		return nil, errors.New("a catalog's URL has the form https://host/path, with no user, password or query")
	}
	r := &restCatalog{
		url:       strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1"),
		transport: http.DefaultTransport.(*http.Transport).Clone(),
		warehouse: o.Warehouse,
	}
	r.options = []rest.Option{
		rest.WithCustomTransport(recorder{r.transport}), rest.WithWarehouseLocation(o.Warehouse),
		rest.WithOAuthToken(o.Token), rest.WithCredential(o.Credential), rest.WithScope(o.Scope),
		rest.WithAdditionalProps(ice.Properties{snapshotLoading: string(rest.SnapshotModeAll)}),
	}
	if o.AuthURL != "" {
		authURL, err := url.Parse(o.AuthURL)
		if err != nil {
			return nil, errors.New("the catalog's OAuth2 endpoint is not a URL")
		}
		r.options = append(r.options, rest.WithAuthURI(authURL))
	}
	if o.SigningName != "" {
		r.options = append(r.options, rest.WithSigV4RegionSvc(o.SigningRegion, o.SigningName))
	}
	return r, nil
}

const snapshotLoading = "snapshot-loading-mode"

// exchange is the last reply within one call. The library hides its status, and rounds some numbers in its body.
type exchange struct {
	status int
	body   bytes.Buffer
}

type exchangeKey struct{}

type recorder struct{ next http.RoundTripper }

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); query.Get("snapshots") == string(rest.SnapshotModeRefs) {
		// A catalog can override our choice, but an erasure must see the whole history.
		query.Set("snapshots", string(rest.SnapshotModeAll))
		request = request.Clone(request.Context())
		request.URL.RawQuery = query.Encode()
	}
	reply, err := r.next.RoundTrip(request)
	if seen, ok := request.Context().Value(exchangeKey{}).(*exchange); ok && err == nil {
		*seen = exchange{status: reply.StatusCode}
		reply.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(io.LimitReader(reply.Body, MaxMetadataBytes), &seen.body), reply.Body}
	}
	return reply, err
}

func recorded(ctx context.Context) (context.Context, *exchange, context.CancelFunc) {
	seen := &exchange{}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, exchangeKey{}, seen), RequestTimeout)
	return ctx, seen, cancel
}

// explain gives an error of the library its class.
func (seen *exchange) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, catalog.ErrNoSuchTable), errors.Is(err, catalog.ErrNoSuchView),
		errors.Is(err, catalog.ErrNoSuchNamespace), errors.Is(err, catalog.ErrInvalidIdentifier):
		return fmt.Errorf("%w in the Iceberg catalog: %v", table.ErrNotFound, err) //nolint:errorlint // Only our class is to be tested for.
	case seen.status == http.StatusUnauthorized, seen.status == http.StatusForbidden, errors.Is(err, rest.ErrOAuthError):
		return table.Refuse("iceberg-catalog-access", "the Iceberg catalog denies access: %w", err)
	}
	return fmt.Errorf("the Iceberg catalog: %w", err)
}

func (r *restCatalog) connect(ctx context.Context) (*rest.Catalog, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		return r.client, nil
	}
	ctx, seen, cancel := recorded(ctx)
	defer cancel()
	client, err := rest.NewCatalog(ctx, "segpurge", r.url, r.options...)
	if err != nil {
		return nil, seen.explain(fmt.Errorf("get %s/v1/config: %w", r.url, err))
	}
	config := gjson.ParseBytes(seen.body.Bytes())
	for _, stated := range []string{config.Get("overrides.warehouse").Str, r.warehouse, config.Get("defaults.warehouse").Str} {
		if isLocal(stated) || strings.Contains(stated, "://") {
			r.warehouse = stated
			break
		}
	}
	r.unconfigured = len(config.Get("defaults").Map())+len(config.Get("overrides").Map())+len(config.Get("endpoints").Array()) == 0
	r.client = client
	return client, nil
}

// warehouseLocation is empty unless the warehouse is known as a location.
func (r *restCatalog) warehouseLocation() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isLocal(r.warehouse) || strings.Contains(r.warehouse, "://") {
		return r.warehouse
	}
	return ""
}

// deletesOnDrop recognises SeaweedFS 4.18, which deletes a table's folder with its pointer even when asked not to. It
// does not name itself, but no other catalog is known to have no configuration and the Hadoop layout's names on S3.
func (r *restCatalog) deletesOnDrop(v *version) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unconfigured && !isLocal(v.file) && versionName.MatchString(path.Base(v.file))
}

func (r *restCatalog) call(ctx context.Context, use func(context.Context, *rest.Catalog) error) (*exchange, error) {
	client, err := r.connect(ctx)
	if err != nil {
		return &exchange{}, err
	}
	ctx, seen, cancel := recorded(ctx)
	defer cancel()
	return seen, seen.explain(use(ctx, client))
}

func (r *restCatalog) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.transport.CloseIdleConnections()
	if r.client == nil {
		return nil
	}
	return r.client.Close()
}

func identifier(name string) icetable.Identifier { return strings.Split(name, ".") }

func (r *restCatalog) canonical(_ context.Context, name string) (string, error) {
	if levels := identifier(name); len(levels) < 2 || slices.Contains(levels, "") {
		return "", fmt.Errorf("%w: a table in an Iceberg catalog is named namespace.table, not %q", table.ErrNotFound, name)
	}
	return name, nil
}

func (r *restCatalog) names(ctx context.Context) ([]string, error) {
	var names []string
	for pending := []icetable.Identifier{nil}; len(pending) > 0; pending = pending[1:] {
		tables, children, err := r.namespace(ctx, pending[0])
		if err != nil {
			return nil, err
		}
		names = append(names, tables...)
		// A catalog without nested namespaces may ignore the parent, and list the top level again.
		pending = append(pending, slices.DeleteFunc(children, func(child icetable.Identifier) bool {
			return len(child) <= len(pending[0]) || len(child) > MaxNamespaceDepth
		})...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (r *restCatalog) namespace(ctx context.Context, name icetable.Identifier) (tables []string, children []icetable.Identifier, _ error) {
	seen, err := r.call(ctx, func(ctx context.Context, client *rest.Catalog) (err error) {
		children, err = client.ListNamespaces(ctx, name)
		return err
	})
	if flat := len(name) > 0 && seen.status == http.StatusBadRequest; len(name) == 0 || (err != nil && !flat) {
		return nil, children, err
	}
	_, err = r.call(ctx, func(ctx context.Context, client *rest.Catalog) error {
		for levels, err := range client.ListTables(ctx, name) {
			if err != nil {
				return err
			}
			tables = append(tables, strings.Join(levels, "."))
		}
		return nil
	})
	return tables, children, err
}

func (r *restCatalog) load(ctx context.Context, name string) (*version, error) {
	var loaded *icetable.Table
	seen, err := r.call(ctx, func(ctx context.Context, client *rest.Catalog) (err error) {
		loaded, err = client.LoadTable(ctx, identifier(name))
		return err
	})
	if err != nil {
		return nil, err
	}
	text := gjson.GetBytes(seen.body.Bytes(), "metadata").Raw
	return newVersion(loaded.Metadata(), []byte(text), loaded.MetadataLocation()), nil
}

func (r *restCatalog) commit(ctx context.Context, name string, _ *version, requirements []icetable.Requirement, updates []icetable.Update) error {
	seen, err := r.call(ctx, func(ctx context.Context, client *rest.Catalog) error {
		_, _, err := client.CommitTable(ctx, identifier(name), requirements, updates)
		return err
	})
	switch status := seen.status; {
	case err == nil:
		return nil
	case status == http.StatusConflict:
		return table.ErrStale
	case errors.Is(err, rest.ErrEndpointNotSupported), status == http.StatusBadRequest,
		status == http.StatusMethodNotAllowed, status == http.StatusUnprocessableEntity:
		return &rejection{table.Refuse("iceberg-commit-rejected", "the commit was rejected: %w", err)}
	case status/100 == 4 && status != http.StatusRequestTimeout:
		return &rejection{err}
	}
	return err
}

// viewMetadata returns a view's location, metadata file and UUID.
func (r *restCatalog) viewMetadata(ctx context.Context, name string) (location, file, uuid string, _ error) {
	seen, err := r.call(ctx, func(ctx context.Context, client *rest.Catalog) error {
		view, err := client.LoadView(ctx, identifier(name))
		if err == nil {
			location, file, uuid = view.Location(), view.MetadataLocation(), view.Metadata().ViewUUID().String()
		}
		return err
	})
	if errors.Is(err, rest.ErrEndpointNotSupported) || seen.status == http.StatusNotImplemented || seen.status/100 == 4 {
		err = table.ErrNotFound
	}
	return location, file, uuid, err
}

// drop never asks the catalog to purge: it would delete by rules of its own.
func (r *restCatalog) drop(ctx context.Context, name string, view bool) error {
	_, err := r.call(ctx, func(ctx context.Context, client *rest.Catalog) error {
		if view {
			return client.DropView(ctx, identifier(name))
		}
		return client.DropTable(ctx, identifier(name))
	})
	return err
}
