package segment

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/segment/archive"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/startree"
)

const (
	metadataFile = "metadata.properties"
	creationFile = "creation.meta"
	indexMapFile = "index_map"
	// columnsFile holds each index after a marker, with no gaps. The offsets and sizes of the index map count the marker.
	columnsFile = "columns.psf"
	marker      = "\xDE\xAD\xBE\xEF\xDE\xAF\xBE\xAD"

	multiColumnTextFolder = "multi_col_text_idx."
)

// IndexKind is Pinot's id for a kind of index.
type IndexKind string

// The kinds of index that belong to one column.
const (
	Dictionary IndexKind = "dictionary"
	Forward    IndexKind = "forward_index"
	NullVector IndexKind = "nullvalue_vector"
	Inverted   IndexKind = "inverted_index"
	Range      IndexKind = "range_index"
	Bloom      IndexKind = "bloom_filter"
	JSON       IndexKind = "json_index"
	H3         IndexKind = "h3_index"
	FST        IndexKind = "fst_index"
	IFST       IndexKind = "ifst_index"
	Text       IndexKind = "text_index"
	Vector     IndexKind = "vector_index"
)

// suffixes end the names of each kind's files and folders. The first is the one that is written.
var suffixes = map[IndexKind][]string{
	Dictionary: {".dict"},
	Forward:    {".sv.unsorted.fwd", ".sv.sorted.fwd", ".sv.raw.fwd", ".mv.fwd", ".mv.raw.fwd"},
	NullVector: {".bitmap.nullvalue"},
	Inverted:   {".bitmap.inv"},
	Range:      {".bitmap.range"},
	Bloom:      {".bloom"},
	JSON:       {".json.idx"},
	H3:         {".h3.idx"},
	FST:        {".lucene.fst", ".lucene.v9.fst", ".lucene.v99.fst", ".lucene.v912.fst"},
	IFST:       {".lucene.v912.ifst"},
	Text: {
		".lucene.index", ".lucene.v9.index", ".lucene.v99.index", ".lucene.v912.index", ".lucene.mapping",
		".nativetext.idx", ".text.index",
	},
	Vector: {
		".vector.index", ".vector.v99.index", ".vector.v912.index", ".vector.hnsw.index", ".vector.v99.hnsw.index",
		".vector.v912.hnsw.index", ".vector.hnsw.mapping", ".vector.ivfflat.index", ".vector.ivfpq.index",
	},
}

// scrapSuffixes end the names of what a server leaves behind as it works.
var scrapSuffixes = []string{".tmp", ".crc", ".inprogress", ".buf", ".snapshot"}

// part is where the bytes of an index, or of one of its files, lie.
type part struct {
	kind IndexKind
	// file is relative to the layout's folder.
	file         string
	offset, size int64
}

func (l Layout) folder() string {
	if l == V3 {
		return "v3/"
	}
	return ""
}

// fileFor names the file that holds an index that this package wrote.
func (l Layout) fileFor(c *ColumnInfo, kind IndexKind) string {
	suffix := suffixes[kind][0]
	switch {
	case l == V3:
		return columnsFile
	case kind != Forward:
	case c.MultiValue && c.HasDictionary:
		suffix = ".mv.fwd"
	case c.MultiValue:
		suffix = ".mv.raw.fwd"
	case !c.HasDictionary:
		suffix = ".sv.raw.fwd"
	case c.Sorted:
		suffix = ".sv.sorted.fwd"
	}
	return c.Name + suffix
}

// folder is an archive's files, by their paths within the segment.
type folder struct {
	root  string
	sizes map[string]int64
	// bytes may lack any file that describes nothing.
	bytes  map[string][]byte
	blocks map[string]*archive.Blocks
}

func describes(path string) bool {
	name := strings.TrimPrefix(path, V3.folder())
	return name == metadataFile || name == creationFile || name == indexMapFile
}

func (f *folder) has(path string) bool {
	_, has := f.sizes[path]
	return has
}

// readHeader reads the metadata, without finding the indexes.
func (f *folder) readHeader() (*Metadata, error) {
	layout := V1
	if f.has(V3.folder() + metadataFile) {
		layout = V3
	} else if !f.has(metadataFile) {
		return nil, fault.Corrupt("the archive has no %s", metadataFile)
	}
	m, err := parseMetadata(f.bytes[layout.folder()+metadataFile], f.bytes[layout.folder()+creationFile], layout)
	if err == nil {
		m.root = f.root
	}
	return m, err
}

