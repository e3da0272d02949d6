package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// The phases in which a sync can fail.
const (
	PhaseSync      = "SNAPSHOT_SYNC"
	PhaseReadiness = "SNAPSHOT_READINESS_POLL"
)

// The rules of pinned reads, and of a sync that failed.
const (
	RuleNoActiveSnapshot = "no-active-snapshot"
	RuleSnapshotInactive = "snapshot-not-active"
	RuleStalled          = "readiness-stalled"
	RuleReadinessTimeout = "readiness-timeout"
	ruleSync             = "sync"
)

// lineageDepth is how far behind the head an active snapshot may fall.
const lineageDepth = 100_000

// pin sets the snapshot that a count or a dry run reads, and says so in a note. A purge never comes here.
func (s *Scheduler) pin(ctx context.Context, t *target) error {
	if s.registry == nil {
		return nil
	}
	r, err := loadLake(ctx, s.store.client, t.description.Name)
	if r == nil || !r.settings.pinned() {
		return err
	}
	switch asked := t.request.Snapshot; {
	case len(r.Active) == 0:
		return table.Refuse(RuleNoActiveSnapshot, "%s has no active snapshot: %s", r.Table, r.whyInactive())
	case asked == "":
		t.request.Snapshot = r.Active[len(r.Active)-1]
	case !slices.Contains(r.Active, asked):
		return table.Refuse(RuleSnapshotInactive, "snapshot %s of %s is not active; these are: %s", asked, r.Table, table.Abridge(r.Active, ", "))
	}
	t.description.Notes = append(slices.Clone(t.description.Notes),
		fmt.Sprintf("%s was read at its active snapshot %s. A purge works on the table's head, which may be newer.", r.Table, t.request.Snapshot))
	return nil
}

func (r *lakeRecord) whyInactive() string {
	switch {
	case r.Failure != nil:
		return "its sync failed in " + r.Failure.Phase + ": " + r.Failure.Message
	case r.Head == "" && !r.Synced.IsZero():
		return "it had no snapshot at its last sync"
	}
	return "its sync has not completed yet"
}

// syncer brings one table's active set up to its head.
type syncer struct {
	*Scheduler
	record *lakeRecord
	phase  string
}

