package tasks

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/segpurge/segpurge/table"
)

var reasons = map[table.Action]string{
	table.Rewrite: "some rows match: it is rewritten without them",
	table.Delete:  "every row matches",
	table.Mark:    "some rows match: they are marked as deleted",
}

// Plan is the dry run: the listing that the task would start from, priced. It changes nothing.
func (s *Scheduler) Plan(ctx context.Context, v *Validated, verbose bool) (*Plan, error) {
	p := &planner{Scheduler: s, v: v, verbose: verbose, warnings: slices.Clone(v.warnings), plan: &Plan{
		Mode: "dry-run", Notes: []string{}, Skipped: []SkipGroup{}, Summary: Summary{BatchSize: v.config.BatchSize()},
	}}
	for _, t := range v.targets {
		if err := p.addTable(ctx, t); err != nil {
			return nil, err
		}
	}
	if err := p.estimate(ctx); err != nil {
		return nil, err
	}
	p.warnOfRequest()
	plan, summary := p.plan, &p.plan.Summary
	plan.Table = strings.Join(mapped(plan.Tables, func(t TablePlan) string { return t.Table }), ",")
	summary.PurgeTaskCount, summary.TotalTaskCount = summary.PurgeCount, summary.PurgeCount+summary.DeleteCount
	summary.PurgePercent, summary.DeletePercent = percent(summary.PurgeCount, summary.TotalSegments), percent(summary.DeleteCount, summary.TotalSegments)
	summary.Warnings = mapped(p.warnings, table.Warning.String)
	if verbose {
		plan.KeyFiles = v.keys.names
	}
	return plan, nil
}

// Count gives the rows that a request matches. It needs no index, and no table that could be purged.
func (s *Scheduler) Count(ctx context.Context, request Request) (int64, error) {
	v, err := s.validate(ctx, request, true)
	if err != nil {
		return 0, err
	}
	var rows int64
	for _, t := range v.targets {
		if err := s.pin(ctx, &t); err != nil {
			return 0, err
		}
		listing, err := t.list(ctx)
		if err != nil {
			return 0, err
		}
		for _, skip := range listing.Skipped {
			if skip.Blocks && skip.Reason == table.Unavailable {
				return 0, waitFor([]table.Skip{skip})
			}
		}
		rows += matchingRows(listing)
	}
	return rows, nil
}

func (t target) list(ctx context.Context) (table.Listing, error) {
	if t.request.Predicate == nil {
		return table.Listing{}, nil
	}
	listings, err := t.reader.List(ctx, []table.Request{t.request})
	if err != nil {
		return table.Listing{}, err
	}
	return listings[0], nil
}

func matchingRows(listing table.Listing) int64 {
	rows := amountOf(listing.Units).Rows
	for _, skip := range listing.Skipped {
		rows += skip.Rows
	}
	return rows
}

type planner struct {
	*Scheduler
	v        *Validated
	verbose  bool
	plan     *Plan
	warnings []table.Warning
	// busy is the work as one worker would take it, and guessed says that some of it has no measurement behind it.
	busy    time.Duration
	guessed bool
}

func (p *planner) addTable(ctx context.Context, t target) error {
	t.request.Timeline = p.verbose
	if err := p.pin(ctx, &t); err != nil {
		return err
	}
	listing, err := t.list(ctx)
	if err != nil {
		return err
	}
	name, summary := t.description.Name, &p.plan.Summary
	part := TablePlan{
		Table: name, Kind: t.description.Kind, Snapshot: listing.Snapshot,
		MatchingRows: matchingRows(listing), Segments: len(listing.Units), Span: spanOf(listing.Units),
	}
	p.note(mapped(slices.Concat(t.description.Notes, listing.Notes), func(note string) string { return p.v.about(name, note) }))
	first := len(p.warnings)
	defer func() { p.v.attribute(name, p.warnings[first:]) }()
	p.warnings = append(p.warnings, listing.Warnings...)
	if t.request.Predicate != nil {
		part.Shape = t.request.Predicate.Shape()
		p.note(t.request.Predicate.Notes())
		p.warnOfTable(t, listing, part.Span)
	}
	p.plan.Tables = append(p.plan.Tables, part)
	summary.MatchingRows += part.MatchingRows
	summary.TotalRows += listing.TotalRows
	summary.TotalSegments += listing.TotalUnits
	p.addUnits(name, listing)

	handled, err := p.earlierTasks(ctx, name, listing)
	if err != nil {
		return err
	}
	for _, skip := range append(handled, listing.Skipped...) {
		p.addSkip(skip)
	}
	busy, measured, err := p.store.workerTime(ctx, name, amountOf(listing.Units))
	p.busy, p.guessed = p.busy+busy, p.guessed || !measured
	return err
}

