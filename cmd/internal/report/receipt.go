package report

import (
	"fmt"
	"strings"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// shownCopies bounds the copies of one table that are listed. The filed receipt has them all.
const shownCopies = 10

var verdicts = map[receipt.Result]string{
	receipt.Done:       "done: a final check found no matching row",
	receipt.Incomplete: "INCOMPLETE: matching rows or copies of them may remain",
	receipt.Cancelled:  "CANCELLED: matching rows may remain",
}

// Receipt sums up a receipt. If verbose, it lists every change too.
func Receipt(r *receipt.Receipt, verbose bool) string {
	s := newSheet()
	s.line("Receipt for %s", r.Task)
	s.field("Result", verdicts[r.Result])
	s.field("Rows purged", number(r.RowsPurged))
	s.field("Asked by", r.RequestedBy)
	s.field("Asked", moment(r.RequestedAt))
	s.field("Finished", moment(r.FinishedAt))
	for _, part := range r.Tables {
		s.receiptTable(part, len(r.Tables) > 1, verbose)
	}
	for _, part := range r.Tables {
		if verbose && len(part.Segments) > 0 {
			s.line("")
			s.row("NAME", "ACTION", "ROWS", "OLD CRC", "NEW CRC")
			for _, segment := range part.Segments {
				s.row(segment.Name, string(segment.Action), number(segment.Rows), segment.OldCRC, segment.NewCRC)
			}
		}
	}
	s.each("Warning", r.Warnings)
	return s.String()
}

func (s *sheet) receiptTable(part receipt.Table, several, verbose bool) {
	if several {
		s.line("")
	}
	s.field("Table", part.Name)
	s.field("Where", part.Shape)
	if several {
		s.field("Rows", number(part.RowsPurged))
	}
	s.field("Changed", changes(part))
	if part.FinalCount != nil {
		s.field("Still match", Count(*part.FinalCount, "row"))
	} else {
		s.field("Still match", "not counted")
	}
	if len(part.Replicas) > 0 {
		lagging := receipt.Unconfirmed(part.Replicas)
		s.field("Replicas", fmt.Sprintf("%s of %s confirmed", number(len(part.Replicas)-len(lagging)), number(len(part.Replicas))))
		for _, replica := range lagging {
			s.field("Unconfirmed", replica.Unit+" on "+replica.Server)
		}
	}
	for _, stage := range part.Stages {
		s.field("Stage", fmt.Sprintf("%s: %s", stage.Name, Count(stage.Count, strings.TrimSuffix(stage.Unit, "s"))))
	}
	for i, remaining := range part.Remaining {
		if i == shownCopies && !verbose {
			s.field("Copy remains", fmt.Sprintf("and %s more, which the filed receipt lists", number(len(part.Remaining)-i)))
			break
		}
		s.field("Copy remains", fmt.Sprintf("%s: %s (goes: %s)", remaining.Kind, remaining.Location, remaining.Goes))
	}
	for _, note := range part.Notes {
		s.field("Note", note)
	}
	s.field("Error", part.Error)
}

func changes(part receipt.Table) string {
	// A receipt lists writes, and one segment may have been written twice.
	counts, seen := map[table.Action]int{}, map[receipt.Segment]bool{}
	for _, segment := range part.Segments {
		if change := (receipt.Segment{Name: segment.Name, Action: segment.Action}); !seen[change] {
			seen[change] = true
			counts[segment.Action]++
		}
	}
	var said []string
	say := func(action table.Action, done string) {
		if counts[action] > 0 {
			said = append(said, Count(counts[action], unitOf(part.Kind))+" "+done)
		}
	}
	say(table.Rewrite, "rewritten")
	say(table.Mark, "marked")
	say(table.Delete, "deleted")
	if len(said) == 0 {
		return "no " + unitOf(part.Kind)
	}
	return strings.Join(said, ", ")
}
