//go:build integration

package service_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// refused requires both services to give up on a Redis, and returns what they logged.
func refused(t *testing.T, env []string, why string) (logs string) {
	for _, command := range [][]string{{"scheduler", "--listen", "127.0.0.1:0"}, {"minion"}} {
		p := programs.Start(t, env, command[0], command[1:]...)
		p.Wait(t, 1)
		require.Contains(t, p.Stderr(), why)
		logs += p.Stderr()
	}
	return logs
}

func freePort(t *testing.T) string {
	ports, err := servers.FreePorts(1)
	require.NoError(t, err)
	return ports[0]
}

func TestARedisThatEvictsIsRefused(t *testing.T) {
	queue := servers.StartRedis(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	refused(t, spansEnv(t, queue.URL), "maxmemory-policy is allkeys-lru")
}

func TestARedisWithoutScriptsIsRefused(t *testing.T) {
	queue := servers.StartRedis(t, "--rename-command", "EVAL", "")
	refused(t, spansEnv(t, queue.URL), "needs Lua scripts")
}

// loopbackCertificate writes the certificate for 127.0.0.1 that Go's test servers use, and its key.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestAPasswordAndTLS(t *testing.T) {
	const password = "redis-password"
	cert, key := loopbackCertificate(t)
	port := freePort(t)
	servers.StartRedis(t, "--requirepass", password, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no")
	address, trust := "rediss://:"+password+"@127.0.0.1:"+port+"/3", "SSL_CERT_FILE="+cert

	logs := refused(t, spansEnv(t, address), "certificate")
	logs += refused(t, spansEnv(t, strings.Replace(address, password, password+"-mistyped", 1), trust), "WRONGPASS")

	// The API is served over TLS too, and the command line is its client.
	f := startFleet(t, spansEnv(t, address, trust, "SEGPURGE_TLS_CERT="+cert, "SEGPURGE_TLS_KEY="+key)...)
	f.startMinion()
	receipt := programs.Run(t, 0, f.env, "segpurge", "run", "--scheduler", strings.Replace(f.url, "http", "https", 1),
		"--table", "spans", "--where", "userId = '"+leaver+"'", "--yes")
	require.Regexp(t, `Rows purged +20`, receipt)
	require.NotContains(t, logs+f.logs(), password)
}

func TestAFleetFollowsASentinelToTheNewMaster(t *testing.T) {
	master := servers.StartRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, err := net.SplitHostPort(master.Addr)
	require.NoError(t, err)
	replica := servers.StartRedis(t, "--replicaof", host, port)
	sentinelPort, config := freePort(t), filepath.Join(t.TempDir(), "sentinel.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"bind 127.0.0.1\nport %s\nsentinel monitor main %s %s 1\nsentinel down-after-milliseconds main 2000\n", sentinelPort, host, port), 0o600))
	sentinel := programs.Start(t, nil, "redis-server", config, "--sentinel")
	sentinel.Until(t, func() bool { return strings.Contains(sentinel.Stdout(), "+slave") })

	refused(t, spansEnv(t, replica.URL), "it is a replica")
	refused(t, spansEnv(t, "redis://127.0.0.1:"+sentinelPort), "master_name")
	f := startFleet(t, spansEnv(t, "redis://127.0.0.1:"+sentinelPort+"?master_name=main")...)
	f.startMinion()
	f.completes(f.submit(leaverRequest("before")), 20)

	master.Kill()
	sentinel.Until(t, func() bool { return strings.Contains(sentinel.Stdout(), "+switch-master") })
	f.scheduler.Until(t, func() bool { status, _ := fetch(t, f.url+"/healthz"); return status == http.StatusOK })
	after := leaverRequest("after")
	after.Configs[taskconfig.Predicate] = "userId = 'user-981'"
	rows, err := f.Count(t.Context(), after)
	require.NoError(t, err)
	require.Positive(t, rows)
	f.completes(f.submit(after), rows)
}
