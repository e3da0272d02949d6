package segstore

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const writeBehindBytes = 4 << 20

// writeBehind has the disk start on a file's bytes while more are being written, which shortens the final sync.
func writeBehind(file *os.File) io.Writer { return &eagerWriter{file: file} }

type eagerWriter struct {
	file             *os.File
	started, written int64
}

func (w *eagerWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.written += int64(n); w.written-w.started >= writeBehindBytes {
		// Only a hint: the sync that follows is what makes the bytes durable, and reports a failure.
		_ = unix.SyncFileRange(int(w.file.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = w.written
	}
	return n, err
}
