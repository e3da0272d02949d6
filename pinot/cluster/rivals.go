package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// rivals are the things that may hold a copy of a segment and publish it later: Pinot's own tasks, which do not check
// their inputs' CRCs, and replacements that are under way.
func (t *Table) rivals(ctx context.Context, s *snapshot, hybrid bool) ([]string, error) {
	tasks, err := t.client.ActiveTasks(ctx, t.name)
	if err == nil && hybrid && t.name.Type == pinotapi.Offline {
		var feeding []pinotapi.Task
		feeding, err = t.client.ActiveTasks(ctx, t.name.OtherHalf())
		tasks = append(tasks, slices.DeleteFunc(feeding, func(task pinotapi.Task) bool {
			return task.Type != "RealtimeToOfflineSegmentsTask"
		})...)
	}
	if err != nil {
		return nil, fmt.Errorf("read Pinot's own tasks: %w", err)
	}
	var rivals []string
	for _, task := range tasks {
		if task.Begun() && task.Type != "SegmentGenerationAndPushTask" {
			rivals = append(rivals, task.Name)
		}
	}
	for id, entry := range s.lineage {
		if entry.State == pinotapi.LineageInProgress {
			rivals = append(rivals, "lineage entry "+id)
		}
	}
	slices.Sort(rivals)
	return rivals, nil
}

// momentKey names a point in a request's life at which a set of names was noted.
type momentKey struct {
	table, request, what string
	writes               int
}

// firstSeen returns the names that were given the first time for the key. It stands in for start times, which come from
// other machines' clocks. After a restart the set is noted afresh, which can only make a request wait for more.
func (t *Table) firstSeen(key momentKey, names []string) []string {
	if key.request == "" {
		return names
	}
	key.table = t.name.String()
	if first, known, _ := t.moments.PeekOrAdd(key, slices.Clone(names)); known {
		return first
	}
	return names
}

// waitForRivals waits only for those that were running after the request's last write. Later ones read purged files, so
// a table that is always merging does not hold the request for ever.
func (t *Table) waitForRivals(request table.Request, writes int, rivals []string) *table.Wait {
	first := t.firstSeen(momentKey{request: request.ID, what: "rivals", writes: writes}, rivals)
	rivals = slices.DeleteFunc(rivals, func(name string) bool { return !slices.Contains(first, name) })
	if len(rivals) == 0 {
		return nil
	}
	return &table.Wait{Phase: PhaseTasks, Reason: "these began before the purge ended, and may publish purged rows: " + some(rivals)}
}
