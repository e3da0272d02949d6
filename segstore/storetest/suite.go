// Package storetest is the acceptance suite that every segstore.Store passes.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segstore"
)

// PartSize and PageSize are the options under which the suite reaches multipart uploads and second pages.
const (
	PartSize = 5 << 20
	PageSize = 3
)

// Run tests the empty stores that open returns.
func Run(t *testing.T, open func(*testing.T) segstore.Store) {
	for name, test := range map[string]func(*testing.T, segstore.Store){
		"missing object": missingObject, "listing": listing, "awkward keys": awkwardKeys, "invalid keys": invalidKeys,
		"ranged reads": rangedReads, "conditional delete": conditionalDelete, "no lost update": noLostUpdate,
		"one creator wins": oneCreatorWins,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
	for name, test := range map[string]func(*testing.T, segstore.Store, []byte){
		"create and replace": createAndReplace, "failing body": failingBody, "change during a write": changeDuringWrite,
	} {
		for _, size := range []int{0, 100, PartSize, 2*PartSize + 1} {
			t.Run(fmt.Sprintf("%s/bytes=%d", name, size), func(t *testing.T) {
				store := open(t)
				test(t, store, Bytes(size))
				left, err := store.Sweep(t.Context(), "")
				require.NoError(t, err)
				require.Empty(t, left, "every write has ended")
			})
		}
	}
}

// Bytes returns repeatable noise.
func Bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}

// Put stores a text.
func Put(t testing.TB, store segstore.Store, key, text string) segstore.Object {
	t.Helper()
	object, err := store.Put(t.Context(), key, strings.NewReader(text))
	require.NoError(t, err)
	return object
}

// Read returns an object's text.
func Read(t testing.TB, store segstore.Reader, key string) string {
	t.Helper()
	data, _, err := segstore.ReadAll(t.Context(), store, key, 1<<30)
	require.NoError(t, err)
	return string(data)
}

// Keys returns a listing's keys, with a slash after each folder.
func Keys(t testing.TB, objects iter.Seq2[segstore.Object, error]) (keys []string) {
	t.Helper()
	for object, err := range objects {
		require.NoError(t, err)
		if object.Folder {
			object.Key += "/"
		}
		keys = append(keys, object.Key)
	}
	return keys
}

// Then is a body that calls atEnd once its data has been read, and fails if that does.
func Then(data []byte, atEnd func() error) io.Reader {
	return io.MultiReader(bytes.NewReader(data), hook(atEnd))
}

type hook func() error

