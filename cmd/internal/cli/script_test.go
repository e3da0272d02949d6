package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/cli"
	"github.com/segpurge/segpurge/cmd/internal/daemon"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/tasks"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"segpurge":  func() { os.Exit(cli.Main(os.Args[1:])) },
		"scheduler": func() { os.Exit(daemon.Scheduler.Main(os.Args[1:])) },
		"minion":    func() { os.Exit(daemon.Minion.Main(os.Args[1:])) },
	})
}

// TestScripts runs testdata/*.txtar. $FIXTURES is the project's own fixtures, and $SHARED those of other projects.
func TestScripts(t *testing.T) {
	root := fixture.Root(t)
	shared := filepath.Join(root, "..", "shared", "fixtures")
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("FIXTURES", filepath.Join(root, "testdata", "pinot"))
			env.Setenv("SHARED", shared)
			return nil
		},
		Condition: func(condition string) (bool, error) {
			if condition != "shared" {
				return false, fmt.Errorf("unknown condition %s", condition)
			}
			_, err := os.Stat(shared)
			return err == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "json": checkJSON, "copydir": copyDir, "table": copyTable, "serve": serve,
			"cluster": startCluster(t), "iceberg": makeIceberg(t),
		},
	})
}

// exits STATUS PROGRAM ARGS... runs a program that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// json PATH=VALUE... checks that stdout is one JSON document, with these values as JSON spells them.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	document := ts.ReadFile("stdout")
	if !json.Valid([]byte(document)) {
		ts.Fatalf("stdout is not one JSON document")
	}
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		if got := gjson.Get(document, path).Raw; got != want {
			ts.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
}

// copydir FROM TO
func copyDir(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// table NAME copies a Pinot fixture into the folders store and tables.
func copyTable(ts *testscript.TestScript, _ bool, args []string) {
	for _, folder := range []string{"store", "tables"} {
		copyDir(ts, false, []string{filepath.Join(ts.Getenv("FIXTURES"), folder, args[0]), filepath.Join(folder, args[0])})
	}
}

// serve TOKEN starts a scheduler on the folders store and tables, at $URL.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	places := wiring.Places{Store: ts.MkAbs("store"), Tables: ts.MkAbs("tables"), CacheDir: ts.MkAbs("cache")}
	catalog, err := places.Open(context.Background(), 0, 0)
	ts.Check(err)
	embedded, err := tasks.Embed(context.Background(), tasks.SchedulerConfig{Catalog: catalog}, tasks.MinionConfig{})
	ts.Check(err)
	routes := api.New(api.Config{Scheduler: embedded.Scheduler, Redis: embedded.Redis, Tokens: api.Tokens{Full: args[0]}})
	server := httptest.NewServer(routes)
	ts.Defer(func() {
		server.Close()
		ts.Check(errors.Join(routes.Close(), embedded.Close(), catalog.Close()))
	})
	ts.Setenv("URL", server.URL)
}

// cluster starts a fake Pinot at $URL, whose table $TABLE has 5 rows with name = 'bob'.
func startCluster(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		fake := clustertest.Start(t)
		ts.Setenv("URL", fake.ControllerURL)
		ts.Setenv("TABLE", clustertest.NewAdmin(t, fake.ControllerURL).CreateEvents("some", "all").Raw)
	}
}

// iceberg makes a table with the ids 1 to 4 at $FOLDER, in the warehouse $WAREHOUSE.
func makeIceberg(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		made := icebergtest.New(t, icebergtest.Spec{Version: "3"})
		made.Append(`[{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}]`)
		ts.Setenv("FOLDER", made.Dir)
		ts.Setenv("WAREHOUSE", made.Warehouse)
	}
}
