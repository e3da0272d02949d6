package clustertest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Hook answers a call in a cluster's stead. It may pass the call on to next.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands before a controller or broker, real or fake, to stage faults and races.
type Proxy struct {
	URL  string
	hook atomic.Pointer[Hook]
}

// NewProxy passes every call on to target until a hook is set.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	parsed, err := url.Parse(target)
	require.NoError(t, err)
	next := &httputil.ReverseProxy{Transport: oneShot.Transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(parsed) }}
	next.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy := &Proxy{}
	listener := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if hook := proxy.hook.Load(); hook != nil && *hook != nil {
			(*hook)(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	}))
	// Go's client repeats a GET that dies on a reused connection, which would hide a staged fault.
	listener.Config.SetKeepAlivesEnabled(false)
	listener.Start()
	t.Cleanup(listener.Close)
	proxy.URL = (&url.URL{Scheme: "http", User: parsed.User, Host: listener.Listener.Addr().String()}).String()
	return proxy
}

// Set replaces the hook. Nil removes it.
func (p *Proxy) Set(hook Hook) { p.hook.Store(&hook) }

// The calls that hooks most often wait for.
const (
	Upload   = "POST /v2/segments"
	Deletion = "DELETE /segments/"
)

// On hooks every call whose method and path begin with prefix.
func (p *Proxy) On(prefix string, hook Hook) {
	p.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.Method+" "+r.URL.Path, prefix) {
			hook(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Once hooks only the first such call.
func (p *Proxy) Once(prefix string, hook Hook) {
	var used atomic.Bool
	p.On(prefix, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if used.Swap(true) {
			next.ServeHTTP(w, r)
			return
		}
		hook(w, r, next)
	})
}

// Before is a hook that lets something else happen first.
func Before(race func()) Hook {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		race()
		next.ServeHTTP(w, r)
	}
}

// LoseRequest is a hook that breaks the connection before the call takes effect.
func LoseRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// LoseReply is a hook that breaks the connection after the call has taken effect.
func LoseReply(_ http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Origin is a web server outside the cluster, from which a segment can be pushed by URI.
type Origin struct {
	URL string

	mu        sync.Mutex
	archive   Archive
	downloads int
	refused   int
}

// NewOrigin serves nothing until Serve is called.
func NewOrigin(t testing.TB) *Origin {
	origin := &Origin{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin.mu.Lock()
		defer origin.mu.Unlock()
		if origin.downloads == 0 {
			origin.refused++
			http.NotFound(w, r)
			return
		}
		origin.downloads--
		_, _ = w.Write(origin.archive)
	}))
	t.Cleanup(listener.Close)
	origin.URL = listener.URL + "/pushed.tar.gz"
	return origin
}

// Serve allows a number of downloads of an archive, or any number if it is negative.
func (o *Origin) Serve(archive Archive, downloads int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.archive, o.downloads = archive, downloads
}

// Refused counts the calls beyond those that were allowed.
func (o *Origin) Refused() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.refused
}
