package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// Readiness says how far this minion has come with a snapshot's deletion vectors, and starts loading them in the
// background if it has not yet. It takes a canonical name, and may return table.ErrNoVectorIndex.
func (m *Minion) Readiness(ctx context.Context, name, snapshot string) (table.Readiness, error) {
	r, err := loadLake(ctx, m.store.client, name)
	if err != nil {
		return table.Readiness{}, err
	}
	if r == nil || !r.settings.Vectors || m.registry == nil {
		return table.Readiness{}, fmt.Errorf("%w: the table is not registered with enableDeletionVectors", table.ErrNoVectorIndex)
	}
	return m.readiness(ctx, r, snapshot)
}

func (m *Minion) readiness(ctx context.Context, r *lakeRecord, snapshot string) (table.Readiness, error) {
	indexed, err := m.store.client.HExists(ctx, indexKey(r.Table), snapshot).Result()
	if err != nil {
		return table.Readiness{}, err
	}
	if !indexed {
		return table.Readiness{}, fmt.Errorf("%w: the snapshot has not been synced, or has been retired", table.ErrNoVectorIndex)
	}
	lake, err := m.registry.lake(ctx, r)
	if err != nil {
		return table.Readiness{}, err
	}
	return lake.Readiness(snapshot, func() ([]byte, error) {
		index, err := optional(m.store.client.HGet(ctx, indexKey(r.Table), snapshot))
		return []byte(index), err
	})
}

// keepCaches follows the registered tables until the context ends.
func (m *Minion) keepCaches(ctx context.Context) {
	if m.registry == nil {
		return
	}
	defer m.registry.closeAllBut(nil)
	var logged string
	for ctx.Err() == nil {
		if err := m.tendCaches(ctx); err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			m.log.Warn("cannot keep the cache of deletion vectors", zap.Error(err))
		}
		_ = pause(ctx, nil, m.config.Policy.tick()/2) // The loop's condition sees its error.
	}
}

// tendCaches removes what is retired, loads what is held, and reports.
func (m *Minion) tendCaches(ctx context.Context) error {
	registered, err := loadLakes(ctx, m.store.client)
	if err != nil {
		return err
	}
	m.registry.closeAllBut(registered)
	var cached []string
	var failures []error
	reports := map[string]any{}
	for _, r := range registered {
		// Opening a new revision stops the loads of the old one, also where it turns vectors off.
		lake, err := m.registry.lake(ctx, r)
		if r.settings.Vectors {
			if err == nil {
				err = lake.Retain(r.held())
			}
			cached, reports[r.Table] = append(cached, r.Table), encode(m.report(ctx, r, err == nil))
		}
		failures = append(failures, err)
	}
	failures = append(failures, m.registry.lakes.Evict(cached))
	if len(reports) > 0 {
		_, err = m.store.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.Del(ctx, readinessKey(m.info.ID))
			pipe.HSet(ctx, readinessKey(m.info.ID), reports)
			return pipe.PExpire(ctx, readinessKey(m.info.ID), m.config.Policy.Lease).Err()
		})
	}
	return errors.Join(append(failures, err)...)
}

func (m *Minion) report(ctx context.Context, r *lakeRecord, cleared bool) cacheReport {
	report := cacheReport{Version: stateVersion, Epoch: r.Epoch, Cleared: cleared, Snapshots: map[string]readinessReply{}}
	for _, snapshot := range r.held() {
		if progress, err := m.readiness(ctx, r, snapshot); err != nil {
			report.Snapshots[snapshot] = readinessReply{Error: err.Error()}
		} else {
			report.Snapshots[snapshot] = readinessReply{Progress: &progress}
		}
	}
	return report
}
