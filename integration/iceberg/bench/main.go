//go:build integration

// Command bench times a sparse purge of an Iceberg table against PyIceberg, DuckDB and Iceberg Java, and exits with 1
// unless segpurge is twice as fast as the fastest of them. It needs Python 3, JDK 17 and Maven.
//
//	go run -tags integration ./integration/iceberg/bench
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/segpurge/segpurge/integration/internal/lakebench"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
)

// DuckDB loads an extension only if its makers have signed it, whoever packaged it.
var packages = []string{
	"pyiceberg[pyarrow]==0.12.0", "duckdb==1.5.5",
	"duckdb-extension-iceberg==1.5.5", "duckdb-extension-avro==1.5.5", "duckdb-extension-httpfs==1.5.5",
}

func main() {
	var data dataset
	flag.IntVar(&data.rows, "rows", 10_000_000, "rows in the table")
	flag.IntVar(&data.files, "files", 100, "data files in the table")
	flag.IntVar(&data.matches, "matches", 100, "rows to purge, spread evenly")
	flag.IntVar(&data.version, "format-version", 2, "2, which every engine can write, or 3")
	runs := flag.Int("runs", 3, "runs of each engine")
	segpurge := flag.String("segpurge", "", "a binary to time, instead of building one")
	flag.Parse()
	if data.files < 1 || data.matches < 1 || *runs < 1 || data.rows < max(data.files, data.matches) {
		log.Fatal("every number must be at least 1, and -rows at least -files and -matches")
	}
	if err := compare(data, *runs, *segpurge); err != nil {
		log.Fatal(err)
	}
}

func compare(data dataset, runs int, segpurge string) error {
	work, err := os.MkdirTemp("", "iceberg-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	data.warehouse = filepath.Join(work, "warehouse")
	race := lakebench.Race{
		Title: fmt.Sprintf("Iceberg v%d, %d of %d rows in %d files", data.version, data.matches, data.rows, data.files),
		Table: data.dir(), Pristine: filepath.Join(work, "pristine"), Runs: runs, Target: 2,
	}
	if err := data.create(); err != nil {
		return fmt.Errorf("make the table: %w", err)
	}
	if err := os.Rename(race.Table, race.Pristine); err != nil {
		return err
	}
	catalog, stop, err := icebergtest.ServeREST(data.warehouse)
	if err != nil {
		return err
	}
	defer stop()
	if segpurge == "" {
		if segpurge, err = lakebench.Segpurge(work); err != nil {
			return err
		}
	}
	if err := enter(&race, data, segpurge, catalog.URL); err != nil {
		return err
	}
	met, err := race.Run(os.Stdout)
	if err == nil && !met {
		return errors.New("the target was missed")
	}
	return err
}

// enter gives the race its contenders, and DuckDB as the reader that checks each one's result.
func enter(race *lakebench.Race, data dataset, segpurge, catalog string) error {
	root, rootErr := fixture.FindRoot()
	python, pythonErr := lakebench.Python(packages...)
	classpath, javaErr := judgeClasspath(root)
	if err := errors.Join(rootErr, pythonErr, javaErr); err != nil {
		return err
	}
	drivers := filepath.Join(root, "integration", "iceberg", "bench")
	engine := func(name string) []string {
		return []string{python, filepath.Join(drivers, "engines.py"), name, catalog, tableName, purged}
	}
	race.Contenders = []lakebench.Contender{
		{Name: "segpurge", Ours: true, Command: []string{segpurge, "run", "--iceberg", catalog, "--table", tableName, "--where", "user_id = '" + purged + "'", "--yes", "--json",
			"--receipts", filepath.Join(filepath.Dir(race.Pristine), "receipts"), "--receipt-key", "a key for the benchmark"}},
		{Name: "PyIceberg", Command: engine("pyiceberg")},
		{Name: "DuckDB", Command: engine("duckdb")},
		{Name: "Iceberg Java", Command: []string{"java", "-cp", classpath, filepath.Join(drivers, "Delete.java"), race.Table, purged}},
	}
	race.Verify = func() error {
		counts, err := exec.Command(python, engine("count")[1:]...).CombinedOutput()
		if want := fmt.Sprintf("[%[1]d, %[1]d, 0]\n", data.rows-data.matches); err != nil || string(counts) != want {
			return errors.Join(err, fmt.Errorf("the rows, distinct ids and matches left are %s, and not %s", counts, want))
		}
		return nil
	}
	return nil
}

// judgeClasspath has lake-judge fetch Iceberg Java, and asks its JVM where the libraries are.
func judgeClasspath(root string) (string, error) {
	judge := exec.Command(filepath.Join(root, "integration", "tools", "lake-judge", "lake-judge"), "batch")
	judge.Env = append(os.Environ(), "JDK_JAVA_OPTIONS=-XshowSettings:properties")
	settings, err := judge.CombinedOutput()
	found := regexp.MustCompile(`java\.class\.path = (.*)/classes\n`).FindSubmatch(settings)
	if err != nil || found == nil {
		return "", fmt.Errorf("lake-judge did not start: %w\n%s", err, settings)
	}
	return fmt.Sprintf("%[1]s/classes:%[1]s/lib/*", found[1]), nil
}
