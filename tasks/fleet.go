package tasks

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const minionsKey = keyPrefix + "minions"

func minionKey(id string) string { return keyPrefix + "minion:" + id }

// MinionInfo is what a live minion says of itself.
type MinionInfo struct {
	ID      string `json:"id"`
	Workers int    `json:"workers"`
}

// beat says that the minion is alive for one more term, by Redis's clock so that hosts need not agree on the time.
func (s *store) beat(ctx context.Context, minion MinionInfo, term time.Duration) error {
	_, err := s.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Set(ctx, minionKey(minion.ID), encode(minion), term)
		pipe.SAdd(ctx, minionsKey, minion.ID)
		return nil
	})
	return err
}

// minions gives the live minions by id.
func (s *store) minions(ctx context.Context) (map[string]MinionInfo, error) {
	ids, err := s.client.SMembers(ctx, minionsKey).Result()
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	values, err := s.client.MGet(ctx, mapped(ids, minionKey)...).Result()
	if err != nil {
		return nil, err
	}
	live := map[string]MinionInfo{}
	for i, value := range values {
		text, alive := value.(string)
		if !alive {
			s.client.SRem(ctx, minionsKey, ids[i]) // If this fails, the next call tries again.
			continue
		}
		minion, err := decode[MinionInfo](text)
		if err != nil {
			return nil, err
		}
		live[minion.ID] = *minion
	}
	return live, nil
}
