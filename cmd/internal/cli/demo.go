package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/cmd/internal/sample"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

type demoCommand struct {
	Serve          bool   `help:"Open the console on the sample table, and serve it until Ctrl-C."`
	Listen         string `default:"127.0.0.1:0" help:"The loopback address for --serve. Port 0 is any free one."`
	SeedStore      string `placeholder:"DIR|URL" predictor:"path" help:"Only write the sample table's segments to this store, unless it has a table spans, and purge nothing."`
	SeedTables     string `placeholder:"DIR" predictor:"path" help:"Where --seed-store writes the table's config and schema."`
	wiring.Storage `group:"S3"`
}

func (c *demoCommand) Run(ctx context.Context, out *console) error {
	if c.SeedStore != "" || c.SeedTables != "" {
		return c.seed(ctx, out)
	}
	folder, err := os.MkdirTemp("", "segpurge-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	target := &Target{LogLevel: "off", Places: wiring.Places{
		Store: filepath.Join(folder, "store"), Tables: filepath.Join(folder, "tables"), CacheDir: filepath.Join(folder, "cache"),
	}}
	if _, err := writeSample(ctx, target.Store, target.Tables, segstore.Options{}); err != nil {
		return err
	}
	if c.Serve {
		return serveSample(ctx, out, target, filepath.Join(folder, "receipts"), c.Listen)
	}
	out.say("Made a sample Pinot table of %s in %s, in a temporary folder. A user has asked to be erased:\n\n",
		report.Count(sample.Rows, "span"), report.Count(sample.Segments, "segment"))
	out.say("  segpurge run --store store --tables tables --table %s --where \"%s\"\n\n", sample.Table, sample.Where)
	if err := purgeSample(ctx, out, target, filepath.Join(folder, "receipts")); err != nil {
		return err
	}
	return verifySample(ctx, out, target)
}

func (c *demoCommand) seed(ctx context.Context, out *console) error {
	if c.SeedStore == "" || c.SeedTables == "" || c.Serve {
		return usage("--seed-store and --seed-tables go together, and not with --serve")
	}
	written, err := writeSample(ctx, c.SeedStore, c.SeedTables, c.Options())
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Wrote the table %s. Try --where \"%s\"\n", sample.Table, sample.Where)
	if !written {
		text = "The store has a table " + sample.Table + " already, so nothing was written.\n"
	}
	return out.answer(map[string]any{"table": sample.Table, "written": written, "where": sample.Where}, text)
}

func writeSample(ctx context.Context, storeLocation, tablesDir string, options segstore.Options) (written bool, err error) {
	store, err := segstore.Open(ctx, storeLocation, options)
	if err != nil {
		return false, wiring.AsRefusal(wiring.RuleUsage, err)
	}
	tables, err := segstore.Open(ctx, tablesDir, options)
	if err != nil {
		return false, wiring.AsRefusal(wiring.RuleUsage, err)
	}
	return sample.Write(ctx, store, tables)
}

func sampleRequest(where string) tasks.Request {
	return tasks.Request{Table: sample.Table, Name: "demo", RequestedBy: whoAmI(), Configs: taskconfig.Configs{taskconfig.Predicate: where}}
}

// unfiled is a backend whose receipts go with the demo's folder.
type unfiled struct{ backend }

func (unfiled) Filed(string) string { return "" }

func purgeSample(ctx context.Context, out *console, target *Target, receipts string) error {
	scheduler, err := target.open(ctx, out, &wiring.Receipts{Receipts: receipts, ReceiptKey: rand.Text()})
	if err != nil {
		return err
	}
	defer scheduler.Close()
	return (&purge{scheduler: unfiled{scheduler}, out: out, confirmed: true}).run(ctx, sampleRequest(sample.Where))
}

// verifySample reads the files afresh, and holds them against what the sample was made of.
func verifySample(ctx context.Context, out *console, target *Target) error {
	scheduler, err := target.open(ctx, out, nil)
	if err != nil {
		return tooLate{err}
	}
	defer scheduler.Close()
	matching, matchErr := scheduler.Count(ctx, sampleRequest(sample.Where))
	kept, keptErr := scheduler.Count(ctx, sampleRequest("traceId IS NOT NULL"))
	if err := errors.Join(matchErr, keptErr); err != nil {
		return tooLate{err}
	}
	if matching != 0 || kept != sample.Rows-sample.MatchingRows {
		return fmt.Errorf("the purged table has %d rows, of which %d match, and should have %d", kept, matching, sample.Rows-sample.MatchingRows)
	}
	out.say("Read again from disk: no row matches, and the other %s are all there.", report.Count(kept, "row"))
	out.say("For a copy to try yourself: segpurge demo --seed-store store --seed-tables tables")
	return nil
}
