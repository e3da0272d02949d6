package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
)

// recentPurge is how far back a purge is confirmed again by a reload, where servers cannot be asked directly.
const recentPurge = 24 * time.Hour

// Finish checks every replica of the whole table, not only those that this request replaced: a broker reads one replica
// of each segment, and another may still serve what an earlier, failed run removed.
func (t *Table) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	d, err := t.definition(ctx)
	if err != nil {
		return table.Verification{}, err
	}
	s, err := t.snapshot(ctx)
	if err != nil {
		return table.Verification{}, err
	}
	rivals, err := t.rivals(ctx, s, d.hybrid)
	if err != nil {
		return table.Verification{}, err
	}
	rivalWait := t.waitForRivals(request, len(outcomes), rivals)
	verification, replicaWait, err := t.verifyReplicas(ctx, s, outcomes)
	if err != nil {
		return table.Verification{}, err
	}
	verification.Remaining = t.remaining(ctx, d, s, outcomes)
	if d.Upsert != nil {
		verification.Remaining = append(verification.Remaining, d.UpsertCopies(request)...)
	}
	verification.Notes = append(verification.Notes, t.notes(d, s, outcomes)...)
	switch {
	case replicaWait != nil:
		return verification, replicaWait
	case rivalWait != nil:
		return verification, rivalWait
	}
	if err := t.sweepEmptied(ctx, s); err != nil {
		return verification, err
	}
	verification.Remaining = append(verification.Remaining, t.otherHalf(ctx, d, request)...)
	return verification, nil
}

func (t *Table) verifyReplicas(ctx context.Context, s *snapshot, outcomes []table.Outcome) (table.Verification, *table.Wait, error) {
	touched := map[string]bool{}
	for _, outcome := range outcomes {
		touched[outcome.Unit] = true
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.ideal)), func(name string) bool { return s.hidden[name] && !touched[name] })
	unasked := map[string]bool{}
	replicas := slices.DeleteFunc(t.inspect(ctx, s, names), func(r replica) bool {
		if r.standing != silent {
			return false
		}
		unasked[r.server] = true
		segment := s.segments[r.segment]
		return !touched[r.segment] && (segment.Custom[writesKey] == "" || time.Since(segment.Refreshed) > recentPurge)
	})
	if err := t.reconcile(ctx, s, replicas); err != nil {
		return table.Verification{}, nil, err
	}
	gone, err := s.goneReplicas(outcomes)
	if err != nil {
		return table.Verification{}, nil, err
	}
	replicas = append(replicas, gone...)

	var verification table.Verification
	for _, r := range replicas {
		if touched[r.segment] || r.standing != confirmed {
			verification.Replicas = append(verification.Replicas, r.report())
		}
	}
	wait := waitFor(replicas)
	switch {
	case len(unasked) > 0:
		verification.Notes = []string{fmt.Sprintf("The admin port of %s did not answer. Its replicas of the segments purged in the "+
			"last day are confirmed only by a reload through the controller, and its other replicas were not checked.",
			table.Abridge(slices.Sorted(maps.Keys(unasked)), ", "))}
	case wait == nil:
		verification.Notes = []string{fmt.Sprintf("All %d replicas of the table's %d segments are in their ideal state, and each "+
			"replica of an uploaded segment serves the controller's CRC.", len(replicas)-len(gone), len(names))}
	}
	return verification, wait, nil
}

// goneReplicas reports on the written segments that have since been deleted. Confirmed means that the server dropped it.
func (s *snapshot) goneReplicas(outcomes []table.Outcome) ([]replica, error) {
	var replicas []replica
	seen := map[string]bool{}
	for _, outcome := range outcomes {
		if outcome.Action == "" || s.ideal[outcome.Unit] != nil || seen[outcome.Unit] {
			continue
		}
		seen[outcome.Unit] = true
		write, err := readWrite(outcome)
		if err != nil {
			return nil, err
		}
		for _, server := range write.Servers {
			r := replica{segment: outcome.Unit, server: server, standing: confirmed}
			if s.external[outcome.Unit][server] != "" {
				r.standing = unconverged
			}
			replicas = append(replicas, r)
		}
	}
	return replicas, nil
}

// emptiedByUs reports whether a segment is still a zero-row file that a purge wrote.
func (s *snapshot) emptiedByUs(name string) bool {
	segment := s.segments[name]
	return segment.Rows == 0 && strings.HasSuffix(segment.Custom[writesKey], "@"+segment.CRC)
}

// sweepEmptied deletes what an earlier run emptied, and had to leave or did not live to delete.
func (t *Table) sweepEmptied(ctx context.Context, s *snapshot) error {
	for _, name := range s.liveSegments() {
		if s.emptiedByUs(name) && s.keepReason(name) == "" {
			if err := t.deleteEmptied(ctx, s, table.Outcome{Unit: name, NewCRC: s.segments[name].CRC}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Table) notes(d *definition, s *snapshot, outcomes []table.Outcome) []string {
	var notes []string
	for _, name := range unitNames(outcomes) {
		if s.ideal[name] != nil && s.emptiedByUs(name) && s.keepReason(name) != "" {
			notes = append(notes, fmt.Sprintf("Segment %s stays in place with no rows, because %s.", name, s.keepReason(name)))
		}
	}
	if d.Dedup {
		notes = append(notes, "This dedup table has forgotten the purged rows' keys, so it will accept a replayed message again.")
	}
	return append(notes, "Pinot's query logs may hold the predicate. Backups, the inputs of batch jobs and temporary files that a "+
		"failed commit left in the deep store were not checked.")
}
