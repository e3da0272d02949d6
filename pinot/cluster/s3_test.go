package cluster_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/segstore"
)

func TestADeepStoreOnS3(t *testing.T) {
	for name, versioned := range map[string]bool{"versioned": true, "plain": false} {
		t.Run(name, func(t *testing.T) {
			fake, h := start(t)
			backend := s3mem.New()
			require.NoError(t, backend.CreateBucket("bucket"))
			if versioned {
				require.NoError(t, backend.SetVersioningConfiguration("bucket", gofakes3.VersioningConfiguration{Status: gofakes3.VersioningEnabled}))
			}
			endpoint := httptest.NewServer(gofakes3.New(backend).Server())
			t.Cleanup(endpoint.Close)
			h.Options.Storage = segstore.Options{Endpoint: endpoint.URL, AccessKey: "a", SecretKey: "s", JournalDir: t.TempDir()}
			bucket, err := segstore.Open(t.Context(), "s3://bucket", h.Options.Storage)
			require.NoError(t, err)
			key := func(address string) string {
				key, _ := url.PathUnescape(strings.TrimPrefix(address, "s3://bucket/"))
				return key
			}
			store := func(address string, archive []byte) error {
				_, err := bucket.Put(t.Context(), key(address), bytes.NewReader(archive))
				return err
			}
			fake.Set(clustertest.Settings{DeepStore: "s3://bucket/deep", Store: store, Fetch: func(address string) ([]byte, error) {
				archive, _, err := segstore.ReadAll(t.Context(), bucket, key(address), 1<<20)
				return archive, err
			}})

			events := h.CreateEvents()
			h.Push(events, clustertest.Relabel(t, clustertest.Events(t, "merged"), "day=1", ""))
			require.NoError(t, store("s3://bucket/job/some.tar.gz", clustertest.Events(t, "some")))
			h.PushURI(events, "s3://bucket/job/some.tar.gz")
			h.Proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/day=1") || strings.HasSuffix(r.URL.Path, "/some") {
					t.Error("the file was fetched through the controller")
				}
				next.ServeHTTP(w, r)
			})
			result := h.Done(h.Start(events.Raw, bob), 6)
			h.Purged(events, 12)
			require.Equal(t, []string{"s3://bucket/job/some.tar.gz"}, result.Remaining("file at an old download URL"))
			require.Equal(t, map[bool][]string{true: {"s3://bucket/deep/" + events.Raw + "/"}}[versioned], result.Remaining("object version"))

			result = h.Done(h.Start(events.Raw, "name = 'ann'"), 3)
			require.Equal(t, []string{"s3://bucket/job/some.tar.gz"}, result.Remaining("file at an old download URL"))
		})
	}
}
