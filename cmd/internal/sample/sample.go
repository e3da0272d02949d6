// Package sample makes the demo's table: a shop's tracing spans, one Pinot segment for each day. The rows are made up,
// and are the same each time.
package sample

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segstore"
)

// The table, and the request that the demo purges it by.
const (
	Table    = "spans"
	Segments = 14
	Rows     = int64(Segments * tracesPerDay * spansPerTrace)

	Where        = "userId = '" + leavingUser + "'"
	MatchingRows = int64((lastVisit - firstVisit + 1) * (tracesPerDay / visitEvery) * spansPerTrace)
)

var (
	//go:embed table.json
	tableConfig []byte
	//go:embed schema.json
	schema []byte
)

// Write puts the segments in a store, and the table's config and schema beside it. It leaves a store that has such a
// table alone: that may be a real one, or the sample after a purge.
func Write(ctx context.Context, store, tables segstore.Store) (written bool, err error) {
	for _, err := range store.List(ctx, Table) {
		if !errors.Is(err, segstore.ErrNotFound) {
			return false, err
		}
	}
	if err := errors.Join(keep(ctx, tables, "table.json", tableConfig), keep(ctx, tables, "schema.json", schema)); err != nil {
		return false, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for day := range Segments {
		group.Go(func() error { return writeSegment(ctx, store, day) })
	}
	return true, group.Wait()
}

// keep writes a file of the table's config, and never over another.
func keep(ctx context.Context, tables segstore.Store, name string, data []byte) error {
	key := Table + "/" + name
	_, err := tables.Create(ctx, key, bytes.NewReader(data))
	if !errors.Is(err, segstore.ErrPrecondition) {
		return err
	}
	if there, _, err := segstore.ReadAll(ctx, tables, key, int64(len(data))); err != nil || !bytes.Equal(there, data) {
		return fmt.Errorf("%s exists, and is not the sample's", tables.Location(key))
	}
	return nil
}

func writeSegment(ctx context.Context, store segstore.Store, day int) error {
	spec := daysSpans(day)
	archive, err := segment.Build(spec)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = store.Create(ctx, Table+"/"+spec.Name+".tar.gz", archive.Reader())
	return err
}
