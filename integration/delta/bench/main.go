//go:build integration

// Command bench times a sparse purge of a Delta table against the deltalake package's delete, with and without
// deletion vectors. It exits with status 1 if segpurge is not twice as fast in both.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/segpurge/segpurge/integration/delta/deltalake"
	"github.com/segpurge/segpurge/integration/internal/lakebench"
)

const (
	// purged lies in the middle of every file's user ids, so that no engine can prune a file.
	purged = "user-0500000"
	where  = "user_id = '" + purged + "'"
)

type bench struct {
	rows, files, matches, runs int
	dir, segpurge              string
}

func main() {
	var b bench
	flag.IntVar(&b.rows, "rows", 10_000_000, "rows in the table")
	flag.IntVar(&b.files, "files", 100, "data files")
	flag.IntVar(&b.matches, "matches", 100, "rows to purge, spread evenly")
	flag.IntVar(&b.runs, "runs", 3, "runs of each engine")
	flag.StringVar(&b.dir, "keep", "", "an empty folder to work in and leave behind; the default is a temporary one")
	flag.Parse()
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b bench) run() (err error) {
	if min(b.files, b.matches, b.runs) < 1 || b.rows < max(b.files, b.matches) {
		return errors.New("every count must be at least 1, and the rows at least as many as the files and the matches")
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "delta-bench"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if b.segpurge, err = lakebench.Segpurge(b.dir); err != nil {
		return err
	}
	vectors, err := b.race("vector", `{"delta.enableDeletionVectors": "true"}`)
	if err != nil {
		return err
	}
	rewrite, err := b.race("rewrite", "null")
	if err == nil && (!vectors || !rewrite) {
		return errors.New("the target was missed")
	}
	return err
}

func (b bench) race(path, settings string) (met bool, err error) {
	pristine, table := filepath.Join(b.dir, path), filepath.Join(b.dir, "events")
	log.Printf("writing the table of the %s path", path)
	err = deltalake.Run(new(any), "make_events", pristine, strconv.Itoa(b.rows), strconv.Itoa(b.files), strconv.Itoa(b.matches), purged, settings)
	if err != nil {
		return false, err
	}
	baseline, err := deltalake.Command("delete", table, where)
	if err != nil {
		return false, err
	}
	return lakebench.Race{
		Title: fmt.Sprintf("Delta, %s path: %d of %d rows in %d files", path, b.matches, b.rows, b.files),
		Table: table, Pristine: pristine, Runs: b.runs, Target: 2, Verify: func() error { return b.verify(table) },
		Contenders: []lakebench.Contender{
			{Name: "segpurge", Ours: true, Command: []string{
				b.segpurge, "run", "--delta", table, "--where", where, "--yes", "--json",
				"--receipts", filepath.Join(b.dir, "receipts"), "--receipt-key", "only-for-the-benchmark", "--cache-dir", filepath.Join(b.dir, "cache"),
			}},
			{Name: "deltalake", Command: baseline},
		},
	}.Run(os.Stdout)
}

// verify wants as many rows as should be left, and the sum of their ids.
func (b bench) verify(table string) error {
	type totals struct{ Rows, IDs int }
	want, step := totals{b.rows - b.matches, b.rows * (b.rows - 1) / 2}, b.rows/b.matches
	for match := range b.matches {
		want.IDs -= match*step + step/2
	}
	var got [][]totals
	if err := deltalake.Run(&got, "query", table, `SELECT count(id) AS "rows", sum(id) AS ids FROM t`); err != nil {
		return err
	}
	if got[0][0] != want {
		return fmt.Errorf("the table has %+v, and should have %+v", got[0][0], want)
	}
	return nil
}
