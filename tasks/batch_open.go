package tasks

import (
	"context"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// taker is a task with the units that it brings to a batch.
type taker struct {
	record *record
	units  []table.Unit
}

// openBatch stores one job for each unit, shared by all the tasks that match in it.
func (d *driver) openBatch(ctx context.Context, description table.Description, takers []taker) error {
	b := &batch{
		Version: stateVersion, ID: uuid.NewString(), Table: d.table, MaxInFlight: description.MaxInFlight,
		Tasks: mapped(takers, func(t taker) string { return t.record.ID }),
	}
	var jobs jobList
	err := d.store.update(ctx, b.Tasks, []string{batchKey(d.table)}, func(c change) error {
		if other, err := loadBatch(ctx, c.read, d.table); err != nil || other != nil {
			return orUnchanged(err)
		}
		jobs = jobList{byUnit: map[string]*job{}}
		records := indexByID(c.records)
		for _, t := range takers {
			r := records[t.record.ID]
			if r == nil || !d.unmoved(t.record, r) {
				return errUnchanged
			}
			first := r.Subtasks
			if details := jobs.take(r, t.units); len(details) > 0 {
				c.write.HSet(ctx, secretKey(r.ID), details)
			}
			l := r.leg(d.table)
			l.Batch, l.Counted, l.patience = b.ID, false, patience{}
			l.InFlight = tally{Counts: Counts{Total: r.Subtasks - first, Waiting: r.Subtasks - first}}
		}
		c.write.Set(ctx, batchKey(d.table), encode(b), 0)
		c.write.RPush(ctx, jobsKey(b.ID), mapped(jobs.all, func(j *job) any { return encode(j) })...)
		c.write.RPush(ctx, eventsKey(b.ID), stamped(event{Kind: opened}))
		return nil
	})
	if err == nil {
		d.log.Info("batch opened", zap.String("batch", b.ID), zap.Int("jobs", len(jobs.all)), zap.Int("tasks", len(takers)))
	}
	return err
}

func orUnchanged(err error) error {
	if err != nil {
		return err
	}
	return errUnchanged
}

type jobList struct {
	all    []*job
	byUnit map[string]*job
}

// take numbers a subtask for each unit, and returns the details to add to the task's secret.
func (list *jobList) take(r *record, units []table.Unit) (details map[string]any) {
	details = map[string]any{}
	for _, unit := range units {
		j := list.byUnit[unit.Name]
		if j == nil {
			j = &job{Unit: unit.Name, Label: unit.Shown(), Version: unit.Version, Bytes: unit.Bytes}
			list.byUnit[unit.Name], list.all = j, append(list.all, j)
		}
		if j.Version != unit.Version {
			continue // It changed between two listings. The next batch takes it.
		}
		j.Memory = max(j.Memory, unit.Memory)
		j.Shares = append(j.Shares, share{Task: r.ID, Subtask: r.Subtasks, Action: unit.Action})
		if len(unit.Detail) > 0 {
			details[workField(r.Subtasks)] = unit.Detail
		}
		r.Subtasks++
	}
	return details
}
