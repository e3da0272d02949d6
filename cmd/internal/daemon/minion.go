package daemon

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/tasks"
)

type minion struct {
	common

	HealthListen string `placeholder:"ADDR" help:"Answer /healthz on this address. Without it, the minion listens nowhere."`
}

func (m *minion) serve(ctx context.Context, log *zap.Logger) error {
	linked, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer linked.Close()
	config := m.Minion()
	config.Redis, config.Catalog, config.Log = linked.redis, linked.catalog, log
	config.ShutdownTimeout = max(m.ShutdownTimeout, time.Nanosecond) // To tasks, 0 means the default.
	worker := tasks.NewMinion(config)
	if m.HealthListen == "" {
		return linked.run(ctx, log, worker.Run)
	}

	// The listener outlives the signal, so that a probe does not have the minion killed while it drains.
	answering, drained := context.WithCancel(context.WithoutCancel(ctx))
	work := func(ctx context.Context) error {
		defer drained()
		return worker.Run(ctx)
	}
	answer := func(context.Context) error {
		return serveHTTP(answering, log, api.MinionServer(linked.redis, log), m.HealthListen, time.Second)
	}
	return linked.run(ctx, log, work, answer)
}
