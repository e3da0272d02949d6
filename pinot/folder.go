package pinot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	// maxHeldSegments is about one batch. Holding more small segments costs the collector as much as reading them again.
	maxHeldSegments = 1024
	// maxScans bounds how often a scan starts again because a file went from under it.
	maxScans = 3
)

var errVanished = errors.New("files kept disappearing while the table was listed")

// folder is what this process knows of the files of one table's folder.
type folder struct {
	catalog *Catalog
	name    string

	mu      sync.Mutex
	entries map[string]*entry
	cache   factsCache
	// inferred is the last config that the segments gave for each half.
	inferred map[TableType]*Config
}

// entry is what is known of one version of one file. Whoever holds its turn may use it.
type entry struct {
	turn    chan struct{}
	version string
	// facts or fault is set once the file has been read.
	facts   *facts
	fault   *table.Refusal
	results []result
	held    *unpacked
}

// file is one file as a scan found it.
type file struct {
	segstore.Object
	// name is the path within the table's folder, and names the unit.
	name  string
	facts *facts
	fault *table.Refusal
	// results has an element for each request of a listing.
	results []result
}

// segmentName is presumed from the file's name if the file was not read.
func (f *file) segmentName() string {
	if f.facts != nil {
		return f.facts.Name
	}
	return presumedNames(f.name)[0]
}

// visit is one file's turn in a scan.
type visit struct {
	*file
	folder *folder
	entry  *entry
	opened *unpacked
	// keep asks for the segment to stay in memory, if it is there and the budget allows.
	keep bool
}

func (f *folder) key(name string) string { return f.name + "/" + name }

// scan passes each file to examine, in parallel, and returns them in order of name.
func (f *folder) scan(ctx context.Context, examine func(context.Context, *visit) error) (files []*file, err error) {
	defer f.saveCache()
	for range maxScans {
		// A file that went may have been renamed to one that the listing missed.
		if files, err = f.scanOnce(ctx, examine); !errors.Is(err, errVanished) {
			break
		}
	}
	return files, err
}

func (f *folder) scanOnce(ctx context.Context, examine func(context.Context, *visit) error) ([]*file, error) {
	files, err := f.list(ctx)
	if err != nil {
		return nil, err
	}
	f.forgetAllBut(ctx, files)
	pending := make(chan *file, len(files))
	for _, file := range files {
		pending <- file
	}
	close(pending)
	group, ctx := errgroup.WithContext(ctx)
	for range min(f.catalog.options.Workers, len(files)) {
		group.Go(func() error {
			for file := range pending {
				if err := f.visit(ctx, file, examine); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return files, group.Wait()
}

func (f *folder) list(ctx context.Context) (files []*file, err error) {
	store := f.catalog.store
	for object, err := range store.List(ctx, f.name) {
		if errors.Is(err, segstore.ErrInvalidKey) {
			return nil, table.Refuse(RuleUnsafeStore, "%w; give the store that really holds the table", err)
		} else if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(object.Key, f.name+"/")
		if object.Size > 0 || !isStray(name) {
			files = append(files, &file{Object: object, name: name})
		}
	}
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.name, b.name) })
	return files, nil
}

func (f *folder) visit(ctx context.Context, file *file, examine func(context.Context, *visit) error) error {
	entry, err := f.take(ctx, file.name)
	if err != nil {
		return err
	}
	defer entry.leave()
	// A link's own version says nothing of its target.
	if entry.version != file.Version || file.Link {
		f.reset(entry, file.name, file.Version)
	}
	file.facts, file.fault = entry.facts, entry.fault
	v := &visit{file: file, folder: f, entry: entry, keep: entry.held != nil}
	defer v.end()
	return examine(ctx, v)
}

// open returns the file's segment, which lasts until the visit ends, and learns its facts. If the file is no segment
// that we can read, it returns nil and sets the fault.
func (v *visit) open(ctx context.Context) (*unpacked, error) {
	if v.opened == nil {
		v.opened = v.entry.held
	}
	if v.opened != nil || v.fault != nil {
		return v.opened, nil //nolint:nilerr // The fault stays with the file, and a listing judges it.
	}
	if err := v.folder.catalog.readers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	opened, object, err := v.folder.read(ctx, v.name, "")
	if err != nil {
		v.folder.catalog.readers.Release(1)
	}
	if errors.Is(err, segstore.ErrNotFound) && v.Link {
		err = table.Refuse(RuleUnsafeStore, "%s is a symbolic link to a folder or to nothing", v.name)
	}
	refusal, refused := errors.AsType[*table.Refusal](err)
	switch {
	case errors.Is(err, segstore.ErrNotFound) && !refused:
		return nil, fmt.Errorf("%w: %w", errVanished, err)
	case err != nil && !refused:
		return nil, err
	case object.Version != "" && object.Version != v.entry.version:
		v.folder.reset(v.entry, v.name, object.Version)
		object.Link = v.Link
		v.Object = object
	}
	v.opened, v.facts, v.fault = opened, nil, refusal
	if opened != nil {
		v.facts = v.folder.remember(v.name, v.Version, factsOf(opened.Segment))
	}
	v.entry.facts, v.entry.fault = v.facts, v.fault
	return opened, nil
}

// identify makes sure that the file has facts or a fault.
func (v *visit) identify(ctx context.Context) (err error) {
	if v.facts == nil {
		_, err = v.open(ctx)
	}
	return err
}

func (v *visit) end() {
	catalog := v.folder.catalog
	if v.opened != nil && v.opened != v.entry.held {
		if v.keep && catalog.budget.take(v.opened.Segment) {
			v.entry.held = v.opened
		} else {
			v.opened.Close()
		}
		catalog.readers.Release(1)
	}
	if !v.keep {
		v.folder.release(v.entry)
	}
}

// read unpacks a file. If a version is given and the file is at another, it returns table.ErrStale.
func (f *folder) read(ctx context.Context, name, version string) (*unpacked, segstore.Object, error) {
	if dir, ok := unpackedSegment(name); ok {
		return nil, segstore.Object{}, table.Refuse(RuleUnsupportedSegment,
			"%s is an unpacked segment; pack it as a .tar.gz or move it out of the store", f.catalog.store.Location(f.key(dir)))
	}
	body, object, err := f.catalog.store.Get(ctx, f.key(name))
	if errors.Is(err, segstore.ErrInvalidKey) {
		return nil, object, table.Refuse(RuleUnsafeStore, "%w", err)
	} else if err != nil {
		return nil, object, err
	}
	defer body.Close()
	if version != "" && object.Version != version {
		return nil, object, fmt.Errorf("segment %s: %w", name, table.ErrStale)
	}
	opened, err := Unpack(cancellable{ctx, body}, name)
	if err != nil {
		return nil, object, err
	}
	return newUnpacked(opened), object, nil
}
