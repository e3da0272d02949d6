package pinot

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/upsert"
)

// AwaitsConsuming is why a segment is passed over while a consuming one holds older versions of its keys.
const AwaitsConsuming table.SkipReason = "waits for a consuming segment"

// UpsertFinder is where the segments of an upsert table are: a store or a cluster.
type UpsertFinder interface {
	// Select gives at least every segment with a row, hidden or not, that the predicate selects.
	Select(ctx context.Context, p *predicate.Predicate) ([]UpsertPart, error)
}

// UpsertPart is one segment. Its functions are called from several goroutines, but once at a time for each part.
type UpsertPart struct {
	// Name and Version are those of its unit.
	Name, Version string
	Bytes         int64
	// Created breaks ties, in epoch milliseconds. If it is 0, the creation time in the file does.
	Created int64
	// Copy says that it is a spare file of a segment, which no server loads.
	Copy bool
	// Open gives the segment at Version, until release is called. It is nil for a consuming segment.
	Open func(ctx context.Context) (s *segment.Segment, release func(), err error)
	// Rows gives the named columns of at least the rows of a consuming segment that p selects, hidden ones too, in doc order.
	Rows func(ctx context.Context, p *predicate.Predicate, columns []string) (predicate.Memory, error)
}

// UpsertPlan is one request's part of a listing.
type UpsertPlan struct {
	Units   []table.Unit
	Skipped []table.Skip
	Notes   []string
}

