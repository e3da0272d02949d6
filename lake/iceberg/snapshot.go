package iceberg

import (
	"bytes"
	"context"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// snapshot is a snapshot's manifests, and its live deletes by what they can apply to. Data manifests are read on demand.
type snapshot struct {
	all, data []ice.ManifestFile
	// byTarget has vectors and the position delete files for one data file, byPartition the other delete files, and
	// global the equality deletes that have no partition.
	byTarget    map[string][]*file
	byPartition map[string][]*file
	global      []*file
	deletes     []*file
	bytes       int64
}

func (s *snapshot) memory() int64 { return s.bytes }

func (r *reader) manifestList(ctx context.Context, of *metadata.Snapshot) ([]ice.ManifestFile, error) {
	if of.ManifestList == "" {
		return nil, table.Refuse("iceberg-manifest-list", "snapshot %d has no manifest list, a form that is not supported", of.SnapshotID)
	}
	data, err := r.storage.read(ctx, of.ManifestList)
	if refusal := r.displaced(); refusal != nil && isMissing(err) {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	listed, err := decodeAvro(func() ([]ice.ManifestFile, error) { return ice.ReadManifestList(bytes.NewReader(data)) })
	if err == nil && len(listed) == 0 && of.Summary.GetInt(totalDataFiles, 0) > 0 {
		err = damaged("the manifest list is empty, but its snapshot has data files")
	}
	return listed, lake.FileError(of.ManifestList, err)
}

// snapshot reads one, which may be nil for an empty table.
func (r *reader) snapshot(ctx context.Context, of *metadata.Snapshot) (*snapshot, error) {
	if of == nil {
		return &snapshot{}, nil
	}
	return r.snapshots.get(r.TableUUID().String()+of.ManifestList, func() (*snapshot, error) {
		all, err := r.manifestList(ctx, of)
		if err != nil {
			return nil, err
		}
		const listedBytes = 512
		s := &snapshot{all: all, byTarget: map[string][]*file{}, byPartition: map[string][]*file{}, bytes: int64(len(all)) * listedBytes}
		var deletes []ice.ManifestFile
		for _, listed := range all {
			if count, known := liveFiles(listed); known && count == 0 {
				continue
			} else if listed.ManifestContent() == ice.ManifestContentData {
				s.data = append(s.data, listed)
			} else {
				deletes = append(deletes, listed)
			}
		}
		manifests, err := r.readManifests(ctx, deletes)
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			if err := s.index(m); err != nil {
				return nil, err
			}
		}
		return s, nil
	})
}

func (s *snapshot) index(m *manifest) error {
	s.bytes += m.bytes
	for _, f := range m.files {
		if !f.live() {
			continue
		}
		s.deletes = append(s.deletes, f)
		equality := f.ContentType() == ice.EntryContentEqDeletes
		switch target := f.target(); {
		case f.isVector() && (target == "" || f.ContentOffset() == nil || f.ContentSizeInBytes() == nil):
			return damaged("a vector in %s has no data file, offset or length", f.name())
		case equality && f.partition.unpartitioned():
			s.global = append(s.global, f)
		case equality || target == "":
			s.byPartition[f.partition.key] = append(s.byPartition[f.partition.key], f)
		default:
			s.byTarget[target] = append(s.byTarget[target], f)
		}
	}
	return nil
}

// unit is a live data file, with the deletes that apply to it in one snapshot.
type unit struct {
	*file
	// positional is either one vector, or position delete files.
	positional []*file
	equality   []*file
}

func (s *snapshot) unit(data *file) (*unit, error) {
	u := &unit{file: data}
	var vectors []*file
	for _, f := range slices.Concat(s.byTarget[data.FilePath()], s.byPartition[data.partition.key], s.global) {
		switch {
		case f.ContentType() == ice.EntryContentEqDeletes:
			if f.sequence() > data.sequence() {
				u.equality = append(u.equality, f)
			}
		case f.sequence() < data.sequence():
		case f.isVector():
			vectors = append(vectors, f)
		default:
			u.positional = append(u.positional, f)
		}
	}
	if len(vectors) > 1 {
		return nil, damaged("file %s has %d deletion vectors, and may have only one", data.name(), len(vectors))
	} else if len(vectors) == 1 {
		u.positional = vectors
	}
	return u, nil
}

// version changes with anything that a purge of the unit rests on.
func (u *unit) version(schema *columns) string {
	var deletes []string
	for _, f := range slices.Concat(u.positional, u.equality) {
		deletes = append(deletes, f.identity())
	}
	slices.Sort(deletes)
	return digest(schema.key, u.FilePath(), u.sequence(), valueOr(u.FirstRowID(), -1), deletes)
}

// dataFiles returns the live data files that pass a test, from the given manifests. Keep is called concurrently.
func (r *reader) dataFiles(ctx context.Context, manifests []ice.ManifestFile, keep func(*file) bool) ([]*file, error) {
	var mu sync.Mutex
	var kept []*file
	seen := map[string]bool{}
	err := lake.Scan(ctx, len(manifests), func(ctx context.Context, i int) error {
		m, err := r.manifest(ctx, manifests[i])
		if err != nil {
			return err
		}
		passed := slices.DeleteFunc(slices.Clone(m.files), func(f *file) bool { return !f.live() || !keep(f) })
		mu.Lock()
		defer mu.Unlock()
		for _, f := range passed {
			if seen[f.FilePath()] {
				return damaged("file %s is listed twice in one snapshot", f.name())
			}
			seen[f.FilePath()], kept = true, append(kept, f)
		}
		return nil
	})
	return kept, err
}

// place says where a listing saw a data file.
type place struct {
	File     string `json:"file"`
	Manifest string `json:"manifest"`
}

// find returns the data file's unit, or table.ErrStale if it is gone or not at the planned version.
func (r *reader) find(ctx context.Context, s *snapshot, at place, planned string) (*unit, error) {
	candidates := s.data
	if i := slices.IndexFunc(s.data, func(m ice.ManifestFile) bool { return m.FilePath() == at.Manifest }); i >= 0 {
		candidates = s.data[i : i+1]
	}
	for _, listed := range candidates {
		m, err := r.manifest(ctx, listed)
		if err != nil {
			return nil, err
		}
		if data := m.live[at.File]; data != nil {
			u, err := s.unit(data)
			if err != nil || u.version(r.schema) == planned {
				return u, err
			}
		}
	}
	return nil, lake.FileError(at.File, table.ErrStale)
}
