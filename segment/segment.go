package segment

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/fault"
)

var errReleased = errors.New("it is no longer in memory")

// Segment is a segment in memory.
type Segment struct {
	*Metadata
	memory *sharedMemory
	closed atomic.Bool
	files  map[string][]byte
	blocks map[string]*archive.Blocks
	slots  map[string]*slot
}

type slot struct {
	open     func() (*Column, error)
	released atomic.Bool
}

// Open unpacks a gzip, LZ4 or Zstandard archive into memory. name is used in errors until the segment's own is known.
// An error of r itself is wrapped, and is neither ErrCorrupt nor ErrUnsupported.
func Open(r io.Reader, name string) (*Segment, error) {
	s := &Segment{memory: new(sharedMemory), slots: map[string]*slot{}}
	f := newFolder()
	var err error
	if f.root, err = archive.Walk(r, func(file archive.File) error { return f.add(file, &s.memory.Arena) }); err == nil {
		s.Metadata, err = f.readMetadata()
	}
	if err == nil {
		s.files, s.blocks = f.bytes, f.blocks
		err = s.checkMarkers(func(offset int64) ([]byte, error) { return s.files[V3.folder()+columnsFile][offset:], nil })
	}
	if err != nil {
		s.memory.Free()
		return nil, inSegment(name, err)
	}
	for i := range s.Columns {
		info := &s.Columns[i]
		s.slots[info.Name] = &slot{open: sync.OnceValues(func() (*Column, error) { return s.openColumn(info) })}
	}
	return s, nil
}

func (s *Segment) openColumn(info *ColumnInfo) (*Column, error) {
	payloads, originals := map[IndexKind][]byte{}, map[IndexKind]archive.Original{}
	for _, p := range info.parts {
		payloads[p.kind], originals[p.kind] = s.bytesOf(p), s.originalOf(p)
	}
	c, err := openColumn(s.Name, *info, s.Docs, payloads)
	if err != nil {
		return nil, inSegment(s.Name, inColumn(info.Name, err))
	}
	c.originals = originals
	return c, nil
}

// Memory bounds the bytes that Open holds: the files, and some of the archive's deflate blocks.
func (m *Metadata) Memory() int64 { return m.UnpackedSize + archive.KeptSize(m.UnpackedSize) }

// ReadMetadata reads a whole archive and verifies its checksum, but keeps only the metadata.
func ReadMetadata(r io.Reader, name string) (*Metadata, error) {
	f := newFolder()
	var err error
	if f.root, err = archive.Walk(r, func(file archive.File) error { return f.add(file, nil) }); err != nil {
		return nil, inSegment(name, err)
	}
	m, err := f.readMetadata()
	return m, inSegment(name, err)
}

// Peek is ReadMetadata that stops as soon as it can, which in a v3 archive that this package wrote is after a few
// kilobytes. It may verify nothing, and leaves out the columns' Indexes, Strays and UnpackedSize.
func Peek(r io.Reader, name string) (*Metadata, error) {
	f := newFolder()
	var err error
	f.root, err = archive.Walk(r, func(file archive.File) error {
		if err := f.add(file, nil); err != nil || !f.has(V3.folder()+metadataFile) || !f.has(V3.folder()+creationFile) {
			return err
		}
		return fs.SkipAll
	})
	if err != nil {
		return nil, inSegment(name, err)
	}
	m, err := f.readHeader()
	return m, inSegment(name, err)
}

func newFolder() *folder {
	return &folder{sizes: map[string]int64{}, bytes: map[string][]byte{}, blocks: map[string]*archive.Blocks{}}
}

// add notes a file, and reads it if it describes the segment or there is memory to put it in.
func (f *folder) add(file archive.File, memory *arena.Arena) error {
	f.sizes[file.Path] = file.Size
	if describes(file.Path) && file.Size > MaxMetadataSize {
		return fault.Unsupported("a %s of more than %d MiB", file.Path, MaxMetadataSize>>20)
	}
	if memory == nil && !describes(file.Path) {
		return nil
	}
	if memory != nil {
		f.blocks[file.Path] = file.KeepBlocks(memory)
	}
	f.bytes[file.Path] = memory.Bytes(int(file.Size))
	return arena.Fill(f.bytes[file.Path], file)
}

// checkMarkers makes sure that the index map points at the starts of indexes. at reads the columns file from an offset.
func (m *Metadata) checkMarkers(at func(offset int64) ([]byte, error)) error {
	for i := range m.Columns {
		for _, p := range m.Columns[i].parts {
			if p.file != columnsFile {
				continue
			}
			found, err := at(p.offset - int64(len(marker)))
			if err == nil && string(found[:len(marker)]) != marker {
				err = fault.Corrupt("its %s is not where %s says", p.kind, indexMapFile)
			}
			if err != nil {
				return inColumn(m.Columns[i].Name, err)
			}
		}
	}
	return nil
}

func (s *Segment) bytesOf(p part) []byte {
	return s.files[s.Layout.folder()+p.file][p.offset : p.offset+p.size : p.offset+p.size]
}

func (s *Segment) originalOf(p part) archive.Original {
	return s.blocks[s.Layout.folder()+p.file].Of(s.bytesOf(p), p.offset)
}

// Column opens a column by its exact name. The first call reads its indexes' headers and checks its dictionary.
func (s *Segment) Column(name string) (*Column, error) {
	if _, listed := s.Info(name); !listed {
		return nil, inSegment(s.Name, inColumn(name, ErrNoColumn))
	}
	slot := s.slots[name]
	if slot == nil || slot.released.Load() {
		return nil, inSegment(s.Name, inColumn(name, errReleased))
	}
	return slot.open()
}

// OpenColumns opens every column, in the order of Columns, and so finds any unknown version or damaged header.
func (s *Segment) OpenColumns() ([]*Column, error) {
	columns, faults := make([]*Column, len(s.Columns)), make([]error, len(s.Columns))
	var opening errgroup.Group
	opening.SetLimit(runtime.GOMAXPROCS(0))
	for i := range columns {
		opening.Go(func() error {
			columns[i], faults[i] = s.Column(s.Columns[i].Name)
			return faults[i]
		})
	}
	if opening.Wait() != nil {
		return nil, cmp.Or(faults...) // The first by column, not by time.
	}
	return columns, nil
}

// release offers a column's memory to recycle, and gives what that returns back to the system.
func (s *Segment) release(name string, recycle func([]byte) []byte) {
	if slot := s.slots[name]; slot != nil && !slot.released.Swap(true) && s.files != nil {
		info, _ := s.Info(name)
		for _, p := range info.parts {
			s.memory.Discard(recycle(s.bytesOf(p)))
			s.memory.Discard(s.originalOf(p).Held())
		}
	}
}

// Close frees the segment's memory. It may be called again, and never fails.
func (s *Segment) Close() error {
	for _, slot := range s.slots {
		slot.released.Store(true)
	}
	if !s.closed.Swap(true) {
		s.memory.leave()
	}
	return nil
}

// sharedMemory is a segment's, and outlives it while a writer keeps pieces there.
type sharedMemory struct {
	arena.Arena
	// sharers does not count the first user.
	sharers atomic.Int32
}

func (m *sharedMemory) leave() {
	if m.sharers.Add(-1) < 0 {
		m.Free()
	}
}
