package tasks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// The keys are listed in docs/architecture.md.
const (
	keyPrefix  = "segpurge:"
	allKey     = keyPrefix + "tasks"
	activeKey  = keyPrefix + "active"
	stoppedKey = keyPrefix + "stopped"
)

func recordKey(id string) string  { return keyPrefix + "task:" + id }
func nameKey(name string) string  { return keyPrefix + "name:" + name }
func ledgerKey(id string) string  { return keyPrefix + "ledger:" + id }
func resultsKey(id string) string { return keyPrefix + "results:" + id }

// secretKey holds all of a task's personal data, so that one DEL removes it. Its absence tells minions of a cancel.
func secretKey(id string) string { return keyPrefix + "secret:" + id }

// errUnchanged ends an update without writing, because its precondition no longer holds.
var errUnchanged = errors.New("the state has moved on")

// store is the tasks' state in Redis.
type store struct {
	client redis.UniversalClient
}

// change is one transaction over some records. Those that no longer exist are left out.
type change struct {
	records []*record
	// read answers at once; write is applied with the records, or not at all.
	read  redis.Cmdable
	write redis.Pipeliner
}

// update applies the function to the records, again if they or the watched keys changed meanwhile.
func (s *store) update(ctx context.Context, ids, watched []string, apply func(change) error) error {
	attempt := func(tx *redis.Tx) error {
		records, err := loadRecords(ctx, tx, ids)
		if err != nil {
			return err
		}
		_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			if err := apply(change{records, tx, pipe}); err != nil {
				return err
			}
			for _, r := range records {
				saveRecord(ctx, pipe, r)
			}
			return nil
		})
		return err
	}
	for {
		err := s.client.Watch(ctx, attempt, append(mapped(ids, recordKey), watched...)...)
		if !errors.Is(err, redis.TxFailedErr) {
			return err
		}
		if err := pause(ctx, nil, rand.N(2*time.Millisecond)); err != nil {
			return err
		}
	}
}

// updateTask is update for one record, which must exist.
func (s *store) updateTask(ctx context.Context, id string, apply func(*record, change) error, watched ...string) error {
	return s.update(ctx, []string{id}, watched, func(c change) error {
		if len(c.records) == 0 {
			return ErrNoSuchTask
		}
		return apply(c.records[0], c)
	})
}

// saveRecord writes a record and keeps its indexes and expiry in step with it.
func saveRecord(ctx context.Context, pipe redis.Pipeliner, r *record) {
	pipe.Set(ctx, recordKey(r.ID), encode(r), 0)
	pipe.Publish(ctx, signalChannel, taskTopic(r.ID))
	keys := []string{recordKey(r.ID), ledgerKey(r.ID), resultsKey(r.ID)}
	switch {
	case r.Ended == "":
		if r.over() {
			pipe.Publish(ctx, signalChannel, dispatchTopic)
		}
		return
	case r.Deleted:
		pipe.Del(ctx, keys...)
		pipe.SRem(ctx, allKey, r.ID)
	default:
		for _, key := range append(keys, nameKey(r.Name)) {
			pipe.ExpireAt(ctx, key, r.Finished.Add(taskRetention))
		}
	}
	pipe.SRem(ctx, activeKey, r.ID)
	if r.Ended == Failed && !r.Cancelled {
		pipe.ExpireAt(ctx, secretKey(r.ID), r.Finished.Add(resumeWindow))
	} else {
		pipe.Del(ctx, secretKey(r.ID))
	}
}

// create stores a new task with its secret, unless the name is taken.
func (s *store) create(ctx context.Context, r *record, secret map[string]any) error {
	return s.update(ctx, nil, []string{nameKey(r.Name), droppingKey}, func(c change) error {
		taken, err := c.read.Exists(ctx, nameKey(r.Name)).Result()
		if err != nil {
			return err
		}
		if taken > 0 {
			return fmt.Errorf("%s: %w", r.Name, ErrNameInUse)
		}
		if err := notDropping(ctx, c.read, r.tables()...); err != nil {
			return err
		}
		c.write.Set(ctx, nameKey(r.Name), r.ID, 0)
		c.write.HSet(ctx, secretKey(r.ID), secret)
		c.write.SAdd(ctx, allKey, r.ID)
		c.write.SAdd(ctx, activeKey, r.ID)
		saveRecord(ctx, c.write, r)
		wakeFor(ctx, c.write, r)
		return nil
	})
}

// wakeFor tells the schedulers that a user has changed the task.
func wakeFor(ctx context.Context, pipe redis.Pipeliner, r *record) {
	pipe.Publish(ctx, signalChannel, dispatchTopic)
	for _, l := range r.Legs {
		pipe.Publish(ctx, signalChannel, tableTopic(l.Table))
	}
}

func (s *store) named(ctx context.Context, name string) (*record, error) {
	id, err := optional(s.client.Get(ctx, nameKey(name)))
	if err != nil {
		return nil, err
	}
	records, err := loadRecords(ctx, s.client, []string{id})
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("%s: %w", name, ErrNoSuchTask)
	}
	return records[0], nil
}

// members loads the tasks of an index, oldest first, and drops from the index those that have expired.
func (s *store) members(ctx context.Context, index string) ([]*record, error) {
	ids, err := s.client.SMembers(ctx, index).Result()
	if err != nil {
		return nil, err
	}
	records, err := loadRecords(ctx, s.client, ids)
	if err != nil || len(records) == len(ids) {
		return records, err
	}
	found := indexByID(records)
	expired := slices.DeleteFunc(ids, func(id string) bool { return found[id] != nil })
	return records, s.client.SRem(ctx, index, expired).Err()
}

func (s *store) stopped(ctx context.Context) (bool, error) {
	n, err := s.client.Exists(ctx, stoppedKey).Result()
	return n > 0, err
}

func loadRecords(ctx context.Context, client redis.Cmdable, ids []string) ([]*record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	values, err := client.MGet(ctx, mapped(ids, recordKey)...).Result()
	if err != nil {
		return nil, err
	}
	var records []*record
	for _, value := range values {
		text, exists := value.(string)
		if !exists {
			continue
		}
		r, err := decode[record](text)
		if err != nil {
			return nil, err
		}
		if err := checkVersion("task "+r.Name, r.Version); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return records, nil
}

func indexByID(records []*record) map[string]*record {
	index := make(map[string]*record, len(records))
	for _, r := range records {
		index[r.ID] = r
	}
	return index
}

func checkVersion(what string, version int) error {
	if version != stateVersion {
		return fmt.Errorf("%s has format version %d, and this release reads %d", what, version, stateVersion)
	}
	return nil
}

// optional reads a string that is empty if the key is absent.
func optional(reply *redis.StringCmd) (string, error) {
	if errors.Is(reply.Err(), redis.Nil) {
		return "", nil
	}
	return reply.Result()
}

// encode panics on failure, which only a type that JSON cannot hold could cause.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func decode[T any](text string) (*T, error) {
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		return nil, fmt.Errorf("a %T in Redis is damaged: %w", *value, err)
	}
	return value, nil
}

func decodeAll[T any](texts []string, err error) ([]*T, error) {
	values := make([]*T, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		values[i], err = decode[T](texts[i])
	}
	return values, err
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
