package tasks

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// handledKey is the set of key files, from folders, that a task has finished with on a table. They are not applied
// again, since a user who was erased may since have come back.
func handledKey(table string) string { return keyPrefix + "keyfiles:" + table }

// KeySource finds key files, and decides where they may come from.
type KeySource interface {
	// Find gives the file at the location, or else the files under it. A location that is not allowed, or does not
	// exist, is a *table.Refusal.
	Find(ctx context.Context, where taskconfig.KeyFiles) (files []KeyFile, isFolder bool, err error)
}

// KeyFile is a key file that has not been read yet.
type KeyFile struct {
	Location string
	// Version changes when the file does.
	Version string
	Size    int64
	// Read returns the whole file.
	Read func(ctx context.Context) ([]byte, error)
}

// mark names a version of a file without holding its name, which may be a person's.
func (f KeyFile) mark() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Location+"\x00"+f.Version)))
}

// keyFiles is what a request's key location came to.
type keyFiles struct {
	fresh []taskconfig.File
	// names and marks are of the files taken; marks only if they came from a folder.
	names, marks []string
	handled      int
	// exhausted says that the location is a folder with no new file.
	exhausted bool
}

// keyFiles reads the request's key files, less those of a folder that all the tables have already been purged by.
func (s *Scheduler) keyFiles(ctx context.Context, config *taskconfig.Config, tables []string) (keyFiles, error) {
	if config.Way != taskconfig.ByKeys {
		return keyFiles{}, nil
	}
	found, isFolder, err := s.findKeyFiles(ctx, config.Keys)
	if err != nil {
		return keyFiles{}, err
	}
	fresh := found
	if isFolder && len(found) > 0 && len(tables) > 0 {
		if fresh, err = s.store.unhandled(ctx, found, tables); err != nil {
			return keyFiles{}, err
		}
	}
	if err := checkKeyFileLimits(fresh, config.Keys); err != nil {
		return keyFiles{}, err
	}
	keys := keyFiles{handled: len(found) - len(fresh), exhausted: len(fresh) == 0}
	for _, file := range fresh {
		data, err := file.Read(ctx)
		if err != nil {
			return keyFiles{}, fmt.Errorf("read a key file: %w", err)
		}
		keys.fresh = append(keys.fresh, taskconfig.File{Name: path.Base(file.Location), Data: data})
		keys.names = append(keys.names, file.Location)
		if isFolder {
			keys.marks = append(keys.marks, file.mark())
		}
	}
	return keys, nil
}

func (s *Scheduler) findKeyFiles(ctx context.Context, where taskconfig.KeyFiles) (files []KeyFile, isFolder bool, err error) {
	switch {
	case where.Location == "":
		read := func(context.Context) ([]byte, error) { return where.Data, nil }
		return []KeyFile{{Location: where.Name, Size: int64(len(where.Data)), Read: read}}, false, nil
	case s.config.Keys == nil:
		return nil, false, table.Refuse("key-file-root", "this scheduler is not set up to read key files from any place")
	}
	return s.config.Keys.Find(ctx, where)
}

func checkKeyFileLimits(files []KeyFile, limits taskconfig.KeyFiles) error {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	switch {
	case len(files) > limits.MaxFiles:
		return table.Refuse("key-file-limit", "there are %d new key files, and %s is %d", len(files), taskconfig.KeyMaxFiles, limits.MaxFiles)
	case size > limits.MaxBytes:
		return table.Refuse("key-file-limit", "the key files have %d bytes, and %s is %d", size, taskconfig.KeyMaxBytes, limits.MaxBytes)
	}
	return nil
}

func (s *store) unhandled(ctx context.Context, files []KeyFile, tables []string) ([]KeyFile, error) {
	handledOn := map[string]int{}
	for _, name := range tables {
		marks, err := s.client.SMembers(ctx, handledKey(name)).Result()
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			handledOn[mark]++
		}
	}
	var fresh []KeyFile
	for _, file := range files {
		if handledOn[file.mark()] < len(tables) {
			fresh = append(fresh, file)
		}
	}
	return fresh, nil
}
