package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
)

// listed is one task's fresh listing, or why there is none.
type listed struct {
	record  *record
	history *history
	request table.Request
	listing table.Listing
	err     error
}

// planBatch lists the table for the tasks, moves on those with nothing to purge, and opens a batch for the rest.
func (d *driver) planBatch(ctx context.Context, due []*record) error {
	target, description, err := d.open(ctx, d.table)
	if err == nil && description.ReadOnly != nil {
		err = description.ReadOnly
	}
	if err != nil {
		for _, r := range due {
			if err := d.setBack(ctx, r, PhaseListing, err); err != nil {
				return err
			}
		}
		return nil
	}
	all, err := d.listWithNewcomers(ctx, target, description, due)
	if err != nil {
		return err
	}
	var takers []taker
	for _, l := range all {
		units, err := d.advance(ctx, target, l)
		if err != nil {
			return err
		}
		if len(units) > 0 {
			takers = append(takers, taker{l.record, units})
		}
	}
	if len(takers) == 0 {
		return nil
	}
	return d.openBatch(ctx, description, takers)
}

// listWithNewcomers also lists for the tasks that came during the listing, so that a burst shares one rewrite.
func (d *driver) listWithNewcomers(ctx context.Context, target table.Table, description table.Description, due []*record) ([]*listed, error) {
	const rounds = 3
	var all []*listed
	for round := 0; round < rounds && len(due) > 0; round++ {
		group, err := d.list(ctx, target, description, due)
		if err != nil {
			return nil, err
		}
		all = append(all, group...)
		running, err := d.running(ctx)
		if err != nil {
			return nil, err
		}
		due = slices.DeleteFunc(d.due(running), func(r *record) bool {
			return slices.ContainsFunc(all, func(l *listed) bool { return l.record.ID == r.ID })
		})
	}
	return all, nil
}

func (d *driver) list(ctx context.Context, target table.Table, description table.Description, records []*record) ([]*listed, error) {
	var all, valid []*listed
	for _, r := range records {
		l, err := d.prepare(ctx, target, r)
		if err != nil {
			return nil, err
		}
		if l.err == nil {
			// The table may have changed since the request was validated.
			_, l.err = admit(ctx, target, description, l.request)
		}
		if all = append(all, l); l.err == nil {
			valid = append(valid, l)
		}
	}
	if err := listTogether(ctx, target, valid); len(valid) > 1 && finalFailure(PhaseListing, err) != nil {
		// One request's refusal must not fail the others.
		for _, l := range valid {
			_ = listTogether(ctx, target, []*listed{l}) // The error is kept in l.
		}
	}
	return all, nil
}

func listTogether(ctx context.Context, target table.Reader, group []*listed) error {
	if len(group) == 0 {
		return nil
	}
	listings, err := target.List(ctx, mapped(group, func(l *listed) table.Request { return l.request }))
	for i, l := range group {
		if l.err = err; err == nil {
			l.listing = listings[i]
		}
	}
	return err
}

func (d *driver) prepare(ctx context.Context, target table.Table, r *record) (*listed, error) {
	if r.Started.IsZero() {
		err := d.updateLeg(ctx, r, func(current *record, _ *leg, _ change) {
			if current.Started.IsZero() {
				current.Started = time.Now()
			}
			r.Started = current.Started
		})
		if err != nil {
			return nil, err
		}
	}
	h, err := d.history(ctx, r)
	if err != nil {
		return nil, err
	}
	l := &listed{record: r, history: h}
	if l.request, l.err = d.predicates.request(ctx, r, d.table); l.err == nil {
		// Once the next batch has rewritten a unit, the table can no longer tell whether an earlier write landed.
		l.err = d.countLateWrites(ctx, target, l)
	}
	l.request.Clean = l.history.clean()
	// A bound on rows must be held against all the matches before the first of them goes.
	if r.Settings.MaxRows == 0 || r.leg(d.table).Left != nil {
		l.request.Limit = r.Settings.MaxSegments
	}
	return l, nil
}

