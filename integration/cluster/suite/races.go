package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
)

func staleUpload(t *testing.T, h *Harness) {
	events := h.CreateEvents("some")
	newer := clustertest.Relabel(t, clustertest.Events(t, "merged"), "s0", "")
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() {
		h.Push(events, newer)
		h.AwaitServing(events)
	}))
	result := h.Done(h.Start(events.Raw, Bob), 4)
	h.Purged(events, 8)
	require.Len(t, result.Receipt.Segments, 1)
	require.Equal(t, newer.CRC(t), result.Receipt.Segments[0].OldCRC)
}

func deletedMeanwhile(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "none")
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() { h.Delete(events, "s0") }))
	h.Done(h.Start(events.Raw, Bob), 0)
	require.Equal(t, []string{"s1"}, h.Segments(events), "the deleted segment came back")
	h.Purged(events, 3)
}

func mergedMeanwhile(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "some")
	h.Options.MaxRefreshes = 1
	h.Proxy.Once(clustertest.Upload, clustertest.Before(func() {
		h.StartMerge(events, []string{"s0", "s1"}, clustertest.Events(t, "merged"))()
		h.Delete(events, "s0")
	}))
	result := h.Done(h.Start(events.Raw, Bob), 4)
	h.Purged(events, 8)
	require.Equal(t, []string{"merged", "s1"}, h.Segments(events))
	require.Contains(t, result.Remaining("lineage-hidden segment"), "s1")
}

// mergeThatBeganBefore publishes rows that were copied before the purge.
func mergeThatBeganBefore(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "all")
	publish := h.StartMerge(events, []string{"s0", "s1"}, clustertest.Events(t, "merged"))
	task := h.Start(events.Raw, Bob)
	h.AwaitWaiting(task, "lineage entry")
	require.Equal(t, []string{"merged", "s0", "s1"}, h.Segments(events), "a revert needs the emptied segment")
	publish()
	result := h.Done(task, 5+4)
	h.Purged(events, 8)
	require.Empty(t, result.Remaining("lineage-hidden segment"), "both were purged before they were hidden")
}

func refreshSlipsInBeforeDelete(t *testing.T, h *Harness) {
	events := h.CreateEvents("all", "none")
	h.Proxy.Once(clustertest.Deletion, clustertest.Before(func() {
		h.Push(events, clustertest.Relabel(t, clustertest.Events(t, "none"), "s0", ""))
	}))
	result := h.Failed(h.Start(events.Raw, Bob), cluster.RuleRefreshDeleted)
	require.Contains(t, result.Message, "Deleted_Segments/"+events.Raw+"/s0")
}
