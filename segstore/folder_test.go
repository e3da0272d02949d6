package segstore_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/segstore/storetest"
)

const increments = 40

// TestMain lets the test binary stand in for another process that uses a store.
func TestMain(m *testing.M) {
	role, location, isChild := strings.Cut(os.Getenv("SEGSTORE_TEST_CHILD"), " ")
	if !isChild {
		goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // It exits.
	}
	ctx := context.Background()
	store, err := segstore.Open(ctx, location, segstore.Options{})
	if err == nil && role == "increment" {
		err = storetest.Increment(ctx, store, "counter", increments)
	} else if err == nil {
		_, err = store.Put(ctx, "t/k", storetest.Then([]byte("half"), func() error {
			fmt.Println("writing")
			_, err := io.Copy(io.Discard, os.Stdin)
			return err
		}))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func child(t *testing.T, role, location string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), "SEGSTORE_TEST_CHILD="+role+" "+location), os.Stderr
	return command
}

func openFolder(t *testing.T, location string) segstore.Store {
	t.Helper()
	store, err := segstore.Open(t.Context(), location, segstore.Options{})
	require.NoError(t, err)
	return store
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestFolderPassesTheSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) segstore.Store {
		dir := filepath.Join(t.TempDir(), "made by the first write")
		t.Cleanup(func() {
			litter, err := filepath.Glob(filepath.Join(dir, ".segpurge*"))
			require.NoError(t, err)
			require.Empty(t, litter)
		})
		return openFolder(t, dir)
	})
}

func TestTheLockHoldsBetweenProcesses(t *testing.T) {
	dir := t.TempDir()
	store := openFolder(t, dir)
	storetest.Put(t, store, "counter", "0")
	children := []*exec.Cmd{child(t, "increment", dir), child(t, "increment", dir), child(t, "increment", dir)}
	for _, command := range children {
		require.NoError(t, command.Start())
	}
	for _, command := range children {
		require.NoError(t, command.Wait())
	}
	require.Equal(t, fmt.Sprint(len(children)*increments), storetest.Read(t, store, "counter"))
	require.Equal(t, []string{"counter"}, namesIn(t, dir))
}

func TestSweepTakesOnlyWhatADeadWriterLeft(t *testing.T) {
	dir := t.TempDir()
	store := openFolder(t, dir)
	storetest.Put(t, store, "t/k", "old")
	storetest.Put(t, store, "t/theirs.tmp", "not ours")
	writer := child(t, "hang", dir)
	_, err := writer.StdinPipe()
	require.NoError(t, err)
	output, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	require.True(t, bufio.NewScanner(output).Scan())

	left, err := store.Sweep(t.Context(), "t")
	require.NoError(t, err)
	require.Len(t, left, 1)
	require.Equal(t, "half", readText(t, left[0]))
	require.Equal(t, []string{"t/k", "t/theirs.tmp"}, storetest.Keys(t, store.List(t.Context(), "")))

	require.NoError(t, writer.Process.Kill())
	require.Error(t, writer.Wait())
	left, err = store.Sweep(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, left)
	require.Equal(t, []string{"k", "theirs.tmp"}, namesIn(t, filepath.Join(dir, "t")))
	require.Equal(t, "old", storetest.Read(t, store, "t/k"))
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestReplaceKeepsPermissions(t *testing.T) {
	store := openFolder(t, t.TempDir())
	for _, mode := range []os.FileMode{0o600, 0o666, 0o440} {
		storetest.Put(t, store, "k", "old")
		require.NoError(t, os.Chmod(store.Location("k"), mode))
		old, err := store.Stat(t.Context(), "k")
		require.NoError(t, err)
		_, err = store.Replace(t.Context(), "k", old.Version, strings.NewReader("new"))
		require.NoError(t, err)
		info, err := os.Stat(store.Location("k"))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode())
	}
}

func TestAWriteThatPutsTheTimeBackStillChangesTheVersion(t *testing.T) {
	store := openFolder(t, t.TempDir())
	old := storetest.Put(t, store, "k", "old")
	require.Eventually(t, func() bool { // The kernel's clock moves in ticks.
		require.NoError(t, os.WriteFile(store.Location("k"), []byte("new"), 0o600))
		require.NoError(t, os.Chtimes(store.Location("k"), old.Modified, old.Modified))
		now, err := store.Stat(t.Context(), "k")
		return err == nil && now.Version != old.Version
	}, 5*time.Second, time.Millisecond)
}

func TestNoLinkLeadsOutsideTheRoot(t *testing.T) {
	ctx, outside, dir := t.Context(), t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "file"), []byte("outside"), 0o600))
	store := openFolder(t, dir)
	inside := storetest.Put(t, store, "inside", "inside")
	for name, target := range map[string]string{"file": filepath.Join(outside, "file"), "folder": outside, "alias": "inside"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	for _, key := range []string{"file", "folder/file"} {
		_, _, err := store.Get(ctx, key)
		require.ErrorIs(t, err, segstore.ErrInvalidKey)
	}
	_, err := store.Put(ctx, "folder/new", strings.NewReader("x"))
	require.ErrorIs(t, err, segstore.ErrInvalidKey)
	require.ErrorIs(t, store.Delete(ctx, "folder/file"), segstore.ErrInvalidKey)
	require.Equal(t, []string{"file"}, namesIn(t, outside))

	require.Equal(t, "inside", storetest.Read(t, store, "alias"))
	_, err = store.Replace(ctx, "alias", inside.Version, strings.NewReader("x"))
	require.ErrorIs(t, err, segstore.ErrUnsupported)
	require.ErrorIs(t, store.DeleteIfUnchanged(ctx, "alias", inside.Version), segstore.ErrUnsupported)
	for object, err := range store.List(ctx, "") {
		require.NoError(t, err)
		require.Equal(t, object.Key != "inside", object.Link, object.Key)
	}

	parent, key, err := segstore.OpenParent(ctx, filepath.Join(dir, "file"), segstore.Options{})
	require.NoError(t, err)
	require.Equal(t, "outside", storetest.Read(t, parent, key), "the operator may name a link")
}

func TestAMissingRootIsNotAnEmptyStore(t *testing.T) {
	var last error
	for _, err := range openFolder(t, filepath.Join(t.TempDir(), "typo")).List(t.Context(), "t") {
		last = err
	}
	require.ErrorIs(t, last, segstore.ErrNotFound)
}

func TestLocations(t *testing.T) {
	for location, want := range map[string]string{
		"/a/b/": "/a/b/k", "file:///a/b%20c": "/a/b c/k", "file:/a": "/a/k", "/": "/k",
		"s3://bucket": "s3://bucket/k", "s3a://bucket/a/b/": "s3://bucket/a/b/k",
	} {
		store := openFolder(t, location)
		require.Equal(t, want, store.Location("k"))
		key, err := segstore.Key(store, want)
		require.NoError(t, err)
		require.Equal(t, "k", key)
	}
	for _, location := range []string{"", "gs://bucket", "s3://", "s3://bucket/a/../b", "s3://key:hidden@bucket", "file://host/a"} {
		_, err := segstore.Open(t.Context(), location, segstore.Options{})
		require.ErrorIs(t, err, segstore.ErrInvalidKey, location)
		require.NotContains(t, err.Error(), "hidden")
	}
	for _, location := range []string{"/a/bc/k", "/a/b/../k", "/a/b", "s3://a/b/k"} {
		_, err := segstore.Key(openFolder(t, "/a/b"), location)
		require.ErrorIs(t, err, segstore.ErrInvalidKey, location)
	}
}