// PlanUpsert finds the keys of the rows that each request matches, then every version of those keys, and decides which
// to mark. It holds those versions in memory, and no other row.
func (c *Config) PlanUpsert(ctx context.Context, finder UpsertFinder, requests []table.Request) ([]UpsertPlan, error) {
	fields, err := c.upsertFields()
	if err != nil {
		return nil, err
	}
	p := &upsertPlanner{Config: c, fields: fields, finder: finder}
	for _, request := range requests {
		if _, err := c.checkUpsert(request); err != nil {
			return nil, err
		}
		keys, err := predicate.NewKeys(c.Schema(), c.Upsert.PrimaryKey)
		if err != nil {
			return nil, classify(err)
		}
		p.surveys = append(p.surveys, &survey{
			Request: request, selects: request.Predicate,
			keys: &matchedKeys{keys, map[string]bool{}}, units: map[*upsert.Segment]plannedUnit{},
		})
	}
	if err := p.pass(ctx, p.findKeys); err != nil {
		return nil, err
	}
	for _, s := range p.surveys {
		if s.selects, err = s.keys.versions(c.Schema()); err != nil {
			return nil, err
		}
		s.keys = nil
	}
	if err := p.pass(ctx, p.findVersions); err != nil {
		return nil, err
	}
	plans := make([]UpsertPlan, len(requests))
	for i, s := range p.surveys {
		if plans[i], err = s.plan(); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

type upsertPlanner struct {
	*Config
	fields  upsertFields
	finder  UpsertFinder
	surveys []*survey
}

// survey is what is known for one request.
type survey struct {
	table.Request
	// selects is the rows that the pass at hand looks for, and nil if there is none.
	selects *predicate.Predicate

	mu     sync.Mutex
	keys   *matchedKeys
	ledger upsert.Ledger
	units  map[*upsert.Segment]plannedUnit
}

func (s *survey) erases() bool { return s.Options.Erase && !s.CountOnly }

// plannedUnit is what a segment's unit will be, if it needs one.
type plannedUnit struct {
	table.Unit
	consuming bool
	notes     []string
	refusal   error
}

// openPart is a part whose rows can be read. A consuming one has no file.
type openPart struct {
	UpsertPart
	source predicate.Source
	file   *segment.Segment
}

// pass reads each segment once, and gives visit the docs that each survey selects there, if any.
func (p *upsertPlanner) pass(ctx context.Context, visit func(context.Context, *survey, openPart, *roaring.Bitmap) error) error {
	var wanted []*predicate.Predicate
	for _, s := range p.surveys {
		wanted = append(wanted, s.selects)
	}
	anyWanted := predicate.Or(wanted...)
	if anyWanted == nil {
		return nil
	}
	parts, err := p.finder.Select(ctx, anyWanted)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, part := range parts {
		group.Go(func() error {
			opened, release, err := p.open(ctx, part, anyWanted)
			if err != nil {
				return err
			}
			defer release()
			for _, s := range p.surveys {
				if s.selects == nil {
					continue
				}
				docs, err := s.selects.Eval(ctx, opened.source)
				if err == nil && !docs.IsEmpty() {
					err = visit(ctx, s, opened, docs)
				}
				if err != nil {
					return about("segment "+part.Name, classify(err))
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *upsertPlanner) open(ctx context.Context, part UpsertPart, wanted *predicate.Predicate) (openPart, func(), error) {
	if err := ctx.Err(); err != nil {
		return openPart{}, nil, err
	}
	if part.Open != nil {
		file, release, err := part.Open(ctx)
		return openPart{part, p.Source(file), file}, release, err
	}
	columns := slices.Concat(p.Upsert.PrimaryKey, p.Upsert.ComparisonColumns, []string{p.Upsert.DeleteColumn})
	for _, s := range p.surveys {
		for _, column := range s.Predicate.Columns() {
			columns = append(columns, column.Name)
		}
	}
	columns = slices.DeleteFunc(columns, func(name string) bool { return name == "" || name == predicate.SegmentName })
	rows, err := part.Rows(ctx, wanted, slices.Compact(slices.Sorted(slices.Values(columns))))
	for _, row := range rows {
		row[predicate.SegmentName] = part.Name
	}
	return openPart{UpsertPart: part, source: rows}, func() {}, err
}

func (p *upsertPlanner) findKeys(ctx context.Context, s *survey, part openPart, docs *roaring.Bitmap) error {
	cells, err := readCells(ctx, part.source, docs, false, p.fields.key...)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys.add(p.fields.key, cells)
}

func (p *upsertPlanner) findVersions(ctx context.Context, s *survey, part openPart, docs *roaring.Bitmap) error {
	matches, err := s.Predicate.Eval(ctx, part.source)
	if err != nil {
		return err
	}
	marked, err := p.fields.markedAmong(ctx, part.source, docs)
	if err != nil {
		return err
	}
	unit, erased := plannedUnit{Unit: table.Unit{Name: part.Name}, consuming: true}, roaring.New()
	if part.file != nil {
		if unit, err = p.unit(s, part, matches, docs); err == nil && s.erases() {
			erased, err = p.upsertColumns(p.fields).Blank(part.file, marked)
		}
		if err != nil {
			return err
		}
	}
	in := p.tieBreaker(part)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.units[in] = unit
	return p.fields.eachVersion(ctx, part.source, in, docs, func(key []byte, v upsert.Version) error {
		v.Matches, v.Marked, v.Erased = matches.Contains(v.Doc), marked.Contains(v.Doc), erased.Contains(v.Doc)
		return s.ledger.Add(key, v)
	})
}

func (p *upsertPlanner) unit(s *survey, part openPart, matches, versions *roaring.Bitmap) (plannedUnit, error) {
	unit := plannedUnit{Unit: table.Unit{
		Name: part.Name, Version: part.Version, Action: table.Mark, Bytes: part.Bytes, Memory: rewrite.PeakMemory(part.file.Metadata),
	}}
	if !part.Copy {
		unit.Label = part.file.Name
	}
	if !s.CountOnly {
		unit.notes, unit.refusal = p.canMark(part.file, p.fields, s.erases())
	}
	if matches.IsEmpty() {
		matches = versions
	}
	var err error
	unit.Span, err = p.Span(part.file, matches)
	return unit, err
}

func (c *Config) tieBreaker(part openPart) *upsert.Segment {
	in := &upsert.Segment{Name: part.Name, Created: part.Created, Copy: part.Copy}
	if part.file != nil {
		in.Name, in.Created = part.file.Name, cmp.Or(part.Created, part.file.Created.UnixMilli())
		for _, column := range c.PartitionColumns {
			if info, ok := part.file.Info(column); ok && info.Partition != nil && len(info.Partition.Values) == 1 {
				in.Partition = info.Partition.Values[0]
			}
		}
	}
	if stream, ok := ParseStreamName(in.Name); ok {
		in.Partition, in.FromStream, in.Sequence = stream.Partition, true, stream.Sequence
	} else if typeOfSegment(in.Name) == Realtime {
		in.Partition = strings.Split(in.Name, "__")[2]
	}
	return in
}

func (s *survey) plan() (plan UpsertPlan, err error) {
	steps := s.ledger.Plan(s.erases())
	// If only consuming segments are awaited, the deferred ones must not take their turn.
	canProceed := s.CountOnly || slices.ContainsFunc(steps, func(step upsert.Step) bool { return !step.Deferred && !s.units[step.Segment].consuming })
	for _, step := range steps {
		unit := s.units[step.Segment]
		switch {
		case s.CountOnly && step.Keys == 0:
		case unit.refusal != nil:
			return plan, unit.refusal
		case unit.consuming:
			plan.Skipped = append(plan.Skipped, table.Skip{Name: unit.Name, Reason: table.Consuming, Rows: step.Keys, Blocks: true})
		case !canProceed:
			plan.Skipped = append(plan.Skipped, table.Skip{Name: unit.Name, Reason: AwaitsConsuming, Rows: step.Keys, Blocks: true})
		default:
			unit.Rows, unit.Deferred = step.Keys, step.Deferred
			if unit.Detail, err = step.Marks.MarshalBinary(); err != nil {
				return plan, err
			}
			plan.Units, plan.Notes = append(plan.Units, unit.Unit), append(plan.Notes, unit.notes...)
		}
	}
	slices.SortFunc(plan.Units, func(a, b table.Unit) int { return strings.Compare(a.Name, b.Name) })
	plan.Notes = slices.Compact(slices.Sorted(slices.Values(plan.Notes)))
	if !s.CountOnly {
		plan.Notes = append(plan.Notes, "This is an upsert table, so rows are marked as deleted and not dropped. The count is of keys "+
			"whose current version matches; their older versions, and superseded rows that match, are marked too.")
	}
	return plan, nil
}
