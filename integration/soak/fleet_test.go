//go:build integration && linux

package soak_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
)

const patience = 3 * time.Minute

var listening = regexp.MustCompile(`"listening".*"address":"([^"]+)"`)

// fleet is a Redis, a scheduler and two minions, each of which reaches S3 through a proxy of its own.
type fleet struct {
	t         *testing.T
	env       []string
	redis     *servers.Redis
	api       *client.Client
	scheduler *programs.Process
	minions   [2]*programs.Process
	endpoints [2]string
	// started has the ended processes too.
	started []*programs.Process
	// writes are held until they are released, or until calm is called.
	writes chan *write
	calm   context.CancelFunc
}

// write is a minion's call that changes a segment.
type write struct {
	minion int
	path   string
	// apply makes it take effect while its reply is still held.
	apply, release func()
}

func startFleet(t *testing.T, s3 *servers.SeaweedFS, env ...string) *fleet {
	f := &fleet{t: t, redis: servers.StartRedis(t, "--appendonly", "yes", "--appendfsync", "always"), writes: make(chan *write)}
	// A minion that is started again on its host finds the notes that the dead one left.
	f.env = slices.Concat(s3.Env(), env, []string{"SEGPURGE_REDIS=" + f.redis.URL, "SEGPURGE_LOG_LEVEL=debug", "XDG_CACHE_HOME=" + t.TempDir()})
	var stormy context.Context
	stormy, f.calm = context.WithCancel(t.Context())
	endpoint, err := url.Parse(s3.Endpoint)
	require.NoError(t, err)
	for i := range f.minions {
		// This proxy leaves the Host header alone, which is part of the signature.
		proxy := httptest.NewServer(f.holdWrites(stormy, i, httputil.NewSingleHostReverseProxy(endpoint)))
		t.Cleanup(proxy.Close)
		f.endpoints[i] = proxy.URL
		f.startMinion(i)
	}
	f.startScheduler()
	return f
}

func (f *fleet) holdWrites(stormy context.Context, minion int, next http.Handler) http.HandlerFunc {
	return func(reply http.ResponseWriter, request *http.Request) {
		isWrite := request.Method == http.MethodPut || request.Method == http.MethodDelete
		if !isWrite || !strings.HasPrefix(path.Base(request.URL.Path), tableName) {
			next.ServeHTTP(reply, request)
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		// A write that has been sent outlives its sender.
		request = request.WithContext(f.t.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
		recorded := httptest.NewRecorder()
		held, release := context.WithCancel(stormy)
		defer release()
		w := &write{minion: minion, path: request.URL.Path, release: release}
		w.apply = sync.OnceFunc(func() { next.ServeHTTP(recorded, request) })
		select {
		case f.writes <- w:
		case <-held.Done():
		}
		<-held.Done()
		w.apply()
		for name, values := range recorded.Header() {
			reply.Header()[name] = values
		}
		reply.WriteHeader(recorded.Code)
		_, _ = recorded.Body.WriteTo(reply) // The minion may be dead.
	}
}

func (f *fleet) nextWrite() *write {
	select {
	case w := <-f.writes:
		return w
	case <-time.After(patience):
		require.FailNow(f.t, "no write came")
		return nil
	}
}

func (f *fleet) start(name, ready string, args ...string) *programs.Process {
	p := programs.Start(f.t, f.env, name, args...)
	p.Until(f.t, func() bool { return strings.Contains(p.Stderr(), ready) })
	f.started = append(f.started, p)
	return p
}

func (f *fleet) startMinion(i int) {
	f.minions[i] = f.start("minion", "minion started", "--workers", "1", "--s3-endpoint", f.endpoints[i])
}

func (f *fleet) startScheduler() {
	f.scheduler = f.start("scheduler", `"listening"`, "--listen", "127.0.0.1:0", "--receipts", f.t.TempDir())
	var err error
	f.api, err = client.New("http://"+listening.FindStringSubmatch(f.scheduler.Stderr())[1], "")
	require.NoError(f.t, err)
}

func (f *fleet) kill(p *programs.Process) {
	const bySignal = -1
	p.Signal(f.t, syscall.SIGKILL)
	p.Wait(f.t, bySignal)
}

func (f *fleet) replaceMinion(i int) {
	f.kill(f.minions[i])
	f.startMinion(i)
}

func (f *fleet) replaceScheduler() {
	f.kill(f.scheduler)
	f.startScheduler()
}

func (f *fleet) logs() string {
	var all strings.Builder
	for _, p := range f.started {
		all.WriteString(p.Stdout() + p.Stderr())
	}
	return all.String()
}

func (f *fleet) until(what string, met func() bool) {
	for deadline := time.Now().Add(patience); !met(); time.Sleep(100 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
