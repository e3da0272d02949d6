package tasks

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// lakesKey maps each registered table to its record.
const lakesKey = keyPrefix + "lakes"

// indexKey maps each of a table's active and pending snapshots to its dv-index.parquet.
func indexKey(table string) string { return keyPrefix + "dv-index:" + table }

func syncTopic(table string) string { return "sync:" + table }

// lakeRecord is a registered table as Redis keeps it, with its credentials.
type lakeRecord struct {
	Version int    `json:"version"`
	Table   string `json:"table"`
	// ID lasts until the table is unregistered, and Revision rises with each change to the configs.
	ID       string             `json:"id"`
	Revision int                `json:"revision"`
	Configs  taskconfig.Configs `json:"configs"`
	// Epoch changes when all that a sync or a minion has seen is void: at a new revision, an erasure or a drop.
	Epoch string `json:"epoch"`
	// Active are oldest first. Pending is indexed, and waits for the minions.
	Active   []string  `json:"active,omitempty"`
	Pending  string    `json:"pending,omitempty"`
	Head     string    `json:"head,omitempty"`
	Failure  *Failure  `json:"failure,omitempty"`
	Synced   time.Time `json:"synced,omitzero"`
	NextSync time.Time `json:"nextSync,omitzero"`

	settings *lakeSettings
}

// held are the snapshots that minions cache.
func (r *lakeRecord) held() []string {
	if r.Pending == "" {
		return r.Active
	}
	return append(slices.Clone(r.Active), r.Pending)
}

// keep retires, with their indexes, the snapshots that are not among the given ones or are beyond the bound.
func (r *lakeRecord) keep(ctx context.Context, pipe redis.Pipeliner, snapshots []string) {
	before := r.held()
	r.Active = slices.DeleteFunc(slices.Clone(r.Active), func(id string) bool { return !slices.Contains(snapshots, id) })
	r.Active = r.Active[max(len(r.Active)-r.settings.maxActive, 0):]
	if !slices.Contains(snapshots, r.Pending) {
		r.Pending = ""
	}
	after := r.held()
	for _, id := range before {
		if !slices.Contains(after, id) {
			pipe.HDel(ctx, indexKey(r.Table), id)
		}
	}
}

// restart keeps only the given snapshots, voids a sync that is under way, and calls for a new one.
func (r *lakeRecord) restart(ctx context.Context, pipe redis.Pipeliner, snapshots []string) {
	r.keep(ctx, pipe, snapshots)
	r.Epoch, r.NextSync, r.Failure = uuid.NewString(), time.Time{}, nil
	pipe.Publish(ctx, signalChannel, dispatchTopic)
}

func saveLake(ctx context.Context, pipe redis.Pipeliner, r *lakeRecord) {
	pipe.HSet(ctx, lakesKey, r.Table, encode(r))
}

func deleteLake(ctx context.Context, pipe redis.Pipeliner, name string) {
	pipe.HDel(ctx, lakesKey, name)
	pipe.Del(ctx, indexKey(name))
}

func decodeLake(text string) (*lakeRecord, error) {
	r, err := decode[lakeRecord](text)
	if err != nil {
		return nil, err
	}
	if err := checkVersion("the registration of "+r.Table, r.Version); err != nil {
		return nil, err
	}
	if r.settings, err = parseLakeSettings(r.Table, r.Configs); err != nil {
		return nil, err
	}
	return r, nil
}

// loadLake gives nil for a table that is not registered.
func loadLake(ctx context.Context, client redis.Cmdable, name string) (*lakeRecord, error) {
	text, err := optional(client.HGet(ctx, lakesKey, name))
	if text == "" {
		return nil, err
	}
	return decodeLake(text)
}

func loadLakes(ctx context.Context, client redis.Cmdable) ([]*lakeRecord, error) {
	texts, err := client.HVals(ctx, lakesKey).Result()
	if err != nil {
		return nil, err
	}
	all := make([]*lakeRecord, len(texts))
	for i, text := range texts {
		if all[i], err = decodeLake(text); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b *lakeRecord) int { return strings.Compare(a.Table, b.Table) })
	return all, nil
}

// updateLake changes a record and returns it, or returns errUnchanged if the table is not registered.
func (s *store) updateLake(ctx context.Context, name string, apply func(*lakeRecord, redis.Pipeliner) error) (r *lakeRecord, err error) {
	err = s.update(ctx, nil, []string{lakesKey}, func(c change) (err error) {
		if r, err = loadLake(ctx, c.read, name); err != nil {
			return err
		}
		if r == nil {
			return errUnchanged
		}
		if err := apply(r, c.write); err != nil {
			return err
		}
		saveLake(ctx, c.write, r)
		return nil
	})
	return r, err
}
