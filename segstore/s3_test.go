package segstore_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/segstore/storetest"
)

// interceptor may answer a request itself, or pass it on to the endpoint.
type interceptor func(w http.ResponseWriter, r *http.Request, endpoint http.Handler)

// openFake opens a store on gofakes3, which honours preconditions on PutObject alone.
func openFake(t *testing.T, intercept interceptor) segstore.Store {
	t.Helper()
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("bucket"))
	endpoint := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("tagging"): // gofakes3 would answer with the object.
			w.WriteHeader(http.StatusNotImplemented)
		case intercept != nil:
			intercept(w, r, endpoint)
		default:
			endpoint.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	store, err := segstore.Open(t.Context(), "s3://bucket/p", segstore.Options{
		Endpoint: server.URL, AccessKey: "a", SecretKey: "s", PartSize: storetest.PartSize, JournalDir: t.TempDir(),
	})
	require.NoError(t, err)
	return store
}

func TestTheProbeRefusesWhatTheEndpointIgnores(t *testing.T) {
	ctx, store, large := t.Context(), openFake(t, nil), storetest.Bytes(storetest.PartSize+1)
	object, err := store.Replace(ctx, "k", storetest.Put(t, store, "k", "first").Version, strings.NewReader("second"))
	require.NoError(t, err)

	_, err = store.Replace(ctx, "k", object.Version, bytes.NewReader(large))
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	require.ErrorContains(t, err, "If-Match on CompleteMultipartUpload")
	_, err = store.Create(ctx, "other", bytes.NewReader(large))
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	err = store.DeleteIfUnchanged(ctx, "k", object.Version)
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	require.ErrorContains(t, err, "If-Match on DeleteObject")
	require.Equal(t, "second", storetest.Read(t, store, "k"))
	require.Equal(t, []string{"k"}, storetest.Keys(t, store.List(ctx, "")))
}

func TestTheProbeSeesThroughAProxyThatDropsPreconditions(t *testing.T) {
	store := openFake(t, func(w http.ResponseWriter, r *http.Request, endpoint http.Handler) {
		r.Header.Del("If-Match")
		r.Header.Del("If-None-Match")
		endpoint.ServeHTTP(w, r)
	})
	_, err := store.Replace(t.Context(), "k", storetest.Put(t, store, "k", "old").Version, strings.NewReader("new"))
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	_, err = store.Create(t.Context(), "k", strings.NewReader("new"))
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	require.Equal(t, "old", storetest.Read(t, store, "k"))
}

func TestALostReplyIsNeverReportedAsNothingChanged(t *testing.T) {
	var lost atomic.Bool
	store := openFake(t, func(w http.ResponseWriter, r *http.Request, endpoint http.Handler) {
		if r.Method == http.MethodPut && r.URL.Path == "/bucket/p/k" && !lost.Swap(true) {
			endpoint.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		endpoint.ServeHTTP(w, r)
	})
	_, err := store.Create(t.Context(), "k", strings.NewReader("ours"))
	require.ErrorContains(t, err, "a reply was lost")
	require.NotErrorIs(t, err, segstore.ErrPrecondition)
	require.Equal(t, "ours", storetest.Read(t, store, "k"))
}

func TestAListingThatIsCutShortIsAnError(t *testing.T) {
	store := openFake(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, `<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>p/k</Key></Contents></ListBucketResult>`)
	})
	var last error
	for _, err := range store.List(t.Context(), "") {
		last = err
	}
	require.ErrorContains(t, last, "cut a listing short")
}

// SeaweedFS has no key service, so this is checked on the requests.
func TestReplaceAsksForTheSameKMSKey(t *testing.T) {
	kms := map[string]string{
		"X-Amz-Server-Side-Encryption": "aws:kms", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": "key-1",
		"X-Amz-Server-Side-Encryption-Bucket-Key-Enabled": "true",
	}
	var plainPuts atomic.Int32
	store := openFake(t, func(w http.ResponseWriter, r *http.Request, endpoint http.Handler) {
		plain := false
		for header, value := range kms {
			w.Header().Set(header, value)
			plain = plain || r.Header.Get(header) != value
		}
		if plain && r.Method == http.MethodPut {
			plainPuts.Add(1)
		}
		endpoint.ServeHTTP(w, r)
	})
	_, err := store.Replace(t.Context(), "k", storetest.Put(t, store, "k", "old").Version, strings.NewReader("new"))
	require.NoError(t, err)
	require.EqualValues(t, 1, plainPuts.Load(), "only the test's own first put, and not even the probe's")
}
