// Command segpurge deletes the rows that match a SQL condition from Pinot, Iceberg and Delta tables.
package main

import (
	"os"

	"github.com/segpurge/segpurge/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
