package iceberg

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// MaxMetadataBytes bounds a metadata file, a manifest list and a manifest.
const MaxMetadataBytes = 1 << 30

const (
	s3Scheme  = "s3://"
	ruleLimit = "iceberg-limit"
)

// normal gives the one spelling of a location: an absolute path, or an s3:// URL. Iceberg's locations look like URLs,
// but a % in them is part of the name.
func normal(location string) string {
	scheme, rest, _ := strings.Cut(location, ":")
	switch strings.ToLower(scheme) {
	case "s3", "s3a", "s3n":
		return "s3:" + strings.TrimRight(rest, "/")
	case "file":
		location = strings.TrimPrefix(rest, "//localhost")
	}
	if strings.HasPrefix(location, "/") {
		return path.Clean(location)
	}
	return location
}

func isLocal(location string) bool { return strings.HasPrefix(normal(location), "/") }

// within gives a location's key in a folder, if it lies strictly below it.
func within(folder, location string) (key string, inside bool) {
	key, inside = strings.CutPrefix(normal(location), strings.TrimSuffix(normal(folder), "/")+"/")
	return key, inside && key != ""
}

func samePlace(a, b string) bool {
	if a, b = normal(a), normal(b); a == b || !isLocal(a) || !isLocal(b) {
		return a == b
	}
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// join keeps the folder's spelling, which path.Join would not for a URL.
func join(folder, name string) string { return strings.TrimRight(folder, "/") + "/" + name }

func folderOf(location string) string { return location[:max(strings.LastIndexByte(location, '/'), 0)] }

// storage reaches files by the absolute locations that metadata gives.
type storage struct {
	options segstore.Options
	mu      sync.Mutex
	buckets map[string]segstore.Store
}

// locate returns a store that holds the file, and its key there.
func (s *storage) locate(ctx context.Context, location string) (segstore.Store, string, error) {
	location = normal(location)
	if isLocal(location) {
		return segstore.OpenParent(ctx, location, s.options)
	}
	name, isS3 := strings.CutPrefix(location, s3Scheme)
	if !isS3 {
		return nil, "", table.Refuse("iceberg-storage", "the table names a location that is neither an absolute path nor on S3%s", schemeOf(location))
	}
	bucket, key, _ := strings.Cut(name, "/")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets[bucket] == nil {
		store, err := segstore.Open(ctx, s3Scheme+bucket, s.options)
		if err != nil {
			return nil, "", err
		}
		if s.buckets == nil {
			s.buckets = map[string]segstore.Store{}
		}
		s.buckets[bucket] = store
	}
	return s.buckets[bucket], key, nil
}

func schemeOf(location string) string {
	if scheme, _, isURL := strings.Cut(location, "://"); isURL {
		return " (" + scheme + "://)"
	}
	return ""
}

// folder returns a store that is confined to a folder: no symbolic link leads out of it.
func (s *storage) folder(ctx context.Context, location string) (segstore.Store, error) {
	if location = normal(location); !isLocal(location) && !strings.HasPrefix(location, s3Scheme) {
		return nil, table.Refuse("iceberg-storage", "the table's location is neither an absolute path nor on S3%s", schemeOf(location))
	}
	return segstore.Open(ctx, location, s.options)
}

func (s *storage) with(ctx context.Context, location string, use func(store segstore.Store, key string) error) error {
	store, key, err := s.locate(ctx, location)
	if err == nil {
		err = use(store, key)
	}
	return lake.FileError(location, err)
}

func (s *storage) read(ctx context.Context, location string) (data []byte, err error) {
	err = s.with(ctx, location, func(store segstore.Store, key string) error {
		data, _, err = segstore.ReadAll(ctx, store, key, MaxMetadataBytes)
		return err
	})
	if errors.Is(err, segstore.ErrTooLarge) {
		err = &table.Refusal{Rule: ruleLimit, Err: err}
	}
	return data, err
}

func (s *storage) exists(ctx context.Context, location string) (bool, error) {
	err := s.with(ctx, location, func(store segstore.Store, key string) error {
		_, err := store.Stat(ctx, key)
		return err
	})
	return err == nil, unlessMissing(err)
}

func (s *storage) open(ctx context.Context, location string, use func(segstore.File) error) error {
	return s.with(ctx, location, func(store segstore.Store, key string) error {
		file, err := store.Open(ctx, key)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(file)
	})
}

func (s *storage) openParquet(ctx context.Context, location string, use func(*parquetfile.File) error) error {
	return s.open(ctx, location, func(source segstore.File) error {
		file, err := parquetfile.Open(source, source.Object().Size)
		if err != nil {
			return err
		}
		return use(file)
	})
}

// write stores a file under a name that is ours alone, and so needs no condition.
func (s *storage) write(ctx context.Context, location string, body io.Reader) error {
	return s.with(ctx, location, func(store segstore.Store, key string) error {
		_, err := store.Put(ctx, key, body)
		return err
	})
}

// discard removes files that we wrote ourselves, and that no commit names or ever will.
func (s *storage) discard(ctx context.Context, locations ...string) error {
	return lake.Scan(context.WithoutCancel(ctx), len(locations), func(ctx context.Context, i int) error {
		return s.with(ctx, locations[i], func(store segstore.Store, key string) error { return store.Delete(ctx, key) })
	})
}

// checksumOf is where Hadoop keeps a local file's checksum.
func checksumOf(key string) string { return path.Join(path.Dir(key), "."+path.Base(key)+".crc") }

// deleteWithin deletes a table's file. On a disk it also removes the checksum, and the partition folders that this
// leaves empty, whose names hold values.
func deleteWithin(ctx context.Context, store segstore.Store, key string) error {
	if err := store.Delete(ctx, key); err != nil || !isLocal(store.Location("")) {
		return err
	}
	if err := store.Delete(ctx, checksumOf(key)); err != nil {
		return err
	}
	lake.RemoveEmptyFolders(store, key)
	return nil
}

func isMissing(err error) bool { return errors.Is(err, segstore.ErrNotFound) }

func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

func damaged(format string, args ...any) *table.Refusal {
	return table.Refuse("iceberg-damaged", "damaged Iceberg table: "+format, args...)
}