func (p *planner) addUnits(name string, listing table.Listing) {
	summary, touched, deferred := &p.plan.Summary, map[string]bool{}, 0
	for _, unit := range listing.Units {
		action := "PURGE"
		if summary.BytesToMove += unit.Bytes; unit.Action == table.Delete {
			action = "DELETE"
			summary.DeleteCount++
		} else {
			summary.PurgeCount++
			summary.BytesToMove += unit.Bytes
		}
		if unit.Deferred {
			deferred++
		}
		if p.verbose {
			touched[unit.Shown()] = true
			p.plan.Segments = append(p.plan.Segments, PlannedSegment{action, unit.Shown(), reasons[unit.Action], name, unit.Rows, unit.Bytes})
		}
	}
	for _, units := range []int{len(listing.Units) - deferred, deferred} {
		summary.Batches += (units + summary.BatchSize - 1) / summary.BatchSize
	}
	for _, extent := range listing.Timeline {
		p.plan.Timeline = append(p.plan.Timeline, TimelineEntry{name, extent.Name, extent.Span, touched[extent.Name]})
	}
}

func (p *planner) addSkip(skip table.Skip) {
	i := slices.IndexFunc(p.plan.Skipped, func(group SkipGroup) bool { return group.Reason == skip.Reason })
	if i < 0 {
		i, p.plan.Skipped = len(p.plan.Skipped), append(p.plan.Skipped, SkipGroup{Reason: skip.Reason})
	}
	group := &p.plan.Skipped[i]
	if group.Count++; p.verbose {
		group.Segments = append(group.Segments, skip.Name)
	}
}

func (p *planner) note(lists ...[]string) {
	for _, note := range slices.Concat(lists...) {
		if !slices.Contains(p.plan.Notes, note) {
			p.plan.Notes = append(p.plan.Notes, note)
		}
	}
}

func (p *planner) estimate(ctx context.Context) error {
	minions, err := p.store.minions(ctx)
	if err != nil {
		return err
	}
	summary, workers := &p.plan.Summary, 0
	for _, minion := range minions {
		workers += minion.Workers
	}
	workers = max(1, min(workers, summary.BatchSize, summary.PurgeCount+summary.DeleteCount))
	summary.EstimatedSeconds = math.Ceil(p.busy.Seconds()/float64(workers)*10) / 10
	source := "this table's last batch"
	if p.guessed {
		source = "our benchmark, as none has been measured on this table yet"
	}
	summary.EstimateBasis = english.Plural(workers, "worker", "") + " at the pace of " + source
	return nil
}

func spanOf(units []table.Unit) (all table.Span) {
	for _, unit := range units {
		if unit.Span == (table.Span{}) {
			return table.Span{} // A span that leaves some matches out would be a trap.
		}
		if all == (table.Span{}) || unit.Span.Start.Before(all.Start) {
			all.Start = unit.Span.Start
		}
		if all.End.IsZero() || unit.Span.End.After(all.End) {
			all.End = unit.Span.End
		}
	}
	return all
}

func percent(part, whole int) float64 {
	return math.Round(float64(part)/float64(max(whole, 1))*10000) / 100
}
