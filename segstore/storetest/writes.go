package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segstore"
)

func requireHolds(t *testing.T, store segstore.Store, written segstore.Object, data []byte) {
	t.Helper()
	got, object, err := segstore.ReadAll(t.Context(), store, written.Key, 1<<30)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got), "the content differs")
	require.Equal(t, written.Version, object.Version)
	require.Equal(t, written.Size, object.Size)
	for listed, err := range store.List(t.Context(), "") {
		require.NoError(t, err)
		require.Equal(t, []string{written.Key, written.Version}, []string{listed.Key, listed.Version})
	}
}

func createAndReplace(t *testing.T, store segstore.Store, data []byte) {
	ctx := t.Context()
	created, err := store.Create(ctx, "a/k", bytes.NewReader(data))
	require.NoError(t, err)
	requireHolds(t, store, created, data)

	longer := append([]byte("x"), data...)
	_, err = store.Create(ctx, "a/k", bytes.NewReader(longer))
	require.ErrorIs(t, err, segstore.ErrPrecondition)
	requireHolds(t, store, created, data)

	replaced, err := store.Replace(ctx, "a/k", created.Version, bytes.NewReader(longer))
	require.NoError(t, err)
	for _, stale := range []string{created.Version, ""} {
		_, err = store.Replace(ctx, "a/k", stale, bytes.NewReader(data))
		require.ErrorIs(t, err, segstore.ErrPrecondition)
	}
	requireHolds(t, store, replaced, longer)
}

func failingBody(t *testing.T, store segstore.Store, data []byte) {
	old := Put(t, store, "k", "old")
	for _, failure := range []error{errors.New("the rewrite failed"), io.ErrUnexpectedEOF, fmt.Errorf("source: %w", io.EOF)} {
		_, err := store.Replace(t.Context(), "k", old.Version, Then(data, func() error { return failure }))
		require.ErrorIs(t, err, failure)
		requireHolds(t, store, old, []byte("old"))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := store.Replace(ctx, "k", old.Version, Then(data, func() error { cancel(); return nil }))
	require.ErrorIs(t, err, context.Canceled)
	requireHolds(t, store, old, []byte("old"))
}

func changeDuringWrite(t *testing.T, store segstore.Store, data []byte) {
	ctx := t.Context()
	var theirs segstore.Object
	overtake := func() error { theirs = Put(t, store, "k", theirs.Version+"!"); return nil }

	_, err := store.Create(ctx, "k", Then(data, overtake))
	require.ErrorIs(t, err, segstore.ErrPrecondition)
	requireHolds(t, store, theirs, []byte("!"))

	first := theirs
	_, err = store.Replace(ctx, "k", first.Version, Then(data, overtake))
	require.ErrorIs(t, err, segstore.ErrPrecondition)
	requireHolds(t, store, theirs, []byte(first.Version+"!"))

	_, err = store.Replace(ctx, "k", theirs.Version, Then(data, func() error { return store.Delete(ctx, "k") }))
	require.ErrorIs(t, err, segstore.ErrPrecondition)
	require.Empty(t, Keys(t, store.List(ctx, "")), "a deleted object must not come back")
}
