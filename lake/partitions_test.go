package lake_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
)

func TestOnlyEmptyPartitionFoldersGo(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	for _, folder := range []string{root + "/data/user=ann/day=1", root + "/data/user=bob", root + "/staging", outside + "/day=1"} {
		require.NoError(t, os.MkdirAll(folder, 0o700))
	}
	require.NoError(t, os.WriteFile(filepath.Join(root, "data/user=bob/rows"), nil, 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(root, "data/user=cy")))
	store, err := segstore.Open(t.Context(), root, segstore.Options{})
	require.NoError(t, err)

	lake.RemoveEmptyPartitions(store)
	require.NoDirExists(t, filepath.Join(root, "data/user=ann"))
	require.FileExists(t, filepath.Join(root, "data/user=bob/rows"))
	require.DirExists(t, filepath.Join(root, "staging"))
	require.DirExists(t, filepath.Join(outside, "day=1"))
}
