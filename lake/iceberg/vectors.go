package iceberg

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/segstore"
)

// Snapshot is one state of a table.
type Snapshot struct {
	// ID is as table.Request.Snapshot takes it. Parent is empty for a first snapshot.
	ID, Parent string
	Sequence   int64
	Time       time.Time
	// Current marks the head of the main branch.
	Current bool
}

// Vector says where a data file's deletion vector lies. The paths are as the table spells them, and can hold
// partition values. Puffin files never change, so a Vector can key a cache.
type Vector struct {
	DataFile, Puffin string
	// Offset and Length place the vector in the Puffin file, which has PuffinBytes in all.
	Offset, Length, PuffinBytes int64
	Cardinality                 int64
}

// VectorCache can spare a read the trip to the table's storage. It cannot make a read ignore a vector.
type VectorCache interface {
	// Vector returns the positions, which nobody may change afterwards. If it has none, the Puffin file is read.
	Vector(ctx context.Context, vector Vector) (positions *roaring64.Bitmap, found bool, err error)
}

func vectorOf(f *file) Vector {
	return Vector{
		DataFile: f.target(), Puffin: f.FilePath(), Offset: *f.ContentOffset(), Length: *f.ContentSizeInBytes(),
		PuffinBytes: f.FileSizeBytes(), Cardinality: f.Count(),
	}
}

// Snapshots lists the snapshots that have not expired, oldest first.
func (t *Table) Snapshots(ctx context.Context) ([]Snapshot, error) {
	r, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	var snapshots []Snapshot
	head := r.headID()
	for _, s := range r.Snapshots() {
		each := Snapshot{
			ID: strconv.FormatInt(s.SnapshotID, 10), Sequence: s.SequenceNumber, Time: time.UnixMilli(s.TimestampMs),
			Current: head != nil && *head == s.SnapshotID,
		}
		if s.ParentSnapshotID != nil {
			each.Parent = strconv.FormatInt(*s.ParentSnapshotID, 10)
		}
		snapshots = append(snapshots, each)
	}
	slices.SortStableFunc(snapshots, func(a, b Snapshot) int { return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), a.Time.Compare(b.Time)) })
	return snapshots, nil
}

// Vectors lists a snapshot's deletion vectors, sorted by data file. The empty id means the current snapshot.
func (t *Table) Vectors(ctx context.Context, snapshotID string) ([]Vector, error) {
	r, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	pinned, err := r.pinned(snapshotID)
	if err != nil {
		return nil, err
	}
	s, err := r.snapshot(ctx, pinned)
	if err != nil {
		return nil, err
	}
	var vectors []Vector
	for _, f := range s.deletes {
		if f.isVector() {
			vectors = append(vectors, vectorOf(f))
		}
	}
	slices.SortFunc(vectors, func(a, b Vector) int { return cmp.Compare(a.DataFile, b.DataFile) })
	return vectors, nil
}

// ReadFile opens a file that a table names, such as Vector.Puffin, for the length of one call.
func (c *Catalog) ReadFile(ctx context.Context, location string, use func(segstore.File) error) error {
	return c.storage.open(ctx, location, use)
}
