package pinot

import (
	"context"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/table"
)

// storeTable is one table of a deep store.
type storeTable struct {
	*folder
	// tableType is empty for the whole folder of a table that has no config.
	tableType TableType
}

// scope is a table's config, and which of the folder's segments it covers.
type scope struct {
	*Config
	// hybrid says that the folder's other segments belong to a half that the user did not ask for, or that has its
	// own turn.
	hybrid bool
}

func (s scope) covers(segmentName string) bool {
	return !s.hybrid || typeOfSegment(segmentName) == s.Type
}

func (t *storeTable) hasConfig() bool { return t.catalog.options.TablesDir != "" }

func (t *storeTable) givenScope() (scope, error) {
	halves, err := t.catalog.loadConfigs(t.name)
	if err != nil {
		return scope{}, err
	}
	config, err := halfOf(halves, t.tableType)
	return scope{Config: config, hybrid: len(halves) > 1}, err
}

// scope reads the table's config, or has the segments describe the table.
func (t *storeTable) scope(ctx context.Context) (scope, error) {
	if t.hasConfig() {
		return t.givenScope()
	}
	s := scope{Config: &Config{Type: t.tableType}, hybrid: t.tableType != ""}
	files, err := t.scan(ctx, func(ctx context.Context, v *visit) error {
		v.keep = true
		return v.identify(ctx)
	})
	if err != nil {
		return scope{}, err
	}
	files = slices.DeleteFunc(files, func(f *file) bool { return !s.covers(f.segmentName()) })

	t.mu.Lock()
	defer t.mu.Unlock()
	s.Config = inferConfig(t.name, t.tableType, files, t.inferred[t.tableType])
	if len(s.Fields) == 0 {
		if i := slices.IndexFunc(files, (*file).isUnreadableSegment); i >= 0 {
			return scope{}, files[i].fault
		}
		return scope{}, table.Refuse(RuleNoSegments, "%s holds no segment of table %s to describe it; give its config with --tables",
			t.catalog.store.Location(t.name), s.Name)
	}
	if t.inferred == nil {
		t.inferred = map[TableType]*Config{}
	}
	t.inferred[t.tableType] = s.Config
	return s, nil
}

// isUnreadableSegment says that the file should be a segment, and is not one that we can read.
func (f *file) isUnreadableSegment() bool {
	_, unpacked := unpackedSegment(f.name)
	return f.fault != nil && (unpacked || !isStray(f.name))
}

func (t *storeTable) readOnly() *table.Refusal {
	if t.hasConfig() || t.catalog.options.AppendOnly {
		return nil
	}
	return table.Refuse(RuleTableType, "segments do not show whether %s is an upsert table, on which dropping a row can bring "+
		"back an older version of it; give its config with --tables, or --append-only if it is not one", t.name)
}

func (t *storeTable) Describe(ctx context.Context) (table.Description, error) {
	s, err := t.scope(ctx)
	if err != nil {
		return table.Description{}, err
	}
	description := s.Describe()
	description.ReadOnly = t.readOnly()
	if s.inferred {
		description.Notes = append(description.Notes, "No table config was given, so the columns, indexes and nulls are those that the segments hold.")
	}
	return description, nil
}

func (t *storeTable) Check(_ context.Context, request table.Request) ([]table.Warning, error) {
	if !t.hasConfig() {
		return nil, nil
	}
	s, err := t.givenScope()
	if err != nil {
		return nil, err
	}
	if s.Encrypted {
		return nil, s.refuseEncrypted()
	}
	return s.Check(request)
}

// Settle has nothing to commit. It learns what minions wrote, so that the new files need not be read to be described.
func (t *storeTable) Settle(ctx context.Context, batch table.Batch) error {
	for _, outcome := range batch.Outcomes {
		t.learn(outcome)
	}
	return ctx.Err()
}

// about puts the name of a segment or file before an error's text, and keeps its class.
func about(name string, err error) error {
	if refusal, ok := err.(*table.Refusal); ok { //nolint:errorlint // A wrapped one already has its context.
		return table.Refuse(refusal.Rule, "%s: %w", name, refusal.Err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
