package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
)

// readinessKey maps each table to one minion's cacheReport.
func readinessKey(minion string) string { return keyPrefix + "readiness:" + minion }

// cacheReport is what a minion's readiness route answers for a table's snapshots. It goes through Redis, so that a
// scheduler needs no way to reach its minions.
type cacheReport struct {
	Version int `json:"version"`
	// Epoch is the registration's, and Cleared says that the cache holds only the snapshots of that epoch.
	Epoch     string                    `json:"epoch"`
	Cleared   bool                      `json:"cleared"`
	Snapshots map[string]readinessReply `json:"snapshots"`
}

// readinessReply has no Progress if the minion could not start the load.
type readinessReply struct {
	Progress *table.Readiness `json:"progress,omitempty"`
	Error    string           `json:"error,omitempty"`
}

// cacheReports gives the table's record, and a report for every live minion: an empty one if it has made none in the
// record's epoch.
func (s *Scheduler) cacheReports(ctx context.Context, name string) (*lakeRecord, map[string]cacheReport, error) {
	r, err := loadLake(ctx, s.store.client, name)
	if r == nil {
		return nil, nil, err
	}
	minions, err := s.store.minions(ctx)
	if err != nil {
		return nil, nil, err
	}
	reports := map[string]cacheReport{}
	for id := range minions {
		text, err := optional(s.store.client.HGet(ctx, readinessKey(id), name))
		if err != nil {
			return nil, nil, err
		}
		reports[id] = cacheReport{}
		if report, err := decode[cacheReport](text); err == nil && report.Version == stateVersion && report.Epoch == r.Epoch {
			reports[id] = *report
		}
	}
	return r, reports, nil
}

// awaitMinions returns once every live minion is ready for the snapshot, or refuses at a stall or the deadline.
func (y *syncer) awaitMinions(ctx context.Context, snapshot string) error {
	settings, started := y.record.settings, time.Now()
	watches := map[string]*stallWatch{}
	for {
		r, reports, err := y.cacheReports(ctx, y.record.Table)
		if err != nil {
			return err
		}
		if r == nil || r.Epoch != y.record.Epoch {
			return errUnchanged
		}
		var unready []string
		for _, id := range slices.Sorted(maps.Keys(reports)) {
			reply := reports[id].Snapshots[snapshot]
			if reply.Progress != nil && reply.Progress.Ready {
				continue
			}
			if watches[id] == nil {
				watches[id] = &stallWatch{}
			}
			if why := watches[id].stalled(reply.Progress, settings, time.Now()); why != "" {
				return table.Refuse(RuleStalled, "%s has stalled on snapshot %s: %s", id, snapshot, why)
			}
			if reply.Error != "" {
				id += " (" + reply.Error + ")"
			}
			unready = append(unready, id)
		}
		if len(unready) == 0 {
			return nil
		}
		if time.Since(started) >= settings.readinessTimeout {
			return table.Refuse(RuleReadinessTimeout, "not ready for snapshot %s after %s: %s", snapshot, settings.readinessTimeout, table.Abridge(unready, ", "))
		}
		if err := pause(ctx, nil, y.policy.tick()/4); err != nil {
			return err
		}
	}
}

// stallWatch follows one minion's replies.
type stallWatch struct {
	loaded int
	moved  time.Time
}

// stalled says why waiting for a minion is of no more use, if its reply shows that.
func (w *stallWatch) stalled(progress *table.Readiness, settings *lakeSettings, now time.Time) string {
	if progress == nil {
		return ""
	}
	if progress.ConsecutiveLoadFailures >= settings.maxFailures {
		return fmt.Sprintf("%d loads in a row failed, the last with: %s", progress.ConsecutiveLoadFailures, progress.LastLoadError)
	}
	if w.moved.IsZero() || progress.Loaded != w.loaded || progress.InFlight > 0 {
		w.loaded, w.moved = progress.Loaded, now
	}
	if now.Sub(w.moved) >= settings.stallTimeout {
		return fmt.Sprintf("it has had %d of %d files, and none in flight, for %s", progress.Loaded, progress.Total, settings.stallTimeout)
	}
	return ""
}

// awaitEviction waits for every live minion to clear its cache of retired snapshots, and returns those that do not.
func (s *Scheduler) awaitEviction(ctx context.Context, name string) ([]string, error) {
	// By then a minion that has died no longer counts as live.
	deadline := time.Now().Add(2 * s.policy.Lease)
	for {
		_, reports, err := s.cacheReports(ctx, name)
		maps.DeleteFunc(reports, func(_ string, report cacheReport) bool { return report.Cleared })
		if len(reports) == 0 || time.Now().After(deadline) {
			return slices.Sorted(maps.Keys(reports)), err
		}
		if err := pause(ctx, nil, s.policy.tick()/4); err != nil {
			return nil, err
		}
	}
}
