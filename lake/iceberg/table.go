package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// Table is one Iceberg table. Each call reads the metadata that is current at that moment.
type Table struct {
	catalog *Catalog
	name    string
}

var _ table.Table = (*Table)(nil)

// Describe reports the table as it is now.
func (t *Table) Describe(ctx context.Context) (table.Description, error) {
	r, err := t.load(ctx)
	if err != nil {
		return table.Description{}, err
	}
	description := table.Description{
		Name: t.name, Kind: table.Iceberg, Schema: r.schema.forPredicates(t.name), ReadOnly: r.displaced(),
		Notes: []string{fmt.Sprintf("Iceberg format version %d: %s", r.Version(), r.method())},
	}
	if c := r.timeColumn(); c != nil {
		description.TimeColumn = c.Name
	}
	return description, nil
}

// rewrites says that rows go by a rewrite even without an erasure, as the table's readers may not apply delete files.
func (v *version) rewrites() bool {
	return v.Version() < formatDeletes || v.properties["write.delete.mode"] == "copy-on-write"
}

func (v *version) method() string {
	switch {
	case v.rewrites():
		return "a purge rewrites the data files that hold matches"
	case v.Version() < formatVectors:
		return "a purge hides rows with position deletes, and an erasure rewrites their files"
	}
	return "a purge hides rows with deletion vectors, and an erasure rewrites their files"
}

// timeColumn is the date or timestamp by which the table is partitioned, if there is one.
func (r *reader) timeColumn() *column {
	spec := r.PartitionSpec()
	for _, field := range spec.Fields() {
		_, byPeriod := field.Transform.(ice.TimeTransform)
		c := r.schema.byID[field.SourceID()]
		if (byPeriod || isIdentity(field)) && slices.Contains(r.schema.current, c) && (c.Type == predicate.Date || c.Type == predicate.Timestamp) {
			return c
		}
	}
	return nil
}

// Check refuses to purge a copied table, and warns of what the request will leave readable or take away.
func (t *Table) Check(ctx context.Context, request table.Request) ([]table.Warning, error) {
	r, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := r.pinned(request.Snapshot); err != nil {
		return nil, err
	}
	if err := r.accept(request); err != nil || request.CountOnly {
		return nil, err
	}
	if refusal := r.displaced(); refusal != nil && request.ID != "" {
		return nil, refusal
	}
	if retention := request.Options.HistoryRetention; retention != nil && *retention < 0 {
		return nil, table.Refuse("history-retention", "the history retention is negative")
	}
	return r.warnings(request.Options), nil
}

// accept refuses a predicate that was written for another schema.
func (r *reader) accept(request table.Request) error {
	err := request.Predicate.CheckSchema(r.schema.forPredicates(""))
	if mismatch, ok := errors.AsType[*predicate.Error](err); ok {
		return table.Refuse(mismatch.Rule, "%s", mismatch.Message)
	}
	return err
}

func (r *reader) warnings(options table.Options) []table.Warning {
	var warnings []table.Warning
	warn := func(code, format string, args ...any) {
		warnings = append(warnings, table.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
	}
	var refs []string
	for name, ref := range r.Refs() {
		if name != metadata.MainBranch {
			refs = append(refs, ref.SnapshotRefType+" "+name)
		}
	}
	if slices.Sort(refs); len(refs) > 0 {
		warn("OTHER_REFS", "only the main branch is purged; matching rows stay readable through %s", table.Abridge(refs, ", "))
	}
	switch age := r.maxAge(r.Ref(), options.HistoryRetention); {
	case !options.Erase:
		warn("ROWS_STAY_ON_DISK", "the rows' bytes stay in storage, and earlier snapshots still show them; --erase removes both")
	case !r.collectsGarbage():
		warn("HISTORY_KEPT", "the table has gc.enabled=false, so no snapshot is expired and no file is deleted")
	case age > 0:
		warn("HISTORY_KEPT", "the last %s of history is kept, with the rows in it; run the request again after that, or lower --history-retention", age.Round(time.Second))
		fallthrough
	default:
		warn("HISTORY_EXPIRES", "snapshots older than the retention expire, up to the newest that holds the rows; time travel to them ends, and queries still running on them fail")
	}
	return warnings
}
