package faults

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/segpurge/segpurge/segstore"
)

// brokenStore passes each call to a folder through a breaker.
type brokenStore struct {
	segstore.Store
	*breaker
}

func (b *breaker) storage() segstore.Options {
	return segstore.Options{Wrap: func(store segstore.Store) segstore.Store { return brokenStore{store, b} }}
}

// onDisk names the file in its error, as a real store does, since a path can hold a partition's value.
func onDisk[T any](s brokenStore, key string, call func() (T, error)) (result T, err error) {
	fate := s.next(disk, true)
	if fate.answered {
		return call()
	}
	if fate.applied {
		lost, err := call()
		if closer, is := any(lost).(io.Closer); is && err == nil {
			closer.Close()
		}
	}
	return result, fmt.Errorf("%s: %w", s.Location(key), errStaged)
}

func (s brokenStore) step(key string, call func() error) error {
	_, err := onDisk(s, key, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// listing fails at once if its request is lost, and after the first object if its reply is.
func (s brokenStore) listing(folder string, objects iter.Seq2[segstore.Object, error]) iter.Seq2[segstore.Object, error] {
	return func(yield func(segstore.Object, error) bool) {
		fate := s.next(disk, true)
		for object, err := range objects {
			if fate.applied && !yield(object, err) {
				return
			}
			if !fate.answered {
				break
			}
		}
		if !fate.answered {
			yield(segstore.Object{}, fmt.Errorf("%s: %w", s.Location(folder), errStaged))
		}
	}
}

func (s brokenStore) List(ctx context.Context, folder string) iter.Seq2[segstore.Object, error] {
	return s.listing(folder, s.Store.List(ctx, folder))
}

func (s brokenStore) Children(ctx context.Context, folder string) iter.Seq2[segstore.Object, error] {
	return s.listing(folder, s.Store.Children(ctx, folder))
}

func (s brokenStore) OldVersions(ctx context.Context, folder string) iter.Seq2[segstore.Object, error] {
	return s.listing(folder, s.Store.OldVersions(ctx, folder))
}

func (s brokenStore) Stat(ctx context.Context, key string) (segstore.Object, error) {
	return onDisk(s, key, func() (segstore.Object, error) { return s.Store.Stat(ctx, key) })
}

// Get breaks halfway through the file if its reply is lost.
func (s brokenStore) Get(ctx context.Context, key string) (io.ReadCloser, segstore.Object, error) {
	fate, failure := s.next(disk, true), fmt.Errorf("%s: %w", s.Location(key), errStaged)
	if !fate.applied {
		return nil, segstore.Object{}, failure
	}
	body, object, err := s.Store.Get(ctx, key)
	if err == nil && !fate.answered {
		body = &cutBody{body, object.Size / 2, failure}
	}
	return body, object, err
}

type cutBody struct {
	io.ReadCloser
	left    int64
	failure error
}

func (c *cutBody) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, c.failure
	}
	n, err := c.ReadCloser.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	return n, err
}

func (s brokenStore) Open(ctx context.Context, key string) (segstore.File, error) {
	file, err := onDisk(s, key, func() (segstore.File, error) { return s.Store.Open(ctx, key) })
	if err != nil {
		return nil, err
	}
	return brokenFile{file, s}, nil
}

type brokenFile struct {
	segstore.File
	store brokenStore
}

func (f brokenFile) ReadAt(p []byte, offset int64) (int, error) {
	return onDisk(f.store, f.Object().Key, func() (int, error) { return f.File.ReadAt(p, offset) })
}

func (s brokenStore) Create(ctx context.Context, key string, body io.Reader) (segstore.Object, error) {
	return onDisk(s, key, func() (segstore.Object, error) { return s.Store.Create(ctx, key, body) })
}

func (s brokenStore) Replace(ctx context.Context, key, version string, body io.Reader) (segstore.Object, error) {
	return onDisk(s, key, func() (segstore.Object, error) { return s.Store.Replace(ctx, key, version, body) })
}

func (s brokenStore) Put(ctx context.Context, key string, body io.Reader) (segstore.Object, error) {
	return onDisk(s, key, func() (segstore.Object, error) { return s.Store.Put(ctx, key, body) })
}

func (s brokenStore) DeleteIfUnchanged(ctx context.Context, key, version string) error {
	return s.step(key, func() error { return s.Store.DeleteIfUnchanged(ctx, key, version) })
}

func (s brokenStore) Delete(ctx context.Context, key string) error {
	return s.step(key, func() error { return s.Store.Delete(ctx, key) })
}

func (s brokenStore) Sweep(ctx context.Context, folder string) ([]string, error) {
	return onDisk(s, folder, func() ([]string, error) { return s.Store.Sweep(ctx, folder) })
}
