package wiring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	ruleReceipts = "receipts"
	// maxReceiptBytes bounds a receipt that is read back.
	maxReceiptBytes = 1 << 30
	// probeKey is written once to learn that receipts can be. No task's folder has such a name.
	probeKey = ".writable"
)

// Receipts are the flags that say how receipts are kept.
type Receipts struct {
	Receipts   string `placeholder:"DIR|URL" predictor:"path" help:"A folder or s3://bucket/prefix for receipts, outside every table. The default is ~/.local/share/segpurge/receipts."`
	ReceiptKey string `placeholder:"SECRET" help:"The key of the digest that ties a receipt to its request, of 16 bytes or more. The default is kept in the user's config folder, or for a scheduler in Redis."`
}

// Archive is a receipt.Files on a store.
type Archive struct{ store segstore.Store }

// OpenArchive refuses a location inside one of the places, where a receipt would pass for a segment or an orphan.
func (r Receipts) OpenArchive(ctx context.Context, places *Places) (*Archive, error) {
	location := r.Receipts
	if location == "" {
		data, err := userFolder("XDG_DATA_HOME", ".local/share")
		if err != nil {
			return nil, table.Refuse(ruleReceipts, "give --receipts, as there is no home folder: %w", err)
		}
		location = filepath.Join(data, "receipts")
	}
	store, err := segstore.Open(ctx, location, places.Options())
	if err != nil {
		return nil, table.Refuse(ruleReceipts, "--receipts: %w", err)
	}
	for _, place := range places.locations() {
		// A catalog's URL opens as no store, and holds no file.
		if tables, err := segstore.Open(ctx, place, places.Options()); err == nil && strings.HasPrefix(truePath(store), truePath(tables)) {
			return nil, table.Refuse(ruleReceipts, "receipts would go to %s, which is inside %s: give --receipts a place of their own",
				store.Location(""), tables.Location(""))
		}
	}
	return &Archive{store}, nil
}

// truePath gives a store's root with a closing slash, and with the links followed in as much of it as exists.
func truePath(store segstore.Reader) string {
	root := store.Location("")
	for existing := root; filepath.IsAbs(existing); existing = filepath.Dir(existing) {
		if target, err := filepath.EvalSymlinks(existing); err == nil {
			root = filepath.Join(target, strings.TrimPrefix(root, existing))
			break
		}
	}
	return strings.TrimSuffix(root, "/") + "/"
}

// Probe refuses an archive that cannot be written, so that no row goes without a receipt.
func (a *Archive) Probe(ctx context.Context) error {
	if _, err := a.store.Put(ctx, probeKey, strings.NewReader("")); err != nil {
		return table.Refuse(ruleReceipts, "receipts cannot be kept in %s, so give --receipts another place: %w", a.Location(""), err)
	}
	_ = a.store.Delete(ctx, probeKey) // A bucket for records may well forbid deletes.
	return nil
}

// Location gives the path or URL of a name.
func (a *Archive) Location(name string) string { return a.store.Location(name) }

// Write stores a whole file or nothing.
func (a *Archive) Write(ctx context.Context, name string, data []byte) error {
	_, err := a.store.Put(ctx, name, bytes.NewReader(data))
	return err
}

// Read returns a file.
func (a *Archive) Read(ctx context.Context, name string) ([]byte, error) {
	data, _, err := segstore.ReadAll(ctx, a.store, name, maxReceiptBytes)
	return data, err
}

// Names lists the files whose names start with the prefix.
func (a *Archive) Names(ctx context.Context, prefix string) (names []string, err error) {
	folder, _ := path.Split(prefix)
	for object, err := range a.store.List(ctx, strings.TrimSuffix(folder, "/")) {
		if errors.Is(err, segstore.ErrNotFound) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Location(""), err)
		}
		if strings.HasPrefix(object.Key, prefix) {
			names = append(names, object.Key)
		}
	}
	return names, nil
}
