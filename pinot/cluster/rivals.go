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

// momentKey names the point in a request's life after so many writes.
type momentKey struct {
	table, request string
	writes         int
}

// waitForRivals waits only for those that it saw when it first looked after the request's last write. Later ones read
// purged files, so a table that is always merging does not hold the request for ever. This needs no other machine's
// clock. After a restart it looks afresh, which can only make the request wait for more.
func (t *Table) waitForRivals(request table.Request, writes int, rivals []string) *table.Wait {
	key := momentKey{table: t.name.String(), request: request.ID, writes: writes}
	if first, known, _ := t.moments.PeekOrAdd(key, slices.Clone(rivals)); known {
		rivals = slices.DeleteFunc(rivals, func(name string) bool { return !slices.Contains(first, name) })
	}
	if len(rivals) == 0 {
		return nil
	}
	return &table.Wait{Phase: PhaseTasks, Reason: "these began before the purge ended, and may publish purged rows: " + table.Abridge(rivals, ", ")}
}
