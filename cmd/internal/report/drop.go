package report

import (
	"strings"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// DropPlan says what a drop would do.
func DropPlan(plan *table.DropPlan) string {
	s := newSheet()
	if plan.View {
		s.line("Drop of the view %s", plan.Table)
	} else {
		s.line("Drop of the table %s", plan.Table)
	}
	s.field("Location", plan.Location)
	s.field("Metadata", plan.MetadataLocation)
	if plan.HasPointer {
		s.row("Pointer", "is removed from the catalog")
	}
	if plan.Purge {
		s.row("To delete", Count(plan.Files, "file")+", "+size(plan.Bytes))
	} else {
		s.row("To delete", "no file")
	}
	s.skippedFiles(plan.Skipped)
	return s.String()
}

func (s *sheet) skippedFiles(skipped []table.DropSkip) {
	const shown = 3
	for _, skip := range skipped {
		s.row("Skipped", Count(skip.Files, "file")+": "+skip.Reason+", such as "+strings.Join(skip.Examples[:min(len(skip.Examples), shown)], ", "))
	}
}

// Drop says how far a drop has come.
func Drop(status *tasks.DropStatus) string {
	s := newSheet()
	if status.State == tasks.Completed {
		s.line("Dropped %s", status.Table)
	} else {
		s.line("The drop of %s is %s", status.Table, status.State)
	}
	s.row("Task", status.Name)
	if status.Plan.Purge && status.State != tasks.InProgress {
		s.row("Deleted", number(status.FilesDeleted)+" of "+Count(status.Plan.Files, "file")+", "+size(status.BytesDeleted))
	}
	if status.FilesFailed > 0 {
		s.row("Failed", Count(status.FilesFailed, "file"))
	}
	s.skippedFiles(status.Plan.Skipped)
	if status.Failure != nil {
		s.row("Why", status.Message)
	}
	if status.Dropped && !status.Plan.Purge {
		s.line("No file was deleted. It can be registered again from %s", status.Plan.MetadataLocation)
	}
	return s.String()
}
