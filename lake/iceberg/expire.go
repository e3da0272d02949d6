package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/table"
)

// journalPrefix is a fixed start of a UUID, by which a listing finds journals.
const journalPrefix = metadataFolder + "/5e900000-0000-"

// journal lists the files of snapshots that are about to expire. Once they have, nothing else names those files, so
// it is stored first, and whichever erasure finds it deletes them.
type journal struct {
	Format    int      `avro:"format"`
	Table     string   `avro:"table"`
	Snapshots []int64  `avro:"snapshots"`
	Files     []string `avro:"files"`
	// Holders are those of the files that hold a copy.
	Holders []string `avro:"holders"`
}

// expire removes snapshots from the metadata, and returns their ids. It deletes none of their files.
func (t *Table) expire(ctx context.Context, s *survey, snapshots []metadata.Snapshot) ([]string, error) {
	if len(snapshots) == 0 {
		return nil, nil
	}
	j, err := s.journalFor(ctx, snapshots)
	if err != nil {
		return nil, err
	}
	const fixedPart = len("00000000-0000-")
	path := join(s.Location(), journalPrefix+uuid.NewString()[fixedPart:]+".avro")
	if err := writeNote(ctx, s.storage, path, *j); err != nil {
		return nil, err
	}
	if err := t.commit(ctx, s.version, metadata.Change{Base: s.Metadata, Expire: j.Snapshots}); errors.Is(err, table.ErrCommitUnknown) {
		return nil, err
	} else if err != nil {
		return nil, errors.Join(err, s.storage.discard(ctx, path))
	}
	ids := make([]string, len(j.Snapshots))
	for i, id := range j.Snapshots {
		ids[i] = strconv.FormatInt(id, 10)
	}
	return ids, nil
}

func (s *survey) journalFor(ctx context.Context, snapshots []metadata.Snapshot) (*journal, error) {
	j := &journal{Format: noteFormat, Table: s.TableUUID().String()}
	expiring := map[int64]bool{}
	for _, each := range snapshots {
		j.Snapshots, expiring[each.SnapshotID] = append(j.Snapshots, each.SnapshotID), true
	}
	files, err := s.reach(ctx, snapshots, strictly)
	if err != nil {
		return nil, err
	}
	// A holder may be named only by a DELETED entry, if an earlier expiry left its files.
	maps.Copy(files, s.holders)
	needed, err := s.reach(ctx, s.snapshotsWhere(func(id int64) bool { return !expiring[id] }), strictly)
	if err != nil {
		return nil, err
	}
	j.Files = slices.DeleteFunc(slices.Sorted(maps.Keys(files)), needed.has)
	j.Holders = slices.DeleteFunc(slices.Sorted(maps.Keys(s.holders)), needed.has)
	for place, listed := range s.history.manifests {
		if (s.tainted[place] || len(s.held[place]) > 0) && !needed.has(listed.FilePath()) {
			j.Holders = append(j.Holders, normal(listed.FilePath()))
		}
	}
	return j, nil
}

func (j *journal) expiredIn(v *version) bool {
	return metadata.Change{Expire: j.Snapshots}.LandedIn(v.Metadata)
}
