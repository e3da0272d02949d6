package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// memoryPerByte estimates a purge's peak from the archive's size: the segment unpacked, its rewrite, and that packed.
const memoryPerByte = 8

// survey is what the listings of one batch share. The snapshot is read before any query, so a segment that changes in
// between is listed at its old version, which Purge rejects.
type survey struct {
	*Table
	d      *definition
	s      *snapshot
	q      *querier
	routed map[string]bool
	// uncommitted is the rows of each segment whose metadata does not count them yet. Only a plan asks for it.
	uncommitted map[string]int64
}

// answer is what the broker says of one request.
type answer struct {
	request table.Request
	clauses []string
	// counts are of the rows that queries see, by segment. Unless they are exact, they are only upper bounds.
	counts map[string]int64
	exact  bool
	// examined has the exact counts of the segments whose rows were read instead.
	examined map[string]int64
}

// List asks a broker for the matches in each segment. Where Pinot's SQL cannot say just what the predicate means, it
// asks for more, and reads those segments' files.
func (t *Table) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	v, err := t.survey(ctx, requests)
	if err != nil {
		return nil, err
	}
	answers := make([]*answer, len(requests))
	for i, request := range requests {
		if answers[i], err = v.ask(ctx, request); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(requests, func(r table.Request) bool { return r.ID == "" && !r.CountOnly }) {
		if v.uncommitted, err = v.countUncommitted(ctx); err != nil {
			return nil, fmt.Errorf("count the rows of consuming segments: %w", err)
		}
	}
	if v.d.Upsert != nil && slices.ContainsFunc(answers, func(a *answer) bool { return !a.exact || !a.request.CountOnly }) {
		return v.listUpsert(ctx, answers)
	}
	if err := v.examine(ctx, answers); err != nil {
		return nil, err
	}
	listings := make([]table.Listing, len(requests))
	for i, answer := range answers {
		if listings[i], err = v.listing(ctx, answer); err != nil {
			return nil, err
		}
	}
	return listings, nil
}

func (t *Table) survey(ctx context.Context, requests []table.Request) (*survey, error) {
	v := &survey{Table: t}
	var err error
	if v.d, err = t.definition(ctx); err != nil {
		return nil, err
	}
	var timeout time.Duration
	for _, request := range requests {
		if _, err := v.d.Check(request); err != nil {
			return nil, err
		}
		timeout = max(timeout, request.Options.QueryTimeout)
	}
	if v.s, err = t.snapshot(ctx); err != nil || len(v.s.ideal) == 0 {
		return v, err // A broker has no routing for a table without segments.
	}
	if v.q, err = t.querier(ctx, timeout); err != nil {
		return nil, err
	}
	if v.routed, err = v.q.routed(ctx); err != nil {
		return nil, fmt.Errorf("list the segments that the broker reads: %w", err)
	}
	return v, nil
}

func (v *survey) ask(ctx context.Context, request table.Request) (*answer, error) {
	rendering := v.d.render(request.Predicate)
	a := &answer{request: request, clauses: rendering.Clauses, exact: rendering.Exact, examined: map[string]int64{}}
	if v.q == nil {
		return a, nil
	}
	var err error
	v.q.timeout = request.Options.QueryTimeout
	if a.counts, err = v.q.count(ctx, rendering.Clauses, false); err != nil {
		return nil, fmt.Errorf("list the matching segments: %w", err)
	}
	return a, nil
}

