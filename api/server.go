// Package api is the scheduler's HTTP face: Pinot's task API, StarTree's dry run, our own routes, the metrics and the
// queue dashboard. Every request but a health check passes the same guard, which gives it an id, a role and a deadline.
//
// No log line holds a request's path, query or body, as any of them may hold personal data.
package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/tasks"
)

// Config sets up a server. Scheduler and Redis are required.
type Config struct {
	Scheduler *tasks.Scheduler
	Redis     *tasks.Redis
	Log       *zap.Logger
	Tokens    Tokens
	// WriteTimeout bounds each request; 0 means no bound. Work stops a little earlier, to leave time to say so.
	WriteTimeout time.Duration
	// MaxBody bounds a request's body, in bytes; 0 means no bound.
	MaxBody int64
	// Rate bounds each client's requests a second, with bursts of twice as many; 0 means no bound.
	Rate int
	// Database is the Pinot database that the scheduler's tables are in. Empty means the default one.
	Database string
	Version  string
	// Example, if set, is the WHERE clause that the console's form starts with.
	Example string
}

// Server answers the REST API. It is safe for concurrent use.
type Server struct {
	config    Config
	scheduler *tasks.Scheduler
	log       *zap.Logger
	mux       *http.ServeMux
	api       huma.API
	limits    *rateLimits
	origins   http.CrossOriginProtection
	closers   []func() error
}

// New makes a server, which the caller closes.
func New(config Config) *Server {
	s := newServer(config)
	s.mountMetrics()
	s.mountDashboard()
	s.mountConsole()
	return s
}

// OpenAPI describes the routes, without a server to answer them.
func OpenAPI() *huma.OpenAPI { return newServer(Config{}).api.OpenAPI() }

func newServer(config Config) *Server {
	s := &Server{
		config: config, scheduler: config.Scheduler, log: cmp.Or(config.Log, zap.NewNop()),
		mux: http.NewServeMux(), limits: newRateLimits(config.Rate),
	}
	s.api = newAPI(s.mux, config.Version)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, refusal(http.StatusNotFound, "no-such-route",
			"no route has that method and path: /openapi.json lists them, and the only task type is %s", tasks.TaskType))
	})
	s.submitRoutes()
	s.pinotStateRoutes()
	s.pinotDebugRoutes()
	s.pinotControlRoutes()
	s.tableRoutes()
	s.purgeRoutes()
	s.receiptRoutes()
	s.dropRoutes()
	s.lakeRoutes()
	loosenFailures(s.api.OpenAPI())
	return s
}

// HTTPServer gives a server for these routes, with the configured timeouts.
func (s *Server) HTTPServer() *http.Server {
	server := newHTTPServer(s, s.log)
	server.ReadTimeout, server.WriteTimeout = s.allowance(nil), s.config.WriteTimeout
	return server
}

// Close ends the dashboard's connections to Redis.
func (s *Server) Close() error {
	var failures []error
	for _, closer := range s.closers {
		failures = append(failures, closer())
	}
	return errors.Join(failures...)
}

// MinionServer gives a minion's own small server.
func MinionServer(redis *tasks.Redis, log *zap.Logger, readiness http.Handler) *http.Server {
	mux := http.NewServeMux()
	mux.Handle(ReadinessRoute, readiness)
	mux.Handle("GET "+healthPath, health(redis.Ping))
	server := newHTTPServer(mux, log)
	server.ReadTimeout, server.WriteTimeout = headerTimeout, headerTimeout
	return server
}

const (
	healthPath     = "/healthz"
	healthTimeout  = 2 * time.Second
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 256 << 10
)

func newHTTPServer(handler http.Handler, log *zap.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: zap.NewStdLog(log),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
}

// health needs no token, so it tells nothing of the cause.
func health(ping func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, stop := context.WithTimeout(r.Context(), healthTimeout)
		defer stop()
		if ping(ctx) != nil {
			http.Error(w, "Redis does not answer", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("OK\n")) // A prober that has left needs no answer.
	}
}
