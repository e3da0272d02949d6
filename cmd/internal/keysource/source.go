// Package keysource finds key files on disk and on S3. A file's name may be a person's, so no error holds one.
package keysource

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// MaxFolderFiles bounds the files in a folder of key files, the handled ones included.
const MaxFolderFiles = 100_000

const ruleRoot = "key-file-root"

// Source is a tasks.KeySource.
type Source struct {
	anywhere bool
	roots    []string
	storage  segstore.Options
}

// Anywhere reads whatever this process can. It is for a user's own command.
func Anywhere(storage segstore.Options) *Source { return &Source{anywhere: true, storage: storage} }

// Under reads only below these folders and S3 prefixes. Neither .. nor a symbolic link leads out of them.
func Under(ctx context.Context, roots []string, storage segstore.Options) (*Source, error) {
	for _, root := range roots {
		if _, err := segstore.Open(ctx, root, storage); err != nil {
			return nil, fmt.Errorf("a root of key files: %w", err)
		}
	}
	return &Source{roots: roots, storage: storage}, nil
}

// Find gives the file at the location, or else the files under it.
func (s *Source) Find(ctx context.Context, where taskconfig.KeyFiles) (files []tasks.KeyFile, isFolder bool, err error) {
	store, key, err := s.locate(ctx, where)
	if err != nil {
		return nil, false, err
	}
	if key != "" {
		object, err := store.Stat(ctx, key)
		if err == nil {
			return []tasks.KeyFile{keyFile(store, object)}, false, nil
		}
		if !errors.Is(err, segstore.ErrNotFound) {
			return nil, false, explain(store, key, err)
		}
	}
	files, err = list(ctx, store, key)
	if err == nil && len(files) == 0 && !isEmptyFolder(store.Location(key), where.Location) {
		err = explain(store, key, segstore.ErrNotFound)
	}
	return files, true, err
}

// isEmptyFolder tells a folder with no file from a mistyped name. On S3 only a closing slash does.
func isEmptyFolder(location, given string) bool {
	if strings.HasPrefix(location, "s3://") {
		return strings.HasSuffix(given, "/")
	}
	info, err := os.Stat(location)
	return err == nil && info.IsDir()
}

func (s *Source) locate(ctx context.Context, where taskconfig.KeyFiles) (store segstore.Reader, key string, err error) {
	storage := s.storage
	if where.AccessKey != "" || where.SecretKey != "" {
		storage.AccessKey, storage.SecretKey, storage.SessionToken = where.AccessKey, where.SecretKey, ""
	}
	if where.Region != "" {
		storage.Region = where.Region
	}
	asked, err := segstore.Open(ctx, where.Location, storage)
	if err != nil {
		return nil, "", table.Refuse(ruleRoot, "the key files' location is neither a path nor a plain s3://bucket/prefix")
	}
	if s.anywhere {
		if store, key, err = segstore.OpenParent(ctx, where.Location, storage); err != nil {
			return asked, "", nil //nolint:nilerr // A whole bucket has no parent.
		}
		return store, key, nil
	}
	for _, root := range s.roots {
		if store, err = segstore.Open(ctx, root, storage); err != nil {
			return nil, "", err
		}
		if store.Location("") == asked.Location("") {
			return store, "", nil
		}
		if key, err := segstore.Key(store, where.Location); err == nil {
			return store, key, nil
		}
	}
	return nil, "", table.Refuse(ruleRoot, "%s is not under any of the scheduler's --key-root locations", taskconfig.KeyLocation)
}

func list(ctx context.Context, store segstore.Reader, folder string) (files []tasks.KeyFile, err error) {
	for object, err := range store.List(ctx, folder) {
		if err != nil {
			return nil, explain(store, folder, err)
		}
		if isClutter(strings.TrimPrefix(object.Key, folder)) {
			continue
		}
		if object.Link {
			target, err := store.Stat(ctx, object.Key)
			if err != nil {
				return nil, explain(store, object.Key, err)
			}
			object = target
		}
		if files = append(files, keyFile(store, object)); len(files) > MaxFolderFiles {
			return nil, table.Refuse("key-file-limit", "the folder of key files has more than %d files", MaxFolderFiles)
		}
	}
	return files, nil
}

// isClutter knows hidden files and folders, the marker that Spark leaves, and the lock that a spreadsheet holds.
func isClutter(key string) bool {
	name := path.Base(key)
	return strings.Contains("/"+key, "/.") || name == "_SUCCESS" || strings.HasPrefix(name, "~$")
}

func keyFile(store segstore.Reader, listed segstore.Object) tasks.KeyFile {
	read := func(ctx context.Context) ([]byte, error) {
		data, object, err := segstore.ReadAll(ctx, store, listed.Key, listed.Size)
		if err == nil && object.Version != listed.Version {
			err = errors.New("it changed while it was being read")
		}
		if err != nil {
			return nil, explain(store, listed.Key, err)
		}
		return data, nil
	}
	return tasks.KeyFile{Location: store.Location(listed.Key), Version: listed.Version, Size: listed.Size, Read: read}
}

// explain classes an error, and takes the file's name out of it.
func explain(store segstore.Reader, key string, err error) error {
	switch {
	case errors.Is(err, segstore.ErrInvalidKey):
		return table.Refuse(ruleRoot, "a key file is behind a symbolic link that is absolute or leads out of its root")
	case errors.Is(err, segstore.ErrNotFound):
		return table.Refuse("key-file", "no key file is at that location")
	case errors.Is(err, os.ErrPermission):
		return table.Refuse("key-file", "a key file may not be read: permission denied")
	}
	// A transport's error quotes the URL, in a spelling of its own.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return errors.New(strings.ReplaceAll(err.Error(), store.Location(key), "the key file"))
}
