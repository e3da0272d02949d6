package segment

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/segpurge/segpurge/segment/archive"
)

// Archive is a new segment as a checked tar.gz in memory. It may be read any number of times, and from many goroutines.
// After Close reads fail with fs.ErrClosed, so an HTTP client that is still sending it does no harm.
type Archive struct {
	// Segment has the metadata as it was read back from the archive, the new CRC included. Of its columns, only those
	// that the writer was asked to retain can be opened.
	Segment *Segment

	joined *archive.Archive
	writer *Writer
	mutex  sync.RWMutex
	closed bool
}

// Size is the archive's size in bytes.
func (a *Archive) Size() int64 { return a.joined.Size() }

// ReadAt implements io.ReaderAt.
func (a *Archive) ReadAt(p []byte, offset int64) (int, error) {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	if a.closed {
		return 0, fs.ErrClosed
	}
	return a.joined.ReadAt(p, offset)
}

// WriteTo writes the whole archive each time that it is called. Close waits for it.
func (a *Archive) WriteTo(w io.Writer) (int64, error) {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	if a.closed {
		return 0, fs.ErrClosed
	}
	return a.joined.WriteTo(w)
}

// Reader returns a new reader of the whole archive.
func (a *Archive) Reader() *io.SectionReader { return io.NewSectionReader(a, 0, a.Size()) }

// Close frees the archive and its Segment. It may be called again, and never fails.
func (a *Archive) Close() error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.closed = true
	return errors.Join(a.Segment.Close(), a.writer.Close())
}
