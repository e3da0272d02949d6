package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/dv"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// fileCommand is a command that only reads a file. It has nothing to wind down, so Ctrl-C simply ends it.
type fileCommand interface{ readsOnly() }

// FileFlags are what the commands on one file share.
type FileFlags struct {
	wiring.Storage `group:"S3"`
}

func (FileFlags) readsOnly() {}

func (f FileFlags) openSegment(ctx context.Context, location string) (*segment.Segment, error) {
	store, key, err := segstore.OpenParent(ctx, location, f.Options())
	if err != nil {
		return nil, badFile(err)
	}
	body, _, err := store.Get(ctx, key)
	if err != nil {
		return nil, badFile(err)
	}
	defer body.Close()
	opened, err := segment.Open(body, location)
	return opened, badFile(err)
}

// badFile makes a refusal of an error that lies in the file or in its name.
func badFile(err error) error {
	switch {
	case errors.Is(err, segstore.ErrNotFound) || errors.Is(err, segstore.ErrInvalidKey):
		return &table.Refusal{Rule: "no-such-file", Err: err}
	case errors.Is(err, segment.ErrCorrupt) || errors.Is(err, segment.ErrUnsupported):
		return &table.Refusal{Rule: "unreadable-segment", Err: err}
	case errors.Is(err, puffin.ErrCorrupt) || errors.Is(err, dv.ErrCorrupt):
		return &table.Refusal{Rule: "unreadable-puffin", Err: err}
	}
	return err
}

// lines prints JSON lines as they come. For --json it makes one array of them, once they have all come.
func (c *console) lines(write func(io.Writer) error) error {
	if !c.json {
		return write(c.stdout)
	}
	var all bytes.Buffer
	if err := write(&all); err != nil {
		return err
	}
	items := []json.RawMessage{}
	for line := range bytes.Lines(all.Bytes()) {
		items = append(items, line)
	}
	return c.answer(items, "")
}

type inspectCommand struct {
	Segment  string `arg:"" optional:"" predictor:"path" help:"A segment's archive: a path or an s3:// URL."`
	Delta    string `env:"-" placeholder:"LOCATION" predictor:"path" help:"A Delta table to show instead."`
	Snapshot string `placeholder:"VERSION" help:"That table's version. The default is the newest."`
	FileFlags
}

func (c *inspectCommand) Run(ctx context.Context, out *console) error {
	switch {
	case (c.Segment == "") == (c.Delta == ""):
		return usage("name one segment, or give --delta")
	case c.Delta != "":
		return c.inspectDelta(ctx, out, c.Delta)
	case c.isDelta(ctx):
		return c.inspectDelta(ctx, out, c.Segment)
	}
	opened, err := c.openSegment(ctx, c.Segment)
	if err != nil {
		return err
	}
	defer opened.Close()
	description, err := opened.Describe()
	if err != nil {
		return badFile(err)
	}
	return out.answer(description, report.Segment(description))
}

func (c *inspectCommand) isDelta(ctx context.Context) bool {
	if store, err := segstore.Open(ctx, c.Segment, c.Options()); err == nil {
		for _, err := range store.Children(ctx, "_delta_log") {
			return err == nil
		}
	}
	return false
}

func (c *inspectCommand) inspectDelta(ctx context.Context, out *console, location string) error {
	catalog, err := delta.Open(ctx, location, delta.Options{Storage: c.Options()})
	if err != nil {
		return badFile(err)
	}
	inspection, err := catalog.Inspect(ctx, c.Snapshot)
	if err != nil {
		return err
	}
	return out.answer(inspection, report.Delta(inspection))
}

type dumpCommand struct {
	Segment string `arg:"" predictor:"path" help:"A segment's archive: a path or an s3:// URL."`
	FileFlags
}

func (c *dumpCommand) Run(ctx context.Context, out *console) error {
	opened, err := c.openSegment(ctx, c.Segment)
	if err != nil {
		return err
	}
	defer opened.Close()
	return badFile(out.lines(opened.Dump))
}

type puffinCommand struct {
	File      string `arg:"" predictor:"path" help:"A Puffin file: a path or an s3:// URL."`
	PathsOnly bool   `help:"Print only each vector's data file. It reads no payload, so it checks none."`
	Metadata  bool   `help:"Print each blob's footer entry, whatever its type."`
	FileFlags
}

func (c *puffinCommand) Run(ctx context.Context, out *console) error {
	mode := puffin.Vectors
	switch {
	case c.PathsOnly && c.Metadata:
		return usage("--paths-only and --metadata do not go together")
	case c.PathsOnly:
		mode = puffin.PathsOnly
	case c.Metadata:
		mode = puffin.Metadata
	}
	store, key, err := segstore.OpenParent(ctx, c.File, c.Options())
	if err != nil {
		return badFile(err)
	}
	file, err := store.Open(ctx, key)
	if err != nil {
		return badFile(err)
	}
	defer file.Close()
	return badFile(out.lines(func(w io.Writer) error { return puffin.Print(w, file, file.Object().Size, mode) }))
}
