package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/upsert"
)

// keptBytes bounds the unpacked segments that one listing keeps between finding keys and finding their versions.
const keptBytes = 512 << 20

// listUpsert plans from the files that hold the matching keys, and then holds that plan against what queries see.
func (v *survey) listUpsert(ctx context.Context, answers []*answer) ([]table.Listing, error) {
	listings, requests := make([]table.Listing, len(answers)), make([]table.Request, len(answers))
	for i, a := range answers {
		listings[i], requests[i] = v.outline(a.request), a.request
	}
	f := &finder{survey: v, kept: map[string]*segment.Segment{}, short: map[string]bool{}}
	defer f.close()
	// Any segment that cannot be read may hold a key's current version, so nothing is planned without it.
	blocked := f.unavailable(v.s.liveSegments())
	var plans []pinot.UpsertPlan
	var err error
	if blocked == nil && v.q != nil {
		plans, err = v.d.PlanUpsert(ctx, f, requests)
	}
	if blocked == nil && !errors.As(err, &blocked) && err != nil {
		return nil, listAgain(err)
	}
	for i, a := range answers {
		if blocked != nil {
			listings[i].Skipped = blocked
		} else if plans != nil {
			if err := f.adopt(ctx, a, plans[i], &listings[i]); err != nil {
				return nil, err
			}
		}
	}
	return listings, nil
}

// blockers are the segments that keep an upsert table from being planned.
type blockers []table.Skip

func (b blockers) Error() string { return fmt.Sprintf("%d segments cannot be read now", len(b)) }

// finder tells the upsert planner where rows are, by queries that see hidden rows too.
type finder struct {
	*survey
	// mu guards the querier and the fields below.
	mu       sync.Mutex
	kept     map[string]*segment.Segment
	keptSize int64
	// short are the segments whose files lack rows that the broker selected.
	short map[string]bool
}

func (f *finder) unavailable(names []string) (blocked blockers) {
	for _, name := range names {
		if f.obstacle(name) == table.Unavailable {
			blocked = append(blocked, table.Skip{Name: name, Reason: table.Unavailable, Blocks: true})
		}
	}
	return blocked
}

// Select implements pinot.UpsertFinder.
func (f *finder) Select(ctx context.Context, p *predicate.Predicate) ([]pinot.UpsertPart, error) {
	rendering := f.d.render(p)
	counts, err := f.q.count(ctx, rendering.Clauses, true)
	if err != nil {
		return nil, fmt.Errorf("list the segments with versions of the matching keys: %w", err)
	}
	names := slices.Sorted(maps.Keys(counts))
	blocked := f.unavailable(names)
	parts := make([]pinot.UpsertPart, len(names))
	for i, name := range names {
		metadata := f.s.segments[name]
		parts[i] = pinot.UpsertPart{Name: name, Version: metadata.CRC, Bytes: max(metadata.Bytes, 0), Created: f.tieTime(metadata)}
		switch {
		case !f.s.consuming(name):
			parts[i].Open = func(ctx context.Context) (*segment.Segment, func(), error) {
				if !rendering.Exact {
					return f.open(ctx, name)
				}
				return f.openExpecting(ctx, name, p, counts[name])
			}
		case counts[name] > MaxConsumingRows:
			blocked = append(blocked, table.Skip{Name: name, Reason: table.Consuming, Blocks: true})
		default:
			parts[i].Rows = func(ctx context.Context, _ *predicate.Predicate, columns []string) (predicate.Memory, error) {
				f.mu.Lock()
				defer f.mu.Unlock()
				return f.consumingRows(ctx, name, rendering.Clauses, columns)
			}
		}
	}
	if blocked != nil {
		return nil, blocked
	}
	return parts, nil
}

// tieTime is what servers compare when two versions of a key tie.
func (f *finder) tieTime(metadata pinotapi.Segment) int64 {
	at := metadata.Created
	if f.name.Type == pinotapi.Offline && !metadata.Pushed.IsZero() {
		at = metadata.Pushed
	}
	return max(at.UnixMilli(), 0)
}

func (f *finder) open(ctx context.Context, name string) (*segment.Segment, func(), error) {
	f.mu.Lock()
	opened := f.kept[name]
	f.mu.Unlock()
	if opened != nil {
		return opened, func() {}, nil
	}
	opened, err := f.fetch(ctx, f.s, name)
	if err != nil {
		return nil, nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keptSize+opened.UnpackedSize > keptBytes {
		return opened, func() { opened.Close() }, nil
	}
	f.kept[name], f.keptSize = opened, f.keptSize+opened.UnpackedSize
	return opened, func() {}, nil
}

func (f *finder) openExpecting(ctx context.Context, name string, p *predicate.Predicate, rows int64) (*segment.Segment, func(), error) {
	opened, release, err := f.open(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	matches, err := f.d.Match(ctx, opened, p)
	if err != nil {
		release()
		return nil, nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.short[name] = f.short[name] || int64(matches.GetCardinality()) < rows
	return opened, release, nil
}

func (f *finder) close() {
	for _, opened := range f.kept {
		opened.Close()
	}
}

// adopt makes a listing of a plan, if the broker agrees with it on which keys queries see.
func (f *finder) adopt(ctx context.Context, a *answer, plan pinot.UpsertPlan, listing *table.Listing) error {
	listing.Units, listing.Skipped, listing.Notes = plan.Units, plan.Skipped, plan.Notes
	planned := map[string]bool{}
	for _, skip := range plan.Skipped {
		planned[skip.Name] = true
	}
	for _, unit := range plan.Units {
		if planned[unit.Name] = true; unit.Rows > a.counts[unit.Name] {
			// To mark the versions of a key whose current one is not what we think could hide a row that does not match.
			return &table.Wait{Phase: PhaseConvergence, Reason: fmt.Sprintf("the files show %d matching keys as current in %s, "+
				"but queries see only %d", unit.Rows, unit.Name, a.counts[unit.Name])}
		}
	}
	var disputed []string
	for _, name := range f.s.liveSegments() {
		if planned[name] || (!f.short[name] && (!a.exact || a.counts[name] == 0)) {
			continue
		}
		switch metadata := f.s.segments[name]; {
		case f.s.consuming(name) || time.Since(metadata.Refreshed) < f.options.RefreshWait: // A server's view can lag by seconds.
		case f.isClean(a.request, name) || a.request.CountOnly:
			disputed = append(disputed, name)
		default:
			listing.Units = append(listing.Units, recheck(name, metadata))
			continue
		}
		listing.Skipped = append(listing.Skipped, table.Skip{Name: name, Reason: table.Unavailable, Blocks: true})
	}
	f.conclude(listing, a.request.Limit)
	return f.settleDispute(ctx, disputed)
}

// recheck is a unit with nothing to mark. Settling it reloads a replica that is behind.
func recheck(name string, metadata pinotapi.Segment) table.Unit {
	unit := table.Unit{Name: name, Version: metadata.CRC, Action: table.Mark, Bytes: max(metadata.Bytes, 0)}
	unit.Detail, _ = upsert.Marks{Docs: roaring.New(), Visible: roaring.New()}.MarshalBinary() // A buffer takes any write.
	return unit
}
