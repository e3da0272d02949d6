package pinot

import (
	"context"
	"fmt"
	"slices"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
)

// storeFinder finds an upsert table's segments in a store. A file already seen to lack a predicate's rows is not read again.
type storeFinder struct {
	*storeTable
	scope scope
	// stock is the files at the last Select.
	stock *stock
}

func (t *storeTable) listUpsert(ctx context.Context, s scope, requests []table.Request) ([]table.Listing, error) {
	finder := &storeFinder{storeTable: t, scope: s}
	plans, err := s.PlanUpsert(ctx, finder, requests)
	if err != nil {
		return nil, err
	}
	listings := make([]table.Listing, len(requests))
	for i, request := range requests {
		listing := &listings[i]
		listing.Units, listing.Notes, listing.Warnings = plans[i].Units, plans[i].Notes, slices.Clone(finder.stock.warnings)
		for _, f := range finder.stock.files {
			if f.fault == nil {
				finder.stock.size(listing, f, request.Timeline)
			}
		}
		if !request.CountOnly {
			listing.Warnings = append(listing.Warnings, table.Warning{
				Code: "ACTIVE_TASKS_UNKNOWN",
				Text: "A store does not show whether a refresh, compaction or snapshot task is running. One that is could put back a segment as it was.",
			})
		}
		listing.KeepFirst(request.Limit)
	}
	return listings, nil
}

func (f *storeFinder) Select(ctx context.Context, p *predicate.Predicate) ([]UpsertPart, error) {
	l := &lister{scope: f.scope, requests: []table.Request{{Predicate: p}}, questions: []question{f.scope.question(p.Marshal())}}
	files, err := f.scan(ctx, l.examine)
	if err != nil {
		return nil, err
	}
	f.stock = takeStock(f.scope, files)
	var parts []UpsertPart
	var refusals []fileError
	for _, file := range f.stock.files {
		switch {
		case file.isUnreadableSegment(): // It could hold the current version of any key.
			refusals = append(refusals, fileError{file.name, file.fault})
		case file.fault != nil || file.results[0].found == nil:
		case file.Link:
			refusals = append(refusals, fileError{file.name, table.Refuse(RuleUnsafeStore, "segment %s is a symbolic link; put the file in its place", file.name)})
		default:
			parts = append(parts, UpsertPart{
				Name: file.name, Version: file.Version, Bytes: file.Size, Copy: f.stock.served[file] != nil,
				Open: func(ctx context.Context) (*segment.Segment, func(), error) { return f.open(ctx, *file) },
			})
		}
	}
	if len(refusals) > 0 {
		return nil, refuseAll(refusals)
	}
	return parts, nil
}

func (f *storeFinder) open(ctx context.Context, listed file) (*segment.Segment, func(), error) {
	e, err := f.take(ctx, listed.name)
	if err != nil {
		return nil, nil, err
	}
	version, v := listed.Version, &visit{file: &listed, folder: f.folder, entry: e, keep: true}
	release := func() {
		v.end()
		e.leave()
	}
	opened, err := v.open(ctx)
	if err == nil && (opened == nil || e.version != version) {
		err = fmt.Errorf("segment %s: %w", listed.name, table.ErrStale)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return opened.Segment, release, nil
}
