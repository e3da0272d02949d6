package delta

import (
	"context"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/table"
)

// The kinds of copy that a receipt names.
const (
	copyHidden   = "data file"
	copyRemoved  = "removed data file"
	copyChange   = "change data file"
	copyOrphan   = "unreferenced file"
	copyLog      = "log statistics"
	copyManifest = "symlink manifest"
)

// Finish says where the purged rows still are. For an erasure it first deletes what the retention allows.
func (t *Table) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	changes, err := changesOf(outcomes)
	if err != nil {
		return table.Verification{}, err
	}
	if err := t.updateManifests(ctx, nil); err != nil {
		return table.Verification{}, fmt.Errorf("update the symlink manifests: %w", err)
	}
	report := table.Verification{
		Stages: stagesOf(outcomes),
		Notes:  []string{"Clones, replicas and backups of the table were not checked."},
	}
	if request.Options.Erase {
		err = t.erase(ctx, request, changes, &report)
		lake.RemoveEmptyPartitions(t.store)
	} else {
		report.Remaining = copiesOf(changes)
	}
	if err == nil && len(changes) > 0 {
		err = t.noteStaleManifests(ctx, &report)
	}
	return report, err
}

func stagesOf(outcomes []table.Outcome) []table.Stage {
	hidden, rewritten := table.Stage{Name: "hidden", Unit: "rows"}, table.Stage{Name: "rewritten", Unit: "files"}
	for _, outcome := range outcomes {
		for _, rows := range outcome.Rows {
			hidden.Count += rows
		}
		if outcome.Action == table.Rewrite || outcome.Action == table.Delete {
			rewritten.Count, rewritten.Items = rewritten.Count+1, append(rewritten.Items, outcome.Unit)
		}
	}
	slices.Sort(rewritten.Items)
	return []table.Stage{hidden, rewritten}
}

func copiesOf(changes []*change) []table.Copy {
	const byVacuum = "with --erase, or a VACUUM once the retention has passed"
	var copies []table.Copy
	for _, c := range changes {
		if c.marks() {
			copies = append(copies, table.Copy{Kind: copyHidden, Location: c.Place.name(), Goes: "with --erase: a deletion vector only hides the rows"})
		} else {
			copies = append(copies, table.Copy{Kind: copyRemoved, Location: c.Place.name(), Goes: byVacuum})
		}
		if c.CDC != nil {
			copies = append(copies, table.Copy{Kind: copyChange, Location: lake.FileName(c.Staged[len(c.Staged)-1]), Goes: byVacuum})
		}
	}
	if len(changes) > 0 {
		copies = append(copies, table.Copy{Kind: copyLog, Location: logFolder, Goes: "with --erase, or when the log is cleaned up"})
	}
	return copies
}

// noteStaleManifests reports manifests that somebody generates by hand, which are not ours to replace.
func (t *Table) noteStaleManifests(ctx context.Context, report *table.Verification) error {
	snap, err := t.head(ctx)
	if err != nil || snap.keepsManifests() {
		return err
	}
	manifests, err := t.existingManifests(ctx)
	if len(manifests) > 0 {
		report.Remaining = append(report.Remaining, table.Copy{
			Kind: copyManifest, Location: manifestFolder,
			Goes: "with GENERATE symlink_format_manifest: until then its readers are sent to the old files",
		})
	}
	return err
}
