// Package metadata is an Iceberg table's metadata file, and the few changes to it that a purge makes.
//
// iceberg-go's table package does this too, but loading it parses Substrait's function library, which would slow the
// start of every segpurge command, whatever its table.
package metadata

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// Names that the format fixes.
const (
	MainBranch            = "main"
	BranchRef             = "branch"
	WriteDataPathKey      = "write.data.path"
	WriteMetadataPathKey  = "write.metadata.path"
	DefaultNameMappingKey = "schema.name-mapping.default"

	newestFormat = 3
)

// SnapshotRef is a branch or a tag.
type SnapshotRef struct {
	SnapshotID         int64  `json:"snapshot-id"`
	SnapshotRefType    string `json:"type"`
	MinSnapshotsToKeep *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAgeMs   *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAgeMs        *int64 `json:"max-ref-age-ms,omitempty"`
}

// Snapshot is one state of the table's rows.
type Snapshot struct {
	SnapshotID       int64          `json:"snapshot-id"`
	ParentSnapshotID *int64         `json:"parent-snapshot-id,omitempty"`
	SequenceNumber   int64          `json:"sequence-number,omitempty"`
	TimestampMs      int64          `json:"timestamp-ms"`
	ManifestList     string         `json:"manifest-list"`
	Summary          ice.Properties `json:"summary"`
	SchemaID         *int           `json:"schema-id,omitempty"`
	FirstRowID       *int64         `json:"first-row-id,omitempty"`
	AddedRows        *int64         `json:"added-rows,omitempty"`
}

// LogEntry says from when a snapshot, or a metadata file, was current.
type LogEntry struct {
	TimestampMs  int64  `json:"timestamp-ms"`
	SnapshotID   *int64 `json:"snapshot-id,omitempty"`
	MetadataFile string `json:"metadata-file,omitempty"`
}

// StatisticsFile belongs to one snapshot.
type StatisticsFile struct {
	SnapshotID      int64  `json:"snapshot-id"`
	StatisticsPath  string `json:"statistics-path"`
	FileSizeInBytes int64  `json:"file-size-in-bytes"`
}

type document struct {
	Format              int                    `json:"format-version"`
	UUID                uuid.UUID              `json:"table-uuid"`
	Location            string                 `json:"location"`
	LastUpdated         int64                  `json:"last-updated-ms"`
	LastSequence        int64                  `json:"last-sequence-number"`
	NextRowID           int64                  `json:"next-row-id"`
	Schemas             []*ice.Schema          `json:"schemas"`
	SchemaID            int                    `json:"current-schema-id"`
	Specs               []ice.PartitionSpec    `json:"partition-specs"`
	SpecID              int                    `json:"default-spec-id"`
	Properties          ice.Properties         `json:"properties"`
	Head                *int64                 `json:"current-snapshot-id"`
	Snapshots           []Snapshot             `json:"snapshots"`
	Refs                map[string]SnapshotRef `json:"refs"`
	SnapshotLog         []LogEntry             `json:"snapshot-log"`
	MetadataLog         []LogEntry             `json:"metadata-log"`
	Statistics          []StatisticsFile       `json:"statistics"`
	PartitionStatistics []StatisticsFile       `json:"partition-statistics"`
	EncryptionKeys      []json.RawMessage      `json:"encryption-keys"`
	// Format version 1 may have these alone.
	OnlySchema *ice.Schema          `json:"schema"`
	OnlySpec   []ice.PartitionField `json:"partition-spec"`
}

// Metadata is one metadata file. It never changes, and neither may anything that it points to.
type Metadata struct {
	doc    document
	text   []byte
	schema *ice.Schema
	byID   map[int64]*Snapshot
}

// Parse reads a metadata file, and keeps its text.
func Parse(text []byte) (*Metadata, error) {
	m := &Metadata{text: text, byID: map[int64]*Snapshot{}}
	d := &m.doc
	err := json.Unmarshal(text, d)
	if d.Format > newestFormat || (err == nil && d.Format < 1) {
		return nil, fmt.Errorf("format version %d is not supported", d.Format)
	} else if err != nil {
		return nil, err
	}
	if len(d.Schemas) == 0 && d.OnlySchema != nil {
		d.Schemas, d.SchemaID = []*ice.Schema{d.OnlySchema}, d.OnlySchema.ID
	}
	if len(d.Specs) == 0 && d.Format == 1 {
		d.Specs = []ice.PartitionSpec{ice.NewPartitionSpecID(d.SpecID, d.OnlySpec...)}
	}
	for _, schema := range d.Schemas {
		if schema == nil {
			return nil, errors.New("a schema is null")
		} else if schema.ID == d.SchemaID {
			m.schema = schema
		}
	}
	if m.schema == nil || m.PartitionSpecByID(d.SpecID) == nil || d.Location == "" {
		return nil, errors.New("the location, the current schema or the default partition spec is missing")
	}
	return m, m.indexSnapshots()
}

