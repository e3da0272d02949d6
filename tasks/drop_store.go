package tasks

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

const (
	dropsKey = keyPrefix + "drops"
	// droppingKey maps each table that is being dropped to its drop. No purge starts on such a table.
	droppingKey = keyPrefix + "dropping"
)

func dropKey(name string) string { return keyPrefix + "drop:" + name }

// dropPlanKey holds the files' paths, which may spell out partition values.
func dropPlanKey(name string) string { return keyPrefix + "drop-plan:" + name }

func dropTopic(name string) string { return "drop:" + name }

// dropRecord is a drop as Redis keeps it.
type dropRecord struct {
	Version int `json:"version"`
	DropStatus
	// Registration is the id of the one that goes with the table.
	Registration string `json:"registration,omitempty"`
}

func loadDrop(ctx context.Context, client redis.Cmdable, name string) (*dropRecord, error) {
	text, err := optional(client.Get(ctx, dropKey(name)))
	if text == "" {
		return nil, cmp.Or(err, fmt.Errorf("%s: %w", name, ErrNoSuchTask))
	}
	d, err := decode[dropRecord](text)
	if err != nil {
		return nil, err
	}
	return d, checkVersion("drop "+name, d.Version)
}

// saveDrop writes a record and keeps its table's lock, its plan and its expiry in step with it.
func saveDrop(ctx context.Context, pipe redis.Pipeliner, d *dropRecord) {
	pipe.Set(ctx, dropKey(d.Name), encode(d), 0)
	pipe.SAdd(ctx, dropsKey, d.Name)
	pipe.Publish(ctx, signalChannel, dropTopic(d.Name))
	if d.State == InProgress {
		pipe.HSet(ctx, droppingKey, d.Table, d.Name)
		pipe.Persist(ctx, dropPlanKey(d.Name))
		pipe.Publish(ctx, signalChannel, dispatchTopic)
		return
	}
	pipe.HDel(ctx, droppingKey, d.Table)
	pipe.Expire(ctx, dropKey(d.Name), taskRetention)
	if d.State == Stopped {
		pipe.Expire(ctx, dropPlanKey(d.Name), taskRetention)
	} else {
		pipe.Del(ctx, dropPlanKey(d.Name))
	}
}

func (s *store) updateDrop(ctx context.Context, name string, watched []string, apply func(*dropRecord, change) error) error {
	return s.update(ctx, nil, append(watched, dropKey(name)), func(c change) error {
		d, err := loadDrop(ctx, c.read, name)
		if err != nil {
			return err
		}
		if err := apply(d, c); err != nil {
			return err
		}
		saveDrop(ctx, c.write, d)
		return nil
	})
}

func dropNameIsFree(ctx context.Context, client redis.Cmdable, name string) error {
	taken, err := client.Exists(ctx, dropKey(name)).Result()
	if taken > 0 {
		return fmt.Errorf("%s: %w", name, ErrNameInUse)
	}
	return err
}

// busyKeys are those that a transaction must watch for idle and mayDrop to hold when it commits.
func busyKeys() []string { return []string{activeKey, droppingKey} }

func mayDrop(ctx context.Context, client redis.Cmdable, tableName string) error {
	stopped, err := client.Exists(ctx, stoppedKey).Result()
	if stopped > 0 {
		return fmt.Errorf("the queue is stopped, so no drop starts: %w", ErrWrongState)
	}
	return cmp.Or(err, idle(ctx, client, tableName))
}

// idle returns ErrTableBusy if a purge of the table has not ended, or a drop of it is running.
func idle(ctx context.Context, client redis.Cmdable, tableName string) error {
	ids, err := client.SMembers(ctx, activeKey).Result()
	if err != nil {
		return err
	}
	active, err := loadRecords(ctx, client, ids)
	if err != nil {
		return err
	}
	for _, r := range active {
		if r.leg(tableName) != nil {
			return fmt.Errorf("%w: %s purges %s; wait for it, or cancel it", ErrTableBusy, r.Name, tableName)
		}
	}
	return notDropping(ctx, client, tableName)
}

// notDropping returns ErrTableBusy if one of the tables is being dropped. A transaction must watch droppingKey.
func notDropping(ctx context.Context, client redis.Cmdable, tables ...string) error {
	dropping, err := client.HGetAll(ctx, droppingKey).Result()
	for _, name := range tables {
		if drop := dropping[name]; drop != "" {
			return fmt.Errorf("%w: %s is dropping %s", ErrTableBusy, drop, name)
		}
	}
	return err
}
