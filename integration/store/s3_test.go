//go:build integration

package store_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/segstore/storetest"
)

func TestMain(m *testing.M) { servers.Main(m) }

func open(t *testing.T, location string, options segstore.Options) segstore.Store {
	t.Helper()
	options.PartSize, options.PageSize = storetest.PartSize, storetest.PageSize
	store, err := segstore.Open(t.Context(), location, options)
	require.NoError(t, err)
	return store
}

func TestS3PassesTheSuite(t *testing.T) {
	server := servers.SharedSeaweedFS(t)
	bucket := server.Bucket(t)
	storetest.Run(t, func(t *testing.T) segstore.Store {
		return open(t, "s3://"+bucket+"/deep/"+rand.Text(), server.Options())
	})
}
