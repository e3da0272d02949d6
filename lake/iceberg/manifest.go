package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/table"
)

// Field ids that Iceberg reserves.
const (
	deletedPathField  = 2147483546
	deletedPosField   = 2147483545
	rowIDField        = 2147483540
	lastSequenceField = 2147483539
)

// file is one entry of a manifest: a data file, a delete file or a deletion vector.
type file struct {
	ice.DataFile
	entry     ice.ManifestEntry
	manifest  string
	partition partition
}

func (f *file) live() bool { return f.entry.Status() != ice.EntryStatusDELETED }

func (f *file) sequence() int64 { return f.entry.SequenceNum() }

func (f *file) name() string { return lake.FileName(f.FilePath()) }

func (f *file) hasFormat(format ice.FileFormat) bool {
	return strings.EqualFold(string(f.FileFormat()), string(format))
}

func (f *file) isVector() bool { return f.hasFormat(ice.PuffinFile) }

// identity tells entries apart. One Puffin file has an entry for each of its vectors.
func (f *file) identity() string {
	if offset := f.ContentOffset(); offset != nil {
		return fmt.Sprint(f.FilePath(), "\x00", *offset)
	}
	return f.FilePath()
}

// target is the one data file to which a vector or position delete file applies, or empty if there may be several.
func (f *file) target() string {
	if referenced := f.ReferencedDataFile(); referenced != nil {
		return *referenced
	}
	if lower := f.LowerBoundValues()[deletedPathField]; bytes.Equal(lower, f.UpperBoundValues()[deletedPathField]) {
		return string(lower)
	}
	return ""
}

// readable refuses a file whose rows we cannot see.
func (f *file) readable() error {
	switch {
	case len(f.KeyMetadata()) > 0:
		return errEncrypted()
	case !f.hasFormat(ice.ParquetFile):
		return table.Refuse("iceberg-file-format", "file %s is %s, and only Parquet is supported", f.name(), f.FileFormat())
	}
	return nil
}

// manifest is a decoded manifest, with its DELETED entries.
type manifest struct {
	ice.ManifestFile
	files []*file
	// live has the entries that are not DELETED, by identity.
	live  map[string]*file
	bytes int64
}

func (m *manifest) memory() int64 { return m.bytes }

func (r *reader) manifest(ctx context.Context, listed ice.ManifestFile) (*manifest, error) {
	// Entries inherit from the list, which can give an old manifest its first row id later.
	key := fmt.Sprint(r.TableUUID(), listed.FilePath(), " ", listed.SequenceNum(), " ", valueOr(listed.FirstRowID(), -1))
	return r.manifests.get(key, func() (*manifest, error) {
		if len(listed.KeyMetadata()) > 0 {
			return nil, errEncrypted()
		}
		data, err := r.storage.read(ctx, listed.FilePath())
		if err != nil {
			return nil, err
		}
		m, err := r.decodeManifest(listed, data)
		return m, lake.FileError(listed.FilePath(), err)
	})
}

func (v *version) decodeManifest(listed ice.ManifestFile, data []byte) (*manifest, error) {
	spec := v.PartitionSpecByID(int(listed.PartitionSpecID()))
	if spec == nil {
		return nil, damaged("it has no partition spec %d", listed.PartitionSpecID())
	}
	entries, err := decodeAvro(func() ([]ice.ManifestEntry, error) { return ice.ReadManifest(listed, bytes.NewReader(data), false) })
	if err != nil {
		return nil, err
	}
	// Avro has no end marker, so a file that is cut between two blocks decodes.
	if declared, known := liveFiles(listed); known && len(entries) < declared {
		return nil, damaged("the manifest has %d entries, but its list says %d", len(entries), declared)
	}
	m := &manifest{ManifestFile: listed, live: make(map[string]*file, len(entries))}
	fields := specFields(spec)
	for _, entry := range entries {
		f := &file{DataFile: entry.DataFile(), entry: entry, manifest: listed.FilePath()}
		if f.partition, err = newPartition(listed.PartitionSpecID(), fields, f.Partition()); err != nil {
			return nil, err
		}
		if m.files = append(m.files, f); f.live() {
			m.live[f.identity()] = f
		}
	}
	const entryBytes, columnBytes = 1 << 10, 400
	if len(m.files) > 0 {
		m.bytes = int64(len(m.files)) * int64(entryBytes+columnBytes*len(m.files[0].ValueCounts()))
	}
	return m, nil
}

// decodeAvro makes a refusal of all that can go wrong. The library panics on an Avro file of another kind.
func decodeAvro[T any](decode func() (T, error)) (decoded T, err error) {
	defer func() {
		if recover() != nil {
			err = damaged("the Avro file is not of the kind expected")
		}
	}()
	if decoded, err = decode(); err != nil {
		return decoded, damaged("%w", err)
	}
	return decoded, nil
}

// liveFiles is the list's count of a manifest's live entries, which format version 1 may leave out.
func liveFiles(listed ice.ManifestFile) (count int, known bool) {
	return int(listed.AddedDataFiles()) + int(listed.ExistingDataFiles()), listed.AddedDataFiles() >= 0 && listed.ExistingDataFiles() >= 0
}

func (r *reader) readManifests(ctx context.Context, listed []ice.ManifestFile) ([]*manifest, error) {
	manifests := make([]*manifest, len(listed))
	err := lake.Scan(ctx, len(listed), func(ctx context.Context, i int) (err error) {
		manifests[i], err = r.manifest(ctx, listed[i])
		return err
	})
	return manifests, err
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}