func (m *Metadata) indexSnapshots() error {
	d := &m.doc
	for i, s := range d.Snapshots {
		if m.byID[s.SnapshotID] != nil || s.SequenceNumber > d.LastSequence {
			return fmt.Errorf("snapshot %d is listed twice, or is past the last sequence number", s.SnapshotID)
		}
		m.byID[s.SnapshotID] = &d.Snapshots[i]
	}
	if d.Refs == nil {
		d.Refs = map[string]SnapshotRef{}
	}
	if main, named := d.Refs[MainBranch]; d.Head != nil && *d.Head != -1 {
		if !named {
			d.Refs[MainBranch] = SnapshotRef{SnapshotID: *d.Head, SnapshotRefType: BranchRef}
		} else if main.SnapshotID != *d.Head {
			return errors.New("the current snapshot is not the head of the main branch")
		}
	}
	for name, ref := range d.Refs {
		if m.byID[ref.SnapshotID] == nil {
			return fmt.Errorf("%s names snapshot %d, which is missing", name, ref.SnapshotID)
		}
	}
	return nil
}

// Text is the file as it is stored.
func (m *Metadata) Text() []byte { return m.text }

// Version is the format version.
func (m *Metadata) Version() int { return m.doc.Format }

// TableUUID tells the table from another of the same name.
func (m *Metadata) TableUUID() uuid.UUID { return m.doc.UUID }

// Location is the table's folder.
func (m *Metadata) Location() string { return m.doc.Location }

// LastUpdatedMillis is when the file was written.
func (m *Metadata) LastUpdatedMillis() int64 { return m.doc.LastUpdated }

// LastSequenceNumber is the highest that a snapshot has had.
func (m *Metadata) LastSequenceNumber() int64 { return m.doc.LastSequence }

// NextRowID is the lowest row id that has not been given out.
func (m *Metadata) NextRowID() int64 { return m.doc.NextRowID }

// Encrypted says that the table has encryption keys.
func (m *Metadata) Encrypted() bool { return len(m.doc.EncryptionKeys) > 0 }

// Properties are the table's settings.
func (m *Metadata) Properties() ice.Properties { return m.doc.Properties }

// Schemas returns a new slice of every schema.
func (m *Metadata) Schemas() []*ice.Schema { return slices.Clone(m.doc.Schemas) }

// CurrentSchema is never nil.
func (m *Metadata) CurrentSchema() *ice.Schema { return m.schema }

// PartitionSpecs has every spec.
func (m *Metadata) PartitionSpecs() []ice.PartitionSpec { return m.doc.Specs }

// PartitionSpec is the one for new files.
func (m *Metadata) PartitionSpec() *ice.PartitionSpec { return m.PartitionSpecByID(m.doc.SpecID) }

// PartitionSpecByID gives nil if there is none.
func (m *Metadata) PartitionSpecByID(id int) *ice.PartitionSpec {
	for i := range m.doc.Specs {
		if m.doc.Specs[i].ID() == id {
			return &m.doc.Specs[i]
		}
	}
	return nil
}

// Snapshots returns a new slice of every snapshot.
func (m *Metadata) Snapshots() []Snapshot { return slices.Clone(m.doc.Snapshots) }

// SnapshotByID gives nil if there is none.
func (m *Metadata) SnapshotByID(id int64) *Snapshot { return m.byID[id] }

// CurrentSnapshot is nil for a table that has none.
func (m *Metadata) CurrentSnapshot() *Snapshot {
	if main, ok := m.doc.Refs[MainBranch]; ok {
		return m.byID[main.SnapshotID]
	}
	return nil
}

// Ref is the main branch.
func (m *Metadata) Ref() SnapshotRef { return m.doc.Refs[MainBranch] }

// Refs yields the branches and tags by name.
func (m *Metadata) Refs() iter.Seq2[string, SnapshotRef] { return maps.All(m.doc.Refs) }

// SnapshotLog has the heads of the main branch, oldest first.
func (m *Metadata) SnapshotLog() []LogEntry { return m.doc.SnapshotLog }

// PreviousFiles yields the earlier metadata files that are remembered.
func (m *Metadata) PreviousFiles() iter.Seq[LogEntry] { return slices.Values(m.doc.MetadataLog) }

// Statistics yields the statistics files, of tables and of partitions.
func (m *Metadata) Statistics() iter.Seq[StatisticsFile] {
	return slices.Values(slices.Concat(m.doc.Statistics, m.doc.PartitionStatistics))
}
