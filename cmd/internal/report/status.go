package report

import (
	"fmt"
	"strings"

	"github.com/segpurge/segpurge/tasks"
)

// Status shows one task.
func Status(status *tasks.Status) string {
	s := newSheet()
	s.line("%s", status.Name)
	s.field("State", string(status.State))
	s.field("Waiting", status.Waiting)
	if status.Failure != nil {
		s.field("Error", status.Message+", in phase "+status.Phase)
	}
	for _, part := range status.Tables {
		s.field("Table", part.Table)
		s.field("Where", part.Shape)
	}
	s.field("Rows", fmt.Sprintf("%s purged, %s known to be left", number(status.RowsPurged), number(status.RowsLeft)))
	counts := status.Counts
	s.field("Subtasks", fmt.Sprintf("%d completed, %d running, %d waiting, %d failed", counts.Completed, counts.Running, counts.Waiting, counts.Error))
	if status.SecondsLeft > 0 {
		s.field("Time left", duration(status.SecondsLeft))
	}
	s.field("Asked by", status.RequestedBy)
	s.field("Asked", moment(status.Created))
	s.field("Finished", moment(status.Finished))
	s.field("Next run", moment(status.NextRun))
	s.field("Last run", status.LastRun)
	if status.Resumable {
		s.field("Resumable", "yes, with segpurge resume")
	}
	s.each("Warning", status.Warnings)
	return s.String()
}

// Tasks lists tasks, one on a line.
func Tasks(statuses []*tasks.Status) string {
	s := newSheet()
	s.row("TASK", "STATE", "TABLES", "ROWS PURGED", "ASKED")
	for _, status := range statuses {
		var tables []string
		for _, part := range status.Tables {
			tables = append(tables, part.Table)
		}
		s.row(status.Name, string(status.State), strings.Join(tables, ", "), number(status.RowsPurged), moment(status.Created))
	}
	return s.String()
}

// Progress is the words beside a progress bar.
func Progress(status *tasks.Status) string {
	words := Count(status.RowsPurged, "row") + " purged"
	switch {
	case status.Waiting != "":
		return words + ", waiting: " + Plain(status.Waiting)
	case status.SecondsLeft > 0:
		return words + ", " + duration(status.SecondsLeft) + " left"
	}
	return words
}