func (h hook) Read([]byte) (int, error) {
	if err := h(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

func missingObject(t *testing.T, store segstore.Store) {
	ctx := t.Context()
	Put(t, store, "a/b", "x")
	for _, key := range []string{"none", "a/none", "none/b", "a/b/c"} {
		_, err := store.Stat(ctx, key)
		require.ErrorIs(t, err, segstore.ErrNotFound, key)
		_, _, err = store.Get(ctx, key)
		require.ErrorIs(t, err, segstore.ErrNotFound, key)
		require.ErrorContains(t, err, store.Location(key))
		_, err = store.Open(ctx, key)
		require.ErrorIs(t, err, segstore.ErrNotFound, key)
		require.NoError(t, store.Delete(ctx, key), key)
	}
	require.Equal(t, []string{"a/b"}, Keys(t, store.List(ctx, "")))
}

func listing(t *testing.T, store segstore.Store) {
	ctx := t.Context()
	keys := []string{"t/0", "t/1", "t/2", "t/3", "t/4", "t/sub/deep/y", "t/sub/x", "t/z", "t2/a", "top"}
	written := map[string]segstore.Object{}
	for _, key := range keys {
		written[key] = Put(t, store, key, key)
	}
	require.Equal(t, keys, Keys(t, store.List(ctx, "")))
	require.Equal(t, keys[:8], Keys(t, store.List(ctx, "t")))
	require.Equal(t, keys[:8], Keys(t, store.List(ctx, "t/")))
	require.Equal(t, []string{"t/", "t2/", "top"}, Keys(t, store.Children(ctx, "")))
	require.Equal(t, []string{"t/0", "t/1", "t/2", "t/3", "t/4", "t/sub/", "t/z"}, Keys(t, store.Children(ctx, "t")))
	require.Empty(t, Keys(t, store.List(ctx, "none")))
	require.Empty(t, Keys(t, store.List(ctx, "top")))
	require.Empty(t, Keys(t, store.OldVersions(ctx, "")))
	for object, err := range store.List(ctx, "") {
		require.NoError(t, err)
		require.Equal(t, written[object.Key].Version, object.Version)
		require.EqualValues(t, len(object.Key), object.Size)
		require.WithinDuration(t, written[object.Key].Modified, object.Modified, 60e9)
		if object.Key == "t/sub/x" {
			break
		}
	}
}

func awkwardKeys(t *testing.T, store segstore.Store) {
	for _, key := range []string{"a b", "a+b", "a%20b", "a%2Fb", "k=v/ü世", "q?x#y&z", "..dots..", "t__0__1__20240101T0000Z"} {
		object := Put(t, store, key, key)
		require.Equal(t, []string{key}, Keys(t, store.List(t.Context(), "")))
		require.Equal(t, key, Read(t, store, key))
		back, err := segstore.Key(store, store.Location(key))
		require.NoError(t, err)
		require.Equal(t, key, back)
		require.NoError(t, store.DeleteIfUnchanged(t.Context(), key, object.Version))
	}
}

func invalidKeys(t *testing.T, store segstore.Store) {
	ctx := t.Context()
	for _, key := range []string{"", ".", "..", "../x", "a/../../x", "a/../b", "/x", "a//b", "a/", "a\x00"} {
		_, statErr := store.Stat(ctx, key)
		_, _, getErr := store.Get(ctx, key)
		_, putErr := store.Put(ctx, key, strings.NewReader("x"))
		_, createErr := store.Create(ctx, key, strings.NewReader("x"))
		_, replaceErr := store.Replace(ctx, key, "v", strings.NewReader("x"))
		for _, err := range []error{statErr, getErr, putErr, createErr, replaceErr, store.Delete(ctx, key), store.DeleteIfUnchanged(ctx, key, "v")} {
			require.ErrorIs(t, err, segstore.ErrInvalidKey, "%q", key)
		}
	}
	var last error
	for _, err := range store.List(ctx, "../x") {
		last = err
	}
	require.ErrorIs(t, last, segstore.ErrInvalidKey)
}

func rangedReads(t *testing.T, store segstore.Store) {
	written := Put(t, store, "k", "0123456789")
	file, err := store.Open(t.Context(), "k")
	require.NoError(t, err)
	defer file.Close()
	require.Equal(t, written.Version, file.Object().Version)
	require.NoError(t, iotest.TestReader(io.NewSectionReader(file, 0, file.Object().Size), []byte("0123456789")))
	buffer := make([]byte, 4)
	n, err := file.ReadAt(buffer, 8)
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, "89", string(buffer[:n]))

	Put(t, store, "k", "abcdefghij")
	if _, err := file.ReadAt(buffer, 2); !errors.Is(err, segstore.ErrPrecondition) {
		require.NoError(t, err)
		require.Equal(t, "2345", string(buffer))
	}
}

func conditionalDelete(t *testing.T, store segstore.Store) {
	ctx := t.Context()
	old, current := Put(t, store, "k", "old"), Put(t, store, "k", "new")
	require.ErrorIs(t, store.DeleteIfUnchanged(ctx, "k", old.Version), segstore.ErrPrecondition)
	require.ErrorIs(t, store.DeleteIfUnchanged(ctx, "k", ""), segstore.ErrPrecondition)
	require.Equal(t, "new", Read(t, store, "k"))
	require.NoError(t, store.DeleteIfUnchanged(ctx, "k", current.Version))
	require.ErrorIs(t, store.DeleteIfUnchanged(ctx, "k", current.Version), segstore.ErrPrecondition)
	require.Empty(t, Keys(t, store.List(ctx, "")))
}

func noLostUpdate(t *testing.T, store segstore.Store) {
	const writers, increments = 4, 10
	Put(t, store, "counter", "0")
	group, ctx := errgroup.WithContext(t.Context())
	for range writers {
		group.Go(func() error { return Increment(ctx, store, "counter", increments) })
	}
	require.NoError(t, group.Wait())
	require.Equal(t, strconv.Itoa(writers*increments), Read(t, store, "counter"))
}

// Increment adds one to the number in an object, so many times, by conditional replaces.
func Increment(ctx context.Context, store segstore.Store, key string, times int) error {
	for times > 0 {
		data, object, err := segstore.ReadAll(ctx, store, key, 100)
		if err != nil {
			return err
		}
		n, err := strconv.Atoi(string(data))
		if err != nil {
			return err
		}
		if _, err = store.Replace(ctx, key, object.Version, strings.NewReader(strconv.Itoa(n+1))); err == nil {
			times--
		} else if !errors.Is(err, segstore.ErrPrecondition) {
			return err
		}
	}
	return nil
}

func oneCreatorWins(t *testing.T, store segstore.Store) {
	const writers = 6
	winners := make(chan string, writers)
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			_, err := store.Create(t.Context(), "log/1", strings.NewReader(strconv.Itoa(i)))
			if err == nil {
				winners <- strconv.Itoa(i)
			} else if !errors.Is(err, segstore.ErrPrecondition) {
				return err
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.Len(t, winners, 1)
	require.Equal(t, <-winners, Read(t, store, "log/1"))
}
