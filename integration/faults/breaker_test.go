package faults

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
)

var errStaged = errors.New("a staged fault")

// boundary is something outside the process that a purge calls.
type boundary string

const (
	disk       boundary = "disk"
	controller boundary = "controller"
	catalog    boundary = "catalog"
	redis      boundary = "redis"
)

// mode is how a call breaks.
type mode string

const (
	requestLost mode = "request lost"
	replyLost   mode = "reply lost"
	// outage loses the reply, and fails all later calls to that boundary until the task has ended.
	outage mode = "outage"
	// crash loses the reply, and the process makes no call again.
	crash mode = "crash"
)

// fault is the nth call to a boundary, counted from 1. The zero value breaks nothing.
type fault struct {
	at   boundary
	call int
	mode mode
}

// fate is what becomes of one call.
type fate struct{ applied, answered bool }

// breaker decides the fate of every call that one process makes.
type breaker struct {
	fault
	mu    sync.Mutex
	calls map[boundary]int
	down  bool
}

func newBreaker(f fault) *breaker { return &breaker{fault: f, calls: map[boundary]int{}} }

// next gives a call's fate. One that does not count is broken only by an outage or a crash.
func (b *breaker) next(at boundary, counts bool) fate {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down && (b.mode == crash || at == b.at) {
		return fate{}
	}
	if counts {
		if b.calls[at]++; at == b.at && b.calls[at] == b.call {
			b.down = b.mode == outage || b.mode == crash
			return fate{applied: b.mode != requestLost}
		}
	}
	return fate{applied: true, answered: true}
}

func (b *breaker) count(at boundary) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.calls[at]
}

func (b *breaker) struck() bool { return b.call > 0 && b.count(b.at) >= b.call }

func (b *breaker) crashed() bool { return b.mode == crash && b.struck() }

func (b *breaker) endOutage() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = b.down && b.mode == crash
}

// proxy stands before a controller or a catalog, and returns its own URL.
func (b *breaker) proxy(t *testing.T, at boundary, target string) string {
	proxy := clustertest.NewProxy(t, target)
	proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch fate := b.next(at, true); {
		case !fate.applied:
			clustertest.LoseRequest(w, r, next)
		case !fate.answered:
			clustertest.LoseReply(w, r, next)
		case strings.HasPrefix(r.URL.Path, "/v2/brokers/"):
			_, _ = io.WriteString(w, "[]") // With no broker, queries go through the controller, and are broken too.
		default:
			next.ServeHTTP(w, r)
		}
	})
	return proxy.URL
}
