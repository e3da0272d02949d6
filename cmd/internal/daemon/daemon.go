// Package daemon is the scheduler and the minion as programs: their flags, their start and their drain.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/cmd/internal/catalogs"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// connectTimeout bounds the first talk with Redis.
const connectTimeout = 15 * time.Second

// Program is one of the two services.
type Program struct {
	name, description string
	grammar           func() service
}

// The services.
var (
	Scheduler = Program{"scheduler", "Serves segpurge's REST API, and plans, batches and checks purges for the minions.", func() service { return &scheduler{} }}
	Minion    = Program{"minion", "Takes segpurge's subtasks from the queue, and rewrites their segments and files.", func() service { return &minion{} }}
)

type service interface {
	shared() *common
	// serve returns once the context has ended and the work has drained.
	serve(ctx context.Context, log *zap.Logger) error
}

// common are the flags of both services.
type common struct {
	Redis           string           `required:"" placeholder:"URL" help:"redis://[user:password@]host:port/db, or rediss:// for TLS. With ?master_name=NAME the host is a Sentinel, and &addr=host:port adds more."`
	ShutdownTimeout time.Duration    `default:"1m" help:"How long running work may go on after SIGTERM."`
	LogLevel        string           `default:"info" enum:"debug,info,warn,error" help:"One of debug, info, warn and error."`
	LogFormat       string           `default:"json" enum:"json,text" help:"json or text."`
	Version         kong.VersionFlag `env:"-" help:"Print the version."`

	wiring.Places
	LakeRoot         []string `group:"Lake tables" placeholder:"DIR|URL" help:"A folder or S3 prefix under which, or a REST catalog in which, lake tables may be registered. May be repeated."`
	wiring.Resources `group:"Resources"`
}

func (c *common) shared() *common { return c }

// Parser gives the program's flags.
func (p Program) Parser() *kong.Kong { return wiring.NewParser(p.grammar(), p.name, p.description) }

// Main runs the program until a signal, and returns its exit status.
func (p Program) Main(args []string) int {
	program := p.grammar()
	if _, err := wiring.Parse(wiring.NewParser(program, p.name, p.description), args); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.name, err)
		return wiring.ExitRefused
	}
	ctx, stop := wiring.UntilSignalled()
	defer stop()
	log := wiring.NewLog(program.shared().LogLevel, program.shared().LogFormat)
	err := program.serve(ctx, log)
	if _, refused := tasks.RuleOf(err); refused {
		log.Error(p.name+" refuses to start", zap.Error(err))
		return wiring.ExitRefused
	}
	if err != nil {
		log.Error(p.name+" failed", zap.Error(err))
		return wiring.ExitFailed
	}
	return wiring.ExitDone
}

// connections are what both services work on.
type connections struct {
	redis   *tasks.Redis
	catalog *catalogs.Catalog
}

func (c *common) connect(ctx context.Context) (*connections, error) {
	if !c.Any() && len(c.LakeRoot) == 0 {
		return nil, table.Refuse(wiring.RuleUsage, "say where the tables are, with --store, --controller, --iceberg, --delta or --lake-root")
	}
	c.LimitMemory()
	catalog, err := c.Open(ctx, int(c.Workers), 0)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, connectTimeout)
	defer stop()
	redis, err := tasks.ConnectRedis(ctx, c.Redis)
	if err != nil {
		return nil, errors.Join(err, catalog.Close())
	}
	return &connections{redis, catalog}, nil
}

func (c *connections) Close() error { return errors.Join(c.catalog.Close(), c.redis.Close()) }

// run sweeps up after crashed processes, beside the duties. It ends when they all have, and ends all if one fails.
func (c *connections) run(ctx context.Context, log *zap.Logger, duties ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := c.catalog.Sweep(ctx); err != nil && ctx.Err() == nil {
			log.Warn("cannot remove the leftovers of crashed processes", zap.Error(err))
		}
		return nil
	})
	for _, duty := range duties {
		group.Go(func() error { return duty(ctx) })
	}
	return group.Wait()
}

// serveHTTP answers until the context ends, and then gives the requests in flight the timeout to finish.
func serveHTTP(ctx context.Context, log *zap.Logger, server *http.Server, address string, timeout time.Duration) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	log.Info("listening", zap.Stringer("address", listener.Addr()), zap.String("version", wiring.Version()))
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, stop := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer stop()
	if server.Shutdown(draining) != nil {
		log.Warn("requests were cut off at the shutdown timeout")
	}
	return server.Close()
}
