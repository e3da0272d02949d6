package segstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"
)

func (f *folder) Create(ctx context.Context, key string, body io.Reader) (Object, error) {
	return f.write(ctx, key, condition{absent: true}, body)
}

func (f *folder) Put(ctx context.Context, key string, body io.Reader) (Object, error) {
	return f.write(ctx, key, condition{}, body)
}

func (f *folder) Replace(ctx context.Context, key, version string, body io.Reader) (Object, error) {
	want, err := atVersion(key, version)
	if err != nil {
		return Object{}, err
	}
	return f.write(ctx, key, want, body)
}

func (f *folder) write(ctx context.Context, key string, want condition, body io.Reader) (Object, error) {
	root, err := f.enter(ctx, key)
	if errors.Is(err, fs.ErrNotExist) && want.version == "" {
		if err = os.MkdirAll(f.root, 0o777); err == nil {
			root, err = f.enter(ctx, key)
		}
	}
	if err != nil {
		return Object{}, err
	}
	defer root.Close()
	object, err := writeAside(ctx, root, key, want, body)
	if err != nil {
		return Object{}, f.explain(root, key, err)
	}
	return object, nil
}

func writeAside(ctx context.Context, root *os.Root, key string, want condition, body io.Reader) (Object, error) {
	old, err := check(root, key, want)
	if err == nil && old == nil {
		err = makeFolders(root, path.Dir(key))
	}
	if err != nil {
		return Object{}, err
	}
	file, scratch, err := createScratch(root, key)
	if err != nil {
		return Object{}, err
	}
	defer file.Close()
	err = fill(root, scratch, file, old, body)
	if err == nil {
		err = install(ctx, root, scratch, key, want)
	}
	if err != nil {
		_ = root.Remove(scratch) // A sweep takes it otherwise.
		return Object{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Object{}, err
	}
	return describe(key, info), syncFolder(root, path.Dir(key))
}

// check returns the file at a key, or nil if there is none, provided that it meets the condition.
func check(root *os.Root, key string, want condition) (fs.FileInfo, error) {
	info, err := root.Lstat(key)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && want.version != "":
		return nil, fmt.Errorf("it is gone: %w", ErrPrecondition)
	case absent:
		return nil, nil
	case err != nil:
		return nil, err
	case want.absent:
		return nil, fmt.Errorf("it exists: %w", ErrPrecondition)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("it is a symbolic link or a folder, whose contents would remain: %w", ErrUnsupported)
	case want.version != "" && want.version != describe(key, info).Version:
		return nil, ErrPrecondition
	}
	return info, nil
}

// fill writes the body durably, having first given the file the owner and permissions of the one that it will replace.
func fill(root *os.Root, name string, file *os.File, old fs.FileInfo, body io.Reader) error {
	if old != nil {
		// Only root may give a file away, but others may still keep its group.
		if owner := old.Sys().(*syscall.Stat_t); file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = file.Chown(-1, int(owner.Gid))
		}
		if err := file.Chmod(old.Mode()); err != nil {
			return err
		}
	}
	if _, err := io.Copy(writeBehind(file), body); err != nil {
		return err
	}
	// The kernel's own stamp is too coarse to tell two quick writes apart.
	if err := root.Chtimes(name, time.Time{}, time.Now()); err != nil {
		return err
	}
	return file.Sync()
}

// install gives the scratch file its final name.
func install(ctx context.Context, root *os.Root, scratch, key string, want condition) error {
	for {
		existed, err := whileLocked(ctx, root, key, want, func() error { return root.Rename(scratch, key) })
		if existed || err != nil {
			return err
		}
		if err := renameIfFree(ctx, root, scratch, key); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

// whileLocked changes the file at a key, if there is one, while it is sure to meet the condition.
func whileLocked(ctx context.Context, root *os.Root, key string, want condition, change func() error) (existed bool, err error) {
	for {
		if old, err := check(root, key, want); old == nil {
			return false, errors.Join(err, ctx.Err())
		}
		held, err := lock(ctx, root, key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return true, err
		}
		if _, err = check(root, key, want); err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = change()
		}
		held.Close()
		return true, err
	}
}

// renameIfFree uses a hard link, which unlike a rename fails if the name is taken, whoever took it.
func renameIfFree(ctx context.Context, root *os.Root, scratch, key string) error {
	err := root.Link(scratch, key)
	if err == nil {
		return root.Remove(scratch)
	}
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EPERM) {
		return err
	}
	// The file system has no hard links.
	held, err := lock(ctx, root, path.Dir(key))
	if err != nil {
		return err
	}
	defer held.Close()
	if _, err := root.Lstat(key); err == nil {
		return fs.ErrExist
	}
	return root.Rename(scratch, key)
}

func makeFolders(root *os.Root, name string) error {
	if _, err := root.Stat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := makeFolders(root, path.Dir(name)); err != nil {
		return err
	}
	if err := root.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(root, path.Dir(name))
}

func syncFolder(root *os.Root, name string) error {
	dir, err := root.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network file systems cannot sync a folder.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func (f *folder) Delete(ctx context.Context, key string) error {
	if err := f.remove(ctx, key, condition{}); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

func (f *folder) DeleteIfUnchanged(ctx context.Context, key, version string) error {
	want, err := atVersion(key, version)
	if err != nil {
		return err
	}
	return f.remove(ctx, key, want)
}

func (f *folder) remove(ctx context.Context, key string, want condition) error {
	root, err := f.enter(ctx, key)
	if err != nil {
		return err
	}
	defer root.Close()
	existed, err := whileLocked(ctx, root, key, want, func() error { return root.Remove(key) })
	if existed && err == nil {
		err = syncFolder(root, path.Dir(key))
	}
	if err != nil {
		return f.explain(root, key, err)
	}
	return nil
}

func (f *folder) Sweep(ctx context.Context, folder string) ([]string, error) {
	return f.sweep(ctx, folder, func(*os.File) error { return nil })
}

// sweep removes each scratch file whose writer is dead, after passing it to undo.
func (f *folder) sweep(ctx context.Context, folder string, undo func(*os.File) error) (left []string, err error) {
	root, err := os.OpenRoot(f.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	for object, err := range f.walk(ctx, folder, true) {
		if err != nil {
			return nil, err
		}
		if !isScratch(object.Key) || object.Link {
			continue
		}
		held, err := tryLock(root, object.Key)
		if err == nil {
			if err = undo(held); err == nil {
				err = root.Remove(object.Key)
			}
			held.Close()
		}
		if errors.Is(err, errLocked) {
			left = append(left, f.Location(object.Key))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, f.explain(root, object.Key, err)
		}
	}
	return left, nil
}
