package segstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// folder is a store on a file system. Every access goes through an os.Root, so no symbolic link leads out of it.
type folder struct {
	root string
}

func (f *folder) Location(key string) string { return filepath.Join(f.root, key) }

// enter checks a key and opens the root.
func (f *folder) enter(ctx context.Context, key string) (*os.Root, error) {
	if err := errors.Join(ctx.Err(), checkKey(key)); err != nil {
		return nil, err
	}
	return os.OpenRoot(f.root)
}

// explain names the object in full, and gives an error the class that it would have on S3.
func (f *folder) explain(root *os.Root, key string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	// os.Root does not export its error for a path that escapes, so one is made to compare with.
	_, escape := root.Lstat("..")
	switch {
	case errors.Is(err, errors.Unwrap(escape)):
		err = fmt.Errorf("%w: a symbolic link is absolute or leads outside %s", ErrInvalidKey, f.root)
	case errors.Is(err, syscall.ENOTDIR):
		err = ErrNotFound
	}
	return fmt.Errorf("%s: %w", f.Location(key), err)
}

func describe(key string, info fs.FileInfo) Object {
	stat := info.Sys().(*syscall.Stat_t)
	return Object{
		Key:  key,
		Size: info.Size(),
		// The change time shows a write by a tool that puts the modification time back. Inode numbers are left out,
		// since two machines that mount one folder need not agree on them.
		Version:   fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), changeTime(stat)),
		Modified:  info.ModTime(),
		Link:      info.Mode()&fs.ModeSymlink != 0,
		HardLinks: max(int(stat.Nlink)-1, 0),
	}
}

func (f *folder) Stat(ctx context.Context, key string) (Object, error) {
	file, err := f.open(ctx, key)
	if err != nil {
		return Object{}, err
	}
	return file.object, file.Close()
}

func (f *folder) Get(ctx context.Context, key string) (io.ReadCloser, Object, error) {
	file, err := f.open(ctx, key)
	if err != nil {
		return nil, Object{}, err
	}
	return file, file.object, nil
}

func (f *folder) Open(ctx context.Context, key string) (File, error) {
	file, err := f.open(ctx, key)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *folder) open(ctx context.Context, key string) (*localFile, error) {
	root, err := f.enter(ctx, key)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a named pipe would hang.
	file, err := root.OpenFile(key, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, f.explain(root, key, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("not a regular file: %w", ErrNotFound)
	}
	if err != nil {
		file.Close()
		return nil, f.explain(root, key, err)
	}
	return &localFile{File: file, object: describe(key, info)}, nil
}

type localFile struct {
	*os.File
	object Object
}

func (l *localFile) Object() Object { return l.object }

func (f *folder) List(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return withoutScratch(f.walk(ctx, folder, true))
}

func (f *folder) Children(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return withoutScratch(f.walk(ctx, folder, false))
}

func (f *folder) OldVersions(context.Context, string) iter.Seq2[Object, error] {
	return func(func(Object, error) bool) {}
}

func (f *folder) walk(ctx context.Context, folder string, deep bool) iter.Seq2[Object, error] {
	return sequence(func(emit func(Object) error) error {
		if err := checkFolder(folder); err != nil {
			return err
		}
		root, err := os.OpenRoot(f.root)
		if err != nil {
			return err
		}
		defer root.Close()
		return f.visit(ctx, root, folderPrefix(folder), deep, emit)
	})
}

func (f *folder) visit(ctx context.Context, root *os.Root, prefix string, deep bool, emit func(Object) error) error {
	dir, names, err := readNames(root, path.Clean(prefix))
	if err != nil {
		if err = f.explain(root, prefix, err); errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	}
	defer dir.Close()
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		name, isFolder := strings.CutSuffix(name, "/")
		switch key := prefix + name; {
		case isFolder && deep:
			err = f.visit(ctx, root, key+"/", deep, emit)
		case isFolder:
			err = emit(Object{Key: key, Folder: true})
		default:
			err = f.visitFile(dir, key, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) visitFile(dir *os.Root, key string, emit func(Object) error) error {
	info, err := dir.Lstat(path.Base(key))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return f.explain(dir, key, err)
	case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
		return emit(describe(key, info))
	}
	return nil // Pipes, sockets and devices store nothing.
}

// readNames gives a folder's entries in key order, with a slash after each subfolder.
func readNames(root *os.Root, folder string) (*os.Root, []string, error) {
	file, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	const pageSize = 1000
	var names []string
	for {
		entries, err := file.ReadDir(pageSize)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name()+"/")
			} else {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	dir, err := root.OpenRoot(folder)
	// A file that is replaced while the folder is read can show twice.
	return dir, slices.Compact(names), err
}
