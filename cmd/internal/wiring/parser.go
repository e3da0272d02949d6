// Package wiring holds the flags that the three programs share, and turns them into catalogs, stores and logs.
package wiring

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
)

// The exit statuses.
const (
	ExitDone    = 0
	ExitFailed  = 1
	ExitRefused = 2
)

// version is set by a release's build, with -ldflags -X.
var version string

// Version names this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return cmp.Or(version, "unknown")
}

// NewParser makes a parser in which every flag also has a SEGPURGE_* variable.
func NewParser(grammar any, name, description string) *kong.Kong {
	return kong.Must(grammar, kong.Name(name), kong.Description(description), kong.DefaultEnvars("SEGPURGE"),
		kong.Vars{"version": name + " " + Version()}, kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true, WrapUpperBound: 120}))
}

// placeFlags say where the tables are.
var placeFlags = []string{"store", "controller", "iceberg", "delta", "scheduler"}

// Parse reads the arguments. A place on the command line replaces all those in the environment, so that a variable
// that the user has forgotten adds no table to a request.
func Parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	parsed, err := parser.Parse(args)
	if err != nil {
		return nil, err
	}
	var typed []*kong.Flag
	for _, step := range parsed.Path {
		if step.Flag != nil && slices.Contains(placeFlags, step.Flag.Name) {
			typed = append(typed, step.Flag)
		}
	}
	for _, flag := range parsed.Flags() {
		if len(typed) > 0 && slices.Contains(placeFlags, flag.Name) && !slices.Contains(typed, flag) {
			flag.Target.SetZero()
		}
	}
	return parsed, nil
}

// UntilSignalled ends at the first Ctrl-C or SIGTERM. A second one ends the process.
func UntilSignalled() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
