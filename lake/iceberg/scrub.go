package iceberg

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake"
)

// scrub drafts a snapshot with the same rows as the current one, but without the delete files and DELETED entries that
// hold a copy. It gives nil if there are none. Removing a delete file makes such an entry, so it can take two rounds.
func (s *survey) scrub(ctx context.Context) (*draft, error) {
	head := s.headID()
	if head == nil {
		return nil, nil
	}
	d, err := s.newDraft(ctx)
	if err != nil {
		return nil, err
	}
	for _, place := range s.history.of[*head] {
		listed := s.history.manifests[place]
		if slices.ContainsFunc(s.held[place], s.isDataHolder) {
			return nil, nil // Matches have come since the listing, and must be purged first.
		}
		if s.tainted[place] && listed.DeletedDataFiles() != 0 {
			d.stale[listed.FilePath()] = true
		}
	}
	for _, f := range d.parent.deletes {
		if s.holders.has(f.FilePath()) {
			d.remove(f)
		}
	}
	if len(d.stale) == 0 {
		return nil, nil
	}
	return d, d.restate(ctx)
}

func (s *survey) isDataHolder(path string) bool { return s.holders[normal(path)].Kind == lake.DataFile }

// restate hides again, by position and in new files, every row that the removed delete files hide.
func (d *draft) restate(ctx context.Context) error {
	if len(d.removed) == 0 {
		return nil
	}
	all, err := d.dataFiles(ctx, d.parent.data, func(*file) bool { return true })
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var marks []mark
	err = lake.Scan(ctx, len(all), func(ctx context.Context, i int) error {
		u, err := d.parent.unit(all[i])
		if err != nil {
			return err
		}
		positions, err := d.hiddenByRemoved(ctx, u)
		if err == nil && hasRows(positions) {
			mu.Lock()
			defer mu.Unlock()
			marks = append(marks, mark{u, positions})
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.hide(ctx, marks)
}

func (d *draft) hiddenByRemoved(ctx context.Context, u *unit) (*roaring64.Bitmap, error) {
	removed := func(files []*file) []*file {
		return slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return d.removed[f.identity()] == nil })
	}
	positions, err := d.hiddenByPosition(ctx, u.file, removed(u.positional))
	if err != nil {
		return nil, err
	}
	byEquality, err := d.hiddenByEquality(ctx, u.file, removed(u.equality), nil)
	if err != nil {
		return nil, err
	}
	positions.Or(byEquality)
	return positions, nil
}
