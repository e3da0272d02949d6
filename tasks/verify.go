package tasks

import (
	"context"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
)

func verificationField(table string) string { return "verification:" + table }

// finish is what a table's Finish said. It holds only for one revision of the leg: a batch or a resume ends it.
type finish struct {
	table.Verification
	revision int
}

// verify handles an empty listing. The first has the table finish and check its work; only a second one, made after
// that, ends the leg.
func (d *driver) verify(ctx context.Context, target table.Table, l *listed) error {
	if last, ok := d.finished[l.record.ID]; ok && last.revision == l.record.leg(d.table).Revision {
		return d.updateLeg(ctx, l.record, func(_ *record, current *leg, _ change) {
			current.Done = true
			current.fail(shortfall(last.Verification))
		})
	}
	for _, count := range []func(context.Context, table.Table, *listed) error{d.countLateWrites, d.countLateCommits} {
		if err := count(ctx, target, l); err != nil {
			return d.setBack(ctx, l.record, PhaseVerification, err)
		}
	}
	outcomes, err := d.store.detailed(ctx, l.record.ID, l.history.filter((*entry).wrote))
	if err != nil {
		return err
	}
	verification, finishErr := target.Finish(ctx, l.request, outcomes)
	if finishErr == nil || len(verification.Replicas)+len(verification.Stages) > 0 {
		if err := d.recordVerification(ctx, l.record, verification); err != nil {
			return err
		}
	}
	if finishErr != nil {
		return d.setBack(ctx, l.record, PhaseVerification, finishErr)
	}
	d.finished[l.record.ID] = finish{verification, l.record.leg(d.table).Revision}
	return nil
}

func (d *driver) recordVerification(ctx context.Context, seen *record, verification table.Verification) error {
	return d.updateLeg(ctx, seen, func(r *record, current *leg, c change) {
		current.Unconfirmed = len(receipt.Unconfirmed(verification.Replicas))
		c.write.HSet(ctx, resultsKey(r.ID), verificationField(d.table), encode(verification))
	})
}

// shortfall is why a table with no match left is still not done, if it is not.
func shortfall(verification table.Verification) *Failure {
	if unconfirmed := receipt.Unconfirmed(verification.Replicas); len(unconfirmed) > 0 {
		names := mapped(unconfirmed, func(r table.Replica) string { return r.Unit + " on " + r.Server })
		return &Failure{PhaseVerification, "replicas-unconfirmed", "these replicas are not confirmed: " + table.Abridge(names, ", ")}
	}
	held := slices.DeleteFunc(slices.Clone(verification.Remaining), func(c table.Copy) bool { return !c.Incomplete })
	if len(held) == 0 {
		return nil
	}
	names := mapped(held, func(c table.Copy) string { return fmt.Sprintf("%s %s", c.Kind, c.Location) })
	return &Failure{PhaseVerification, RuleCopiesRemain, "no query finds the rows, but copies remain: " + table.Abridge(names, ", ")}
}
