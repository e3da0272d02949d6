package delta

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// A rewrite holds a few columns of one row group, as read and as written.
const (
	baseMemory  = 16 << 20
	chunkMemory = 512 << 20
)

// List names the data files that hold visible matches, and for an erasure also those that hold hidden ones.
func (t *Table) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	byPin := map[string][]int{}
	for i, request := range requests {
		byPin[request.Snapshot] = append(byPin[request.Snapshot], i)
	}
	listings := make([]table.Listing, len(requests))
	for pin, members := range byPin {
		snap, err := t.at(ctx, pin)
		if err != nil {
			return nil, err
		}
		found, err := t.listAt(ctx, snap, pick(requests, members))
		if err != nil {
			return nil, err
		}
		for i, member := range members {
			listings[member] = found[i]
		}
	}
	return listings, nil
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

func (t *Table) listAt(ctx context.Context, snap *snapshot, requests []table.Request) ([]table.Listing, error) {
	for _, request := range requests {
		if err := t.serves(snap, request); err != nil {
			return nil, err
		}
	}
	total, err := t.visibleRows(ctx, snap)
	if err != nil {
		return nil, err
	}
	files := slices.Collect(maps.Values(snap.files))
	units := make([]map[int]table.Unit, len(files))
	err = lake.Scan(ctx, len(files), func(ctx context.Context, i int) (err error) {
		units[i], err = t.unitsOf(ctx, snap, files[i], requests)
		return err
	})
	if err != nil {
		return nil, err
	}
	listings := make([]table.Listing, len(requests))
	for _, byRequest := range units {
		for i, unit := range byRequest {
			listings[i].Units = append(listings[i].Units, unit)
		}
	}
	for i, request := range requests {
		l := &listings[i]
		l.TotalUnits, l.TotalRows, l.Snapshot = len(files), total, strconv.FormatInt(snap.version, 10)
		l.KeepFirst(request.Limit)
		if len(l.Units) > 0 && !request.CountOnly {
			l.Notes = []string{snap.outlook(request)}
		}
	}
	return listings, nil
}

func (l *layout) outlook(request table.Request) string {
	switch {
	case request.Options.Erase:
		return "The files that hold matches are rewritten, and the old ones deleted as far as the history retention allows."
	case l.marks():
		return "Deletion vectors hide the rows, which stay in the data files until an erasure."
	}
	return "The files are rewritten. Earlier versions keep the rows until an erasure or a vacuum."
}

func erases(request table.Request) bool { return request.Options.Erase && !request.CountOnly }

// unitsOf gives one file's unit for each request that has work in it, by the request's index.
func (t *Table) unitsOf(ctx context.Context, snap *snapshot, file *liveFile, requests []table.Request) (map[int]table.Unit, error) {
	var candidates []int
	for i, request := range requests {
		stats := file.Stats
		if erases(request) && file.Vector != nil {
			stats = "" // Tight bounds leave out the hidden rows.
		}
		if request.Predicate.MayMatch(snap.known(file.Partition, stats)) {
			candidates = append(candidates, i)
		}
	}
	matches, err := t.match(ctx, snap, file, pick(requests, candidates))
	if err != nil || !slices.ContainsFunc(matches, func(rows *roaring64.Bitmap) bool { return !rows.IsEmpty() }) {
		return nil, err
	}
	hidden, err := t.store.hidden(ctx, file)
	if err != nil {
		return nil, err
	}
	units := map[int]table.Unit{}
	for at, i := range candidates {
		rows, gone := lake.Share(matches[at:at+1], hidden)
		unit := table.Unit{
			Name: file.place.name(), Version: unitVersion(file.Vector), Rows: rows[0], Bytes: file.Size, Detail: []byte(file.place),
			Action: snap.choose(rows[0], int64(gone.GetCardinality()), file.rows.Load()-1, erases(requests[i]) && !matches[at].IsEmpty()),
			Memory: baseMemory + min(2*file.Size, chunkMemory),
		}
		if unit.Action != "" {
			units[i] = unit
		}
	}
	return units, nil
}

func unitVersion(v *vector) string {
	sum := sha256.Sum256([]byte(v.id()))
	return hex.EncodeToString(sum[:8])
}

// choose picks what to do to a file of so many rows, of which some are newly deleted and more are gone in all. Erase
// says that it holds a row that must not stay even hidden.
func (l *layout) choose(deleted, gone, rows int64, erase bool) table.Action {
	switch {
	case deleted == 0 && !erase:
		return ""
	case gone == rows:
		return table.Delete
	case l.marks() && !erase:
		return table.Mark
	case l.marks() && l.feedsChanges() && deleted > 0:
		// A change feed learns of the delete from the vector, so the rewrite that follows need not copy the rows.
		return table.Mark
	}
	return table.Rewrite
}

// match returns each request's matching positions in a file, hidden ones included.
func (t *Table) match(ctx context.Context, snap *snapshot, file *liveFile, requests []table.Request) ([]*roaring64.Bitmap, error) {
	key := fmt.Sprint(snap.fingerprint, file.place, file.Size, file.ModificationTime, file.Partition)
	return t.matcher.Match(key, requests, func(predicates []*predicate.Predicate) (matches []*roaring64.Bitmap, err error) {
		err = t.withData(ctx, file, func(data *parquetfile.File) error {
			fields, err := snap.bind(file.Partition, predicates)
			if err == nil {
				matches, err = data.Match(ctx, fields, predicates...)
			}
			return err
		})
		return matches, err
	})
}

// withData opens a live file, and checks that it is the one that the log describes.
func (t *Table) withData(ctx context.Context, file *liveFile, use func(*parquetfile.File) error) error {
	return t.store.withParquet(ctx, file.place, func(data *parquetfile.File) error {
		if file.rows.CompareAndSwap(0, data.Rows()+1); file.rows.Load()-1 != data.Rows() {
			return damaged("the file has %d rows, but the log says %d", data.Rows(), file.rows.Load()-1)
		}
		return use(data)
	})
}

// count makes a file's number of rows known.
func (t *Table) count(ctx context.Context, file *liveFile) error {
	if file.rows.Load() > 0 {
		return nil
	}
	return t.withData(ctx, file, func(*parquetfile.File) error { return nil })
}
