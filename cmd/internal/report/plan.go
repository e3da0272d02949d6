package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// Plan shows what a purge would do and cost.
func Plan(plan *tasks.Plan) string {
	s, summary := newSheet(), plan.Summary
	s.line("Plan for %s", strings.ReplaceAll(plan.Table, ",", ", "))
	for _, part := range plan.Tables {
		if len(plan.Tables) > 1 {
			s.field("Table", fmt.Sprintf("%s: %s in %s", part.Table, Count(part.MatchingRows, "row"), Count(part.Segments, unitOf(part.Kind))))
		}
		s.field("Where", part.Shape)
		s.field("Snapshot", part.Snapshot)
		s.field("Time span", period(part.Span))
	}
	s.field("Rows", fmt.Sprintf("%s to delete, of %s", number(summary.MatchingRows), number(summary.TotalRows)))
	s.field(unitsOf(plan.Tables), fmt.Sprintf("%s to change and %s to delete whole, of %s", number(summary.PurgeCount), number(summary.DeleteCount), number(summary.TotalSegments)))
	for _, group := range plan.Skipped {
		s.field("Skipped", strings.TrimSpace(fmt.Sprintf("%s (%s) %s", number(group.Count), group.Reason, strings.Join(group.Segments, ", "))))
	}
	if summary.TotalTaskCount > 0 {
		s.field("Work", fmt.Sprintf("%s in %s, moving %s", Count(summary.TotalTaskCount, "subtask"), Count(summary.Batches, "batch"), size(summary.BytesToMove)))
		s.field("Estimate", duration(summary.EstimatedSeconds)+", for "+summary.EstimateBasis)
	}
	for _, file := range plan.KeyFiles {
		s.field("Key file", file)
	}
	if len(plan.Segments) > 0 {
		s.line("")
		s.row("NAME", "ACTION", "ROWS", "SIZE", "TABLE")
		for _, segment := range plan.Segments {
			s.row(segment.Segment, strings.ToLower(segment.Action), number(segment.Rows), size(segment.Bytes), segment.Table)
		}
	}
	s.each("Note", plan.Notes)
	s.each("Warning", summary.Warnings)
	return s.String()
}

func unitsOf(tables []tasks.TablePlan) string {
	isPinot := func(part tasks.TablePlan) bool { return part.Kind == table.Pinot }
	switch {
	case !slices.ContainsFunc(tables, isPinot):
		return "Files"
	case slices.ContainsFunc(tables, func(part tasks.TablePlan) bool { return !isPinot(part) }):
		return "Segments and files"
	}
	return "Segments"
}
