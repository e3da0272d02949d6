package tasks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/table"
)

func TestAMinionStallsOnlyWhenItNeitherLoadsNorTries(t *testing.T) {
	settings, watch, now := &lakeSettings{maxFailures: 3, stallTimeout: time.Minute}, &stallWatch{}, time.Now()
	after := func(pause time.Duration, progress *table.Readiness) string {
		now = now.Add(pause)
		return watch.stalled(progress, settings, now)
	}
	require.Empty(t, after(0, &table.Readiness{Total: 9}))
	require.Empty(t, after(time.Hour, nil))
	require.Empty(t, after(time.Hour, &table.Readiness{Total: 9, InFlight: 1}))
	require.Empty(t, after(time.Hour, &table.Readiness{Total: 9, Loaded: 1, ConsecutiveLoadFailures: 2}))
	require.Empty(t, after(59*time.Second, &table.Readiness{Total: 9, Loaded: 1}))
	require.Contains(t, after(time.Second, &table.Readiness{Total: 9, Loaded: 1}), "1 of 9 files")
	require.Contains(t, after(0, &table.Readiness{InFlight: 1, ConsecutiveLoadFailures: 3, LastLoadError: "no room"}), "no room")
}
