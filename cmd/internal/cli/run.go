package cli

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"

	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

type runCommand struct {
	Query
	Manner
	Yes     bool    `short:"y" help:"Delete without asking."`
	Verbose bool    `help:"Name every segment, in the plan and in the receipt."`
	Detach  bool    `help:"With --scheduler, return once the task is accepted. Exit status 0 then says only that."`
	Hold    *string `group:"How" placeholder:"DURATION" help:"Wait this long before starting, so that the purge can still be cancelled."`

	TaskName        string `group:"Receipts" placeholder:"NAME" help:"A name for the task, such as a ticket's number. A name that was used before starts nothing."`
	RequestedBy     string `group:"Receipts" placeholder:"NAME" help:"Who asks, for the receipt. The default is this user and host."`
	wiring.Receipts `group:"Receipts"`
}

func (c *runCommand) Run(ctx context.Context, out *console) error {
	if c.Detach && c.Scheduler == "" {
		return usage("--detach needs --scheduler: any other task ends with this command")
	}
	scheduler, d, err := c.begin(ctx, out, &c.Receipts)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	c.applyTo(d)
	d.set(taskconfig.Hold, c.Hold)
	d.name(&d.Name, "--task-name", c.TaskName)
	d.name(&d.RequestedBy, "--requested-by", c.RequestedBy)
	d.RequestedBy = cmp.Or(d.RequestedBy, whoAmI())
	if _, standing := d.Configs[taskconfig.Schedule]; standing && !c.Detach {
		return usage("a request with a %s never ends, so it needs --scheduler and --detach", taskconfig.Schedule)
	}
	if d.err != nil {
		return d.err
	}
	p := &purge{scheduler: scheduler, out: out, confirmed: c.Yes, verbose: c.Verbose, detach: c.Detach}
	return p.run(ctx, d.Request)
}

func whoAmI() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // The user's name says enough without it.
	return name + "@" + host
}
