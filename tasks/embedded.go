package tasks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"golang.org/x/sync/errgroup"
)

// embeddedPoll keeps a laptop's run from sitting out the fleet's polling interval.
const embeddedPoll = 4 * time.Millisecond

// Embedded is a scheduler, a minion and their Redis in this process: the code of a fleet, with nothing to install.
type Embedded struct {
	*Scheduler
	// Redis is the embedded server, on loopback behind a random password.
	Redis *Redis

	server  *miniredis.Miniredis
	minion  *Minion
	running *errgroup.Group
	stop    context.CancelFunc
}

// Embed starts the services. It fills in both configs' Redis, and gives the minion the scheduler's catalog, log and
// policy. The services outlive the context, so that an interrupted task can still be cancelled and counted.
func Embed(ctx context.Context, scheduler SchedulerConfig, minion MinionConfig) (*Embedded, error) {
	server, password := miniredis.NewMiniRedis(), rand.Text()
	server.RequireAuth(password)
	if err := server.StartAddr("127.0.0.1:0"); err != nil {
		return nil, fmt.Errorf("start the embedded Redis: %w", err)
	}
	dial, err := redisDialer("redis://:" + password + "@" + server.Addr())
	if err != nil {
		server.Close()
		return nil, err
	}
	e := &Embedded{Redis: &Redis{client: dial(), dial: dial}, server: server, running: &errgroup.Group{}}
	scheduler.Redis, minion.Redis = e.Redis, e.Redis
	minion.Catalog, minion.Log, minion.Policy = scheduler.Catalog, scheduler.Log, scheduler.Policy
	minion.PollInterval = cmp.Or(minion.PollInterval, embeddedPoll)
	e.Scheduler, e.minion = NewScheduler(scheduler), NewMinion(minion)
	e.minion.predicates = e.predicates

	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := e.store.beat(ctx, e.minion.info, 0); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	// The minion polls, so it is started only once there is work: a plan or a count never pays for it.
	e.onQueued = sync.OnceFunc(func() { e.running.Go(func() error { return e.minion.serve(ctx) }) })
	e.running.Go(func() error { return e.Run(ctx) })
	e.running.Go(func() error { return e.expireKeys(ctx) })
	return e, nil
}

// expireKeys moves the embedded server's clock, which otherwise stands still.
func (e *Embedded) expireKeys(ctx context.Context) error {
	for pause(ctx, nil, time.Second) == nil {
		e.server.FastForward(time.Second)
	}
	return nil
}

// Halt stops the scheduler and the minion, and waits for them. What they recorded can still be read.
func (e *Embedded) Halt() error {
	e.stop()
	return e.running.Wait()
}

// Close stops the services. Their state is lost, but for the receipts that were kept.
func (e *Embedded) Close() error {
	err := errors.Join(e.Halt(), e.Redis.Close())
	e.server.Close()
	return err
}