// advance acts on a task's listing, and returns the units that it brings to the next batch.
func (d *driver) advance(ctx context.Context, target table.Table, l *listed) ([]table.Unit, error) {
	if l.err != nil {
		delete(d.finished, l.record.ID)
		return nil, d.setBack(ctx, l.record, PhaseListing, l.err)
	}
	blocked := slices.DeleteFunc(slices.Clone(l.listing.Skipped), func(skip table.Skip) bool { return !skip.Blocks })
	sorted := l.history.triage(l.listing.Units, l.record.leg(d.table).ResumedAt)
	if err := d.recordListing(ctx, l, blocked, sorted.undone); err != nil {
		return nil, err
	}
	if l.record.awaited(l.record.leg(d.table)) != nil {
		return nil, nil
	}
	if len(l.listing.Units) == 0 && len(blocked) == 0 && !l.listing.Truncated {
		return nil, d.verify(ctx, target, l)
	}
	delete(d.finished, l.record.ID)
	if err := withinLimits(l.record, l.listing.Units); err != nil {
		return nil, d.setBack(ctx, l.record, PhaseListing, err)
	}
	sealErr := d.sealConsuming(ctx, target, l.record, blocked)
	switch {
	case len(sorted.ready) > 0:
		return sorted.ready[:min(len(sorted.ready), l.record.Settings.BatchSize())], nil
	case len(sorted.stuck) > 0:
		if err := d.countLateWrites(ctx, target, l); err != nil {
			return nil, d.setBack(ctx, l.record, PhaseVerification, err)
		}
		return nil, d.updateLeg(ctx, l.record, func(_ *record, current *leg, _ change) { current.fail(sorted.failure()) })
	case sealErr != nil:
		return nil, d.setBack(ctx, l.record, PhaseConsuming, sealErr)
	default:
		return nil, d.setBack(ctx, l.record, PhaseListing, waitFor(blocked))
	}
}

// recordListing stores what is left, takes back the count of writes that did not take, and refreshes l.record.
func (d *driver) recordListing(ctx context.Context, l *listed, blocked []table.Skip, undone []*entry) error {
	left := amountOf(l.listing.Units)
	for _, skip := range blocked {
		left.Rows += skip.Rows
	}
	uncounted := slices.ContainsFunc(blocked, func(skip table.Skip) bool { return skip.Rows == 0 })
	var updated *record
	err := d.updateLeg(ctx, l.record, func(r *record, current *leg, c change) {
		updated = r
		current.Left, current.Counted = &left, !l.listing.Truncated && !uncounted
		for _, e := range undone {
			voided := *e
			voided.State, voided.Info, voided.Rows, voided.Outcome = SubtaskError, keptItsRows, 0, nil
			amend(ctx, c, r, e, &voided)
		}
	})
	if err == nil {
		l.record = updated
	}
	return err
}

func (t triage) failure() *Failure {
	phase := PhasePurge
	if len(t.undone) > 0 {
		phase = PhaseVerification
	}
	return &Failure{phase, RuleSegmentsFailed, "could not purge " + table.Abridge(t.stuck, "; ")}
}

// sealConsuming asks once for each consuming unit to be closed, if the user allowed it.
func (d *driver) sealConsuming(ctx context.Context, target table.Table, r *record, blocked []table.Skip) error {
	sealer, can := target.(table.Sealer)
	var units []string
	for _, skip := range blocked {
		if skip.Reason == table.Consuming && !d.sealedUnits[skip.Name] {
			units = append(units, skip.Name)
		}
	}
	if !can || !r.Settings.ForceCommit || len(units) == 0 {
		return nil
	}
	if err := sealer.Seal(ctx, units); err != nil {
		return fmt.Errorf("seal consuming segments: %w", err)
	}
	for _, unit := range units {
		d.sealedUnits[unit] = true
	}
	return nil
}

func waitFor(blocked []table.Skip) *table.Wait {
	if len(blocked) == 0 {
		return &table.Wait{Reason: "the listing is incomplete and names no segment"}
	}
	names := mapped(blocked, func(skip table.Skip) string { return fmt.Sprintf("%s (%s)", skip.Name, skip.Reason) })
	wait := &table.Wait{Reason: "matches may be in segments that cannot be rewritten yet: " + table.Abridge(names, ", "), Phase: PhaseConvergence}
	if slices.ContainsFunc(blocked, func(skip table.Skip) bool { return skip.Reason == table.Consuming }) {
		wait.Phase = PhaseConsuming
	}
	return wait
}
