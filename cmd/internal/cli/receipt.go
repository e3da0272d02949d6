package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/tasks/receipt"
)

type receiptCommand struct {
	Task    string `arg:"" predictor:"path" help:"A task's name, or a receipt's JSON file. With --where, --keys or --config, the receipt is checked against that request."`
	HTML    bool   `name:"html" help:"Print the receipt as a page to file."`
	Verbose bool   `help:"List every change."`
	Rows
	Remote
	wiring.Receipts `group:"Receipts"`
	wiring.Storage  `group:"S3"`
}

func (c *receiptCommand) Run(ctx context.Context, out *console) error {
	if c.HTML && (out.json || c.ways() > 0) {
		return usage("--html goes neither with --json nor with a request to check")
	}
	scheduler, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer scheduler.Close()
	filed, err := c.find(ctx, scheduler, out)
	switch {
	case err != nil:
		return err
	case c.ways() > 0:
		return c.check(ctx, scheduler, out, filed)
	case c.HTML:
		return filed.WriteHTML(out.stdout)
	}
	return out.answer(filed, report.Receipt(filed, c.Verbose))
}

func (c *receiptCommand) open(ctx context.Context) (backend, error) {
	if c.Scheduler != "" {
		return c.dial()
	}
	if c.ways() == 0 {
		c.ReceiptKey = rand.Text() // Only a check needs the user's key, and printing should not make one.
	}
	nowhere := Target{Places: wiring.Places{Storage: c.Storage}, LogLevel: "off"}
	return nowhere.embed(ctx, &c.Receipts)
}

func (c *receiptCommand) find(ctx context.Context, scheduler backend, out *console) (*receipt.Receipt, error) {
	info, err := os.Stat(c.Task)
	if isFile := err == nil && !info.IsDir(); !isFile && c.Task != "-" && !strings.Contains(c.Task, "/") {
		return scheduler.Receipt(ctx, c.Task)
	}
	var document json.RawMessage
	if err := readJSON(c.Task, out, &document); err != nil {
		return nil, err
	}
	filed, err := receipt.Parse(document)
	return filed, wiring.AsRefusal("receipt", err)
}

func (c *receiptCommand) check(ctx context.Context, scheduler backend, out *console, filed *receipt.Receipt) error {
	d, err := c.draft(ctx, out, c.Options(), c.Scheduler != "")
	if err != nil {
		return err
	}
	matches, err := scheduler.CheckReceipt(ctx, filed, d.Configs)
	if err != nil {
		return err
	}
	if !matches {
		return errors.Join(out.answer(api.CheckReply{}, ""), fmt.Errorf("the receipt of %s is not for this request, spelt as it is here", filed.Task))
	}
	return out.answer(api.CheckReply{Matches: true}, "The receipt is for this request.\n"+report.Receipt(filed, c.Verbose))
}
