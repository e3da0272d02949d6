package segment

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/properties"
	"github.com/segpurge/segpurge/segment/startree"
)

const (
	keyName       = "segment.name"
	keyTable      = "segment.table.name"
	keyVersion    = "segment.index.version"
	keyDocs       = "segment.total.docs"
	keyRawDocs    = "segment.total.raw.docs"
	keyPadding    = "segment.padding.character"
	keyTimeColumn = "segment.time.column.name"
	keyTimeUnit   = "segment.time.unit"
	keyStartTime  = "segment.start.time"
	keyEndTime    = "segment.end.time"

	multiColumnTextPrefix = "multicolumntext."
	creationMetaSize      = 16
)

// Layout is how a segment's indexes lie in its files.
type Layout string

// The layouts.
const (
	// V1 has a file for each index.
	V1 Layout = "v1"
	// V3 has most indexes in one file.
	V3 Layout = "v3"
)

// Metadata is what a segment says of itself. It must not be changed.
type Metadata struct {
	Name, Table string
	// CRC is the segment's version tag.
	CRC     int64
	Created time.Time
	Layout  Layout
	Docs    int
	// TimeColumn is empty if there is none. Start and End bound it inclusively, and are zero if unknown. Each is the
	// start of its unit: in a segment timed in days, End is the first instant of the last day.
	TimeColumn string
	Start, End time.Time
	TimeUnit   time.Duration
	// Columns are sorted by name.
	Columns []ColumnInfo
	// StarTrees are the settings of the segment's star-trees.
	StarTrees []startree.Tree
	// MultiColumnText says that there is a text index over several columns.
	MultiColumnText bool
	// Strays are files that are no part of the segment's data, such as upsert snapshots. They are never written again.
	Strays []string
	// UnpackedSize is the total size of the files, and so the memory that an open Segment holds.
	UnpackedSize int64

	root  string
	props *properties.Properties
}

