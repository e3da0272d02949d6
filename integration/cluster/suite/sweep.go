package suite

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
)

// BreakCalls repeats one purge, each time breaking one later call to the controller, before it takes effect or after.
// The controller forwards the queries, so they are broken too. With a stride of 1 every call has its turn.
func BreakCalls(t *testing.T, target Target, stride int64) {
	for name, fault := range map[string]clustertest.Hook{"RequestLost": clustertest.LoseRequest, "ReplyLost": clustertest.LoseReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := New(t, target)
			h.Policy.RetryDelay, h.Options.MaxRefreshes = target.Slack/50, 1
			points := int64(0)
			for purgeWithFault(t, h, 1+points*stride, fault) {
				points++
			}
			require.Greater(t, points*stride, int64(50))
			t.Logf("%d fault points", points)
		})
	}
}

// purgeWithFault reports whether the purge made enough calls to meet the fault.
func purgeWithFault(t *testing.T, h *Harness, point int64, fault clustertest.Hook) bool {
	events := h.CreateEvents("some", "all")
	var calls atomic.Int64
	h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case calls.Add(1) == point:
			fault(w, r, next)
		case strings.HasPrefix(r.URL.Path, "/v2/brokers/"):
			_, _ = io.WriteString(w, "[]")
		default:
			next.ServeHTTP(w, r)
		}
	})
	status, err := h.Services().Execute(t.Context(), Request(events.Raw, Bob))
	if err != nil { // The fault met the validation, before there was a task to try again.
		status, err = h.Services().Execute(t.Context(), Request(events.Raw, Bob))
	}
	require.NoError(t, err)
	result := h.Await(status.Name)
	require.Nil(t, result.Failure, "call %d", point)
	require.EqualValues(t, 5, result.RowsPurged, "call %d", point)
	require.Equal(t, []string{"s0"}, h.Segments(events), "call %d", point)
	h.Purged(events, 4)
	return calls.Load() >= point
}