func (v *survey) countUncommitted(ctx context.Context) (map[string]int64, error) {
	var names []string
	for _, name := range v.s.liveSegments() {
		if v.routed[name] && !v.s.segments[name].Committed() {
			names = append(names, literal(name))
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return v.q.count(ctx, []string{segmentColumn + " IN (" + strings.Join(names, ", ") + ")"}, true)
}

// render asks for every row if the broker might replace one of the predicate's expressions with another.
func (d *definition) render(p *predicate.Predicate) predicate.Rendering {
	for _, expression := range d.overridden {
		for _, column := range p.Columns() {
			if strings.Contains(strings.ToLower(expression), strings.ToLower(column.Name)) {
				return predicate.Rendering{Clauses: []string{everyRow}}
			}
		}
	}
	return p.BrokerSQL()
}

// obstacle says why a segment's matches cannot be known or purged now, or is empty.
func (v *survey) obstacle(name string) table.SkipReason {
	segment, known := v.s.segments[name]
	switch {
	case !known || !v.s.live(name):
		return table.Unavailable // The broker and the controller differ over whether it exists.
	case segment.Rows == 0 && segment.Committed() && !v.routed[name]:
		return table.NoRecords
	case !v.s.served(name):
		return table.Unavailable
	case v.s.consuming(name):
		return table.Consuming
	case !v.routed[name]:
		return table.Unavailable
	}
	return ""
}

// outline is a listing without units and skips.
func (v *survey) outline(request table.Request) table.Listing {
	var listing table.Listing
	for _, name := range v.s.liveSegments() {
		segment := v.s.segments[name]
		listing.TotalUnits++
		listing.TotalRows += max(segment.Rows, v.uncommitted[name])
		if request.Timeline && !segment.Span.Start.IsZero() {
			listing.Timeline = append(listing.Timeline, table.Extent{Name: name, Span: segment.Span})
		}
	}
	return listing
}

func (v *survey) listing(ctx context.Context, a *answer) (table.Listing, error) {
	listing := v.outline(a.request)
	names := slices.AppendSeq(v.s.liveSegments(), maps.Keys(a.counts))
	slices.Sort(names)
	var disputed []string
	for _, name := range slices.Compact(names) {
		rows, counted := a.counts[name], true
		if !a.exact {
			rows, counted = a.examined[name]
		}
		skip := table.Skip{Name: name, Reason: v.obstacle(name), Rows: rows}
		switch {
		case skip.Reason == table.Consuming:
			skip.Blocks = rows > 0 || (!counted && a.counts[name] > 0)
		case skip.Reason != "":
			skip.Blocks = skip.Reason == table.Unavailable || a.counts[name] > 0
		case a.counts[name] > 0 && v.isClean(a.request, name):
			if skip.Reason = table.AlreadyHandled; a.exact {
				disputed, skip.Reason, skip.Blocks = append(disputed, name), table.Unavailable, true
			}
		case rows > 0:
			listing.Units = append(listing.Units, v.unit(name, rows, a.counts[name]))
		}
		if skip.Reason != "" {
			listing.Skipped = append(listing.Skipped, skip)
		}
	}
	if !a.exact {
		listing.Notes = append(listing.Notes, "Pinot's SQL cannot select exactly these rows, so the segments that may hold them were "+
			"downloaded and counted.")
	}
	if err := v.settleDispute(ctx, disputed); err != nil {
		return table.Listing{}, err
	}
	return listing, v.vet(ctx, a.request, &listing)
}

func (v *survey) isClean(request table.Request, name string) bool {
	version, clean := request.Clean[name]
	return clean && version == v.s.segments[name].CRC
}

func (v *survey) unit(name string, rows, brokerRows int64) table.Unit {
	segment := v.s.segments[name]
	size := max(segment.Bytes, 0)
	unit := table.Unit{
		Name: name, Version: segment.CRC, Action: table.Rewrite, Rows: rows, Bytes: size, Memory: memoryPerByte * size, Span: segment.Span,
	}
	if rows == segment.Rows {
		unit.Action = v.s.actionOnEmptied(name)
	}
	unit.Detail, _ = json.Marshal(unitDetail{Version: detailVersion, BrokerRows: brokerRows})
	return unit
}

// settleDispute takes the segments in which the broker finds matches although their files have none. Only a replica that
// is behind can excuse that.
func (v *survey) settleDispute(ctx context.Context, names []string) error {
	behind := having(v.inspect(ctx, v.s, names), lagging, unconverged)
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(behind, func(r replica) bool { return r.segment == name })
	})
	if len(names) == 0 {
		return nil
	}
	return table.Refuse(RuleBrokerDisagrees, "the broker still finds matching rows in %s, but the file with the controller's CRC has "+
		"none; the servers hold other rows than that file, or read a column differently", table.Abridge(names, ", "))
}

// vet refuses a plan that could not be carried out, and then applies the request's limit.
func (v *survey) vet(ctx context.Context, request table.Request, listing *table.Listing) error {
	if !request.CountOnly {
		for _, unit := range listing.Units {
			if v.s.segments[unit.Name].Encrypted {
				return refuseEncrypted(unit.Name)
			}
		}
		notes, err := v.sample(ctx, request, listing.Units)
		if err != nil {
			return err
		}
		listing.Notes = append(listing.Notes, notes...)
	}
	v.conclude(listing, request.Limit)
	return nil
}

// conclude adds the warnings that the units call for, keeps those that come first, and leaves them in order of name.
func (v *survey) conclude(listing *table.Listing, limit int) {
	var last []string
	for _, unit := range listing.Units {
		if v.s.endsPartition(unit.Name) {
			last = append(last, unit.Name)
		}
	}
	if last != nil {
		listing.Warnings = append(listing.Warnings, table.Warning{
			Code: "PARTITION_NOT_CONSUMING",
			Text: "No consuming segment follows " + table.Abridge(last, ", ") + ". Pinot's retention does not spare a partition's last segment " +
				"once it has been replaced. Resume consumption before it expires, or the stream is read again.",
		})
	}
	listing.KeepFirst(limit)
}
