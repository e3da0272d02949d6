package clustertest

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture" //nolint:depguard // Only tests import this package.
)

// Exchange is a call to a real Pinot 1.5.1 cluster and its reply.
type Exchange struct {
	// Role is controller, broker or server.
	Role    string
	Request struct {
		Method, Path string
		Headers      map[string]string
		JSON         json.RawMessage
		// Binary describes an archive, which is not kept.
		Binary string
	}
	Response struct {
		Status  int
		Headers map[string]string
		JSON    json.RawMessage
		Binary  string
	}
}

// Recorded reads an exchange by the name of its file in testdata/cluster/exchanges.
func Recorded(t testing.TB, name string) Exchange {
	t.Helper()
	text, err := os.ReadFile(fixture.Path(t, "cluster/exchanges/"+name+".json"))
	require.NoError(t, err)
	var exchange Exchange
	require.NoError(t, json.Unmarshal(text, &exchange))
	return exchange
}
