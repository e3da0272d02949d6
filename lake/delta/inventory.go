package delta

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// Inventory lists every file that any part of the log names, and the log itself. It needs no snapshot, so it works on
// what a stopped drop has left.
func (c *Catalog) Inventory(ctx context.Context, name string, withFiles bool) (lake.Inventory, error) {
	if err := c.check(name); err != nil {
		return lake.Inventory{}, err
	}
	store := c.table.store
	listing, err := store.listLog(ctx)
	if err != nil {
		return lake.Inventory{}, err
	}
	current, ok := listing.commits[listing.head]
	if !ok {
		current = listing.checkpoints[0][0]
	}
	inventory := lake.Inventory{Location: store.Location(""), Metadata: store.Location(current.Key)}
	snap, err := c.table.replay(ctx, listing, -1)
	refusal, refused := errors.AsType[*table.Refusal](err)
	if err == nil {
		inventory.Identity, inventory.KeepData = snap.metadata.ID, snap.settings["gc.enabled"] == "false"
		refusal = snap.readOnly()
	} else if !refused {
		return inventory, err
	}
	// An unknown feature may give the table an owner, or files that we cannot see.
	if refusal != nil && refusal.Rule == ruleFeature {
		return inventory, refusal
	}
	if !withFiles {
		return inventory, nil
	}
	inventory.Files, err = c.table.allFiles(ctx, listing, current.Key)
	return inventory, err
}

func (t *Table) allFiles(ctx context.Context, listing *logListing, current string) ([]lake.File, error) {
	h, err := t.store.readHistory(ctx, listing, func(place) bool { return false })
	if err != nil {
		return nil, err
	}
	manifests, err := t.existingManifests(ctx)
	if err != nil {
		return nil, err
	}
	var files []lake.File
	add := func(kind lake.FileKind, p place) {
		files = append(files, lake.File{Location: t.store.absolute(p), Kind: kind})
		if p.inside() && t.store.scheme == "" {
			files = append(files, lake.File{Location: t.store.Location(shadow(string(p))), Kind: min(kind, lake.OldMetadata)})
		}
	}
	for p, past := range h.files {
		add(lake.DataFile, p)
		for _, vector := range past.vectors {
			add(lake.DeleteFile, vector)
		}
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(manifests)), slices.Collect(maps.Keys(h.sidecars))) {
		add(lake.Manifest, place(key))
	}
	for _, file := range listing.files {
		switch {
		case file.Key == current:
			add(lake.CurrentMetadata, place(file.Key))
		case file.kind != otherFile || file.Key == lastCheckpoint:
			add(lake.OldMetadata, place(file.Key))
		}
	}
	return files, nil
}

// RemovePointer does nothing: a Delta table here is only a folder.
func (c *Catalog) RemovePointer(context.Context, string, bool) error { return nil }

// Storage returns the table's store.
func (c *Catalog) Storage(_ context.Context, name, location string) (segstore.Store, error) {
	if err := c.check(name); err != nil {
		return nil, err
	}
	if own := c.table.store.Location(""); location != own {
		return nil, table.Refuse("foreign-storage", "the table lies at %s, not at %s", own, location)
	}
	return c.table.store.Store, nil
}
