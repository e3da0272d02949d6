// Package cli is the segpurge command. Results go to stdout, and all else to stderr.
package cli

import (
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/segpurge/segpurge/cmd/internal/wiring"
)

const description = "Deletes the rows that match a SQL condition from Pinot, Iceberg and Delta tables. " +
	"Exit status: 0 done and verified, 1 failed or incomplete, 2 refused before anything changed."

type commands struct {
	JSON    bool             `name:"json" help:"Print one JSON document on stdout and nothing else."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Demo  demoCommand  `cmd:"" help:"Make a sample table in a temporary folder, then plan, purge and verify it."`
	Plan  planCommand  `cmd:"" help:"Show what a purge would delete and cost, and change nothing."`
	Run   runCommand   `cmd:"" help:"Show the plan, ask, purge, verify, and print the receipt."`
	Count countCommand `cmd:"" help:"Print the number of matching rows. It needs no index."`
	Drop  dropCommand  `cmd:"" help:"Drop an Iceberg or Delta table, and with --purge delete its files."`

	Status  statusCommand  `cmd:"" help:"Show one of a scheduler's tasks, or list them all."`
	Cancel  cancelCommand  `cmd:"" help:"Cancel a scheduler's task for good."`
	Resume  resumeCommand  `cmd:"" help:"Take up a scheduler's failed task where it stopped."`
	Receipt receiptCommand `cmd:"" help:"Print a receipt, or check it against the request that you hold."`

	Inspect inspectCommand `cmd:"" help:"Show a segment's columns, encodings, indexes and CRC, or a Delta table's protocol."`
	Dump    dumpCommand    `cmd:"" help:"Print a segment's rows as JSON lines, in doc order."`
	Puffin  puffinCommand  `cmd:"" help:"Print one JSON line for each deletion vector in a Puffin file."`

	Completion completionCommand `cmd:"" help:"Print the lines that turn on completion in a shell."`
}

// Parser gives the commands and their flags.
func Parser() *kong.Kong { return wiring.NewParser(&commands{}, "segpurge", description) }

// Main runs a command, and returns its exit status.
func Main(args []string) int {
	var chosen commands
	parser := wiring.NewParser(&chosen, "segpurge", description)
	if os.Getenv("COMP_LINE") != "" {
		kongplete.Complete(parser, kongplete.WithPredictor("path", complete.PredictFiles("*")))
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	out := &console{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	parsed, err := wiring.Parse(parser, args)
	if err != nil {
		out.json, _ = strconv.ParseBool(os.Getenv("SEGPURGE_JSON")) // Anything else means no.
		out.json = out.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		return out.exit(usage("%w; --help lists the commands and flags", err))
	}
	out.json = chosen.JSON

	ctx := context.Background()
	if _, unstoppable := parsed.Selected().Target.Addr().Interface().(fileCommand); !unstoppable {
		var stop context.CancelFunc
		ctx, stop = wiring.UntilSignalled()
		defer stop()
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	return out.exit(parsed.Run(out))
}