func (s *Scheduler) sync(ctx context.Context, name string) error {
	r, err := loadLake(ctx, s.store.client, name)
	if r == nil || !r.settings.pinned() || time.Now().Before(r.NextSync) {
		return err
	}
	y := &syncer{Scheduler: s, record: r}
	var failure *Failure
	switch err := y.run(ctx); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errUnchanged):
		return nil
	case err != nil:
		if failure = finalFailure(y.phase, err); failure == nil {
			failure = &Failure{y.phase, ruleSync, err.Error()}
		}
		s.log.Warn("sync failed", zap.String("table", name), zap.String("failurePhase", failure.Phase), zap.Error(err))
	}
	err = y.update(ctx, func(r *lakeRecord, _ redis.Pipeliner) {
		if r.Failure, r.NextSync = failure, time.Now().Add(r.settings.syncInterval); failure == nil {
			r.Synced = time.Now()
		}
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// update returns errUnchanged if the sync has been voided.
func (y *syncer) update(ctx context.Context, apply func(*lakeRecord, redis.Pipeliner)) error {
	updated, err := y.store.updateLake(ctx, y.record.Table, func(r *lakeRecord, pipe redis.Pipeliner) error {
		if r.Epoch != y.record.Epoch {
			return errUnchanged
		}
		apply(r, pipe)
		return nil
	})
	if err == nil {
		y.record = updated
	}
	return err
}

func (y *syncer) run(ctx context.Context) error {
	y.phase = PhaseSync
	lake, err := y.registry.lake(ctx, y.record)
	if err != nil {
		return err
	}
	lineage, gone := lake.Lineage(ctx, lineageDepth)
	if gone != nil && !errors.Is(gone, table.ErrNotFound) {
		return gone
	}
	err = y.update(ctx, func(r *lakeRecord, pipe redis.Pipeliner) {
		if r.Head = ""; len(lineage) > 0 {
			r.Head = lineage[len(lineage)-1]
		}
		r.keep(ctx, pipe, lineage)
	})
	if err != nil || len(lineage) == 0 {
		return errors.Join(err, gone)
	}
	// A snapshot that cannot be activated must not hold back a later one that can.
	for _, snapshot := range y.record.newIn(lineage) {
		if err = y.activate(ctx, lake, snapshot); errors.Is(err, errUnchanged) {
			break
		}
	}
	return err
}

// newIn gives the snapshots that came after the newest active one, as far as the active set has room. A first sync,
// and one after a failure, takes only the head.
func (r *lakeRecord) newIn(lineage []string) []string {
	most, from := r.settings.maxActive, 0
	if len(r.Active) > 0 {
		from = slices.Index(lineage, r.Active[len(r.Active)-1]) + 1
	}
	if len(r.Active) == 0 || r.Failure != nil {
		most = 1
	}
	return lineage[max(from, len(lineage)-most):]
}

func (y *syncer) activate(ctx context.Context, lake table.Lake, snapshot string) error {
	if y.record.settings.Vectors {
		y.phase = PhaseSync
		index, err := lake.IndexVectors(ctx, snapshot)
		if err != nil {
			return err
		}
		err = y.update(ctx, func(r *lakeRecord, pipe redis.Pipeliner) {
			r.keep(ctx, pipe, r.Active)
			r.Pending = snapshot
			pipe.HSet(ctx, indexKey(r.Table), snapshot, index)
		})
		if err != nil {
			return err
		}
		y.phase = PhaseReadiness
		if err := y.awaitMinions(ctx, snapshot); err != nil {
			return err
		}
	}
	err := y.update(ctx, func(r *lakeRecord, pipe redis.Pipeliner) {
		if r.Pending = ""; !slices.Contains(r.Active, snapshot) {
			r.Active = append(r.Active, snapshot)
		}
		r.keep(ctx, pipe, r.Active)
	})
	if err == nil {
		y.log.Info("snapshot activated", zap.String("table", y.record.Table), zap.String("snapshot", snapshot))
	}
	return err
}

// afterPurge calls for a sync, so that reads soon see the purge. After an erasure it also retires the snapshots that
// have expired, and waits for the minions to remove their files.
func (s *Scheduler) afterPurge(ctx context.Context, name string, erased bool, verification *table.Verification) {
	if !erased {
		if _, err := s.Sync(ctx, name); err != nil {
			s.log.Warn("cannot call for a sync", zap.String("table", name), zap.Error(err))
		}
		return
	}
	holders, err := s.retireExpired(ctx, name)
	if err != nil {
		s.log.Warn("cannot clear the caches of deletion vectors", zap.String("table", name), zap.Error(err))
		holders = []string{"Redis and the minions"}
	}
	if len(holders) > 0 {
		verification.Remaining = append(verification.Remaining, table.Copy{
			Kind: "cached deletion vectors", Location: strings.Join(holders, ", "), Incomplete: true,
			Goes: "at the table's next sync, once they can remove the files",
		})
	}
}

// retireExpired returns the minions that did not confirm it in time.
func (s *Scheduler) retireExpired(ctx context.Context, name string) ([]string, error) {
	r, err := loadLake(ctx, s.store.client, name)
	if r == nil {
		return nil, err
	}
	lake, err := s.registry.lake(ctx, r)
	if err != nil {
		return nil, err
	}
	lineage, err := lake.Lineage(ctx, lineageDepth)
	if err != nil {
		return nil, err
	}
	r, err = s.store.updateLake(ctx, name, func(r *lakeRecord, pipe redis.Pipeliner) error {
		r.restart(ctx, pipe, lineage)
		return nil
	})
	if err != nil || !r.settings.Vectors {
		return nil, err
	}
	return s.awaitEviction(ctx, name)
}
