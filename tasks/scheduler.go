// Package tasks takes a purge from request to receipt: it validates and prices it, batches it onto a queue, has
// minions rewrite the units, and checks the result.
//
// All state is in Redis, so any number of schedulers and minions can run, stop and crash. The queue only delivers:
// a subtask may run twice, at once or after a cancel, and each row is still counted once. In one process:
//
//	local, err := tasks.Embed(ctx, tasks.SchedulerConfig{Catalog: catalog}, tasks.MinionConfig{})
//	defer local.Close()
//	valid, err := local.Validate(ctx, tasks.Request{Table: "spans", Configs: configs})
//	plan, err := local.Plan(ctx, valid, false)
//	status, err := local.Submit(ctx, valid)
//	status, err = local.Wait(ctx, status.Name, nil)
package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// TaskType is the one type of task, as Pinot's API names it.
const TaskType = "SegmentPurgeTask"

// SchedulerConfig sets up a scheduler. Redis and Catalog are required.
type SchedulerConfig struct {
	Redis   *Redis
	Catalog table.Catalog
	Log     *zap.Logger
	Policy  Policy
	// Keys finds the key files that a request names. Without it, only a key file sent in the request is taken.
	Keys KeySource
	// Receipts keeps receipts beyond Redis.
	Receipts receipt.Files
	// ReceiptKey keys the digest in receipts. Without it, one is made and kept in Redis.
	ReceiptKey []byte
	// Hold is the least time that every task waits before it starts.
	Hold time.Duration
	// QueueRetention is how long the queue's dashboard shows a finished subtask.
	QueueRetention time.Duration
	// Lakes lets lake tables be dropped and registered.
	Lakes table.Lakes
	// PurgeTimeout bounds each run of a drop's deletion; 0 means no bound.
	PurgeTimeout time.Duration
}

// Scheduler is the service behind the REST API and the command line. It is safe for concurrent use.
type Scheduler struct {
	config     SchedulerConfig
	catalog    table.Catalog
	registry   *registry
	policy     Policy
	log        *zap.Logger
	store      *store
	predicates *predicates
	inspector  *asynq.Inspector
	signals    signals
	metrics    *metrics
	duties     duties
	// onQueued is called when subtasks have been queued.
	onQueued func()
}

// NewScheduler makes a scheduler. It answers calls at once, but moves no task on until Run.
func NewScheduler(config SchedulerConfig) *Scheduler {
	s := &store{config.Redis.client}
	catalog, registry := withRegistry(config.Catalog, config.Lakes, s)
	scheduler := &Scheduler{
		config: config, catalog: catalog, registry: registry, policy: config.Policy.withDefaults(), log: cmp.Or(config.Log, zap.NewNop()),
		store: s, predicates: &predicates{store: s}, metrics: newMetrics(s), onQueued: func() {}, duties: duties{underWay: map[string]bool{}},
		inspector: asynq.NewInspectorFromRedisClient(s.client),
	}
	if registry != nil {
		registry.finished = scheduler.afterPurge
	}
	return scheduler
}

// Run moves tasks on until the context ends. Whatever it leaves half done, the next scheduler takes up.
func (s *Scheduler) Run(ctx context.Context) error {
	subscription := s.store.client.Subscribe(ctx, signalChannel)
	if _, err := subscription.Receive(ctx); err != nil && ctx.Err() == nil {
		return errors.Join(fmt.Errorf("subscribe to Redis: %w", err), subscription.Close())
	}
	defer s.registry.closeAllBut(nil)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.signals.relay(ctx, subscription) })
	wake, stop := s.signals.listen(dispatchTopic)
	defer stop()
	for ctx.Err() == nil {
		if err := errors.Join(s.dispatch(ctx, &running), s.dispatchLakes(ctx, &running)); err != nil && ctx.Err() == nil {
			s.log.Error("cannot read the tasks", zap.Error(err))
		}
		s.predicates.forgetUnused()
		_ = pause(ctx, wake, s.policy.tick()) // The loop's condition sees its error.
	}
	return nil
}

// dispatch starts each duty that the active tasks call for.
func (s *Scheduler) dispatch(ctx context.Context, running *sync.WaitGroup) error {
	active, err := s.store.members(ctx, activeKey)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, r := range active {
		switch {
		case r.over() && !now.Before(r.Filing.RetryAt):
			s.start(ctx, running, taskTopic(r.ID), func(ctx context.Context) error { return s.conclude(ctx, r.ID) })
		case r.Standing != nil && !r.Cancelled && !now.Before(r.Standing.Next):
			s.start(ctx, running, taskTopic(r.ID), func(ctx context.Context) error { return s.fire(ctx, r.ID) })
		}
		for _, l := range r.Legs {
			if l.Batch != "" || r.runs(l.Table) {
				s.start(ctx, running, tableTopic(l.Table), func(ctx context.Context) error { return s.drive(ctx, l.Table) })
			}
		}
	}
	return nil
}

// start runs a duty under its lease, unless that is under way. One that fails is started again by a later dispatch.
func (s *Scheduler) start(ctx context.Context, running *sync.WaitGroup, name string, duty func(context.Context) error) {
	if !s.duties.begin(name) {
		return
	}
	running.Go(func() {
		if err := s.store.withLease(ctx, name, s.policy.Lease, duty); err != nil && ctx.Err() == nil {
			s.log.Error("duty interrupted", zap.String("duty", name), zap.Error(err))
			_ = pause(ctx, nil, s.policy.RetryDelay) // Nothing follows that its error could stop.
		}
		if s.duties.end(name) {
			s.signals.raise(dispatchTopic)
		}
	})
}

// duties are those that this process is trying for or working on, each with whether it was called for again meanwhile.
type duties struct {
	mu       sync.Mutex
	underWay map[string]bool
}

func (d *duties) begin(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, again := d.underWay[name]
	d.underWay[name] = again
	return !again
}

func (d *duties) end(name string) (calledAgain bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(d.underWay, name)
	return d.underWay[name]
}

func (s *Scheduler) open(ctx context.Context, name string) (table.Table, table.Description, error) {
	target, err := s.catalog.Open(ctx, name)
	if err != nil {
		return nil, table.Description{}, err
	}
	description, err := target.Describe(ctx)
	return target, description, err
}

// Tables names the tables that can be purged.
func (s *Scheduler) Tables(ctx context.Context) ([]string, error) { return s.catalog.Tables(ctx) }

// Resolve gives the canonical names for a table's name as a user typed it.
func (s *Scheduler) Resolve(ctx context.Context, name string) ([]string, error) {
	return s.catalog.Resolve(ctx, name)
}

// Describe reports the table with this canonical name.
func (s *Scheduler) Describe(ctx context.Context, name string) (table.Description, error) {
	_, description, err := s.open(ctx, name)
	return description, err
}

// Minions gives the live minions by id.
func (s *Scheduler) Minions(ctx context.Context) (map[string]MinionInfo, error) {
	return s.store.minions(ctx)
}
