// Package drop drops Iceberg and Delta tables, and deletes the files that their metadata names.
//
// It deletes only what lies strictly under the table's location, and only the very versions of files that it planned
// to, so a table that has since taken the location loses nothing. It never wipes a folder.
package drop

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const maxExamples = 20

var kindNames = [...]string{
	lake.DataFile: "data", lake.DeleteFile: "deletes", lake.Manifest: "manifests", lake.ManifestList: "manifest lists",
	lake.Statistics: "statistics", lake.OldMetadata: "older metadata", lake.CurrentMetadata: "current metadata",
}

// Dropper is a table.Dropper. It is safe for concurrent use.
type Dropper struct {
	catalog lake.Droppable
	log     *zap.Logger
}

// New returns the Dropper of a catalog.
func New(catalog lake.Droppable, log *zap.Logger) *Dropper {
	return &Dropper{catalog: catalog, log: log}
}

// PlanDrop lists what a drop would delete and leave. It changes nothing.
func (d *Dropper) PlanDrop(ctx context.Context, name string, purge bool) (table.DropPlan, error) {
	inventory, err := d.catalog.Inventory(ctx, name, purge)
	if err != nil {
		return table.DropPlan{}, err
	}
	if !inventory.HasPointer && !purge {
		return table.DropPlan{}, table.Refuse("drop-needs-purge",
			"table %s is only a folder, with no catalog pointer to remove: it can be dropped only with purge", name)
	}
	if inventory.CatalogDeletes && (!purge || inventory.KeepData || inventory.Foreign) {
		return table.DropPlan{}, table.Refuse("drop-deletes-files",
			"this catalog deletes the whole folder of table %s with its pointer, though this drop must keep files", name)
	}
	p := planner{DropPlan: table.DropPlan{
		Format: table.DropPlanFormat, Table: name, Purge: purge && !inventory.View, View: inventory.View,
		HasPointer: inventory.HasPointer, Location: inventory.Location, MetadataLocation: inventory.Metadata, Identity: inventory.Identity,
	}}
	if !p.Purge {
		return p.DropPlan, nil
	}
	files := inOrder(inventory.Files)
	if inventory.Foreign {
		for _, file := range files {
			p.skip(table.DropForeign, file)
		}
		return p.DropPlan, nil
	}
	store, err := d.catalog.Storage(ctx, name, inventory.Location)
	if err != nil {
		return table.DropPlan{}, err
	}
	if err := p.add(ctx, store, files, inventory.KeepData); err != nil {
		return table.DropPlan{}, err
	}
	return p.DropPlan, nil
}

// inOrder sorts by kind. A file that is named as several kinds goes with the last.
func inOrder(files []lake.File) []lake.File {
	kinds := map[string]lake.FileKind{}
	for _, file := range files {
		kinds[file.Location] = max(kinds[file.Location], file.Kind)
	}
	var unique []lake.File
	for _, file := range files {
		if kinds[file.Location] == file.Kind {
			unique = append(unique, file)
			delete(kinds, file.Location)
		}
	}
	slices.SortStableFunc(unique, func(a, b lake.File) int { return int(a.Kind) - int(b.Kind) })
	return unique
}

type planner struct{ table.DropPlan }

func (p *planner) add(ctx context.Context, store segstore.Reader, files []lake.File, keepData bool) error {
	stored := map[string]segstore.Object{}
	for object, err := range store.List(ctx, "") {
		if err != nil {
			return fmt.Errorf("list the table's files: %w", err)
		}
		stored[object.Key] = object
	}
	for _, file := range files {
		key, err := segstore.Key(store, file.Location)
		object, exists := stored[key]
		switch {
		case err != nil:
			p.skip(table.DropOutside, file)
		case isLinked(stored, key):
			p.skip(table.DropSymlinks, file)
		case !exists:
		case keepData && file.Kind <= lake.DeleteFile:
			p.skip(table.DropGCOff, file)
		default:
			p.delete(file.Kind, object)
		}
	}
	return nil
}

func isLinked(stored map[string]segstore.Object, key string) bool {
	for ; key != "."; key = path.Dir(key) {
		if stored[key].Link {
			return true
		}
	}
	return false
}

func (p *planner) delete(kind lake.FileKind, object segstore.Object) {
	if len(p.Steps) == 0 || p.Steps[len(p.Steps)-1].Kind != kindNames[kind] || kind == lake.CurrentMetadata {
		p.Steps = append(p.Steps, table.DropStep{Kind: kindNames[kind]})
	}
	step := &p.Steps[len(p.Steps)-1]
	step.Files = append(step.Files, table.DropFile{Key: object.Key, Bytes: object.Size, Version: object.Version})
	p.Files, p.Bytes = p.Files+1, p.Bytes+object.Size
}

func (p *planner) skip(reason string, file lake.File) {
	at := slices.IndexFunc(p.Skipped, func(s table.DropSkip) bool { return s.Reason == reason })
	if at < 0 {
		at, p.Skipped = len(p.Skipped), append(p.Skipped, table.DropSkip{Reason: reason})
	}
	skipped := &p.Skipped[at]
	if skipped.Files++; skipped.Files <= maxExamples {
		skipped.Examples = append(skipped.Examples, path.Base(file.Location))
	}
}

func checkFormat(plan table.DropPlan) error {
	if plan.Format != table.DropPlanFormat {
		return table.Refuse("unknown-plan", "the drop plan has format %d, and only %d is known", plan.Format, table.DropPlanFormat)
	}
	return nil
}

// RemovePointer takes the planned table out of its catalog.
func (d *Dropper) RemovePointer(ctx context.Context, plan table.DropPlan) error {
	if err := checkFormat(plan); err != nil {
		return err
	}
	now, err := d.catalog.Inventory(ctx, plan.Table, false)
	switch {
	case errors.Is(err, table.ErrNotFound):
		return nil
	case err != nil:
		return err
	// A half-deleted folder no longer has an identity.
	case now.Metadata != plan.MetadataLocation, now.Identity != plan.Identity && now.Identity != "":
		return fmt.Errorf("table %s: %w", plan.Table, table.ErrStale)
	case !plan.HasPointer:
		return nil
	}
	return d.catalog.RemovePointer(ctx, plan.Table, plan.View)
}
