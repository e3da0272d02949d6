package pinotapi_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

func TestBadConfigsAreNamedWithoutTheirSecrets(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for want, config := range map[string]pinotapi.Config{
		"controller URL must look like": {Controller: "user:hunter2@localhost:9000"},
		"broker URL must look like":     {Controller: url, Broker: "http://u:hunter2@[bad"},
		"cannot hold credentials":       {Controller: url, Broker: "http://u:hunter2@127.0.0.1:1"},
		"http or https":                 {Controller: url, Scheme: "grpc"},
		"not both":                      {Controller: url, Token: "hunter2", Username: "u"},
		"needs a user name":             {Controller: url, Password: "hunter2"},
		"CA file":                       {Controller: url, CAFile: filepath.Join(t.TempDir(), "absent")},
		"no PEM certificate":            {Controller: url, CAFile: "config_test.go"},
		"its key file":                  {Controller: url, CertFile: "cert.pem"},
	} {
		_, err := pinotapi.New(config)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCredentials(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/pinot/tables/events/schema", r.URL.Path)
		_, _ = io.WriteString(w, `"`+r.Header.Get("Authorization")+`"`)
	}) + "/pinot/#/tables"
	for _, c := range []struct {
		config pinotapi.Config
		want   string
	}{
		{pinotapi.Config{Controller: url}, `""`},
		{pinotapi.Config{Controller: url, Token: "abc\n"}, `"Bearer abc"`},
		{pinotapi.Config{Controller: url, Username: "reader", Password: "example"}, `"Basic cmVhZGVyOmV4YW1wbGU="`},
		{pinotapi.Config{Controller: strings.Replace(url, "//", "//reader:example@", 1)}, `"Basic cmVhZGVyOmV4YW1wbGU="`},
	} {
		echo, err := connect(t, c.config).Schema(t.Context(), "events")
		require.NoError(t, err)
		require.Equal(t, c.want, string(echo))
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	stranger := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, stranger, http.StatusTemporaryRedirect)
	})
	client := connect(t, pinotapi.Config{Controller: strings.Replace(url, "//", "//u:hunter2@", 1)})
	_, err := client.Download(t.Context(), events, "s0")
	require.Equal(t, "cluster-redirect", rule(err))
	require.NotContains(t, err.Error(), "hunter2")
}

func TestTLSWithAClientCertificateReachesDiscoveredServers(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, port, _ := strings.Cut(r.Host, ":"); strings.HasPrefix(r.URL.Path, "/instances/") {
			_, _ = io.WriteString(w, `{"hostName":"Server_127.0.0.1","adminPort":`+port+`}`)
			return
		}
		_, _ = io.WriteString(w, `{"s0":"7"}`)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	config := pinotapi.Config{Controller: server.URL}
	crcs := func() (map[string]string, error) {
		return connect(t, config).ServerCRCs(t.Context(), "Server_a", events)
	}

	_, err = crcs()
	require.Equal(t, "cluster-tls", rule(err))
	config.CAFile = write("CERTIFICATE", server.Certificate().Raw)
	_, err = crcs()
	require.Error(t, err, "the server wants a client certificate")
	config.CertFile, config.KeyFile = config.CAFile, write("PRIVATE KEY", key)
	served, err := crcs()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"s0": "7"}, served)
}

func TestTableNames(t *testing.T) {
	client := connect(t, pinotapi.Config{Controller: "http://127.0.0.1:1", Database: "shop"})
	for name, want := range map[string]pinotapi.Table{
		"events":                 {Raw: "shop.events"},
		"events_REALTIME":        {Raw: "shop.events", Type: pinotapi.Realtime},
		"other.events_OFFLINE":   {Raw: "other.events", Type: pinotapi.Offline},
		"default.events_OFFLINE": {Raw: "events", Type: pinotapi.Offline},
	} {
		parsed, err := client.ParseTable(name)
		require.NoError(t, err)
		require.Equal(t, want, parsed)
	}
	for _, name := range []string{"", "_OFFLINE", "..", "a.b.c", ".a", "a/b"} {
		_, err := client.ParseTable(name)
		require.ErrorIs(t, err, table.ErrNotFound, name)
	}
}

func TestADeleteReachesOneSegmentOnly(t *testing.T) {
	calls := make(chan string, 10)
	client := connect(t, pinotapi.Config{Controller: serve(t, func(_ http.ResponseWriter, r *http.Request) { calls <- r.RequestURI })})
	for _, name := range []string{"", " ", ".", "..", "a/..", "choose"} {
		require.Equal(t, "segment-name", rule(client.Delete(t.Context(), events, name)), "%q", name)
	}
	require.NoError(t, client.Delete(t.Context(), events, "a b+c?type=OFFLINE;%"))
	require.Equal(t, "/segments/events_OFFLINE/a%20b%2Bc%3Ftype%3DOFFLINE%3B%25", <-calls)
	require.Empty(t, calls)
}
