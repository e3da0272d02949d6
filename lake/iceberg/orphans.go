package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/tidwall/gjson"
	"github.com/twmb/avro/ocf"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

func isMetadataFile(key string) bool {
	return strings.HasSuffix(strings.TrimSuffix(key, ".gz"), metadataSuffix)
}

// removeOrphans deals with the files under the table's location that no snapshot names, and that hold a copy: those
// of failed writes, and of snapshots that were expired without their files.
func (w *sweep) removeOrphans(ctx context.Context) error {
	others := w.nestedTables()
	orphans := slices.DeleteFunc(slices.Clone(w.objects), func(o segstore.Object) bool {
		location := w.store.Location(o.Key)
		return w.needs(location) || w.deleted[location] || hasFolderIn(others, o.Key) || strings.HasPrefix(o.Key, journalPrefix)
	})
	shared := sync.OnceValues(func() (bool, error) { return w.sharesLocation(ctx) })
	return lake.Scan(ctx, len(orphans), func(ctx context.Context, i int) error {
		location := w.store.Location(orphans[i].Key)
		// Every batch of this request has been settled, so nothing will commit what it staged.
		if w.request.ID != "" && strings.HasPrefix(path.Base(location), stagedPrefix(w.request.ID)) {
			return w.delete(ctx, location, false)
		}
		holds, err := w.orphanHolds(ctx, orphans[i].Key)
		if _, refused := errors.AsType[*table.Refusal](err); refused && !isMissing(err) {
			w.leave(table.Copy{Kind: "unreadable orphan file", Location: lake.FileName(location), Goes: "it was not searched, and goes when you delete it"})
			return nil
		}
		if !holds {
			return unlessMissing(err)
		}
		return w.removeOrphan(ctx, orphans[i], shared)
	})
}

func (w *sweep) removeOrphan(ctx context.Context, orphan segstore.Object, shared func() (bool, error)) error {
	location := w.store.Location(orphan.Key)
	left := table.Copy{Kind: "orphan file", Location: lake.FileName(location), Incomplete: true}
	isShared, err := shared()
	switch due := orphan.Modified.Add(w.options.OrphanAge); {
	case err != nil:
		return err
	case isShared:
		left.Goes = "when you delete it: another table has the same location, and it may be that table's"
	case !w.current.collectsGarbage():
		left.Goes = "when you delete it, as the table has gc.enabled=false"
	case due.After(time.Now()):
		left.Goes = "a write in progress may own it: run the request again after " + due.UTC().Format(time.RFC3339) + ", or lower --orphan-age"
	default:
		return w.delete(ctx, location, true)
	}
	w.leave(left)
	return nil
}

// nestedTables returns the folders below the location that are other tables', by their metadata or a Delta log.
func (w *sweep) nestedTables() map[string]bool {
	folders := map[string]bool{}
	for _, object := range w.objects {
		if parent := path.Dir(object.Key); isMetadataFile(object.Key) || path.Base(parent) == "_delta_log" {
			folders[path.Dir(parent)] = true
		}
	}
	return folders
}

func hasFolderIn(folders map[string]bool, key string) bool {
	for folder := path.Dir(key); folder != "."; folder = path.Dir(folder) {
		if folders[folder] {
			return true
		}
	}
	return false
}

// sharesLocation looks for a Delta log, or for the metadata of another Iceberg table, beside this table's.
func (w *sweep) sharesLocation(ctx context.Context) (bool, error) {
	own := w.current.metadataFiles()
	for _, object := range w.objects {
		if folder := path.Dir(object.Key); folder == "_delta_log" || folder == ".hoodie" {
			return true, nil
		} else if !isMetadataFile(object.Key) || path.Dir(folder) != "." || own.has(w.store.Location(object.Key)) {
			continue
		}
		text, err := readMetadataText(ctx, w.storage, w.store.Location(object.Key))
		if unlessMissing(err) != nil {
			return false, err
		}
		if err == nil && !strings.EqualFold(gjson.GetBytes(text, "table-uuid").Str, w.TableUUID().String()) {
			return true, nil
		}
	}
	return false, nil
}

