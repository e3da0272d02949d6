package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// Settle checks that every replica serves the controller's file of each segment in the batch, reloads those that do
// not, and then deletes the emptied segments.
func (t *Table) Settle(ctx context.Context, batch table.Batch) error {
	if len(batch.Outcomes) == 0 {
		return nil
	}
	s, err := t.snapshot(ctx)
	if err != nil {
		return err
	}
	replicas := t.inspect(ctx, s, unitNames(batch.Outcomes))
	if err := t.reconcile(ctx, s, replicas); err != nil {
		return err
	}
	if wait := waitFor(replicas); wait != nil {
		return wait
	}
	for _, outcome := range batch.Outcomes {
		if outcome.Action == table.Delete {
			if err := t.deleteEmptied(ctx, s, outcome); err != nil {
				return err
			}
		}
	}
	return nil
}

func unitNames(outcomes []table.Outcome) []string {
	names := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		names[i] = outcome.Unit
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// deleteEmptied removes a segment that is still our zero-row file. Pinot's delete has no precondition, so the CRC is
// read just before it and just after.
func (t *Table) deleteEmptied(ctx context.Context, s *snapshot, outcome table.Outcome) error {
	name := outcome.Unit
	if s.ideal[name] == nil {
		return t.checkDeleted(ctx, outcome)
	}
	var err error
	if s.lineage, err = t.client.Lineage(ctx, t.name); err != nil || s.keepReason(name) != "" {
		return err
	}
	before, found, err := t.client.Segment(ctx, t.name, name)
	if err != nil || !found || before.CRC != outcome.NewCRC || before.Rows != 0 {
		return err // Whatever took its place is for the next listing to judge.
	}
	if before.Locked {
		return waitForLock(name)
	}
	if err = t.client.Delete(ctx, t.name, name); err != nil {
		err = fmt.Errorf("delete the emptied segment %s: %w", name, err)
	}
	return errors.Join(err, t.checkDeleted(ctx, outcome))
}

// checkDeleted relies on the metadata outliving a delete by two seconds or more.
func (t *Table) checkDeleted(ctx context.Context, outcome table.Outcome) error {
	after, found, err := t.client.Segment(ctx, t.name, outcome.Unit)
	if err != nil || !found || (after.CRC == outcome.NewCRC && !after.Locked) {
		return err
	}
	return table.Refuse(RuleRefreshDeleted,
		"another writer uploaded %s while the emptied segment was being deleted; push it again, from its source or from "+
			"%s%s in the controller's data folder, where the table's retention of deleted segments keeps it",
		outcome.Unit, t.deletedFolder(), outcome.Unit)
}

func (t *Table) deletedFolder() string { return "Deleted_Segments/" + t.name.Raw + "/" }

// Seal asks the servers to commit the named segments, if they are still consuming.
func (t *Table) Seal(ctx context.Context, units []string) error {
	err := t.client.ForceCommit(ctx, t.name, units)
	if reply, ok := errors.AsType[*pinotapi.StatusError](err); ok && strings.HasPrefix(reply.Message, "Force commit disabled") {
		return table.Refuse(RuleForceCommit, "Pinot will not force a commit on %s, since replicas of a table with partial upserts or "+
			"out-of-order handling could then differ; run the purge again without forcing one, and it waits for the commit", t.name)
	}
	return err
}
