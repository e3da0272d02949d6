package delta

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// place is where a file lies: its key if it is in the table's folder, and otherwise an absolute path or s3:// URL. It
// is the same however the log spells the path.
type place string

func (p place) inside() bool { return !path.IsAbs(string(p)) && !strings.Contains(string(p), "://") }

func (p place) name() string { return lake.FileName(string(p)) }

// storage reaches the table's folder, and for reading also the files that a shallow clone names outside it.
type storage struct {
	segstore.Store
	options segstore.Options
	// scheme is how the user spelled an S3 location, and is empty for a folder.
	scheme  string
	buckets sync.Map
}

// resolve reads a path from the log, which is a URI.
func (s *storage) resolve(uri string) (place, error) {
	name, err := url.PathUnescape(uri)
	if err != nil || name == "" {
		return "", damaged("the log names file %s by a path that is not a URI", lake.FileName(uri))
	}
	scheme, rest, _ := strings.Cut(name, ":/")
	switch {
	case !strings.HasPrefix(uri, scheme+":/") || strings.ContainsAny(scheme, "/="):
		name = path.Clean(name)
	case scheme == "file":
		name = path.Clean("/" + rest)
	case scheme == "s3" || scheme == "s3a" || scheme == "s3n":
		name = "s3:/" + path.Clean(rest)
	default:
		return place(scheme + "://" + strings.TrimPrefix(rest, "/")), nil
	}
	root := strings.TrimSuffix(s.Location(""), "/")
	if name == ".." || strings.HasPrefix(name, "../") {
		name = strings.Replace(path.Join(root, name), "s3:/", "s3://", 1)
	}
	return place(strings.TrimPrefix(name, root+"/")), nil
}

func (s *storage) absolute(p place) string {
	if p.inside() {
		return s.Location(string(p))
	}
	return string(p)
}

// toURI is the inverse of resolve for a key.
func toURI(key string) string {
	return strings.NewReplacer(":", "%3A", "+", "%2B").Replace((&url.URL{Path: key}).EscapedPath())
}

func (s *storage) open(ctx context.Context, p place) (segstore.File, error) {
	if p.inside() {
		return s.Open(ctx, string(p))
	}
	rest, onS3 := strings.CutPrefix(string(p), "s3://")
	if onS3 != (s.scheme != "") || (!onS3 && !path.IsAbs(rest)) {
		return nil, table.Refuse("foreign-storage", "it lies in another kind of storage than the table does")
	}
	if !onS3 {
		store, key, err := segstore.OpenParent(ctx, rest, s.options)
		if err != nil {
			return nil, err
		}
		return store.Open(ctx, key)
	}
	bucket, key, _ := strings.Cut(rest, "/")
	store, ok := s.buckets.Load(bucket)
	if !ok {
		opened, err := segstore.Open(ctx, "s3://"+bucket, s.options)
		if err != nil {
			return nil, err
		}
		store, _ = s.buckets.LoadOrStore(bucket, opened)
	}
	return store.(segstore.Store).Open(ctx, key)
}

// withParquet opens a file for the length of a call, whose error it makes name the file.
func (s *storage) withParquet(ctx context.Context, p place, use func(*parquetfile.File) error) error {
	source, err := s.open(ctx, p)
	if err != nil {
		return lake.FileError(string(p), err)
	}
	defer source.Close()
	file, err := parquetfile.Open(source, source.Object().Size)
	if err == nil {
		err = use(file)
	}
	return lake.FileError(string(p), err)
}

// shadow is the checksum that Hadoop keeps beside a local file. A stale one makes Spark refuse to read that file.
func shadow(key string) string { return path.Join(path.Dir(key), "."+path.Base(key)+".crc") }

// remove deletes a file in the table's folder, with its shadow.
func (s *storage) remove(ctx context.Context, key string) error {
	if err := s.removeShadow(ctx, key); err != nil {
		return err
	}
	return lake.FileError(key, s.Delete(ctx, key))
}

func (s *storage) removeShadow(ctx context.Context, key string) error {
	if s.scheme != "" {
		return nil
	}
	return lake.FileError(key, s.Delete(ctx, shadow(key)))
}

// overwrite writes a small file whether or not it exists.
func (s *storage) overwrite(ctx context.Context, key, content string) error {
	if err := s.removeShadow(ctx, key); err != nil {
		return err
	}
	if _, err := s.Put(ctx, key, strings.NewReader(content)); err != nil {
		return fmt.Errorf("write %w", lake.FileError(key, err))
	}
	return nil
}
