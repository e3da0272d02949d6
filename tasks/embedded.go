package tasks

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// embeddedPoll keeps a laptop's run from sitting out the fleet's polling interval.
const embeddedPoll = 4 * time.Millisecond

// Embedded is a scheduler, a minion and their Redis in this process: the code of a fleet, with nothing to install.
type Embedded struct {
	*Scheduler
	// Redis is the embedded server, which only this process can reach.
	Redis *Redis

	server  *miniredis.Miniredis
	minion  *Minion
	running *errgroup.Group
	stop    context.CancelFunc
}

// Embed starts the services. It fills in both configs' Redis, and gives the minion the scheduler's catalog, log and
// policy. The services outlive the context, so that an interrupted task can still be cancelled and counted.
func Embed(ctx context.Context, scheduler SchedulerConfig, minion MinionConfig) (*Embedded, error) {
	server := miniredis.NewMiniRedis()
	dial := func() redis.UniversalClient {
		return redis.NewClient(&redis.Options{ContextTimeoutEnabled: true, Dialer: func(context.Context, string, string) (net.Conn, error) {
			pipe, err := server.Dial()
			return &pipelined{Conn: pipe}, err
		}})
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

// pipelined is a pipe whose writes do not wait for its reader. Without that, a client that is still sending commands and
// a server that is already answering them would wait for each other.
type pipelined struct {
	net.Conn
	// written is closed once the latest write has ended.
	written chan struct{}
}

func (p *pipelined) Write(commands []byte) (int, error) {
	commands, earlier, written := slices.Clone(commands), p.written, make(chan struct{})
	p.written = written
	go func() {
		defer close(written)
		if earlier != nil {
			<-earlier
		}
		if _, err := p.Conn.Write(commands); err != nil {
			p.Close() // The client learns of it when it reads.
		}
	}()
	return len(commands), nil
}
