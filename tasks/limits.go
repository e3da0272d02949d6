package tasks

import "github.com/segpurge/segpurge/table"

// withinLimits holds the task's bounds on rows against what it has purged and has left, on all of its tables.
func withinLimits(r *record, units []table.Unit) error {
	if err := withinSegmentLimit(r.Settings.MaxSegmentRows, units); err != nil {
		return err
	}
	if r.Settings.MaxRows == 0 {
		return nil
	}
	rows := r.rowsPurged()
	for _, l := range r.Legs {
		if l.Left == nil {
			return table.Refuse("max-rows-uncounted", "the limit on rows cannot be checked, as %s could not be counted", l.Table)
		}
		rows += l.Left.Rows
	}
	return withinRowLimit(r.Settings.MaxRows, rows)
}

func withinRowLimit(limit, rows int64) error {
	if limit > 0 && rows > limit {
		return table.Refuse(RuleMaxRows, "the task would remove %d rows, and its limit is %d", rows, limit)
	}
	return nil
}

func withinSegmentLimit(limit int64, units []table.Unit) error {
	for _, unit := range units {
		if limit > 0 && unit.Rows > limit {
			return table.Refuse("max-segment-rows", "%s has %d matching rows, and purge.query.max-rows is %d", unit.Shown(), unit.Rows, limit)
		}
	}
	return nil
}