func (w *sweep) orphanHolds(ctx context.Context, key string) (bool, error) {
	switch location := w.store.Location(key); {
	case w.holders.has(location):
		return true, nil
	case path.Ext(key) == ".parquet":
		return w.orphanRowsMatch(ctx, location)
	case path.Ext(key) == ".puffin" && w.spelled:
		return w.puffinHolds(ctx, location)
	case path.Ext(key) == ".avro":
		return w.orphanManifestShows(ctx, location)
	}
	return false, nil
}

// orphanRowsMatch reads a file that has no manifest entry. One with none of the named columns passes.
func (w *sweep) orphanRowsMatch(ctx context.Context, location string) (matches bool, err error) {
	err = w.storage.openParquet(ctx, location, func(stored *parquetfile.File) error {
		fields, err := w.schema.bind(&file{}, stored, w.named)
		if err != nil || !slices.ContainsFunc(w.named, func(c *column) bool { return stored.Has(c.ref) }) {
			return err
		}
		found, err := stored.Match(ctx, fields, w.request.Predicate)
		matches = err == nil && hasRows(found[0])
		return err
	})
	return matches, err
}

// orphanManifestShows passes over a manifest list, which names no spec.
func (w *sweep) orphanManifestShows(ctx context.Context, location string) (bool, error) {
	data, err := w.storage.read(ctx, location)
	if err != nil {
		return false, err
	}
	header, err := decodeAvro(func() (*ocf.Reader, error) { return ocf.NewReader(bytes.NewReader(data)) })
	if err != nil {
		return false, err
	}
	defer header.Close()
	specID, isManifest := header.Metadata()["partition-spec-id"]
	if !isManifest {
		return false, nil
	}
	id, _ := strconv.ParseInt(string(specID), 10, 32)
	listed := ice.NewManifestFile(formatVectors, location, int64(len(data)), int32(id), 0)
	if string(header.Metadata()["content"]) == ice.ManifestContentDeletes.String() {
		listed.Content(ice.ManifestContentDeletes)
	}
	m, err := w.decodeManifest(listed.Build(), data)
	return err == nil && slices.ContainsFunc(m.files, func(f *file) bool {
		return !w.needs(f.FilePath()) && w.shows(f)
	}), err
}

// removeOldSummaries deletes the earlier metadata files in which an expired snapshot's summary names its partitions.
// All older ones go too: a writer of the Hadoop layout takes the version before a gap for the current one.
func (w *sweep) removeOldSummaries(ctx context.Context) error {
	old := slices.DeleteFunc(slices.Clone(w.objects), func(o segstore.Object) bool {
		return !w.spelled || !isMetadataFile(o.Key) || path.Dir(o.Key) != metadataFolder || path.Base(o.Key) == path.Base(w.current.file)
	})
	var mu sync.Mutex
	var newest int64
	updated := map[string]int64{}
	err := lake.Scan(ctx, len(old), func(ctx context.Context, i int) error {
		location := w.store.Location(old[i].Key)
		text, err := readMetadataText(ctx, w.storage, location)
		metadata := gjson.ParseBytes(text)
		if err != nil || !strings.EqualFold(metadata.Get("table-uuid").Str, w.TableUUID().String()) {
			return unlessMissing(err)
		}
		shows := slices.ContainsFunc(metadata.Get("snapshots").Array(), w.summaryShows)
		mu.Lock()
		defer mu.Unlock()
		if updated[location] = metadata.Get("last-updated-ms").Int(); shows && updated[location] <= w.LastUpdatedMillis() {
			newest = max(newest, updated[location])
		}
		return nil
	})
	for _, location := range slices.SortedFunc(maps.Keys(updated), func(a, b string) int { return cmp.Compare(updated[a], updated[b]) }) {
		if err == nil && updated[location] <= newest {
			err = w.delete(ctx, location, true)
		}
	}
	return err
}

func (w *sweep) summaryShows(snapshot gjson.Result) bool {
	return strings.Contains(snapshot.Get("summary").Raw, `"partitions.`) && w.current.SnapshotByID(snapshot.Get("snapshot-id").Int()) == nil
}
