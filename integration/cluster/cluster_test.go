//go:build integration

// Package cluster_test runs the product against the Pinot cluster that PINOT_CONTROLLER_URL names:
//
//	integration/tools/pinot-cluster/start go test -tags integration ./integration/cluster
//
// The cluster needs two servers, and must reach this process on loopback. The tests create and drop tables, and one
// disables a server for a few seconds, so never name a cluster that is in use.
package cluster_test

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
)

func TestMain(m *testing.M) { programs.Main(m) }

func target(t *testing.T) suite.Target {
	controller := os.Getenv("PINOT_CONTROLLER_URL")
	require.NotEmpty(t, controller, "set PINOT_CONTROLLER_URL, or run under integration/tools/pinot-cluster/start")
	return suite.Target{Controller: controller, Slack: 2 * time.Second}
}

func TestSuite(t *testing.T) { suite.Run(t, target(t)) }

func TestEveryCallBrokenInTurnOnTheFake(t *testing.T) {
	suite.BreakCalls(t, suite.Target{Controller: clustertest.Start(t).ControllerURL, Slack: 100 * time.Millisecond}, 1)
}

// This one is not parallel, since every table loses the server.
func TestADisabledServerIsNeverDone(t *testing.T) {
	h := suite.New(t, target(t))
	events := h.CreateEvents("some")
	ideal, err := h.Client.IdealState(t.Context(), events)
	require.NoError(t, err)
	server := slices.Sorted(maps.Keys(ideal["s0"]))[0]
	setState := func(state string) {
		status, reply := h.Call(http.MethodPut, "/instances/"+server+"/state?state="+state, nil, nil)
		require.Equal(t, http.StatusOK, status, "%s", reply)
	}
	setState("DISABLE")
	defer setState("ENABLE")
	require.Eventually(t, func() bool {
		external, err := h.Client.ExternalView(t.Context(), events)
		return err == nil && external["s0"][server] != "ONLINE"
	}, clustertest.Patience, 100*time.Millisecond)

	h.Impatient()
	result := h.Failed(h.Start(events.Raw, suite.Bob), "s0 on "+server)
	require.Equal(t, cluster.PhaseConvergence, result.Phase)

	setState("ENABLE")
	h.AwaitServing(events)
	_, err = h.Services().Resume(t.Context(), result.Name, 0)
	require.NoError(t, err)
	require.Len(t, h.Done(result.Name, 2).Receipt.Replicas, 2)
	h.Purged(events, 4)
}
