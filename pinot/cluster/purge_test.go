package cluster_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/table"
)

func jobOf(request table.Request, unit table.Unit) table.Job {
	return table.Job{
		Unit: unit.Name, Version: unit.Version, Work: []table.Work{{Request: request, Detail: unit.Detail}},
		BeforeWrite: func(context.Context, table.Outcome) error { return nil },
	}
}

func requireWait(t *testing.T, phase string, err error) {
	t.Helper()
	wait, ok := errors.AsType[*table.Wait](err)
	require.True(t, ok, "not a wait: %v", err)
	require.Equal(t, phase, wait.Phase)
}

func TestNothingIsUploadedUnlessItWasAnnounced(t *testing.T) {
	_, h := start(t)
	name := h.CreateEvents("some")
	events := open(t, h, name)
	request := events.request(bob)
	job := jobOf(request, events.list(request).Units[0])
	var announced table.Outcome
	job.BeforeWrite = func(_ context.Context, outcome table.Outcome) error {
		announced = outcome
		return context.Canceled
	}
	_, err := events.Purge(t.Context(), job)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, job.Version, h.Metadata(name, "s0").CRC)
	_, landed, err := events.Landed(t.Context(), announced)
	require.NoError(t, err)
	require.False(t, landed)

	// A second attempt writes the very same file, and the first must not be counted too.
	_, err = events.Purge(t.Context(), jobOf(request, events.list(request).Units[0]))
	require.NoError(t, err)
	require.Equal(t, announced.NewCRC, h.Metadata(name, "s0").CRC)
	_, landed, err = events.Landed(t.Context(), announced)
	require.NoError(t, err)
	require.False(t, landed)
}

// The attempt that lost would have made the same file as the one that follows it, out of more rows.
func TestRowsThatAnotherPurgeTookFirstAreNotCounted(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some")
	other := suite.New(t, suite.Target{Controller: fake.ControllerURL, Slack: slack})
	other.Services()
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() { other.Done(other.Start(name.Raw, bob), 2) }))
	h.Done(h.Start(name.Raw, "name IN ('bob', 'ann')"), 1)
	h.Purged(name, 3)
}

func TestAWriteIsKnownToHaveLandedAfterALaterPurge(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some")
	fake.SetMetadata(name, "s0", "custom.map", `{"MergeRollupTask.mergeLevel":"daily"}`)
	events := open(t, h, name)
	request := events.request(bob)
	outcome, err := events.Purge(t.Context(), jobOf(request, events.list(request).Units[0]))
	require.NoError(t, err)
	h.Done(h.Start(name.Raw, "name = 'ann'"), 1)
	_, landed, err := events.Landed(t.Context(), outcome)
	require.NoError(t, err)
	require.True(t, landed)
	require.Equal(t, "daily", h.Metadata(name, "s0").Custom["MergeRollupTask.mergeLevel"], "other tasks' markers stay")
}

func TestAnUploadLockIsWaitedOut(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some")
	events := open(t, h, name)
	request := events.request(bob)
	job := jobOf(request, events.list(request).Units[0])
	lock := func(value string) { fake.SetMetadata(name, "s0", "segment.upload.start.time", value) }
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() { lock(strconv.FormatInt(time.Now().UnixMilli(), 10)) }))
	for range 2 { // The first gets 409, and the second sees the lock.
		_, err := events.Purge(t.Context(), job)
		requireWait(t, cluster.PhaseUploadLock, err)
	}
	lock("")
	h.Done(h.Start(name.Raw, bob), 2)
}

func TestARejectedUploadIsNotTriedAgain(t *testing.T) {
	_, h := start(t)
	events := h.CreateEvents("some")
	recorded := clustertest.Recorded(t, "upload-403-time-range").Response
	var uploads atomic.Int64
	h.Proxy.On(clustertest.Upload, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		uploads.Add(1)
		w.WriteHeader(recorded.Status)
		_, _ = w.Write(recorded.JSON)
	})
	require.Contains(t, h.Failed(h.Start(events.Raw, bob), cluster.RuleUploadRejected).Message, "Invalid segment start/end time")
	require.EqualValues(t, 1, uploads.Load())
}

