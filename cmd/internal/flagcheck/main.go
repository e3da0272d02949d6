//go:build integration

// Flagcheck gives a command line and the environment to one of the programs' parsers, and runs nothing. It is how the
// tests of the manual and the Helm chart, which may not import cmd/internal, reach those parsers.
//
//	flagcheck minion --workers 4
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/segpurge/segpurge/cmd/internal/cli"
	"github.com/segpurge/segpurge/cmd/internal/daemon"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
)

func main() {
	if err := check(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(wiring.ExitRefused)
	}
}

func check(command []string) error {
	parsers := map[string]*kong.Kong{"segpurge": cli.Parser(), "scheduler": daemon.Scheduler.Parser(), "minion": daemon.Minion.Parser()}
	if len(command) == 0 || parsers[command[0]] == nil {
		return fmt.Errorf("%q does not start with one of the programs", command)
	}
	read := map[string]bool{}
	for _, parser := range parsers {
		addVariables(read, parser.Model.Node)
	}
	// A parser passes over a mistyped variable.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SEGPURGE_") && !read[name] {
			return fmt.Errorf("no program reads %s", name)
		}
	}
	_, err := wiring.Parse(parsers[command[0]], command[1:])
	return err
}

func addVariables(read map[string]bool, command *kong.Node) {
	for _, flag := range command.Flags {
		for _, name := range flag.Envs {
			read[name] = true
		}
	}
	for _, child := range command.Children {
		addVariables(read, child)
	}
}
