package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	// longestMargin caps the tenth of the write timeout that is kept for sending the answer.
	longestMargin = 5 * time.Second
	// queryHeadroom is what the default deadline leaves beside a broker query that takes its default timeout.
	queryHeadroom = 25 * time.Second
)

var errDeadline = errors.New("the request's deadline passed")

// allowance is how long a request with these configs may work; 0 means for ever.
func (s *Server) allowance(configs taskconfig.Configs) time.Duration {
	base := s.config.WriteTimeout - min(s.config.WriteTimeout/10, longestMargin)
	queryMs, err := strconv.ParseInt(strings.TrimSpace(configs[taskconfig.QueryTimeout]), 10, 32)
	if base == 0 || err != nil {
		return base
	}
	return max(base, time.Duration(queryMs)*time.Millisecond+min(base, queryHeadroom))
}

// withDeadline gives the context that a request works under, and moves the connection's own deadline to suit.
func (s *Server) withDeadline(ctx context.Context, configs taskconfig.Configs) (context.Context, context.CancelFunc) {
	x, allowance := exchangeOf(ctx), s.allowance(configs)
	if allowance == 0 {
		return context.WithCancel(ctx)
	}
	deadline := x.started.Add(allowance)
	_ = http.NewResponseController(x).SetWriteDeadline(deadline.Add(longestMargin)) // A writer without deadlines has none to move.
	return context.WithDeadlineCause(ctx, deadline, errDeadline)
}

// race returns the work's result, or a 503 at the deadline even if the work is stuck. What held it up is logged when
// it does return.
func race[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	x, done := exchangeOf(ctx), make(chan result, 1)
	go func() {
		var r result
		defer func() {
			if fault := recover(); fault != nil {
				x.log.Error("panic", zap.String("type", fmt.Sprintf("%T", fault)), zap.Stack("stack"))
				r.err = errors.New("the scheduler hit a bug, which it logged under the request's id")
			}
			if timedOut(ctx) {
				x.log.Warn("work outlasted its request", zap.NamedError("cause", r.err))
			}
			done <- r
		}()
		r.value, r.err = work(ctx)
	}()

	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	}
	if r.err != nil && timedOut(ctx) {
		r.err = x.tooLate()
	}
	return r.value, r.err
}

// timedOut reads the clock, as a socket that was given the deadline may notice before the context does.
func timedOut(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return set && !time.Now().Before(deadline)
}

func (x *exchange) tooLate() *Error {
	return &Error{Code: http.StatusServiceUnavailable, Rule: ruleDeadline, RequestID: x.id, Message: fmt.Sprintf(
		"request %s reached its deadline, and the scheduler's log has the cause under that id; --write-timeout or %s gives more time",
		x.id, taskconfig.QueryTimeout)}
}