func (f *folder) readMetadata() (*Metadata, error) {
	m, err := f.readHeader()
	if err != nil {
		return nil, err
	}
	for _, size := range f.sizes {
		m.UnpackedSize += size
	}
	if m.Docs == 0 {
		return m, nil // Pinot opens no index of an empty segment.
	}
	if m.Layout == V3 {
		if err := m.readIndexMap(f); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(f.sizes)) {
		if err := m.place(path, f.sizes[path]); err != nil {
			return nil, err
		}
	}
	for i := range m.Columns {
		if c := &m.Columns[i]; c.HasDictionary && !c.Has(Dictionary) || c.HasDictionary && c.Sorted && !c.Has(Forward) {
			return nil, inColumn(c.Name, fault.Corrupt("its dictionary or sorted forward index is missing"))
		}
	}
	return m, nil
}

func (c *ColumnInfo) addPart(p part) {
	c.parts = append(c.parts, p)
	c.Indexes[p.kind] += p.size
}

func (m *Metadata) readIndexMap(f *folder) error {
	if !f.has(V3.folder()+indexMapFile) || !f.has(V3.folder()+columnsFile) {
		return fault.Corrupt("the archive lacks %s or %s", indexMapFile, columnsFile)
	}
	entries := properties.Parse(f.bytes[V3.folder()+indexMapFile])
	var all []part
	for _, key := range entries.Keys() {
		index, isStart := strings.CutSuffix(key, ".startOffset")
		if !isStart {
			if index, isSize := strings.CutSuffix(key, ".size"); !isSize || len(entries.Strings(index+".startOffset")) == 0 {
				return fault.Corrupt("%s has the stray key %.200q", indexMapFile, key)
			}
			continue
		}
		dot := max(strings.LastIndexByte(index, '.'), 0)
		c, listed := m.Info(index[:dot])
		if !listed {
			continue
		}
		p, err := readIndexEntry(entries, index, IndexKind(index[dot+1:]), f.sizes[V3.folder()+columnsFile])
		if err != nil {
			return inColumn(c.Name, err)
		}
		c.addPart(p)
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(all); i++ {
		if all[i-1].offset+all[i-1].size+int64(len(marker)) > all[i].offset {
			return fault.Corrupt("%s has entries that overlap", indexMapFile)
		}
	}
	return nil
}

func readIndexEntry(entries *properties.Properties, index string, kind IndexKind, fileSize int64) (part, error) {
	number := func(key string) int64 {
		text, _ := entries.Get(index + key)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return -1
	}
	start, size, skip := number(".startOffset"), number(".size"), int64(len(marker))
	switch {
	case suffixes[kind] == nil:
		return part{}, fault.Unsupported("index %.60q", kind)
	case size == 0:
		return part{}, fault.Unsupported("a %s that is stored outside the segment", kind)
	case start < 0 || size < skip || size > fileSize-start:
		return part{}, fault.Corrupt("its %s lies outside %s", kind, columnsFile)
	}
	return part{kind, columnsFile, start + skip, size - skip}, nil
}

// place gives a file to its column, or to the strays.
func (m *Metadata) place(path string, size int64) error {
	file, inLayout := strings.CutPrefix(path, m.Layout.folder())
	name, _, _ := strings.Cut(file, "/")
	switch {
	case !inLayout || slices.ContainsFunc(scrapSuffixes, func(s string) bool { return strings.HasSuffix(name, s) }):
	case describes(path) || file == columnsFile || file == startree.IndexFile || file == startree.IndexMapFile:
		return nil
	case strings.HasPrefix(name, multiColumnTextFolder):
		m.MultiColumnText = true
		return nil
	default:
		c, kind := m.owner(name)
		if c != nil && kind == "" {
			return inColumn(c.Name, fault.Unsupported("the index file %.200q", name))
		}
		// Of an index that has one place, a file elsewhere is left over from a conversion.
		if c != nil && (kind == Text || kind == Vector || m.Layout == V1 && (kind != Forward || file == V1.fileFor(c, kind))) {
			c.addPart(part{kind: kind, file: file, size: size})
			return nil
		}
	}
	m.Strays = append(m.Strays, path)
	return nil
}

// owner finds the column that a file is named after, and the file's kind if that is known.
func (m *Metadata) owner(name string) (*ColumnInfo, IndexKind) {
	var unknown *ColumnInfo
	for end := strings.LastIndexByte(name, '.'); end > 0; end = strings.LastIndexByte(name[:end], '.') {
		c, listed := m.Info(name[:end])
		for kind, known := range suffixes {
			if slices.Contains(known, name[end:]) && listed {
				return c, kind
			}
		}
		if listed && unknown == nil {
			unknown = c
		}
	}
	return unknown, ""
}
