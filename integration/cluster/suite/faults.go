package suite

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/table"
)

func setBody(r *http.Request, contentType string, body []byte) {
	r.Header.Set("Content-Type", contentType)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

func uploadedArchive(t *testing.T, r *http.Request) clustertest.Archive {
	file, _, err := r.FormFile("segment")
	require.NoError(t, err)
	archive, err := io.ReadAll(file)
	require.NoError(t, err)
	return archive
}

// clampedReply also hides the brokers, so the controller forwards the queries.
func clampedReply(t *testing.T, h *Harness) {
	events := h.CreateEvents(slices.Repeat([]string{"some"}, 25)...)
	var clamped atomic.Int64
	h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/v2/brokers/") {
			_, _ = io.WriteString(w, "[]")
			return
		}
		if r.URL.Path == "/sql" {
			body, _ := io.ReadAll(r.Body)
			setBody(r, "application/json", regexp.MustCompile(`LIMIT \d+`).ReplaceAll(body, []byte("LIMIT 10")))
			clamped.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	plan, err := h.Plan(events.Raw, Bob)
	require.NoError(t, err)
	require.Equal(t, 25, plan.Summary.PurgeCount)
	require.Positive(t, clamped.Load())
	h.Done(h.Start(events.Raw, Bob), 50)
	h.Purged(events, 100)
}

// lostReplies loses the reply to the first upload and the first delete, and the read that follows that upload.
func lostReplies(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "all")
	h.Options.MaxRefreshes = 1
	var mu sync.Mutex
	lose := []string{clustertest.Upload, "GET /segments/", clustertest.Deletion}
	h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		due := len(lose) > 0 && strings.HasPrefix(r.Method+" "+r.URL.Path, lose[0])
		if due {
			lose = lose[1:]
		}
		mu.Unlock()
		if due {
			clustertest.LoseReply(w, r, next)
		}
		next.ServeHTTP(w, r)
	})
	h.Done(h.Start(events.Raw, Bob), 5)
	h.Purged(events, 4)
	require.Equal(t, []string{"s0"}, h.Segments(events))
	mu.Lock()
	defer mu.Unlock()
	require.Empty(t, lose)
}

func uploadAcknowledgedAndDropped(t *testing.T, h *Harness) {
	events := h.CreateEvents("some")
	h.Proxy.On(clustertest.Upload, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, `{"status":"Successfully uploaded segment"}`)
	})
	task := h.Start(events.Raw, Bob)
	require.Zero(t, h.Failed(task, "still holds the old CRC").RowsPurged)

	h.Proxy.Set(nil)
	_, err := h.Services().Resume(t.Context(), task, 0)
	require.NoError(t, err)
	h.Done(task, 2)
	h.Purged(events, 4)
}

// uploadKeepsTheRows leaves every replica with the new CRC and the old rows.
func uploadKeepsTheRows(t *testing.T, h *Harness) {
	events := h.CreateEvents("some")
	h.Proxy.On(clustertest.Upload, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		old := clustertest.Relabel(t, clustertest.Events(t, "some"), "s0", uploadedArchive(t, r).CRC(t))
		contentType, body := clustertest.Form(t, old)
		setBody(r, contentType, body)
		next.ServeHTTP(w, r)
	})
	result := h.Failed(h.Start(events.Raw, Bob), cluster.RuleBrokerDisagrees)
	require.Contains(t, result.Message, "s0")
}

// crcsDisagree makes the controller serve a file that has no match, under another CRC than the segment's.
func crcsDisagree(t *testing.T, h *Harness) {
	events := h.CreateEvents("some")
	wrong := clustertest.Relabel(t, clustertest.Events(t, "none"), "s0", "")
	var serversHidden atomic.Bool
	serversHidden.Store(true)
	h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Path == "/segments/"+events.Raw+"/s0":
			_, _ = w.Write(wrong)
		case strings.HasPrefix(r.URL.Path, "/instances/") && serversHidden.Load():
			http.NotFound(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
	_, err := h.Plan(events.Raw, Bob)
	require.ErrorContains(t, err, "the controller has CRC "+wrong.CRC(t))
	require.ErrorContains(t, err, cluster.RuleCRCMismatch)

	serversHidden.Store(false)
	h.Done(h.Start(events.Raw, Bob), 2) // From a server's copy.
	h.Purged(events, 4)
}

// laggingReplica turns the upload into a push by URI, from a place that only one of the two servers can download from.
func laggingReplica(t *testing.T, h *Harness) {
	events, origin := h.CreateEvents("some"), clustertest.NewOrigin(t)
	uploaded := make(chan clustertest.Archive, 1)
	h.Proxy.Once(clustertest.Upload, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		archive := uploadedArchive(t, r)
		uploaded <- archive
		origin.Serve(archive, 2) // The controller reads it first.
		r.URL.Path = "/segments"
		r.Header.Set("UPLOAD_TYPE", "URI")
		r.Header.Set("DOWNLOAD_URI", origin.URL)
		setBody(r, "application/json", nil)
		next.ServeHTTP(w, r)
	})
	h.Impatient()
	result := h.Failed(h.Start(events.Raw, Bob), "still serve an old file: s0 on Server_")
	assert.Equal(t, cluster.PhaseReplicas, result.Phase)

	// A new run knows nothing of the first, and the replica that a broker reads may be the good one.
	h.Wipe()
	h.Policy.WaitTimeout = clustertest.Patience
	origin.Serve(<-uploaded, -1)
	h.Done(h.Start(events.Raw, Bob), 0)
	h.Purged(events, 4)
}

// serversOutOfReach is a cluster of which only the controller and a broker can be reached.
func serversOutOfReach(t *testing.T, h *Harness) {
	events := h.CreateEvents("some", "none")
	h.Proxy.On("GET /instances/", clustertest.LoseRequest)
	result := h.Done(h.Start(events.Raw, Bob), 2)
	h.Purged(events, 7)
	require.Len(t, result.Receipt.Replicas, 2)
	require.False(t, slices.ContainsFunc(result.Receipt.Replicas, func(r table.Replica) bool { return !r.Confirmed }))
	require.Contains(t, strings.Join(result.Receipt.Notes, " "), "only by a reload through the controller")
}
