package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// sweep deletes the files that no snapshot needs any more. It deletes only strictly under the table's location.
type sweep struct {
	// The survey dates from before the expiry, and current from after it.
	*survey
	current *reader
	store   segstore.Store
	objects []segstore.Object
	needed  fileSet
	// aliases are the names of needed files that seem to lie elsewhere, but which a link may lead back into the table.
	aliases map[string]bool

	mu        sync.Mutex
	deleted   map[string]bool
	remaining []table.Copy
}

func (t *Table) newSweep(ctx context.Context, s *survey) (_ *sweep, err error) {
	w := &sweep{survey: s, aliases: map[string]bool{}, deleted: map[string]bool{}}
	if w.store, err = s.storage.folder(ctx, s.Location()); err != nil {
		return nil, err
	}
	// The listing comes before the metadata, so that no file committed in between can pass for an orphan.
	for object, err := range w.store.List(ctx, "") {
		if err != nil {
			return nil, fmt.Errorf("list the table's files: %w", err)
		}
		w.objects = append(w.objects, object)
	}
	if w.current, err = t.loadToChange(ctx); err != nil {
		return nil, err
	}
	if w.current.TableUUID() != s.TableUUID() || w.current.Location() != s.Location() {
		return nil, table.ErrStale
	}
	if w.needed, err = w.current.reach(ctx, w.current.Snapshots(), strictly); err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, object := range w.objects {
		listed[w.store.Location(object.Key)] = !object.Link
	}
	for location := range w.needed {
		if !listed[location] {
			w.aliases[path.Base(location)] = true
		}
	}
	return w, nil
}

func (w *sweep) needs(location string) bool {
	return w.needed.has(location) || w.aliases[path.Base(location)]
}

func (w *sweep) leave(remaining table.Copy) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.remaining, remaining) {
		w.remaining = append(w.remaining, remaining)
	}
}

// delete removes one file, and notes where a copy that it holds outlives that.
func (w *sweep) delete(ctx context.Context, location string, holds bool) error {
	key, inside := within(w.Location(), location)
	object, err := segstore.Object{}, segstore.ErrInvalidKey
	if inside {
		if object, err = w.store.Stat(ctx, key); err == nil {
			err = deleteWithin(ctx, w.store, key)
		}
	}
	switch {
	case isMissing(err):
		return nil
	case errors.Is(err, segstore.ErrInvalidKey), errors.Is(err, segstore.ErrUnsupported):
		return w.leaveOutside(ctx, location, holds)
	case err != nil:
		return lake.FileError(location, err)
	case holds && object.VersionID != "":
		w.leave(table.Copy{Kind: "object version", Location: lake.FileName(location), Goes: "when the bucket's old versions of it are deleted"})
	case holds && object.HardLinks > 0:
		w.leave(table.Copy{Kind: "hard link", Location: lake.FileName(location), Goes: "when its other names are deleted"})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deleted[normal(location)] = true
	return nil
}

const outsideKind = "file outside the table's location"

func (w *sweep) leaveOutside(ctx context.Context, location string, holds bool) error {
	if !holds {
		return nil
	}
	exists, err := w.storage.exists(ctx, location)
	if exists {
		w.leave(table.Copy{
			Kind: outsideKind, Location: lake.FileName(location), Incomplete: true,
			Goes: "when you delete it, as it may belong to another table; it lies under " + abovePartitions(location),
		})
	}
	return err
}

func abovePartitions(location string) string {
	if at := strings.IndexByte(location, '='); at >= 0 {
		location = location[:at]
	}
	return folderOf(location)
}

// followJournals deletes the files of every expiry that has taken effect, ours or an interrupted erasure's.
func (w *sweep) followJournals(ctx context.Context) error {
	for _, object := range w.objects {
		if !strings.HasPrefix(object.Key, journalPrefix) {
			continue
		}
		text, _, err := segstore.ReadAll(ctx, w.store, object.Key, MaxMetadataBytes)
		if isMissing(err) {
			continue
		} else if err != nil {
			return err
		}
		j, err := decodeNote[journal](text)
		if err != nil || j.Format != noteFormat {
			return damaged("%s is not a list of expired files in format %d", object.Key, noteFormat)
		}
		if j.Table == w.TableUUID().String() {
			if err := w.follow(ctx, object.Key, &j); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow keeps the journal while a copy that it lists remains, so that a later erasure cannot overlook that.
func (w *sweep) follow(ctx context.Context, key string, j *journal) error {
	holders := map[string]bool{}
	for _, location := range j.Holders {
		holders[location] = true
	}
	files := slices.DeleteFunc(j.Files, w.needed.has)
	err := lake.Scan(ctx, len(files), func(ctx context.Context, i int) error {
		if w.needs(files[i]) {
			return w.leaveOutside(ctx, files[i], holders[files[i]])
		}
		return w.delete(ctx, files[i], holders[files[i]])
	})
	if err != nil || !j.expiredIn(w.current.version) {
		return err
	}
	left := map[string]bool{}
	for _, remaining := range w.remaining {
		left[remaining.Location] = left[remaining.Location] || remaining.Kind == outsideKind
	}
	j.Files = slices.DeleteFunc(j.Holders, func(location string) bool { return !left[lake.FileName(location)] })
	if j.Holders = j.Files; len(j.Files) == 0 {
		return w.store.Delete(ctx, key)
	}
	return writeNote(ctx, w.storage, w.store.Location(key), *j)
}
