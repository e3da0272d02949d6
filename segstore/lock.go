package segstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// The lock on a file is flock(2) on the file itself. It holds between processes, ends with its process, and needs no
// lock file in the user's store.

const lockPoll = 2 * time.Millisecond

var errLocked = errors.New("another writer holds the file")

// tryLock opens and locks whichever file has the name, until it is closed. It returns errLocked rather than wait.
func tryLock(root *os.Root, name string) (*os.File, error) {
	file, err := openLocked(root, name, os.O_RDONLY)
	if errors.Is(err, syscall.EBADF) { // NFS locks only files that are open for writing.
		file, err = openLocked(root, name, os.O_RDWR)
	}
	return file, err
}

func openLocked(root *os.Root, name string, flag int) (*os.File, error) {
	file, err := root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || err == nil && !hasName(root, name, file) {
		err = errLocked
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// hasName is false if the file was replaced or removed between opening and locking it.
func hasName(root *os.Root, name string, file *os.File) bool {
	held, heldErr := file.Stat()
	named, namedErr := root.Stat(name)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

func lock(ctx context.Context, root *os.Root, name string) (*os.File, error) {
	for {
		file, err := tryLock(root, name)
		if !errors.Is(err, errLocked) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// createScratch makes a scratch file beside a key. It is locked, which tells a sweep that its writer is alive.
func createScratch(root *os.Root, beside string) (*os.File, string, error) {
	for {
		name := scratchBeside(beside)
		file, err := openLocked(root, name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			_ = root.Remove(name) // It is empty, and a sweep takes it otherwise.
		}
		if !errors.Is(err, errLocked) { // A sweep can take it before it is locked.
			return file, name, err
		}
	}
}
