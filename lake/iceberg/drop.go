package iceberg

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// Inventory describes a table or view for a drop. A copy's Location is where the copy lies, so that the original's
// files, which its metadata names, count as outside it.
func (c *Catalog) Inventory(ctx context.Context, name string, withFiles bool) (lake.Inventory, error) {
	remote, hasPointer := c.pointers.(*restCatalog)
	v, err := c.pointers.load(ctx, name)
	if hasPointer && errors.Is(err, table.ErrNotFound) {
		if location, file, id, viewErr := remote.viewMetadata(ctx, name); !errors.Is(viewErr, table.ErrNotFound) {
			return lake.Inventory{Location: normal(location), Metadata: normal(file), Identity: id, HasPointer: true, View: true}, viewErr
		}
	}
	if err != nil {
		return lake.Inventory{}, err
	}
	inventory := lake.Inventory{
		Location: normal(v.Location()), Metadata: normal(v.file), Identity: v.TableUUID().String(),
		HasPointer: hasPointer, KeepData: !v.collectsGarbage(),
	}
	if hasPointer {
		config, err := remote.connect(ctx)
		if err != nil {
			return inventory, err
		}
		warehouse := config.warehouse
		_, inWarehouse := within(warehouse, v.Location())
		inventory.CatalogDeletes = config.deletesOnDrop(v)
		inventory.Foreign = v.displaced() != nil || (warehouse != "" && !inWarehouse)
	} else if v.displaced() != nil {
		inventory.Location = v.folder
	}
	if withFiles {
		inventory.Files, err = (&reader{Catalog: c, version: v}).inventory(ctx, inventory.Location)
	}
	return inventory, err
}

// Warehouse is the location of a REST catalog's warehouse, or empty if neither the options nor the catalog state one.
func (c *Catalog) Warehouse(ctx context.Context) (string, error) {
	remote, isREST := c.pointers.(*restCatalog)
	if !isREST {
		return "", nil
	}
	config, err := remote.connect(ctx)
	if err != nil {
		return "", err
	}
	return config.warehouse, nil
}

// metadataFiles are the current metadata file, and the earlier ones that it remembers.
func (v *version) metadataFiles() fileSet {
	files := fileSet{}
	for entry := range v.PreviousFiles() {
		files.add(entry.MetadataFile, lake.OldMetadata, 0)
	}
	if v.folder == "" && v.file != "" {
		files.add(v.file, lake.CurrentMetadata, 0)
	}
	return files
}

func (r *reader) inventory(ctx context.Context, location string) ([]lake.File, error) {
	files, err := r.reach(ctx, r.Snapshots(), func(err error) error {
		if refusal, ok := errors.AsType[*table.Refusal](err); ok && refusal.Rule == ruleMoved {
			return nil
		}
		return unlessMissing(err)
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(files, r.metadataFiles())
	if r.folder != "" {
		if err := r.addHadoopFiles(ctx, files, location); err != nil {
			return nil, err
		}
	}
	// Hadoop keeps a checksum beside each local file that it writes.
	for _, f := range slices.Collect(maps.Values(files)) {
		if _, inside := within(location, f.Location); inside && isLocal(location) {
			if exists, _ := r.storage.exists(ctx, checksumOf(f.Location)); exists {
				files.add(checksumOf(f.Location), min(f.Kind, lake.OldMetadata), 0)
			}
		}
	}
	return slices.Collect(maps.Values(files)), nil
}

// addHadoopFiles adds the hint and every version, even those that the log has forgotten: any would pass for the table.
func (r *reader) addHadoopFiles(ctx context.Context, files fileSet, location string) error {
	store, err := r.storage.folder(ctx, location)
	if err != nil {
		return err
	}
	for object, err := range store.Children(ctx, metadataFolder) {
		switch name := path.Base(object.Key); {
		case err != nil:
			return err
		case name == path.Base(r.file):
			files.add(store.Location(object.Key), lake.CurrentMetadata, object.Size)
		case object.Key == versionHint || versionName.MatchString(name):
			files.add(store.Location(object.Key), lake.OldMetadata, object.Size)
		}
	}
	return nil
}

// RemovePointer takes a table or view out of a REST catalog, and deletes no file. A folder has no pointer.
func (c *Catalog) RemovePointer(ctx context.Context, name string, view bool) error {
	remote, hasPointer := c.pointers.(*restCatalog)
	if !hasPointer {
		return nil
	}
	if err := remote.drop(ctx, name, view); !errors.Is(err, table.ErrNotFound) {
		return err
	}
	return nil
}

// Storage opens the store whose root is a table's location.
func (c *Catalog) Storage(ctx context.Context, _, location string) (segstore.Store, error) {
	return c.storage.folder(ctx, location)
}