func TestMoreRowsThanTheBrokerSelectedAreNotDeleted(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some")
	crc := h.Metadata(name, "s0").CRC
	fake.SetFile(name, "s0", clustertest.Relabel(t, clustertest.Events(t, "merged"), "s0", crc))
	require.Zero(t, h.Failed(h.Start(name.Raw, bob), "the broker selected only 2").RowsPurged)
	require.Equal(t, crc, h.Metadata(name, "s0").CRC)
}

func TestAFileWithoutTheBrokersMatchesIsNeverSkipped(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some")
	fake.SetFile(name, "s0", clustertest.Relabel(t, clustertest.Events(t, "none"), "s0", h.Metadata(name, "s0").CRC))
	h.Failed(h.Start(name.Raw, bob), cluster.RuleBrokerDisagrees)
}

func TestABadFileOnTheControllerGivesWayToAServersCopy(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some", "some", "some", "none")
	fake.SetFile(name, "s0", nil)
	fake.SetFile(name, "s1", clustertest.Events(t, "some")[:500])
	fake.SetFile(name, "s2", clustertest.Relabel(t, clustertest.Events(t, "some"), "s3", "")) // An upload of it would go to s3.
	h.Done(h.Start(name.Raw, bob), 6)
	h.Purged(name, 15)
}

func TestAReplicaThatMissedTheRefreshIsReloaded(t *testing.T) {
	fake, h := start(t)
	name := h.CreateEvents("some", "all")
	fake.SetHealth(1, clustertest.MissesRefreshes)
	h.Done(h.Start(name.Raw, bob), 5)
	fake.SetHealth(0, clustertest.Down)
	h.Purged(name, 4)
}

// The broker never reads server 1, so no listing shows what it holds.
func TestAReplicaThatNoQueryReadsIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		health   clustertest.Health
		settings clustertest.Settings
		phase    string
	}{
		"stuck":              {health: clustertest.Stuck, phase: cluster.PhaseReplicas},
		"stuck out of reach": {health: clustertest.Stuck, settings: clustertest.Settings{HideServers: true}, phase: cluster.PhaseReplicas},
		"down":               {health: clustertest.Down, phase: cluster.PhaseConvergence},
	} {
		t.Run(name, func(t *testing.T) {
			fake, h := start(t)
			events := h.CreateEvents("all")
			server := fake.SetHealth(1, c.health)
			fake.Set(c.settings)
			h.Impatient()
			for range 2 { // The second run finds no match, and has no record of the first.
				require.Equal(t, c.phase, h.Failed(h.Start(events.Raw, bob), "s0 on "+server).Phase)
				require.Equal(t, []string{"s0"}, h.Segments(events), "an emptied segment is deleted only once it is confirmed")
				h.Wipe()
			}
			fake.SetHealth(1, clustertest.Healthy)
			h.Policy.WaitTimeout = clustertest.Patience
			h.Done(h.Start(events.Raw, bob), 0)
			require.Empty(t, h.Segments(events))
		})
	}
}

func TestARefreshBeforeTheLastCheckIsNotDeleted(t *testing.T) {
	_, h := start(t)
	name := h.CreateEvents("all")
	events := open(t, h, name)
	request := events.request(bob)
	outcome, err := events.Purge(t.Context(), jobOf(request, events.list(request).Units[0]))
	require.NoError(t, err)
	require.Equal(t, table.Delete, outcome.Action)
	h.Push(name, clustertest.Relabel(t, clustertest.Events(t, "none"), "s0", ""))
	require.NoError(t, events.Settle(t.Context(), table.Batch{Outcomes: []table.Outcome{outcome}}))
	h.Purged(name, 3)
}

func TestUploadsInFlightAreBounded(t *testing.T) {
	_, h := start(t)
	events := h.CreateEvents(slices.Repeat([]string{"some"}, 8)...)
	h.Options.MaxRefreshes = 2
	var inFlight atomic.Int64
	h.Proxy.On(clustertest.Upload, clustertest.Before(func() {
		if inFlight.Add(1) > 2 {
			t.Error("more than two uploads are in flight")
		}
		time.Sleep(slack / 2)
		inFlight.Add(-1)
	}))
	h.Done(h.Start(events.Raw, bob), 16)
}

// The integration tests break every call.
func TestSomeCallsBroken(t *testing.T) {
	t.Parallel()
	suite.BreakCalls(t, suite.Target{Controller: clustertest.Start(t).ControllerURL, Slack: slack}, 9)
}
