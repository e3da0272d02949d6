// Command scheduler serves the REST API, and plans, batches and checks purges for a fleet of minions.
package main

import (
	"os"

	"github.com/segpurge/segpurge/cmd/internal/daemon"
)

func main() { os.Exit(daemon.Scheduler.Main(os.Args[1:])) }
