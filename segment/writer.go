package segment

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/startree"
)

// Writer makes a segment that takes another's place: it has the same name, creation time, time range, layout and
// custom keys. Columns may be added from many goroutines, in any order; the archive does not depend on it.
type Writer struct {
	base   *Metadata
	docs   int
	retain []string
	packer archive.Packer

	mutex    sync.Mutex
	columns  map[string]*packedColumn
	retained map[string]*Column
	memory   arena.Arena
	// borrowed is the memory of the segment whose columns were consumed.
	borrowed []*sharedMemory

	starTreeKeys  map[string][]string
	starTreeFiles []archive.Entry
}

type packedColumn struct {
	info     ColumnInfo
	contents []archive.Content // One for each of info.parts.
}

// NewWriter starts a segment of the given number of docs. The columns named in retain stay readable once they are
// added. The caller must Close the writer, or the Archive that Finish returns.
func NewWriter(base *Metadata, docs int, retain []string) *Writer {
	return &Writer{base: base, docs: docs, retain: retain, columns: map[string]*packedColumn{}, retained: map[string]*Column{}}
}

// Add opens the draft as a reader would, from its metadata's text and its bytes, checks it, and hands it to verify,
// which may be nil. Only then is it packed. The workspace is ready for the next column afterwards.
func (w *Writer) Add(d *Draft, space *Workspace, verify func(*Column) error) error {
	defer space.Reset()
	space.Scratch.Reset()
	info := d.info
	info.parts, info.Indexes = nil, map[IndexKind]int64{}
	var payloads []payload
	for _, kind := range slices.Sorted(maps.Keys(d.payloads)) {
		info.addPart(part{kind: kind, file: w.base.Layout.fileFor(&info, kind), size: int64(len(d.payloads[kind]))})
		payloads = append(payloads, w.payload(d.payloads[kind], d.originals[kind]))
	}
	c, err := w.reopen(d, &space.Scratch)
	if err == nil && verify != nil {
		c.Indexes = info.Indexes
		err = verify(c)
	}
	if err != nil {
		return inSegment(w.base.Name, inColumn(info.Name, failedCheck(err)))
	}
	return w.pack(info, payloads)
}

func (w *Writer) reopen(d *Draft, scratch *arena.Arena) (*Column, error) {
	var props properties.Properties
	d.info.writeKeys(&props, d.docs)
	info, err := parseColumn(properties.Parse(props.Bytes()), d.info.Name, w.docs)
	if err != nil {
		return nil, err
	}
	c, err := openColumn("being written", info, w.docs, d.payloads)
	if err != nil {
		return nil, err
	}
	// A raw column's statistics were taken from these very bytes, so only their text is in question.
	if err := info.checkStatistics(d.info.Min, d.info.Max, d.info.Entries, d.info.longestRow); err != nil {
		return nil, err
	}
	ids, err := c.check(false, scratch)
	if ids.IDs != nil {
		c.ids = ids
	}
	return c, err
}

// Copy adds a column of another segment of the same docs unchanged, with all of its indexes.
func (w *Writer) Copy(from *Segment, name string) error {
	c, err := from.Column(name)
	if err != nil {
		return err
	}
	if from.Docs != w.docs || from.Layout != w.base.Layout || from.files == nil {
		return c.Wrap(errors.New("it does not fit the segment being written"))
	}
	var payloads []payload
	for _, p := range c.parts {
		payloads = append(payloads, w.payload(from.bytesOf(p), from.originalOf(p)))
	}
	return w.pack(c.ColumnInfo, payloads)
}

// Consume frees a column that nobody is using, of the segment that the writer replaces. It cannot then be opened again,
// and the archive may take over its memory.
func (w *Writer) Consume(from *Segment, name string) {
	w.mutex.Lock()
	if !slices.Contains(w.borrowed, from.memory) {
		w.borrowed = append(w.borrowed, from.memory)
		from.memory.sharers.Add(1)
	}
	w.mutex.Unlock()
	from.release(name, w.packer.Recycle)
}

// AddEmpty adds a column to a segment of no docs.
func (w *Writer) AddEmpty(info ColumnInfo) error {
	info.Cardinality, info.Entries, info.bits, info.longestValue, info.longestRow = 0, 0, 1, 0, 0
	info.Min, info.Max, info.parts, info.Indexes = nil, nil, nil, map[IndexKind]int64{}
	return w.pack(info, nil)
}

// payload is the bytes of one part of a column.
type payload struct {
	text   []byte
	reused archive.Reused
}

func (w *Writer) payload(text []byte, original archive.Original) payload {
	return payload{text, w.packer.Reuse(text, original)}
}

func (w *Writer) pack(info ColumnInfo, payloads []payload) error {
	packed := &packedColumn{info: info}
	for _, payload := range payloads {
		content, err := w.packer.Pack(payload.text, payload.reused)
		if err != nil {
			return inSegment(w.base.Name, inColumn(info.Name, failedCheck(err)))
		}
		packed.contents = append(packed.contents, content)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.columns[info.Name] = packed
	if !slices.Contains(w.retain, info.Name) {
		return nil
	}
	copies := map[IndexKind][]byte{}
	for i, p := range info.parts {
		copies[p.kind] = append(w.memory.Bytes(len(payloads[i].text))[:0], payloads[i].text...)
	}
	c, err := openColumn(w.base.Name, info, w.docs, copies)
	w.retained[info.Name] = c
	return inSegment(w.base.Name, inColumn(info.Name, failedCheck(err)))
}

// Retained returns a column that was added, if NewWriter was asked to keep it. It dies at Close.
func (w *Writer) Retained(name string) (*Column, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if c := w.retained[name]; c != nil {
		return c, nil
	}
	return nil, inSegment(w.base.Name, inColumn(name, ErrNoColumn))
}

// SetStarTrees adds star-trees that were built from the new columns. The base segment's are never kept.
func (w *Writer) SetStarTrees(built startree.Built) error {
	index, err := w.packer.Pack(built.Index, nil)
	w.starTreeKeys = built.Keys
	w.starTreeFiles = []archive.Entry{
		{Path: startree.IndexMapFile, Content: archive.Plain(built.IndexMap)}, {Path: startree.IndexFile, Content: index},
	}
	return inSegment(w.base.Name, failedCheck(err))
}

// Close frees the writer's memory, and with it any Archive that it made. It may be called again, and never fails.
func (w *Writer) Close() error {
	w.packer.Free()
	w.memory.Free()
	for _, memory := range w.borrowed {
		memory.leave()
	}
	w.borrowed = nil
	return nil
}
