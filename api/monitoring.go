package api

import (
	"encoding/json"
	"net/http"

	"github.com/hibiken/asynqmon"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

const dashboardPath = "/queues/"

// dashboardPolicy keeps the dashboard's page from fetching its fonts from another site.
const dashboardPolicy = "default-src 'self' 'unsafe-inline' data:"

func (s *Server) mountMetrics() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.scheduler.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.mux.Handle("GET /metrics", s.bounded(promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: zap.NewStdLog(s.log), ErrorHandling: promhttp.ContinueOnError,
	})))
}

func (s *Server) mountDashboard() {
	dashboards := map[role]http.Handler{}
	for _, role := range []role{reader, operator} {
		dashboard := asynqmon.New(asynqmon.Options{
			RootPath: dashboardPath, RedisConnOpt: s.config.Redis, ReadOnly: role == reader,
			ResultFormatter: asynqmon.ResultFormatterFunc(func(_ string, result []byte) string { return string(result) }), // The default calls none unprintable.
		})
		dashboards[role], s.closers = s.bounded(dashboard), append(s.closers, dashboard.Close)
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", dashboardPolicy)
		// The dashboard sends its style sheets as plain text, which a browser that may not sniff would drop.
		w.Header().Del("X-Content-Type-Options")
		dashboards[exchangeOf(r.Context()).role].ServeHTTP(w, r)
	}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		s.mux.HandleFunc(method+" "+dashboardPath, serve)
	}
}

// bounded gives a handler that is not ours the request's deadline.
func (s *Server) bounded(handler http.Handler) http.Handler {
	if s.config.WriteTimeout == 0 {
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := exchangeOf(r.Context())
		late, _ := json.Marshal(x.tooLate()) // It holds only strings and numbers.
		http.TimeoutHandler(handler, s.allowance(nil), string(late)).ServeHTTP(w, r)
		if x.status == http.StatusServiceUnavailable {
			x.stamp(x.tooLate())
			x.log.Warn("work outlasted its request", zap.String("cause", "Redis did not answer in time"))
		}
	})
}
