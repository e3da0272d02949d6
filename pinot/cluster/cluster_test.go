package cluster_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	bob   = suite.Bob
	slack = 100 * time.Millisecond
)

func TestSuite(t *testing.T) {
	t.Parallel()
	suite.Run(t, suite.Target{Controller: clustertest.Start(t).ControllerURL, Slack: slack})
}

// start gives a parallel test a fake of its own.
func start(t *testing.T) (*clustertest.Fake, *suite.Harness) {
	t.Parallel()
	fake := clustertest.Start(t)
	return fake, suite.New(t, suite.Target{Controller: fake.ControllerURL, Slack: slack})
}

func requireRule(t *testing.T, rule string, err error) {
	t.Helper()
	refusal, ok := errors.AsType[*table.Refusal](err)
	require.True(t, ok, "not a refusal: %v", err)
	require.Equal(t, rule, refusal.Rule, "%v", err)
}
