package cli

import (
	"context"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/api/client"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// backend is a scheduler, in this process or behind a URL. The commands cannot tell which.
type backend interface {
	Count(ctx context.Context, request tasks.Request) (int64, error)
	// Plan is the dry run. It also returns the way to start what it planned.
	Plan(ctx context.Context, request tasks.Request, verbose bool) (*api.DryRunReply, submitter, error)
	Wait(ctx context.Context, name string, observe func(*tasks.Status)) (*tasks.Status, error)
	Status(ctx context.Context, name string) (*tasks.Status, error)
	Cancel(ctx context.Context, name string) (*tasks.Status, error)
	Resume(ctx context.Context, name string, maxRows int64) (*tasks.Status, error)
	Receipt(ctx context.Context, name string) (*receipt.Receipt, error)
	CheckReceipt(ctx context.Context, filed *receipt.Receipt, configs taskconfig.Configs) (bool, error)
	// OnlyTable names the table that a request without --table means, or refuses.
	OnlyTable(ctx context.Context) (string, error)
	// Filed says where a task's receipt can be had.
	Filed(name string) string
	Close() error
}

// submitter starts a planned request and returns the task's name. A maxRows above 0 is below the request's own bound.
type submitter func(ctx context.Context, maxRows int64) (name string, err error)

// Remote are the flags that name a running scheduler.
type Remote struct {
	Scheduler string `group:"Where the tables are" placeholder:"URL" help:"A running scheduler to hand the request to."`
	Token     string `group:"Where the tables are" placeholder:"SECRET" help:"That scheduler's bearer token."`
}

func (r *Remote) dial() (*remote, error) {
	if r.Scheduler == "" {
		return nil, usage("give --scheduler: any other task ends with its command, and leaves only a receipt")
	}
	scheduler, err := client.New(r.Scheduler, r.Token)
	return &remote{scheduler}, err
}

// Target are the flags that choose a table, and with it the backend.
type Target struct {
	Table       string   `group:"Which table" placeholder:"NAME" help:"The table. A lake table's own folder needs none."`
	SourceTable []string `group:"Which table" placeholder:"NAME" help:"A table that feeds it, to be purged too under the same receipt, such as delta:events. May be repeated."`

	Remote
	wiring.Places
	wiring.Resources `group:"Resources"`
	LogLevel         string `default:"off" enum:"off,debug,info,warn,error" help:"Log on stderr from this level: off, debug, info, warn or error."`
}

// open gives the backend. Only one that is given receipts can purge.
func (t *Target) open(ctx context.Context, out *console, receipts *wiring.Receipts) (backend, error) {
	switch {
	case t.Scheduler != "" && t.Any():
		return nil, usage("--scheduler knows where its tables are, so it does not go with --store, --controller, --iceberg or --delta")
	case t.Scheduler != "":
		return t.dial()
	case !t.Any():
		return nil, usage("say where the table is, with --store, --controller, --iceberg, --delta or --scheduler")
	}
	embedded, err := t.embed(ctx, receipts)
	if err == nil && receipts != nil {
		embedded.prepare(ctx, out)
	}
	return embedded, err
}

func needTable(ctx context.Context, tables func(context.Context) ([]string, error)) error {
	names, err := tables(ctx)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return usage("give --table, though no table was found there")
	}
	return usage("give --table: there is %s", table.Abridge(names, ", "))
}
