package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// ReadinessRoute is a minion's.
const ReadinessRoute = "GET /tables/{table}/snapshots/{snapshot}/readiness"

type registerInput struct {
	Table   string `path:"table"`
	Payload payload[taskconfig.Configs]
}

func (s *Server) lakeRoutes() {
	route(s, operation{"registrations", ownTag, "GET /registrations", reader, "Every registered lake table"},
		func(ctx context.Context, _ *struct{}) ([]*tasks.LakeStatus, error) {
			statuses, err := s.scheduler.Registrations(ctx)
			return orEmpty(statuses), err
		})
	route(s, operation{"register", ownTag, "POST /tables/{table}/registration", operator, "Register a lake table with the settings in the body, or replace them"},
		func(ctx context.Context, in *registerInput) (*tasks.LakeStatus, error) {
			return s.scheduler.Register(ctx, in.Table, in.Payload.value)
		})
	route(s, operation{"registration", ownTag, "GET /tables/{table}/registration", reader, "A lake table's settings, its active snapshots, and why its sync failed"},
		func(ctx context.Context, in *tableInput) (*tasks.LakeStatus, error) {
			return s.scheduler.Registration(ctx, in.Table)
		})
	register(s, operation{"unregister", ownTag, "DELETE /tables/{table}/registration", operator, "Forget a lake table's settings and caches. The table is untouched"},
		func(ctx context.Context, in *tableInput) (*struct{}, error) {
			return &struct{}{}, s.scheduler.Unregister(ctx, in.Table)
		})
	route(s, operation{"sync", ownTag, "POST /tables/{table}/sync", operator, "Start a registered table's next sync now"},
		func(ctx context.Context, in *tableInput) (*tasks.LakeStatus, error) {
			return s.scheduler.Sync(ctx, in.Table)
		})
}

// Readiness answers a minion's ReadinessRoute, to either token. Without tokens it answers only on loopback.
func Readiness(ask func(ctx context.Context, table, snapshot string) (table.Readiness, error), tokens Tokens) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := func(status int, body any) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body) // It fails only if the client has left.
		}
		local := isLoopback(hostOf(r.RemoteAddr)) && isLoopback(hostOf(r.Host))
		if tokens.roleOf(r) == stranger || tokens == (Tokens{}) && !local {
			w.Header().Set("WWW-Authenticate", `Bearer realm="segpurge"`)
			answer(http.StatusUnauthorized, refusal(http.StatusUnauthorized, "token", "send the minion's token; one that has none answers only on loopback"))
			return
		}
		ctx, stop := context.WithTimeout(r.Context(), healthTimeout)
		defer stop()
		if readiness, err := ask(ctx, r.PathValue("table"), r.PathValue("snapshot")); err != nil {
			answer(ErrorOf(err).Code, ErrorOf(err))
		} else {
			answer(http.StatusOK, readiness)
		}
	}
}
