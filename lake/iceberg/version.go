package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// The format versions that brought row-level deletes, and deletion vectors with row lineage.
const (
	formatDeletes = 2
	formatVectors = 3
)

const ruleMoved = "iceberg-moved"

// version is one metadata file: the whole state of a table at one moment. It never changes.
type version struct {
	*metadata.Metadata
	// file is where it is stored.
	file       string
	properties ice.Properties
	columns    func() (*columns, error)

	// In the Hadoop layout, folder is where the table was found, folderKey that place in the catalog's store, and
	// number the N of vN.metadata.json.
	folder, folderKey string
	number            int
}

func parseVersion(text []byte, file string) (*version, error) {
	parsed, err := metadata.Parse(text)
	if err != nil {
		return nil, table.Refuse("iceberg-metadata", "cannot read %s: %w", file, err)
	}
	v := &version{Metadata: parsed, file: file, properties: parsed.Properties()}
	v.columns = sync.OnceValues(func() (*columns, error) { return newColumns(v) })
	return v, nil
}

// headID is nil for a table without a snapshot.
func (v *version) headID() *int64 {
	if current := v.CurrentSnapshot(); current != nil {
		return &current.SnapshotID
	}
	return nil
}

// pinned finds the snapshot to read. The empty id means the current one, which is nil in an empty table.
func (v *version) pinned(id string) (*metadata.Snapshot, error) {
	if id == "" {
		return v.CurrentSnapshot(), nil
	}
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil, table.Refuse("iceberg-snapshot", "a snapshot is given by its id, a whole number, and not as %q", id)
	}
	if found := v.SnapshotByID(number); found != nil {
		return found, nil
	}
	return nil, table.Refuse("iceberg-snapshot", "the table has no snapshot %d; it may have expired", number)
}

func (v *version) dataFolder() string {
	return cmp.Or(v.properties[metadata.WriteDataPathKey], join(v.Location(), "data"))
}

func (v *version) metadataFolder() string {
	return cmp.Or(v.properties[metadata.WriteMetadataPathKey], join(v.Location(), metadataFolder))
}

func (v *version) collectsGarbage() bool { return v.properties.GetBool("gc.enabled", true) }

// displaced is why the table must not be changed, if it is a copy: its metadata still names the original's files.
func (v *version) displaced() *table.Refusal {
	found := v.folder
	if found == "" {
		_, underLocation := within(v.Location(), v.file)
		_, underMetadataPath := within(v.metadataFolder(), v.file)
		if found = folderOf(folderOf(v.file)); underLocation || underMetadataPath || v.file == "" {
			return nil
		}
	}
	if samePlace(found, v.Location()) {
		return nil
	}
	return table.Refuse(ruleMoved,
		"the table in %s says that it lies at %s, so it is a copy or was moved, and the files that it names are not its own", found, v.Location())
}

// reader reads the files of one version of a table.
type reader struct {
	*Catalog
	*version
	schema *columns
}

func (t *Table) load(ctx context.Context) (*reader, error) {
	current, err := t.catalog.pointers.load(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if current.Encrypted() {
		return nil, errEncrypted()
	}
	schema, err := current.columns()
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	return &reader{Catalog: t.catalog, version: current, schema: schema}, nil
}

// loadToChange is load for the calls that write or delete.
func (t *Table) loadToChange(ctx context.Context) (*reader, error) {
	r, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	if refusal := r.displaced(); refusal != nil {
		return nil, refusal
	}
	return r, nil
}

func errEncrypted() error {
	return table.Refuse("iceberg-encrypted", "the table is encrypted, which is not supported")
}
