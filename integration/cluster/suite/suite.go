package suite

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/table"
)

// Run runs every case on a table of its own.
func Run(t *testing.T, target Target) {
	for name, test := range map[string]func(*testing.T, *Harness){
		"PlanPurgeAndReceipt":          planPurgeAndReceipt,
		"EmptyTable":                   emptyTable,
		"AwkwardSegmentName":           awkwardSegmentName,
		"LooseQuery":                   looseQuery,
		"TwoPurgesAtOnce":              twoPurgesAtOnce,
		"ClampedReply":                 clampedReply,
		"PushedByURI":                  pushedByURI,
		"StaleUpload":                  staleUpload,
		"DeletedMeanwhile":             deletedMeanwhile,
		"MergedMeanwhile":              mergedMeanwhile,
		"MergeThatBeganBefore":         mergeThatBeganBefore,
		"RefreshSlipsInBeforeDelete":   refreshSlipsInBeforeDelete,
		"LostReplies":                  lostReplies,
		"UploadAcknowledgedAndDropped": uploadAcknowledgedAndDropped,
		"UploadKeepsTheRows":           uploadKeepsTheRows,
		"CRCsDisagree":                 crcsDisagree,
		"LaggingReplica":               laggingReplica,
		"ServersOutOfReach":            serversOutOfReach,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, target))
		})
	}
}

func planPurgeAndReceipt(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "all", "none")
	before, untouched := h.Metadata(events, "s0"), h.Metadata(events, "s2")
	h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet {
			t.Errorf("the dry run made the call %s %s", r.Method, r.URL.Path)
		}
		next.ServeHTTP(w, r)
	})
	tables, err := h.Services().Tables(t.Context())
	require.NoError(t, err)
	require.Contains(t, tables, events.String())
	_, err = h.Plan(events.Raw+"_REALTIME", Bob)
	require.ErrorIs(t, err, table.ErrNotFound)
	plan, err := h.Plan(events.Raw, Bob)
	require.NoError(t, err)
	require.Equal(t, []int64{5, 12}, []int64{plan.Summary.MatchingRows, plan.Summary.TotalRows})
	require.Equal(t, []int{1, 1, 3}, []int{plan.Summary.PurgeCount, plan.Summary.DeleteCount, plan.Summary.TotalSegments})

	h.Proxy.Set(nil)
	result := h.Done(h.Start(events.Raw, Bob), 5)
	h.Purged(events, 7)
	require.Equal(t, []string{"s0", "s2"}, h.Segments(events))
	require.Equal(t, untouched, h.Metadata(events, "s2"))
	after := h.Metadata(events, "s0")
	require.Equal(t, before.Span, after.Span)
	require.True(t, clustertest.Events(t, "some").Holds(t, "bob"))
	require.False(t, h.Download(events, "s0").Holds(t, "bob"))

	require.Len(t, result.Receipt.Segments, 2)
	require.Equal(t, []string{before.CRC, after.CRC}, []string{result.Receipt.Segments[0].OldCRC, result.Receipt.Segments[0].NewCRC})
	require.Len(t, result.Receipt.Replicas, 4)
	for _, replica := range result.Receipt.Replicas {
		require.True(t, replica.Confirmed)
		require.Equal(t, map[string]string{"s0": after.CRC}[replica.Unit], replica.CRC)
	}
	require.Len(t, result.Remaining("deleted segments"), 1)
	require.Empty(t, result.Remaining("file at an old download URL"))
	require.NotContains(t, fmt.Sprint(result.Receipt, after.Custom), "bob")

	h.Wipe()
	h.Done(h.Start(events.Raw, Bob), 0)
	require.Equal(t, after, h.Metadata(events, "s0"))
}

func emptyTable(_ *testing.T, h *Harness) {
	events := h.Create(clustertest.Define(h.t, "cluster/events"))
	h.Done(h.Start(events.Raw, Bob), 0)
	h.Push(events, clustertest.Events(h.t, "all"))
	h.Done(h.Start(events.Raw, Bob), 3) // The segment may not be online yet.
	require.Empty(h.t, h.Segments(events))
}

func awkwardSegmentName(t *testing.T, h *Harness) {
	events := h.CreateEvents()
	h.Push(events, clustertest.Relabel(t, clustertest.Events(t, "some"), "z o'clock+1%", ""))
	h.Push(events, clustertest.Relabel(t, clustertest.Events(t, "all"), "a+b c", ""))
	h.AwaitServing(events)
	result := h.Done(h.Start(events.Raw, Bob), 5)
	h.Purged(events, 4)
	require.Equal(t, []string{"z o'clock+1%"}, h.Segments(events))
	require.Empty(t, result.Remaining("file at an old download URL"))
}

// Loose selects only 'ann', by a bound that Pinot's SQL cannot carry, so the broker is asked for more.
const Loose = "name > '*' AND name < 'b'''''"

func looseQuery(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "all", "none")
	plan, err := h.Plan(events.Raw, Loose)
	require.NoError(t, err)
	require.Contains(t, strings.Join(plan.Notes, " "), "downloaded and counted")
	require.EqualValues(t, 2, plan.Summary.MatchingRows)
	require.Equal(t, 2, plan.Summary.PurgeCount)
	h.Done(h.Start(events.Raw, Loose), 2)
	require.Equal(t, []int64{0, 10}, []int64{h.Count(events, "name = 'ann'"), h.Count(events, "")})
}

// twoPurgesAtOnce uses two fleets that know nothing of each other, and whose predicates overlap.
func twoPurgesAtOnce(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "some", "some")
	other := New(t, Target{Controller: h.URL, Slack: h.slack})
	first, second := h.Start(events.Raw, Bob), other.Start(events.Raw, "name IN ('bob', 'ann')")
	a, b := h.Await(first), other.Await(second)
	require.Nil(t, a.Failure)
	require.Nil(t, b.Failure)
	require.EqualValues(t, 9, a.RowsPurged+b.RowsPurged)
	h.Purged(events, 9)
}

func pushedByURI(t *testing.T, h *Harness) {
	events, origin := h.CreateEvents(), clustertest.NewOrigin(t)
	origin.Serve(clustertest.Events(t, "some"), -1)
	h.PushURI(events, origin.URL+"?signature=hunter2")
	h.AwaitServing(events)
	origin.Serve(nil, 0)

	result := h.Done(h.Start(events.Raw, Bob), 2)
	h.Purged(events, 4)
	require.Equal(t, []string{origin.URL}, result.Remaining("file at an old download URL"))
	require.Zero(t, origin.Refused(), "a host outside the cluster was called")

	h.Wipe()
	for where, rows := range map[string]int64{Bob: 0, "name = 'ann'": 1} {
		result = h.Done(h.Start(events.Raw, where), rows)
		require.Equal(t, []string{origin.URL}, result.Remaining("file at an old download URL"), "the old file holds these rows too")
	}
}
