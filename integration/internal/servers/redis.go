package servers

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Redis is a running redis-server.
type Redis struct {
	// Addr is host:port, and URL is redis://host:port.
	Addr, URL string
	dir       string
	args      []string
	process   *process
}

// StartRedis starts a server of the test's own, which ends with the test. It keeps nothing on disk unless the extra
// arguments say so, as "--appendonly", "yes" do.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	r := &Redis{dir: t.TempDir()}
	require.NoError(t, onFreePorts(1, func(ports []string) error {
		r.Addr = loopback + ":" + ports[0]
		r.URL = "redis://" + r.Addr
		r.args = append([]string{"--bind", loopback, "--port", ports[0], "--save", "", "--dir", r.dir}, args...)
		return r.launch()
	}))
	t.Cleanup(r.Kill)
	return r
}

// Kill ends the server as a crash would.
func (r *Redis) Kill() { r.process.kill() }

// Restart kills the server if it runs, and starts it again on the same port and folder.
func (r *Redis) Restart(t testing.TB) {
	t.Helper()
	r.Kill()
	require.NoError(t, r.launch())
}

func (r *Redis) launch() error {
	process, err := start(r.dir, "redis-server", r.args, r.ping)
	if err == nil {
		r.process = process
	}
	return err
}

func (r *Redis) ping(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	if _, err := fmt.Fprint(conn, "PING\r\n"); err != nil {
		return err
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && !strings.HasPrefix(reply, "+PONG") && !strings.HasPrefix(reply, "-NOAUTH") {
		return fmt.Errorf("PING gave %q", reply)
	}
	return err
}
