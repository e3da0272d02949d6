package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/api/console"
	"github.com/segpurge/segpurge/tasks"
)

const requestIDHeader = "X-Request-Id"

// fitRequestID is what a proxy's id must look like for us to keep it.
var fitRequestID = regexp.MustCompile(`^[\w.-]{1,64}$`)

// exchange is what the guard knows of a request. It is also the request's writer, so that it learns the status.
type exchange struct {
	http.ResponseWriter
	id      string
	client  string
	role    role
	started time.Time
	log     *zap.Logger
	status  int
	failure *Error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

// Unwrap lets http.ResponseController reach the connection.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// stamp marks an error as this request's answer.
func (x *exchange) stamp(reply *Error) { reply.RequestID, x.failure = x.id, reply }

// ServeHTTP guards a request, routes it and logs it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, id: r.Header.Get(requestIDHeader), client: hostOf(r.RemoteAddr), started: time.Now()}
	if !fitRequestID.MatchString(x.id) {
		x.id = uuid.NewString()
	}
	x.log, x.role = s.log.With(zap.String("requestId", x.id)), max(s.config.Tokens.roleOf(r), s.config.Tokens.sessionRole(r, x.started))
	w.Header().Set(requestIDHeader, x.id)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Frame-Options", "DENY")
	if r.URL.Path == healthPath {
		health(s.config.Redis.Ping)(w, r)
		return
	}

	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	defer x.logAnswer(r)
	if sentToSignIn(x, r) {
		return
	}
	if reply := s.admit(x, r); reply != nil {
		writeError(x, r, reply)
		return
	}
	if s.config.MaxBody > 0 {
		r.Body = http.MaxBytesReader(w, r.Body, s.config.MaxBody)
	}
	s.mux.ServeHTTP(x, r)
}

func (s *Server) admit(x *exchange, r *http.Request) *Error {
	database := cmp.Or(s.config.Database, "default")
	switch {
	case !s.limits.allow(x.client, x.role):
		x.Header().Set("Retry-After", "1")
		return refusal(http.StatusTooManyRequests, "rate-limit", "a client may send %d requests a second (--rate-limit)", s.config.Rate)
	case x.role == stranger && !console.Open(r.URL.Path):
		x.Header().Add("WWW-Authenticate", `Bearer realm="segpurge"`)
		x.Header().Add("WWW-Authenticate", `Basic realm="segpurge"`)
		return refusal(http.StatusUnauthorized, "token", "the request has no valid token: send Authorization: Bearer TOKEN")
	case s.config.Tokens == Tokens{} && !isLoopback(hostOf(r.Host)):
		// A web page can point its own host name at 127.0.0.1, and is then of the same origin as we are.
		return refusal(http.StatusForbidden, "host", "without a token, the scheduler answers only to localhost and loopback addresses")
	case s.origins.Check(r) != nil:
		return refusal(http.StatusForbidden, "cross-site", "a page of another site may not send this request")
	case s.config.MaxBody > 0 && r.ContentLength > s.config.MaxBody:
		return bodyTooLarge(s.config.MaxBody)
	case cmp.Or(r.Header.Get("Database"), database) != database:
		// Pinot's clients choose a database so. To ignore it would purge another database's table of the same name.
		return refusal(http.StatusBadRequest, "database", "this scheduler runs %s only in the database %s", tasks.TaskType, database)
	}
	return nil
}

func (x *exchange) logAnswer(r *http.Request) {
	fields := []zap.Field{
		zap.String("route", r.Pattern), zap.Int("status", cmp.Or(x.status, http.StatusOK)),
		zap.String("client", x.client), zap.Stringer("token", x.role), zap.Duration("took", time.Since(x.started)),
	}
	switch {
	case x.failure != nil && !x.failure.Refused():
		x.log.Error("request failed", append(fields, zap.Error(x.failure))...)
	case x.failure != nil:
		x.log.Info("request refused", append(fields, zap.String("rule", x.failure.Rule))...)
	case strings.HasPrefix(r.Pattern, http.MethodGet):
		x.log.Debug("request answered", fields...)
	default:
		x.log.Info("request answered", fields...)
	}
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }
