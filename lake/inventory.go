package lake

import (
	"context"

	"github.com/segpurge/segpurge/segstore"
)

// FileKind is a file's part in a table. A drop deletes the kinds in rising order.
type FileKind uint8

// The kinds of file.
const (
	DataFile FileKind = iota + 1
	DeleteFile
	Manifest
	ManifestList
	Statistics
	OldMetadata
	CurrentMetadata
)

// File is one that a table's metadata names.
type File struct {
	// Location is an absolute path or URL, unescaped.
	Location string
	Kind     FileKind
	// Bytes is 0 if the metadata does not say.
	Bytes int64
}

// Inventory is what a drop needs to know of a table.
type Inventory struct {
	// Location is the table's folder, and Metadata its current metadata file or newest log file.
	Location, Metadata string
	// Identity tells this table from a later one of the same name.
	Identity string
	// HasPointer is false for a table that is only a folder.
	HasPointer bool
	View       bool
	// KeepData says that the table forbids deleting its data and delete files, as gc.enabled=false does.
	KeepData bool
	// Foreign says that the table was registered from outside its catalog's warehouse, so all its files stay.
	Foreign bool
	// CatalogDeletes says that the catalog deletes the table's folder with its pointer, even when asked not to.
	CatalogDeletes bool
	// Files are in any order, and may repeat. Those of the kind CurrentMetadata are deleted one by one, as listed.
	Files []File
}

// Droppable is a catalog whose tables package drop can drop.
type Droppable interface {
	// Inventory describes a table or a view, by its canonical name, and lists its files if asked. It passes over a
	// metadata file that is already gone, so that a stopped purge can be planned again. It may return table.ErrNotFound.
	Inventory(ctx context.Context, name string, withFiles bool) (Inventory, error)
	// RemovePointer takes a table or view out of the catalog, and deletes no file. It is no error if there is none.
	RemovePointer(ctx context.Context, name string, view bool) error
	// Storage opens the store whose root is the table's location. It must work after the pointer is gone.
	Storage(ctx context.Context, name, location string) (segstore.Store, error)
}
