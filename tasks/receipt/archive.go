package receipt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNotFound means that no receipt is kept for the task.
var ErrNotFound = errors.New("receipt not found")

// Files is a folder or an S3 prefix. Names are relative to it, with slashes.
type Files interface {
	// Write stores a whole file or nothing.
	Write(ctx context.Context, name string, data []byte) error
	Read(ctx context.Context, name string) ([]byte, error)
	// Names lists the files whose names start with the prefix.
	Names(ctx context.Context, prefix string) ([]string, error)
}

// Save keeps a receipt as <task>/<finish time>-<id>.json, with its page beside it. A resumed task, or another task
// of the same name, adds a file and never replaces one.
func Save(ctx context.Context, files Files, r *Receipt) error {
	name := r.Task + "/" + r.FinishedAt.UTC().Format("20060102T150405.000Z") + "-" + r.ID
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return fmt.Errorf("render receipt: %w", err)
	}
	document, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return fmt.Errorf("encode receipt: %w", err)
	}
	if err := files.Write(ctx, name+".html", page.Bytes()); err != nil {
		return fmt.Errorf("store receipt: %w", err)
	}
	if err := files.Write(ctx, name+".json", append(document, '\n')); err != nil {
		return fmt.Errorf("store receipt: %w", err)
	}
	return nil
}

// Latest reads the newest receipt that is kept for a task.
func Latest(ctx context.Context, files Files, task string) (*Receipt, error) {
	names, err := files.Names(ctx, task+"/")
	if err != nil {
		return nil, fmt.Errorf("list receipts: %w", err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".json") })
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: %w", task, ErrNotFound)
	}
	data, err := files.Read(ctx, slices.Max(names))
	if err != nil {
		return nil, fmt.Errorf("read receipt: %w", err)
	}
	return Parse(data)
}
