package iceberg

import (
	"context"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
)

// history is the manifests of some snapshots, each once.
type history struct {
	manifests []ice.ManifestFile
	// of has each snapshot's manifests, as places in that list.
	of map[int64][]int
}

// tolerance decides which failures to read a manifest or a list of them are passed over.
type tolerance func(error) error

func strictly(err error) error { return err }

func (r *reader) history(ctx context.Context, snapshots []metadata.Snapshot, tolerate tolerance) (*history, error) {
	var mu sync.Mutex
	h := &history{of: map[int64][]int{}}
	places := map[string]int{}
	err := lake.Scan(ctx, len(snapshots), func(ctx context.Context, i int) error {
		all, err := r.manifestList(ctx, &snapshots[i])
		if err != nil {
			return tolerate(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, listed := range all {
			if _, seen := places[listed.FilePath()]; !seen {
				places[listed.FilePath()], h.manifests = len(h.manifests), append(h.manifests, listed)
			}
			h.of[snapshots[i].SnapshotID] = append(h.of[snapshots[i].SnapshotID], places[listed.FilePath()])
		}
		return nil
	})
	return h, err
}

// eachManifest reads manifests in parallel, and visits them one at a time.
func (r *reader) eachManifest(ctx context.Context, h *history, tolerate tolerance, visit func(place int, m *manifest)) error {
	var mu sync.Mutex
	return lake.Scan(ctx, len(h.manifests), func(ctx context.Context, i int) error {
		m, err := r.manifest(ctx, h.manifests[i])
		if err != nil {
			return tolerate(err)
		}
		mu.Lock()
		defer mu.Unlock()
		visit(i, m)
		return nil
	})
}

// fileSet has files by the normal form of their location.
type fileSet map[string]lake.File

func (s fileSet) add(location string, kind lake.FileKind, bytes int64) {
	location = normal(location)
	s[location] = lake.File{Location: location, Kind: kind, Bytes: bytes}
}

func (s fileSet) has(location string) bool {
	_, found := s[normal(location)]
	return found
}

func kindOf(f *file) lake.FileKind {
	if f.ContentType() == ice.EntryContentData {
		return lake.DataFile
	}
	return lake.DeleteFile
}

// reach returns every file that some snapshots need.
func (r *reader) reach(ctx context.Context, snapshots []metadata.Snapshot, tolerate tolerance) (fileSet, error) {
	h, err := r.history(ctx, snapshots, tolerate)
	if err != nil {
		return nil, err
	}
	files := fileSet{}
	ids := map[int64]bool{}
	for _, s := range snapshots {
		ids[s.SnapshotID] = true
		files.add(s.ManifestList, lake.ManifestList, 0)
	}
	for statistics := range r.Statistics() {
		if ids[statistics.SnapshotID] {
			files.add(statistics.StatisticsPath, lake.Statistics, statistics.FileSizeInBytes)
		}
	}
	for _, listed := range h.manifests {
		files.add(listed.FilePath(), lake.Manifest, listed.Length())
	}
	return files, r.eachManifest(ctx, h, tolerate, func(_ int, m *manifest) {
		for _, f := range m.live {
			files.add(f.FilePath(), kindOf(f), f.FileSizeBytes())
		}
	})
}

func (v *version) snapshotsWhere(keep func(id int64) bool) []metadata.Snapshot {
	return slices.DeleteFunc(v.Snapshots(), func(s metadata.Snapshot) bool { return !keep(s.SnapshotID) })
}
