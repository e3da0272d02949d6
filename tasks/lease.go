package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
)

var errLeaseLost = errors.New("another scheduler took over")

// withLease runs the work unless another scheduler is doing it. The lease only saves effort: a paused holder may
// outlive it, so each change of state checks its own precondition.
func (s *store) withLease(ctx context.Context, name string, term time.Duration, work func(context.Context) error) error {
	key, holder := keyPrefix+"lease:"+name, uuid.NewString()
	won, err := s.client.SetNX(ctx, key, holder, term).Result()
	if err != nil || !won {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause(ctx, nil, term/4) == nil {
			if errors.Is(s.extendLease(ctx, key, holder, term), errLeaseLost) {
				cancel(errLeaseLost)
			}
		}
	})
	err = work(ctx)
	cancel(nil)
	renewing.Wait()

	release, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	_ = s.extendLease(release, key, holder, 0) // If this fails, the lease runs out by itself.
	return err
}

// extendLease gives the holder a new term, or with none releases the lease.
func (s *store) extendLease(ctx context.Context, key, holder string, term time.Duration) error {
	return s.client.Watch(ctx, func(tx *redis.Tx) error {
		current, err := optional(tx.Get(ctx, key))
		if err != nil {
			return err
		}
		if current != holder {
			return errLeaseLost
		}
		_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			if term == 0 {
				return pipe.Del(ctx, key).Err()
			}
			return pipe.PExpire(ctx, key, term).Err()
		})
		return err
	}, key)
}
