package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// List names the data files with visible matches, and for an erasure those with hidden ones too.
func (t *Table) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	r, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	bySnapshot := map[string][]int{}
	for i, request := range requests {
		if err := r.accept(request); err != nil {
			return nil, err
		}
		bySnapshot[request.Snapshot] = append(bySnapshot[request.Snapshot], i)
	}
	listings := make([]table.Listing, len(requests))
	for pin, indexes := range bySnapshot {
		group := make([]table.Request, len(indexes))
		for i, index := range indexes {
			group[i] = requests[index]
		}
		found, err := r.list(ctx, pin, group)
		if err != nil {
			return nil, err
		}
		for i, index := range indexes {
			listings[index] = found[i]
		}
	}
	return listings, nil
}

func (r *reader) list(ctx context.Context, pin string, requests []table.Request) ([]table.Listing, error) {
	pinned, err := r.pinned(pin)
	if err != nil {
		return nil, err
	}
	s, err := r.snapshot(ctx, pinned)
	if err != nil {
		return nil, err
	}
	whole, err := r.measure(ctx, s, slices.ContainsFunc(requests, func(request table.Request) bool { return request.Timeline }))
	if err != nil {
		return nil, err
	}
	if pinned != nil {
		whole.Snapshot = strconv.FormatInt(pinned.SnapshotID, 10)
	}
	listings := slices.Repeat([]table.Listing{whole}, len(requests))
	candidates, err := r.candidates(ctx, s, requests)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	err = lake.Scan(ctx, len(candidates), func(ctx context.Context, i int) error {
		units, err := r.plan(ctx, s, candidates[i], requests)
		mu.Lock()
		defer mu.Unlock()
		for j, planned := range units {
			if planned.Action != "" {
				listings[j].Units = append(listings[j].Units, planned)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, request := range requests {
		l := &listings[i]
		l.KeepFirst(request.Limit)
	}
	return listings, nil
}

// candidates are the live data files whose partitions and statistics allow a match.
func (r *reader) candidates(ctx context.Context, s *snapshot, requests []table.Request) ([]*file, error) {
	mayMatch := func(stats func(predicate.Column) predicate.Stats) bool {
		return slices.ContainsFunc(requests, func(request table.Request) bool { return request.Predicate.MayMatch(stats) })
	}
	manifests := slices.DeleteFunc(slices.Clone(s.data), func(m ice.ManifestFile) bool { return !mayMatch(r.manifestStats(m)) })
	return r.dataFiles(ctx, manifests, func(f *file) bool { return mayMatch(r.schema.fileStats(f)) })
}

// measure sizes a snapshot from its manifests. The rows are those stored, less those deleted by position.
func (r *reader) measure(ctx context.Context, s *snapshot, timeline bool) (whole table.Listing, _ error) {
	clock := r.timeColumn()
	timeline = timeline && clock != nil
	var unread []ice.ManifestFile
	for _, listed := range s.data {
		if count, known := liveFiles(listed); known && !timeline && listed.AddedRows() >= 0 && listed.ExistingRows() >= 0 {
			whole.TotalUnits += count
			whole.TotalRows += listed.AddedRows() + listed.ExistingRows()
		} else {
			unread = append(unread, listed)
		}
	}
	var mu sync.Mutex
	_, err := r.dataFiles(ctx, unread, func(f *file) bool {
		span := r.span(f, clock)
		mu.Lock()
		defer mu.Unlock()
		whole.TotalUnits++
		whole.TotalRows += f.Count()
		if timeline && !span.Start.IsZero() {
			whole.Timeline = append(whole.Timeline, table.Extent{Name: f.name(), Span: span})
		}
		return false
	})
	slices.SortFunc(whole.Timeline, func(a, b table.Extent) int { return cmp.Compare(a.Name, b.Name) })
	whole.TotalRows = max(whole.TotalRows-s.deletedByPosition(), 0)
	return whole, err
}

// deletedByPosition leaves out a delete file for several data files in a snapshot with vectors, which may repeat it.
func (s *snapshot) deletedByPosition() (rows int64) {
	vectors := slices.ContainsFunc(s.deletes, (*file).isVector)
	for _, f := range s.deletes {
		if f.ContentType() == ice.EntryContentPosDeletes && (!vectors || f.target() != "") {
			rows += f.Count()
		}
	}
	return rows
}

func (r *reader) span(f *file, clock *column) table.Span {
	if clock == nil {
		return table.Span{}
	}
	stats := r.schema.fileStats(f)(clock.Column)
	low, high := cmp.Or(stats.Constant, stats.Min), cmp.Or(stats.Constant, stats.Max)
	if low == nil || high == nil {
		return table.Span{}
	}
	start, hasStart := clock.Instant(*low)
	end, hasEnd := clock.Instant(*high)
	if !hasStart || !hasEnd {
		return table.Span{}
	}
	return table.Span{Start: start, End: end}
}

// plan gives each request's unit for one data file. It has no action where there is nothing to do.
func (r *reader) plan(ctx context.Context, s *snapshot, data *file, requests []table.Request) ([]table.Unit, error) {
	matches, err := r.match(ctx, data, requests, nil)
	if err != nil || !slices.ContainsFunc(matches, hasRows) {
		return nil, err
	}
	u, err := s.unit(data)
	if err != nil {
		return nil, err
	}
	hidden, err := r.hidden(ctx, u, matches, slices.ContainsFunc(requests, r.rewritesFor))
	if err != nil {
		return nil, err
	}
	detail, err := json.Marshal(place{File: data.FilePath(), Manifest: data.manifest})
	if err != nil {
		return nil, err
	}
	common := table.Unit{Name: data.name(), Version: u.version(r.schema), Bytes: data.FileSizeBytes(), Span: r.span(data, r.timeColumn()), Detail: detail}
	units := slices.Repeat([]table.Unit{common}, len(requests))
	for i := range requests {
		rows, gone := lake.Share(matches[i:i+1], hidden)
		units[i].Rows, units[i].Action = rows[0], r.action(data, requests[i:i+1], matches[i:i+1], rows, gone)
		units[i].Memory = memoryFor(data, units[i].Action)
	}
	return units, nil
}

func hasRows(rows *roaring64.Bitmap) bool { return !rows.IsEmpty() }

func erases(request table.Request) bool { return request.Options.Erase && !request.CountOnly }

func (r *reader) rewritesFor(request table.Request) bool {
	return erases(request) || (r.rewrites() && !request.CountOnly)
}

// action is what some requests together do to a data file, given their matches and all the rows that will be gone.
func (r *reader) action(data *file, requests []table.Request, matches []*roaring64.Bitmap, rows []int64, gone *roaring64.Bitmap) table.Action {
	var action table.Action
	for i, request := range requests {
		switch {
		case erases(request) && hasRows(matches[i]), r.rewrites() && rows[i] > 0:
			action = table.Rewrite
		case rows[i] > 0:
			action = cmp.Or(action, table.Mark)
		}
	}
	if action != "" && gone.GetCardinality() == uint64(data.Count()) {
		return table.Delete
	}
	return action
}

// memoryFor estimates a purge's peak: one column chunk at a time, of which a rewrite holds the old and the new.
func memoryFor(data *file, action table.Action) int64 {
	const floor = 8 << 20
	group := data.FileSizeBytes() / int64(max(len(data.SplitOffsets()), 1))
	if action == table.Rewrite {
		return floor + 3*group
	}
	return floor + group
}

// match returns each request's matches among a file's physical rows. It adds what it reads to bytesRead, unless nil.
func (r *reader) match(ctx context.Context, f *file, requests []table.Request, bytesRead *int64) ([]*roaring64.Bitmap, error) {
	key := digest(r.schema.key, f.FilePath(), f.FileSizeBytes(), f.Count(), f.partition.key)
	return r.matcher.Match(key, requests, func(predicates []*predicate.Predicate) (matches []*roaring64.Bitmap, err error) {
		err = r.openRows(ctx, f, func(stored *parquetfile.File) error {
			fields, err := r.schema.bind(f, stored, r.schema.named(predicates...))
			if err != nil {
				return err
			}
			matches, err = stored.Match(ctx, fields, predicates...)
			if bytesRead != nil {
				*bytesRead += stored.BytesRead()
			}
			return err
		})
		return matches, err
	})
}

// hidden returns the rows that earlier deletes hide: all of them if asked, and otherwise at least those that match.
func (r *reader) hidden(ctx context.Context, u *unit, matches []*roaring64.Bitmap, all bool) (*roaring64.Bitmap, error) {
	hidden, err := r.hiddenByPosition(ctx, u.file, u.positional)
	if err != nil || len(u.equality) == 0 {
		return hidden, err
	}
	var among *roaring64.Bitmap
	if !all {
		_, among = lake.Share(matches, nil)
		if among.AndNot(hidden); among.IsEmpty() {
			return hidden, nil
		}
	}
	byEquality, err := r.hiddenByEquality(ctx, u.file, u.equality, among)
	if err != nil {
		return nil, err
	}
	hidden.Or(byEquality)
	return hidden, nil
}
