package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Inspection describes one version of a table.
type Inspection struct {
	Location         string            `json:"location"`
	Version          int64             `json:"version"`
	MinReaderVersion int32             `json:"minReaderVersion"`
	MinWriterVersion int32             `json:"minWriterVersion"`
	ReaderFeatures   []string          `json:"readerFeatures,omitempty"`
	WriterFeatures   []string          `json:"writerFeatures,omitempty"`
	Columns          []InspectedColumn `json:"columns"`
	Files            int               `json:"files"`
	Bytes            int64             `json:"bytes"`
	// Rows leaves out HiddenRows, which deletion vectors hide.
	Rows       int64 `json:"rows"`
	HiddenRows int64 `json:"hiddenRows"`
	// VectorsReadable says that the protocol supports deletion vectors and that the format is Parquet.
	VectorsReadable bool `json:"vectorsReadable"`
	// VectorsWritable says that the protocol supports them and that delta.enableDeletionVectors is true.
	VectorsWritable bool `json:"vectorsWritable"`
	// FreeOfVectors is true unless they are readable and some live file has one.
	FreeOfVectors bool `json:"freeOfVectors"`
	// ReadOnly is why the table cannot be purged, if it cannot.
	ReadOnly string `json:"readOnly,omitempty"`
}

// InspectedColumn is a column that a predicate can name.
type InspectedColumn struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Partition bool   `json:"partition,omitempty"`
}

// Inspect describes a version, or the newest if that is empty.
func (c *Catalog) Inspect(ctx context.Context, version string) (Inspection, error) {
	snap, err := c.table.at(ctx, version)
	if err != nil {
		return Inspection{}, err
	}
	out := Inspection{
		Location: c.table.store.Location(""), Version: snap.version, Files: len(snap.files),
		MinReaderVersion: snap.protocol.Reader, MinWriterVersion: snap.protocol.Writer,
		ReaderFeatures: slices.Clone(snap.reads), WriterFeatures: slices.Clone(snap.writes),
		VectorsReadable: snap.vectorsReadable(), VectorsWritable: snap.vectorsWritable(), FreeOfVectors: snap.freeOfVectors(),
	}
	if refusal := snap.readOnly(); refusal != nil {
		out.ReadOnly = refusal.Error()
	}
	for _, column := range snap.columns {
		out.Columns = append(out.Columns, InspectedColumn{Name: column.Name, Type: column.Type.String(), Partition: column.partition})
	}
	for _, file := range snap.files {
		out.Bytes, out.HiddenRows = out.Bytes+file.Size, out.HiddenRows+file.Vector.rows()
	}
	if snap.isParquet() {
		out.Rows, err = c.table.visibleRows(ctx, snap)
	}
	return out, err
}

// visibleRows reads the footers of the files whose statistics give no count.
func (t *Table) visibleRows(ctx context.Context, snap *snapshot) (int64, error) {
	uncounted := slices.DeleteFunc(slices.Collect(maps.Values(snap.files)), func(f *liveFile) bool { return f.rows.Load() > 0 })
	err := lake.Scan(ctx, len(uncounted), func(ctx context.Context, i int) error { return t.count(ctx, uncounted[i]) })
	var rows int64
	for _, file := range snap.files {
		rows += file.rows.Load() - 1 - file.Vector.rows()
	}
	return rows, err
}

// Describe reports the newest version.
func (t *Table) Describe(ctx context.Context) (table.Description, error) {
	snap, err := t.head(ctx)
	if err != nil {
		return table.Description{}, err
	}
	return table.Description{
		Name: t.name, Kind: table.Delta, Schema: snap.forPredicates(t.name), ReadOnly: snap.readOnly(),
		Notes: []string{
			fmt.Sprintf("Vectors readable: %t", snap.vectorsReadable()),
			fmt.Sprintf("Vectors writable: %t", snap.vectorsWritable()),
			fmt.Sprintf("Free of vectors: %t", snap.freeOfVectors()),
		},
	}, nil
}

// Check refuses a request that the table cannot answer, and warns of what a purge will leave or break.
func (t *Table) Check(ctx context.Context, request table.Request) ([]table.Warning, error) {
	snap, err := t.at(ctx, request.Snapshot)
	if err != nil {
		return nil, err
	}
	if err := t.serves(snap, request); err != nil {
		return nil, err
	}
	var warnings []table.Warning
	warn := func(code, format string, args ...any) {
		warnings = append(warnings, table.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
	}
	for _, named := range request.Predicate.Columns() {
		if c := snap.byName[named.Name]; c.partition && c.Type == predicate.Timestamp && !c.Time.Local {
			warn("PARTITION_TIME_ZONE", "Partition values of %s that name no time zone are read as UTC.", c.Name)
		}
	}
	if request.CountOnly {
		return warnings, nil
	}
	if snap.feedsChanges() && !snap.marks() {
		warn("CHANGE_DATA_COPY", "The table has a change data feed and no deletion vectors, so the purged rows are copied to %s.", changeFolder)
	}
	if !request.Options.Erase {
		return warnings, nil
	}
	kept, err := snap.retention(request.Options.HistoryRetention)
	if own, ownErr := snap.retention(nil); err == nil && ownErr == nil && (kept.files < own.files || kept.log < own.log) {
		warn("SHORT_HISTORY_RETENTION", "History older than %s goes sooner than the table's settings say: "+
			"time travel, change feeds and readers that need it will fail.", kept.files)
	}
	return warnings, err
}

// serves checks that a snapshot has the columns that a request was bound to.
func (t *Table) serves(snap *snapshot, request table.Request) error {
	if refusal := snap.unreadable(); refusal != nil {
		return refusal
	}
	err := request.Predicate.CheckSchema(snap.forPredicates(t.name))
	if cause, ok := errors.AsType[*predicate.Error](err); ok {
		return table.Refuse(cause.Rule, "%s", cause.Message)
	}
	return err
}
