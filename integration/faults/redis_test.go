package faults

import (
	"io"
	"net"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/tasks"
)

var (
	changesState = regexp.MustCompile(`(?i)\r\n(exec|set|setnx|sadd|rpushx|eval|evalsha)\r\n`)
	// Calls that come with the clock and not with the work would make a call's number depend on the machine's speed.
	isPeriodic = regexp.MustCompile(`segpurge:minion:|asynq:servers|:scheduled\r\n|:retry\r\n|\r\npexpire\r\n|segpurge-probe`)
	isDequeue  = regexp.MustCompile(`:paused\r\n`)
)

// redisProxy breaks connections, and not calls in the client, so that go-redis retries as it would on a network.
// It returns its URL.
func (b *breaker) redisProxy(t *testing.T, server *miniredis.Miniredis) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	address := server.Addr()
	counts := func(request []byte) bool {
		idle := isDequeue.Match(request) && !server.Exists("asynq:{"+tasks.Queue+"}:pending")
		return b.watchesRedis() && !idle && changesState.Match(request) && !isPeriodic.Match(request)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relay(client, address, counts)
		}
	}()
	return "redis://" + listener.Addr().String() + "?min_retry_backoff=1ms&max_retry_backoff=2ms"
}

func (b *breaker) watchesRedis() bool { return b.at == redis || b.at == "" }

// relay takes each read for one call, as the client sends a command or a pipeline in one write and awaits its reply.
func (b *breaker) relay(client net.Conn, address string, counts func([]byte) bool) {
	defer client.Close()
	server, err := net.Dial("tcp", address) //nolint:noctx // It ends with the client's connection.
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(unlessMuted{client, &muted}, server)
	}()
	for request := make([]byte, 64<<10); ; {
		n, err := client.Read(request)
		if err != nil {
			return
		}
		fate := b.next(redis, counts(request[:n]))
		if !fate.applied {
			return
		}
		muted.Store(!fate.answered)
		if _, err := server.Write(request[:n]); err != nil {
			return
		}
		if !fate.answered {
			_ = server.(*net.TCPConn).CloseWrite() // The server hangs up once it has run the call.
			<-drained
			return
		}
	}
}

type unlessMuted struct {
	to    io.Writer
	muted *atomic.Bool
}

func (w unlessMuted) Write(p []byte) (int, error) {
	if w.muted.Load() {
		return len(p), nil
	}
	return w.to.Write(p)
}