// Info finds a column by its exact name.
func (m *Metadata) Info(column string) (*ColumnInfo, bool) {
	i, found := slices.BinarySearchFunc(m.Columns, column, func(c ColumnInfo, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return nil, false
	}
	return &m.Columns[i], true
}

// Property returns the first value of any key of metadata.properties, such as "segment.realtime.endOffset".
func (m *Metadata) Property(key string) (string, bool) { return m.props.Get(key) }

// MultiColumnTextColumns names the columns of the multi-column text index.
func (m *Metadata) MultiColumnTextColumns() []string {
	return m.props.Strings(multiColumnTextPrefix + "columns")
}

// keyReader reads typed keys, and remembers the first that is wrong.
type keyReader struct {
	props  *properties.Properties
	prefix string
	err    error
}

func (r *keyReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *keyReader) text(key string) string {
	value, _ := r.props.Get(r.prefix + key)
	return value
}

func (r *keyReader) required(key string) string {
	value := r.text(key)
	if value == "" {
		r.fail(fault.Corrupt("the metadata lacks %s", key))
	}
	return value
}

// number reads an int32, which is absent if the key is.
func (r *keyReader) number(key string, absent int) int {
	if r.text(key) == "" {
		return absent
	}
	n, err := strconv.ParseInt(r.text(key), 10, 32)
	if err != nil {
		r.fail(fault.Corrupt("the metadata's %s is not a number", key))
	}
	return int(n)
}

func (r *keyReader) flag(key string, absent bool) bool {
	if r.text(key) == "" {
		return absent
	}
	b, err := strconv.ParseBool(r.text(key))
	if err != nil {
		r.fail(fault.Corrupt("the metadata's %s is not true or false", key))
	}
	return b
}

func parseMetadata(text, creationMeta []byte, layout Layout) (*Metadata, error) {
	r := &keyReader{props: properties.Parse(text)}
	m := &Metadata{
		Name: r.required(keyName), Table: r.text(keyTable), Layout: layout, Docs: r.number(keyDocs, -1),
		TimeColumn: r.text(keyTimeColumn), props: r.props,
	}
	switch version, padding := Layout(strings.ToLower(r.text(keyVersion))), r.text(keyPadding); {
	case r.err != nil:
		return nil, r.err
	case version != "" && version != V1 && version != V3:
		return nil, fault.Unsupported("segment version %.20q", version)
	case (version == V3) != (layout == V3):
		return nil, fault.Corrupt("the files have the %s layout, but %s says otherwise", layout, keyVersion)
	case padding != "" && padding != "\x00" && padding != `\u0000`:
		return nil, fault.Unsupported("strings padded with %.8q, which Pinot no longer loads", padding)
	case m.Docs < 0:
		return nil, fault.Corrupt("the metadata lacks a valid %s", keyDocs)
	case m.Docs > MaxDocs:
		return nil, fault.Unsupported("%d docs, where the limit is %d", m.Docs, MaxDocs)
	case len(creationMeta) < creationMetaSize:
		return nil, fault.Corrupt("%s is missing or cut short", creationFile)
	}
	m.CRC = int64(binary.BigEndian.Uint64(creationMeta))
	m.Created = time.UnixMilli(int64(binary.BigEndian.Uint64(creationMeta[8:]))).UTC()
	m.readTimeRange(r)
	if err := m.readColumns(); err != nil {
		return nil, err
	}
	return m, m.readStarTrees()
}

var timeUnits = map[string]time.Duration{
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
}

// readTimeRange leaves the range unknown if any part of it is unreadable, as Pinot does.
func (m *Metadata) readTimeRange(r *keyReader) {
	unit := timeUnits[strings.TrimSuffix(strings.ToUpper(r.text(keyTimeUnit)), "SINCEEPOCH")]
	start, startOK := instant(r.text(keyStartTime), unit)
	end, endOK := instant(r.text(keyEndTime), unit)
	if startOK && endOK && !end.Before(start) {
		m.Start, m.End, m.TimeUnit = start, end, unit
	}
}

func instant(text string, unit time.Duration) (time.Time, bool) {
	const year2, year9999 = -62104060800, 253370764800
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil || unit == 0 || float64(n)*unit.Seconds() > year9999 || float64(n)*unit.Seconds() < year2:
		return time.Time{}, false
	case unit >= time.Second:
		return time.Unix(n*int64(unit/time.Second), 0).UTC(), true
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC(), true
}

var virtualColumns = []string{"$docId", "$hostName", "$segmentName", "$partitionId"}

func (m *Metadata) readColumns() error {
	names := map[string]bool{}
	for _, key := range []string{Dimension.listKey(), Metric.listKey(), DateTime.listKey(), Complex.listKey(), keyTimeColumn} {
		for _, name := range m.props.Strings(key) {
			if !slices.Contains(virtualColumns, name) {
				names[name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		info, err := parseColumn(m.props, name, m.Docs)
		if err != nil {
			return inColumn(name, err)
		}
		m.Columns = append(m.Columns, info)
	}
	for _, key := range m.props.Keys() {
		if rest, ok := strings.CutPrefix(key, columnPrefix); ok {
			m.attribute(key, rest)
		}
		m.MultiColumnText = m.MultiColumnText || strings.HasPrefix(key, multiColumnTextPrefix)
	}
	return nil
}

// attribute gives a key to the column with the longest name that fits; names may hold dots. A key of no column is
// forgotten, as its value may be a bound of rows that are about to go.
func (m *Metadata) attribute(key, rest string) {
	for end := len(rest) - 1; end > 0; end-- {
		if rest[end] != '.' && !strings.HasPrefix(rest[end:], childSeparator) {
			continue
		}
		if info, found := m.Info(rest[:end]); found {
			info.adopt(key, rest[end:])
			return
		}
	}
}

func (m *Metadata) readStarTrees() (err error) {
	keys := map[string][]string{}
	for _, key := range m.props.Keys() {
		if strings.HasPrefix(key, startree.KeyPrefix) {
			keys[key] = m.props.Strings(key)
		}
	}
	if m.Docs > 0 {
		m.StarTrees, err = startree.Read(keys)
	}
	return err
}
