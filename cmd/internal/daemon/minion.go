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

	HealthListen string `placeholder:"ADDR" help:"Answer /healthz and the readiness route on this address. Without it, the minion listens nowhere."`
	Token        string `placeholder:"SECRET" help:"A bearer token of the readiness route. Without one, that answers only on loopback."`
	ReadToken    string `placeholder:"SECRET" help:"A second token of the readiness route."`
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
	lakes := m.OpenLakes(linked.catalog, m.LakeRoot, log)
	lakes.CacheDir, config.Lakes = m.VectorCacheDir(), lakes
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
		readiness := api.Readiness(worker.Readiness, api.Tokens{Full: m.Token, Read: m.ReadToken})
		return serveHTTP(answering, log, api.MinionServer(linked.redis, log, readiness), m.HealthListen, time.Second)
	}
	return linked.run(ctx, log, work, answer)
}
