package tasks

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hibiken/asynq"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/segpurge/segpurge/table"
)

// MinionConfig sets up a minion. Redis and Catalog are required.
type MinionConfig struct {
	Redis   *Redis
	Catalog table.Catalog
	Log     *zap.Logger
	Policy  Policy
	// Workers bounds the units in flight. The default is every core.
	Workers int
	// MemoryBudget and DiskBudget bound, in bytes, what the units in flight may need together; 0 means no bound.
	// A unit that is larger than a budget runs alone.
	MemoryBudget, DiskBudget int64
	// ShutdownTimeout is how long running subtasks may go on once Run's context ends. The default is 1 min.
	ShutdownTimeout time.Duration
	// PollInterval is how often an idle minion asks the queue. The default is 100 ms.
	PollInterval time.Duration
	// Lakes lets the minion reach registered tables, and cache their deletion vectors.
	Lakes table.Lakes
}

// Minion takes subtasks from the queue and purges their units.
type Minion struct {
	config       MinionConfig
	info         MinionInfo
	log          *zap.Logger
	store        *store
	registry     *registry
	predicates   *predicates
	memory, disk budget
}

// NewMinion makes a minion, which does nothing until Run.
func NewMinion(config MinionConfig) *Minion {
	config.Policy = config.Policy.withDefaults()
	host, _ := os.Hostname() // The name only helps a reader; the suffix is what makes the id unique.
	info := MinionInfo{ID: "Minion_" + host + "_" + uuid.NewString()[:8], Workers: cmp.Or(config.Workers, runtime.GOMAXPROCS(0))}
	s := &store{config.Redis.client}
	var lakes *registry
	config.Catalog, lakes = withRegistry(config.Catalog, config.Lakes, s)
	return &Minion{
		config: config, registry: lakes, info: info, store: s, predicates: &predicates{store: s},
		log:    cmp.Or(config.Log, zap.NewNop()).With(zap.String("minion", info.ID)),
		memory: newBudget(config.MemoryBudget), disk: newBudget(config.DiskBudget),
	}
}

// Run works until the context ends, and then lets running subtasks finish within the shutdown timeout.
func (m *Minion) Run(ctx context.Context) error {
	if err := m.store.beat(ctx, m.info, m.config.Policy.Lease); err != nil {
		return fmt.Errorf("register the minion: %w", err)
	}
	return m.serve(ctx)
}

func (m *Minion) serve(ctx context.Context) error {
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	server := asynq.NewServerFromRedisClient(m.store.client, asynq.Config{
		Concurrency:       m.info.Workers,
		Queues:            map[string]int{Queue: 1},
		BaseContext:       func() context.Context { return working },
		TaskCheckInterval: cmp.Or(m.config.PollInterval, 100*time.Millisecond),
		ShutdownTimeout:   cmp.Or(m.config.ShutdownTimeout, time.Minute),
		Logger:            m.log.Sugar(),
		LogLevel:          asynq.WarnLevel,
	})
	if err := server.Start(asynq.HandlerFunc(m.handle)); err != nil {
		return fmt.Errorf("start the queue's server: %w", err)
	}
	var beating sync.WaitGroup
	beating.Go(func() { m.keepBeating(working) })
	beating.Go(func() { m.keepCaches(working) })
	m.log.Info("minion started", zap.Int("workers", m.info.Workers))

	<-ctx.Done()
	server.Shutdown()
	abandon()
	beating.Wait()

	leaving, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	m.store.client.Del(leaving, minionKey(m.info.ID)) // If this fails, the key runs out by itself.
	m.log.Info("minion stopped")
	return nil
}

func (m *Minion) keepBeating(ctx context.Context) {
	for pause(ctx, nil, m.config.Policy.tick()) == nil {
		m.predicates.forgetUnused()
		if err := m.store.beat(ctx, m.info, m.config.Policy.Lease); err != nil && ctx.Err() == nil {
			m.log.Warn("heartbeat failed", zap.Error(err))
		}
	}
}

// budget admits work by size, in the order in which it asks.
type budget struct {
	size int64
	free *semaphore.Weighted
}

func newBudget(size int64) budget {
	size = cmp.Or(size, math.MaxInt64)
	return budget{size, semaphore.NewWeighted(size)}
}

func (b budget) take(ctx context.Context, need int64) (giveBack func(), err error) {
	need = min(need, b.size)
	if err := b.free.Acquire(ctx, need); err != nil {
		return nil, err
	}
	return func() { b.free.Release(need) }, nil
}
