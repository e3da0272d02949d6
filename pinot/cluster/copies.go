package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// remaining lists the places beyond a purge's reach that hold, or may hold, purged rows.
func (t *Table) remaining(ctx context.Context, d *definition, s *snapshot, outcomes []table.Outcome) []table.Copy {
	written := map[string]bool{}
	for _, outcome := range outcomes {
		written[outcome.Unit] = written[outcome.Unit] || outcome.Action != ""
	}
	copies := slices.Concat(s.hiddenCopies(written), s.stoppedReplicas(), t.oldFiles(s, written), t.objectVersions(ctx, s, outcomes))
	copies = append(copies, table.Copy{
		Kind: "deleted segments", Location: t.deletedFolder() + " in the controller's data folder",
		Goes: "A segment deleted before this purge, by a merge or by retention, may hold such rows. Its file goes " +
			cmp.Or(d.DeletedSegmentsRetention, "7 days (unless the controller sets another period)") + " after it was deleted.",
	})
	if t.name.Type == pinotapi.Realtime {
		copies = append(copies, table.Copy{
			Kind: "source stream", Location: cmp.Or(strings.Join(d.topics, ", "), "the table's stream"),
			Goes: "With the stream's own retention. Reading it again from an old offset brings the rows back.",
		})
	}
	return copies
}

func (s *snapshot) hiddenCopies(written map[string]bool) []table.Copy {
	var copies []table.Copy
	for _, id := range slices.Sorted(maps.Keys(s.lineage)) {
		for _, name := range s.lineage[id].Hidden() {
			if segment, stored := s.segments[name]; stored && segment.Rows != 0 && !written[name] {
				copies = append(copies, table.Copy{
					Kind: "lineage-hidden segment", Location: name,
					Goes: "It may hold such rows, and reverting lineage entry " + id + " would serve them. " +
						"Pinot's retention job moves it to Deleted_Segments, after a day or more on a REFRESH table.",
				})
			}
		}
	}
	return copies
}

func (s *snapshot) stoppedReplicas() []table.Copy {
	var copies []table.Copy
	for _, name := range s.liveSegments() {
		for _, server := range s.servers(name) {
			if s.ideal[name][server] == pinotapi.Stopped && s.segments[name].Custom[writesKey] != "" {
				copies = append(copies, table.Copy{
					Kind: "offline replica", Location: name + " on " + server, Goes: "When the server loads or drops the segment.",
				})
			}
		}
	}
	return copies
}

// oldFiles are those that earlier purges left behind. Each outcome of this one lists its own.
func (t *Table) oldFiles(s *snapshot, written map[string]bool) []table.Copy {
	var copies []table.Copy
	for _, name := range s.liveSegments() {
		segment := s.segments[name]
		if origin := segment.Custom[originKey]; origin != "" && origin != location(segment.URL) && !written[name] {
			copies = append(copies, oldFile(origin))
		}
	}
	return copies
}

// objectVersions names each folder of an object store in which a purge overwrote a file, unless it keeps no old version.
func (t *Table) objectVersions(ctx context.Context, s *snapshot, outcomes []table.Outcome) []table.Copy {
	folders := map[string]bool{}
	note := func(downloadURL string) {
		scheme, rest, _ := strings.Cut(location(downloadURL), "://")
		if rest != "" && !slices.Contains([]string{"http", "https", "file"}, scheme) {
			folders[scheme+"://"+path.Dir(rest)+"/"] = true
		}
	}
	for _, outcome := range outcomes {
		if write, err := readWrite(outcome); err == nil {
			note(write.NewURL)
		}
	}
	for _, segment := range s.segments {
		if segment.Custom[writesKey] != "" {
			note(segment.URL)
		}
	}
	var copies []table.Copy
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		goes := "When the bucket's lifecycle rule expires old versions."
		if kept, known := t.keepsVersions(ctx, folder); !known {
			goes = "Only if the store keeps old versions or snapshots, which could not be checked: when it expires them."
		} else if !kept {
			continue
		}
		copies = append(copies, table.Copy{Kind: "object version", Location: folder, Goes: goes})
	}
	return copies
}

func (t *Table) keepsVersions(ctx context.Context, folderURL string) (kept, known bool) {
	bucket, folder, ok := onS3(folderURL)
	if !ok {
		return false, false
	}
	store, err := t.bucket(ctx, bucket)
	if err != nil {
		return false, false
	}
	for _, err := range store.OldVersions(ctx, strings.TrimSuffix(folder, "/")) {
		return true, err == nil
	}
	return false, true
}

// otherHalf names a hybrid table's REALTIME half while it holds matches, since a task can copy them into this one.
// That half is purged first, so this is for a request that named the OFFLINE half alone.
func (t *Table) otherHalf(ctx context.Context, d *definition, request table.Request) []table.Copy {
	if !d.hybrid || t.name.Type != pinotapi.Offline {
		return nil
	}
	other := &Table{Catalog: t.Catalog, name: t.name.OtherHalf()}
	listings, err := other.List(ctx, []table.Request{{Digest: request.Digest, Predicate: request.Predicate, Options: request.Options, CountOnly: true}})
	state := "It could not be checked for such rows."
	if err == nil {
		var rows int64
		for _, unit := range listings[0].Units {
			rows += unit.Rows
		}
		for _, skip := range listings[0].Skipped {
			rows += skip.Rows
		}
		if rows == 0 {
			return nil
		}
		state = fmt.Sprintf("It holds %d such rows.", rows)
	}
	return []table.Copy{{
		Kind: "other half of a hybrid table", Location: other.name.String(),
		Goes: state + " Purge " + t.name.Raw + " without a type, before a realtime-to-offline task copies them here.",
	}}
}
