//go:build integration

// Bench measures segpurge against Pinot's own purge and against itself, and prints the ratios as a Markdown table.
//
//	go run -tags integration ./integration/bench [flags] [case ...]
//
// It runs every case unless some are named. A missed target is reported; only a wrong result or a failed command makes
// the exit status 1. It needs Linux, taskset, redis-server, and what pinot-judge needs.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/segpurge/segpurge/integration/bench/dataset"
	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/internal/fixture"
)

type benchCase struct {
	name, about string
	run         func(*bench) ([]result, error)
}

var cases = []benchCase{
	{"spans", "against Pinot and the floor; archive size; memory", spansWork.againstPinot},
	{"wide", "the same, on 62 dictionary columns", wideWork.againstPinot},
	{"spans-half", "half of the rows against a few", spansWork.halfAgainstFew},
	{"wide-half", "the same, on 62 dictionary columns", wideWork.halfAgainstFew},
	{"cores", "one large segment on every core against one core", cores},
	{"rows", "a segment of ten times the rows", tenTimesTheRows},
	{"segments", "ten times the segments, through a scheduler and a minion", tenTimesTheSegments},
	{"keys", "a file of a million keys against ten", millionKeys},
	{"requests", "ten waiting requests against one", tenRequests},
	{"time-bound", "a count that a time bound confines to one segment", timeBound},
	{"start-up", "the smallest jobs", startUp},
	{"dry-run", "plan and count on large segments", dryRun},
	{"rest", "a dry run and a purge through the REST API", throughREST},
	{"json", "predicates on JSON", jsonPredicates},
	{"star-tree", "a purge that rebuilds a star-tree and a JSON index", starTree},
	{"upsert", "marking and erasing keys", upsertKeys},
}

// bench is what the cases share.
type bench struct {
	scale           float64
	repeats, rounds int
	work            string // A temporary folder, with the programs in bin.
	pinot           *judge.Judge
	few             map[string]purge // By table: several cases compare against the purge of a few rows.
}

func main() {
	log.SetFlags(log.Ltime)
	if report := os.Getenv(launcherVariable); report != "" {
		os.Exit(launch(report, os.Args[1:]))
	}
	b := &bench{few: map[string]purge{}}
	flag.Float64Var(&b.scale, "scale", 1, "multiplies every number of rows, segments and keys; the targets hold for 1")
	flag.IntVar(&b.repeats, "repeats", 5, "runs of each segpurge command; the fastest counts")
	flag.IntVar(&b.rounds, "rounds", 2, "rounds of Pinot's purge after the one that warms the JVM; the fastest counts")
	chart := flag.String("chart", filepath.Join(os.TempDir(), "segpurge-bench.svg"), "where to write the chart")
	flag.Usage = usage
	flag.Parse()
	if err := b.run(flag.Args(), *chart); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprintf(out, "Usage: bench [flags] [case ...]\n\nSegments are cached in $%s, or else in the user's cache folder.\n\n", dataset.CacheVariable)
	flag.PrintDefaults()
	fmt.Fprintln(out, "\nCases:")
	for _, c := range cases {
		fmt.Fprintf(out, "  %-12s%s\n", c.name, c.about)
	}
}

func (b *bench) run(names []string, chart string) (err error) {
	if b.scale <= 0 || b.repeats < 1 || b.rounds < 1 {
		return errors.New("-scale, -repeats and -rounds must be above zero")
	}
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if b.work, err = os.MkdirTemp("", "segpurge-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work)
	if err := b.buildPrograms(); err != nil {
		return err
	}
	if b.pinot, err = judge.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.pinot.Close()) }()

	results, failures := b.runCases(chosen)
	if err := writeReport(os.Stdout, results, b.scale); err != nil {
		return errors.Join(failures, err)
	}
	log.Printf("chart: %s", chart)
	return errors.Join(failures, writeChart(chart, results))
}

// runCases goes on after a failure, so that one broken case does not cost the others' minutes.
func (b *bench) runCases(chosen []benchCase) (results []result, failures error) {
	for _, c := range chosen {
		start := time.Now()
		found, err := c.run(b)
		if err != nil {
			log.Printf("%s: failed", c.name)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
			continue
		}
		log.Printf("%s: done in %s", c.name, time.Since(start).Round(time.Second))
		for _, r := range found {
			r.Case = c.name
			results = append(results, r)
		}
	}
	return results, failures
}

func choose(names []string) ([]benchCase, error) {
	if len(names) == 0 {
		return cases, nil
	}
	var chosen []benchCase
	for _, name := range names {
		i := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no case is named %q: -help lists them", name)
		}
		chosen = append(chosen, cases[i])
	}
	return chosen, nil
}

func (b *bench) buildPrograms() error {
	root, err := fixture.FindRoot()
	if err != nil {
		return err
	}
	build := exec.Command("go", "build", "-o", b.program("")+string(filepath.Separator), "./cmd/segpurge", "./cmd/scheduler", "./cmd/minion")
	build.Dir, build.Stderr = root, os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build the programs: %w", err)
	}
	return nil
}

func (b *bench) program(name string) string { return filepath.Join(b.work, "bin", name) }

// scaled applies -scale to a size, keeping it large enough to mean something.
func (b *bench) scaled(size, floor int) int { return max(int(float64(size)*b.scale), floor) }
