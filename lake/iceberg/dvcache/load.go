package dvcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/dvindex"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const downloadsInFlight = 8

// load brings one snapshot's files into the cache, and tries until it has them all or is stopped.
type load struct {
	cache *Cache
	index *dvindex.Index
	// stop returns once nothing more will be written.
	stop func()

	mu         sync.Mutex
	progress   table.Readiness
	unreadable error
}

func (c *Cache) start(snapshot string, index *dvindex.Index, content []byte) *load {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l := &load{cache: c, index: index, stop: func() {
		cancel()
		running.Wait()
	}}
	running.Go(func() {
		defer cancel()
		l.run(ctx, c.path(snapshotsFolder, snapshot, dvindex.FileName), content)
	})
	return l
}

func (l *load) report() (table.Readiness, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress, l.unreadable
}

func (l *load) change(apply func(*table.Readiness)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply(&l.progress)
}

func (l *load) lists(vector iceberg.Vector) bool {
	listed, found, err := l.index.Lookup(vector.DataFile)
	return err == nil && found && listed == vector
}

func (l *load) run(ctx context.Context, indexPath string, content []byte) {
	missing, err := l.index.ByPuffin()
	if err != nil {
		l.change(func(*table.Readiness) { l.unreadable = fmt.Errorf("%w: %w", table.ErrNoVectorIndex, err) })
		return
	}
	l.change(func(p *table.Readiness) { p.Total = len(missing) })
	unfit := l.checkSize(missing)
	for {
		err := unfit
		if err == nil {
			err = save(indexPath, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), func(io.ReaderAt) error { return nil })
		}
		if err == nil {
			err = l.fetchAll(ctx, missing)
		}
		if err == nil {
			l.change(func(p *table.Readiness) { p.Ready, p.ConsecutiveLoadFailures, p.LastLoadError = true, 0, "" })
			return
		}
		l.change(func(p *table.Readiness) {
			p.ConsecutiveLoadFailures, p.LastLoadError = p.ConsecutiveLoadFailures+1, err.Error()
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.cache.config.Retry):
		}
	}
}

func (l *load) checkSize(files map[string][]iceberg.Vector) error {
	room := l.cache.config.MaxBytes
	for _, vectors := range files {
		if room -= max(vectors[0].PuffinBytes, 0); room < 0 {
			return fmt.Errorf("the snapshot's Puffin files have more than %d bytes (iceberg.dv.cacheMaxBytes)", l.cache.config.MaxBytes)
		}
	}
	return nil
}

// fetchAll takes each file that it has loaded out of missing.
func (l *load) fetchAll(ctx context.Context, missing map[string][]iceberg.Vector) error {
	var group errgroup.Group
	group.SetLimit(downloadsInFlight)
	var loaded []string
	for location, vectors := range missing {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			l.change(func(p *table.Readiness) { p.InFlight++ })
			err := l.fetch(ctx, location, vectors)
			l.change(func(p *table.Readiness) {
				if p.InFlight--; err == nil {
					// A load that gets on is not failing in a row.
					p.Loaded, p.ConsecutiveLoadFailures, loaded = p.Loaded+1, 0, append(loaded, location)
				}
			})
			return err
		})
	}
	err := errors.Join(group.Wait(), ctx.Err())
	for _, location := range loaded {
		delete(missing, location)
	}
	return err
}

func (l *load) fetch(ctx context.Context, location string, vectors []iceberg.Vector) error {
	check := func(file io.ReaderAt) error {
		for _, v := range vectors {
			if _, err := puffin.ReadVector(file, v.Offset, v.Length, v.Cardinality); err != nil {
				return err
			}
		}
		return nil
	}
	path := l.cache.path(filesFolder, NameOf(location))
	if cached, err := os.Open(path); err == nil {
		defer cached.Close()
		if check(cached) == nil {
			return nil
		}
	}
	return l.cache.config.Read(ctx, location, func(source segstore.File) error {
		size := source.Object().Size
		if size > l.cache.config.MaxBytes {
			return fmt.Errorf("it has %d bytes, more than iceberg.dv.cacheMaxBytes", size)
		}
		return save(path, io.NewSectionReader(source, 0, size), check)
	})
}

// save needs no fsync, as a file that a crash has torn fails its next check.
func save(path string, content *io.SectionReader, check func(io.ReaderAt) error) error {
	// Each read of a file on S3 is a request.
	const readSize = 4 << 20
	if err := os.MkdirAll(filepath.Dir(path), private); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if _, err = io.CopyBuffer(struct{ io.Writer }{file}, content, make([]byte, min(content.Size()+1, readSize))); err == nil {
		err = check(file)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
