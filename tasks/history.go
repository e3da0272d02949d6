package tasks

import (
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/table"
)

const (
	// maxVisits bounds the subtasks that one task spends on one unit, which other writers could otherwise prolong for ever.
	maxVisits = 10
	// maxIdleVisits bounds the times that a listing may name a version in which minions find nothing.
	maxIdleVisits = 2
	// maxFailedUnits is where a fault is taken to be the table's and not a unit's.
	maxFailedUnits = 50
)

// history is a leg's closed subtasks, by unit. It tells work that is left from work that did not take.
type history struct {
	// revision is the leg's revision that it reflects.
	revision int
	entries  []*entry
	byUnit   map[string][]*entry
}

func (h *history) add(entries ...*entry) {
	if h.byUnit == nil {
		h.byUnit = map[string][]*entry{}
	}
	for _, e := range entries {
		h.entries = append(h.entries, e)
		h.byUnit[e.Unit] = append(h.byUnit[e.Unit], e)
	}
}

// clean gives the versions that a minion has found to hold no match.
func (h *history) clean() map[string]string {
	versions := map[string]string{}
	for _, e := range h.entries {
		switch {
		case e.State != SubtaskCompleted:
		case e.Outcome.Action == "":
			versions[e.Unit] = e.Outcome.OldVersion
		case e.Outcome.Action != table.Mark && e.Outcome.NewVersion != "":
			versions[e.Unit] = e.Outcome.NewVersion
		}
	}
	return versions
}

func (h *history) filter(keep func(*entry) bool) []*entry {
	return slices.DeleteFunc(slices.Clone(h.entries), func(e *entry) bool { return !keep(e) })
}

// unconfirmed gives the announced writes that may still have landed, at most one for each version of a unit.
// One that a later write has followed is given up: both may make the same file, so the table cannot tell them apart.
func (h *history) unconfirmed() []*entry {
	return h.filter(func(e *entry) bool {
		return e.Outcome != nil && !e.Outcome.Staged && e.State != SubtaskCompleted && !slices.ContainsFunc(h.byUnit[e.Unit], func(other *entry) bool {
			same, later := other.Version == e.Version, other.Number > e.Number
			return other.wrote() && (same || later) || other.Outcome != nil && same && later
		})
	})
}

// unsettled gives the staged outcomes whose commit may have landed unseen, by batch.
func (h *history) unsettled() map[string][]*entry {
	batches := map[string][]*entry{}
	for _, e := range h.filter(func(e *entry) bool { return e.Unsettled != "" && e.Outcome != nil }) {
		batches[e.Unsettled] = append(batches[e.Unsettled], e)
	}
	return batches
}

// triage is a listing's units, sorted by what can be done about them.
type triage struct {
	// ready can go into a batch now.
	ready []table.Unit
	// stuck says of each unit that the leg has given up on, why.
	stuck []string
	// undone are writes that the table acknowledged and does not show.
	undone []*entry
}

func (h *history) triage(units []table.Unit, resumedAt int) triage {
	var t triage
	var deferred []table.Unit
	for _, unit := range units {
		problem, undone := h.obstacle(unit, resumedAt)
		switch {
		case problem != "":
			t.stuck = append(t.stuck, unit.Shown()+": "+problem)
		case unit.Deferred:
			deferred = append(deferred, unit)
		default:
			t.ready = append(t.ready, unit)
		}
		if undone != nil {
			t.undone = append(t.undone, undone)
		}
	}
	if len(t.ready) == 0 && len(t.stuck) == 0 {
		t.ready = deferred
	}
	if len(t.stuck) >= maxFailedUnits {
		t.ready = nil
	}
	return t
}

const keptItsRows = "the store acknowledged the write but still holds the old rows"

// obstacle says why another subtask on the unit would be in vain.
func (h *history) obstacle(unit table.Unit, resumedAt int) (problem string, undone *entry) {
	visits, idle := 0, 0
	for _, e := range h.byUnit[unit.Name] {
		same := e.Version == unit.Version && e.Action == unit.Action
		switch {
		case same && e.wrote():
			return keptItsRows, e
		case e.Number < resumedAt || e.State == SubtaskAborted:
			continue
		case same && e.State == SubtaskError:
			return e.Info, nil
		case same && e.State == SubtaskCompleted:
			idle++
		}
		visits++
	}
	switch {
	case idle >= maxIdleVisits:
		return "it is listed as matching, but minions find no match in it", nil
	case visits >= maxVisits:
		return fmt.Sprintf("it still matches after %d attempts, as it keeps changing", visits), nil
	}
	return "", nil
}
