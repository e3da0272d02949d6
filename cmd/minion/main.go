// Command minion takes subtasks from the queue and rewrites their segments and files.
package main

import (
	"os"

	"github.com/segpurge/segpurge/cmd/internal/daemon"
)

func main() { os.Exit(daemon.Minion.Main(os.Args[1:])) }
