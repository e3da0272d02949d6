package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/lake/puffin"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// survey is where a request's rows and values lie, in the whole history of one version of a table.
type survey struct {
	*reader
	request table.Request
	named   []*column
	// spelled says that paths can show a value of the predicate's columns.
	spelled bool
	history *history
	// dataPaths has every data file that a manifest mentions.
	dataPaths map[string]bool
	// holders are the data and delete files that hold a copy.
	holders fileSet
	// held has, for each manifest, the holders that it keeps alive. Tainted says that one of its DELETED entries shows
	// a value, in its bounds or its partition.
	held    [][]string
	tainted []bool
}

// sighting is a manifest's entry for a file that may hold a copy.
type sighting struct {
	*file
	place int
}

func (r *reader) survey(ctx context.Context, request table.Request) (*survey, error) {
	h, err := r.history(ctx, r.Snapshots(), strictly)
	if err != nil {
		return nil, err
	}
	s := &survey{
		reader: r, request: request, named: r.schema.named(request.Predicate), history: h, dataPaths: map[string]bool{},
		holders: fileSet{}, held: make([][]string, len(h.manifests)), tainted: make([]bool, len(h.manifests)),
	}
	for _, spec := range r.PartitionSpecs() {
		s.spelled = s.spelled || s.spelledBy(specFields(&spec))
	}
	var data, deletes []sighting
	err = r.eachManifest(ctx, h, strictly, func(place int, m *manifest) {
		for _, f := range m.files {
			if f.ContentType() != ice.EntryContentData {
				deletes = append(deletes, sighting{f, place})
			} else if s.dataPaths[f.FilePath()] = true; s.mayMatch(f) {
				data = append(data, sighting{f, place})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	// Whether a delete file holds a copy depends on the data files that it names, so those come first.
	if err := s.examine(ctx, data, s.dataHolds); err != nil {
		return nil, err
	}
	return s, s.examine(ctx, deletes, s.deletesHold)
}

func (s *survey) mayMatch(f *file) bool { return s.request.Predicate.MayMatch(s.schema.fileStats(f)) }

func (s *survey) spelledBy(fields []ice.PartitionField) bool {
	return slices.ContainsFunc(fields, func(field ice.PartitionField) bool {
		return slices.ContainsFunc(s.named, func(c *column) bool { return spells(field, c) })
	})
}

// examine reads each file once, and notes the result for every manifest that mentions it.
func (s *survey) examine(ctx context.Context, sightings []sighting, holds func(context.Context, *file) (bool, error)) error {
	byPath := map[string][]sighting{}
	for _, seen := range sightings {
		byPath[seen.FilePath()] = append(byPath[seen.FilePath()], seen)
	}
	groups := slices.Collect(maps.Values(byPath))
	var mu sync.Mutex
	found := fileSet{}
	err := lake.Scan(ctx, len(groups), func(ctx context.Context, i int) error {
		first := groups[i][0].file
		holding, err := holds(ctx, first)
		if unlessMissing(err) != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if holding {
			found.add(first.FilePath(), kindOf(first), first.FileSizeBytes())
		}
		for _, seen := range groups[i] {
			// Of a file that is gone, only the entry is left to judge by.
			switch shows := holding || (err != nil && s.shows(seen.file)); {
			case holding && seen.live():
				s.held[seen.place] = append(s.held[seen.place], seen.FilePath())
			case shows:
				s.tainted[seen.place] = true
			}
		}
		return nil
	})
	maps.Copy(s.holders, found)
	return err
}

func (s *survey) dataHolds(ctx context.Context, f *file) (bool, error) {
	matches, err := s.match(ctx, f, []table.Request{s.request}, nil)
	return err == nil && hasRows(matches[0]), err
}

// deletesHold finds a copy in the rows that a delete file stores, or in the paths by which it names data files.
func (s *survey) deletesHold(ctx context.Context, f *file) (bool, error) {
	if !f.isVector() && s.mayMatch(f) {
		if holds, err := s.storedRowsMatch(ctx, f); holds || err != nil {
			return holds, err
		}
	}
	if !s.spelled || f.ContentType() == ice.EntryContentEqDeletes {
		return false, nil
	}
	if f.isVector() {
		return s.puffinHolds(ctx, f.FilePath())
	}
	listed, err := s.positionFile(ctx, f)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(listed.byDataFile)), s.pathShows), nil
}

// storedRowsMatch takes a file that stores only some of the predicate's columns to match, as nothing says otherwise.
func (s *survey) storedRowsMatch(ctx context.Context, f *file) (bool, error) {
	var stored, constant int
	err := s.openRows(ctx, f, func(opened *parquetfile.File) error {
		for _, c := range s.named {
			if _, isConstant := f.partition.identity(c); isConstant {
				constant++
			} else if opened.Has(c.ref) {
				stored++
			}
		}
		return nil
	})
	if err != nil || stored+constant < len(s.named) {
		return stored > 0, err
	}
	return s.dataHolds(ctx, f)
}

func (s *survey) puffinHolds(ctx context.Context, path string) (holds bool, err error) {
	err = s.storage.open(ctx, path, func(source segstore.File) error {
		footer, err := puffin.ReadFooter(source, source.Object().Size)
		if errors.Is(err, puffin.ErrCorrupt) {
			return damaged("%w", err)
		}
		holds = slices.ContainsFunc(footer.Blobs, func(blob puffin.Blob) bool {
			return blob.Type == puffin.VectorType && s.pathShows(blob.DataFile())
		})
		return err
	})
	return holds, err
}

// pathShows reports whether a data file's path may spell a purged value: the file matches, or is too old to tell.
func (s *survey) pathShows(dataFile string) bool {
	return s.holders.has(dataFile) || !s.dataPaths[dataFile]
}

// shows reports whether an entry itself holds a value that may match: its partition, or a bound of a named column.
func (s *survey) shows(f *file) bool {
	if !s.mayMatch(f) {
		return false
	}
	if s.spelledBy(f.partition.fields) {
		return true
	}
	known, whole := metricsOf(f), s.schema.fileStats(f)
	for _, c := range s.named {
		for _, pinned := range s.pinnedToBounds(c, known.lower[c.id], known.upper[c.id]) {
			if s.request.Predicate.MayMatch(func(other predicate.Column) predicate.Stats {
				if other.Name == c.Name {
					return pinned
				}
				return whole(other)
			}) {
				return true
			}
		}
	}
	return false
}

// pinnedToBounds describes the values from which a column's bounds were taken.
func (s *survey) pinnedToBounds(c *column, bounds ...[]byte) []predicate.Stats {
	var pinned []predicate.Stats
	length, cuts := s.boundLength(c)
	for _, bound := range bounds {
		if cuts && utf8.RuneCount(bound) >= length {
			// The value went on, and the last character of an upper bound was raised.
			prefix := &predicate.Value{Bytes: cut(c, bound, length-1)}
			pinned = append(pinned, predicate.Stats{Min: prefix, Max: prefix, MaxIsPrefix: true, NoNulls: true})
		} else if value := c.decodeBound(bound); value != nil {
			pinned = append(pinned, predicate.ConstantColumn(value).Stats)
		}
	}
	return pinned
}

// copiesIn names the files through which a snapshot keeps a copy. It is empty if the snapshot is clean.
func (s *survey) copiesIn(snapshotID int64) []string {
	var paths []string
	for _, place := range s.history.of[snapshotID] {
		if paths = append(paths, s.held[place]...); s.tainted[place] {
			paths = append(paths, s.history.manifests[place].FilePath())
		}
	}
	return paths
}
