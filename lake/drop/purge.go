package drop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const deletesInFlight = 16

// PurgeFiles deletes a plan's files step by step. After a step with failures it stops, so that the metadata that names
// those files is still there for the next attempt.
func (d *Dropper) PurgeFiles(ctx context.Context, plan table.DropPlan, requestID string) (table.DropResult, error) {
	if err := checkFormat(plan); err != nil || !plan.Purge {
		return table.DropResult{}, err
	}
	started := time.Now()
	p := &purge{log: d.log.With(
		zap.String("table", plan.Table), zap.String("metadataLocation", plan.MetadataLocation), zap.String("requestId", requestID))}
	for _, skipped := range plan.Skipped {
		message := "purge: skipped files"
		if skipped.Reason == table.DropOutside {
			message = "purge: skipped files outside the table's location"
		}
		p.log.Warn(message, zap.String("reason", skipped.Reason), zap.Int("files", skipped.Files), zap.Strings("examples", skipped.Examples))
	}
	var err error
	if len(plan.Steps) > 0 {
		p.store, err = d.catalog.Storage(ctx, plan.Table, plan.Location)
	}
	for i := 0; err == nil && i < len(plan.Steps); i++ {
		err = p.run(ctx, plan.Steps[i])
	}
	p.result.Left, p.result.Elapsed = plan.Files-p.result.Deleted-p.result.Failed, time.Since(started)
	totals := p.log.With(zap.Int("deleted", p.result.Deleted), zap.Int("failed", p.result.Failed), zap.Duration("elapsed", p.result.Elapsed))
	switch {
	case err == nil:
		totals.Info("purge: finished")
	case errors.Is(context.Cause(ctx), table.ErrShutdown):
		totals.Warn("purge: abandoned at shutdown", zap.Int("left", p.result.Left))
	default:
		totals.Warn("purge: stopped before finishing", zap.Int("left", p.result.Left), zap.Error(err))
	}
	return p.result, err
}

type purge struct {
	store segstore.Store
	log   *zap.Logger

	mu     sync.Mutex
	result table.DropResult
	// failure is the first.
	failure error
}

func (p *purge) run(ctx context.Context, step table.DropStep) error {
	var group errgroup.Group
	group.SetLimit(deletesInFlight)
	before := p.result.Deleted
	var keys []string
	for _, file := range step.Files {
		if ctx.Err() != nil {
			break
		}
		keys = append(keys, file.Key)
		group.Go(func() error {
			p.count(ctx, file, p.delete(ctx, file))
			return nil
		})
	}
	_ = group.Wait() // Failures are counted, not returned.
	lake.RemoveEmptyFolders(p.store, keys...)
	switch {
	case p.result.Deleted-before == len(step.Files):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("%d files of the table's %s could not be deleted; the first: %w", p.result.Failed, step.Kind, p.failure)
}

func (p *purge) delete(ctx context.Context, file table.DropFile) error {
	err := p.store.DeleteIfUnchanged(ctx, file.Key, file.Version)
	if errors.Is(err, segstore.ErrNotFound) {
		return nil
	}
	unconditional := errors.Is(err, segstore.ErrUnsupported)
	if !unconditional && !errors.Is(err, segstore.ErrPrecondition) {
		return err
	}
	switch now, err := p.store.Stat(ctx, file.Key); {
	case errors.Is(err, segstore.ErrNotFound):
		return nil
	case err != nil:
		return err
	case unconditional && now.Version == file.Version:
		// Not every S3 endpoint has conditional deletes.
		return p.store.Delete(ctx, file.Key)
	}
	return table.Refuse("file-replaced", "it has changed since the drop was planned, and may be another table's")
}

func (p *purge) count(ctx context.Context, file table.DropFile, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		p.result.Deleted, p.result.Bytes = p.result.Deleted+1, p.result.Bytes+file.Bytes
	case ctx.Err() == nil:
		err = lake.FileError(file.Key, err)
		if p.result.Failed++; p.failure == nil {
			p.failure = err
		}
		p.log.Warn("purge: delete failed", zap.String("file", lake.FileName(file.Key)), zap.Error(err))
	}
}
