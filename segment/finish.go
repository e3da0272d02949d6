package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/startree"
)

// Finish writes the metadata, joins the archive, and reads it back. The CRC always differs from the base segment's, or
// no server would take the new one.
func (w *Writer) Finish() (*Archive, error) {
	names := slices.Sorted(maps.Keys(w.columns))
	files := append([]archive.Entry{{Path: metadataFile, Content: archive.Plain(w.metadata(names))}}, w.indexFiles(names)...)
	crc := checksum(files)
	if crc == w.base.CRC {
		crc = (crc + 1) & math.MaxUint32
	}
	// The data CRC that may follow is left out: a server that found the old one would skip the refresh.
	creation := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(crc)), uint64(w.base.Created.UnixMilli()))
	files = slices.Insert(files, 1, archive.Entry{Path: creationFile, Content: archive.Plain(creation)})
	for i := range files {
		files[i].Path = w.base.Layout.folder() + files[i].Path
	}
	modified := time.Unix(min(max(w.base.Created.Unix(), 0), math.MaxUint32), 0)
	joined, err := w.packer.Join(w.base.root, modified, files)
	if err != nil {
		return nil, inSegment(w.base.Name, failedCheck(err))
	}
	m, err := w.readBack(joined, crc)
	if err != nil {
		return nil, inSegment(w.base.Name, failedCheck(err))
	}
	s := &Segment{Metadata: m, memory: new(sharedMemory), slots: map[string]*slot{}}
	for name, c := range w.retained {
		s.slots[name] = &slot{open: func() (*Column, error) { return c, nil }}
	}
	return &Archive{Segment: s, joined: joined, writer: w}, nil
}

func (w *Writer) metadata(names []string) []byte {
	var props properties.Properties
	for _, key := range w.base.props.Keys() {
		if !strings.HasPrefix(key, columnPrefix) && !strings.HasPrefix(key, startree.KeyPrefix) &&
			!strings.HasPrefix(key, multiColumnTextPrefix) && key != keyRawDocs {
			props.Copy(w.base.props, key)
		}
	}
	props.Set(keyDocs, strconv.Itoa(w.docs))
	props.Set(keyPadding, "\x00")
	for _, name := range names {
		info := &w.columns[name].info
		if _, listed := w.base.Info(name); !listed {
			props.Set(info.Role.listKey(), append(props.Strings(info.Role.listKey()), name)...)
		}
		info.writeKeys(&props, w.docs)
	}
	for _, key := range slices.Sorted(maps.Keys(w.starTreeKeys)) {
		props.Set(key, w.starTreeKeys[key]...)
	}
	return props.Bytes()
}

// indexFiles puts the small files that describe the segment first, so that Peek can stop early.
func (w *Writer) indexFiles(names []string) []archive.Entry {
	var entries properties.Properties
	var columns archive.Content
	var offset int64
	files := slices.Clone(w.starTreeFiles)
	for _, name := range names {
		for i, p := range w.columns[name].info.parts {
			content := w.columns[name].contents[i]
			if p.file != columnsFile {
				files = append(files, archive.Entry{Path: p.file, Content: content})
				continue
			}
			size := int64(len(marker)) + content.Size()
			entries.Set(name+"."+string(p.kind)+".startOffset", strconv.FormatInt(offset, 10))
			entries.Set(name+"."+string(p.kind)+".size", strconv.FormatInt(size, 10))
			columns, offset = append(append(columns, archive.Plain([]byte(marker))...), content...), offset+size
		}
	}
	if w.base.Layout == V1 {
		return files
	}
	return append([]archive.Entry{{Path: indexMapFile, Content: archive.Plain(entries.Bytes())}, {Path: columnsFile, Content: columns}}, files...)
}

// checksum is Pinot's segment CRC: one Adler-32 over the files in the order of their paths.
func checksum(files []archive.Entry) int64 {
	var all archive.Content
	for _, file := range slices.SortedFunc(slices.Values(files), func(a, b archive.Entry) int { return strings.Compare(a.Path, b.Path) }) {
		all = append(all, file.Content...)
	}
	return int64(all.Adler())
}

// readBack opens the archive as Open does, except that it skips the indexes' bytes. Those were checked before they were
// deflated, and compared after; what remains to show is that each lies where a reader will look for it.
func (w *Writer) readBack(joined *archive.Archive, crc int64) (m *Metadata, err error) {
	f := newFolder()
	var columns io.ReaderAt
	f.root, err = joined.Walk(func(file archive.File) error {
		if file.Path == V3.folder()+columnsFile {
			columns = file.Reader.(io.ReaderAt)
		}
		return f.add(file, nil)
	})
	if err != nil {
		return nil, err
	}
	if m, err = f.readMetadata(); err != nil {
		return nil, err
	}
	if err := w.checkIdentity(m, crc); err != nil {
		return nil, err
	}
	found := make([]byte, len(marker))
	return m, m.checkMarkers(func(offset int64) ([]byte, error) {
		_, err := columns.ReadAt(found, offset)
		return found, err
	})
}

func (w *Writer) checkIdentity(m *Metadata, crc int64) error {
	b := w.base
	if m.Name != b.Name || m.root != b.root || m.Docs != w.docs || m.CRC != crc || !m.Created.Equal(b.Created) ||
		m.TimeColumn != b.TimeColumn || !m.Start.Equal(b.Start) || !m.End.Equal(b.End) {
		return errors.New("its name, docs, CRC or times are not those intended")
	}
	if len(m.Columns) != len(w.columns) || len(m.Strays) > 0 || (len(m.StarTrees) > 0) != (w.starTreeFiles != nil) {
		return errors.New("it has other columns or files than intended")
	}
	for i := range m.Columns {
		c := &m.Columns[i]
		written := w.columns[c.Name]
		if written == nil || !maps.Equal(c.Indexes, written.info.Indexes) || c.Cardinality != written.info.Cardinality ||
			(c.Partition == nil) != (written.info.Partition == nil) {
			return fmt.Errorf("column %s has other indexes or keys than intended", c.Name)
		}
	}
	return nil
}
