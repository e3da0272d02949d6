package tasks

import (
	"context"
	"slices"
	"time"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// The thresholds of the warnings, as StarTree's dry run has them.
const (
	manySegments       = 10_000
	longWindow         = 30 * 24 * time.Hour
	mostPercent        = 50
	mostPartialPercent = 80
)

func (p *planner) warn(code, format string, args ...any) {
	p.warnings = append(p.warnings, warning(code, format, args...))
}

func (p *planner) warnOfRequest() {
	v, summary := p.v, p.plan.Summary
	switch {
	case v.keys.exhausted:
		p.warn("NO_PURGE_FILE_FOUND", "the folder has no new key file (%d already handled)", v.keys.handled)
	case summary.MatchingRows > 0 || summary.PurgeCount+summary.DeleteCount > 0:
	case v.config.Options.Erase && slices.ContainsFunc(p.plan.Tables, func(t TablePlan) bool { return t.Kind != table.Pinot }):
		p.warn("NO_MATCH", "no row matches now; the erasure still expires the history and deletes the files that retention allows")
	default:
		p.warn("NO_MATCH", "no row matches")
	}
	if v.keys.handled > 0 && !v.keys.exhausted {
		p.warn("KEY_FILES_HANDLED", "%d key files in the folder were handled by earlier tasks and are not applied again", v.keys.handled)
	}
	if err := withinRowLimit(v.config.MaxRows, summary.MatchingRows); err != nil {
		p.warn("VALIDATION_ERROR", "%v", err)
	}
	if err := v.CanPurge(); err != nil && len(v.config.Snapshots) == 0 {
		p.note([]string{"A purge would be refused: " + err.Error()})
	}
}

func (p *planner) warnOfTable(t target, listing table.Listing, span table.Span) {
	name, timeColumn, touched := t.description.Name, t.description.TimeColumn, len(listing.Units)
	bounded := timeColumn != "" && t.request.Predicate.Bounds(timeColumn)
	share := percent(touched, listing.TotalUnits)
	if touched >= manySegments {
		p.warn("MANY_SEGMENTS", "%d segments of %s would be changed", touched, name)
		if 2*touched > listing.TotalUnits {
			p.warn("MOST_OF_TABLE", "that is %.0f%% of the table: expect heavy load, and consider smaller requests or loading it again", share)
		}
	}
	if touched > p.v.config.MaxSegments {
		p.warn("MAX_SEGMENTS", "%d segments match and %s is %d, so the task takes several passes", touched, taskconfig.MaxSegments, p.v.config.MaxSegments)
	}
	if err := withinSegmentLimit(p.v.config.MaxSegmentRows, listing.Units); err != nil {
		p.warn("VALIDATION_ERROR", "%v", err)
	}
	switch {
	case p.v.config.Way == taskconfig.BySegments:
		p.warnOfMissingSegments(listing)
	case touched == 0:
	case bounded:
		p.warnOfWindow(listing, span)
	default:
		p.warnOfNoBound(t.description, listing, span)
	}
}

func (p *planner) warnOfWindow(listing table.Listing, span table.Span) {
	touched, partial := len(listing.Units), 0
	for _, unit := range listing.Units {
		if unit.Action != table.Delete {
			partial++
		}
	}
	if share := percent(touched, listing.TotalUnits); share >= mostPercent {
		p.warn("WIDE_TIME_WINDOW", "the time window touches %.0f%% of the segments", share)
	}
	start, end := p.v.config.Start, p.v.config.End
	if share := percent(partial, touched); share >= mostPartialPercent && (start != nil || end != nil) {
		p.warn("MOSTLY_PARTIAL_OVERLAP", "%.0f%% of the touched segments match only in part, so they are rewritten and not deleted", share)
	}
	if start != nil && end != nil {
		span = table.Span{Start: time.UnixMilli(*start), End: time.UnixMilli(*end)}
	}
	if length := span.End.Sub(span.Start); length >= longWindow && touched >= manySegments {
		p.warn("TIME_WINDOW_LARGE", "the time window spans %.0f days and %d segments", length.Hours()/24, touched)
	}
}

func (p *planner) warnOfNoBound(description table.Description, listing table.Listing, span table.Span) {
	if share := percent(len(listing.Units), listing.TotalUnits); share >= mostPercent {
		p.warn("DIMENSION_TOUCHES_MOST_SEGMENTS", "the matches lie in %.0f%% of the segments", share)
	}
	if listing.TotalUnits >= manySegments {
		p.warn("DIMENSION_SCANS_ALL", "all %d segments are searched", listing.TotalUnits)
	}
	switch {
	case description.TimeColumn == "":
	case span == table.Span{}:
		p.warn("NO_TIME_BOUND", "nothing bounds %s, so every segment is searched", description.TimeColumn)
	default:
		const layout = "2006-01-02T15:04:05.999Z"
		p.warn("NO_TIME_BOUND", "nothing bounds %s, so every segment is searched; the matches lie between %s and %s",
			description.TimeColumn, span.Start.UTC().Format(layout), span.End.UTC().Format(layout))
	}
}

func (p *planner) warnOfMissingSegments(listing table.Listing) {
	names, _ := p.v.config.Segments() // Validation has read the list without an error.
	found := map[string]bool{}
	for _, unit := range listing.Units {
		found[unit.Shown()] = true
	}
	for _, skip := range listing.Skipped {
		found[skip.Name] = true
	}
	if missing := slices.DeleteFunc(names, func(name string) bool { return found[name] }); len(missing) > 0 {
		p.warn("SEGMENTS_NOT_FOUND", "the table has no segment named %s", table.Abridge(missing, ", "))
	}
}

// earlierTasks warns of the table's tasks that are not complete. It returns the segments that those with this same
// request have already purged.
func (p *planner) earlierTasks(ctx context.Context, tableName string, listing table.Listing) ([]table.Skip, error) {
	records, err := p.store.members(ctx, allKey)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r *record) bool {
		return r.leg(tableName) == nil || r.Standing != nil || r.Cancelled || r.Ended != "" && !r.resumable()
	})
	if len(records) == 0 {
		return nil, nil
	}
	p.warn("INCOMPLETE_TASKS", "earlier purges of %s are not complete: %s", tableName, table.Abridge(mapped(records, func(r *record) string { return r.Name }), ", "))
	digest, err := p.digest(ctx, p.v.fingerprint)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, unit := range listing.Units {
		seen[unit.Shown()] = true
	}
	var handled []table.Skip
	for _, r := range slices.DeleteFunc(records, func(r *record) bool { return r.Digest != digest }) {
		entries, err := p.store.ledger(ctx, r.ID)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Table == tableName && e.wrote() && !seen[e.Label] {
				seen[e.Label], handled = true, append(handled, table.Skip{Name: e.Label, Reason: table.AlreadyHandled})
			}
		}
	}
	return handled, nil
}
