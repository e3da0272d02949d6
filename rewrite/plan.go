package rewrite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/bloom"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

// The names of the indexes that belong to no one column.
const (
	starTree        = "star_tree"
	multiColumnText = "multi_column_text"
)

const rebuildRemedy = "remove the index from the table's config and push the segments again, or use Pinot's own PurgeTask"

// Servers is what a table's config says of the indexes that servers build when they load a segment. The zero value is
// Pinot's default, and so is right where the config is unknown: a server builds each per-column index that the config
// asks for and removes each that it does not, but builds no star-tree.
type Servers struct {
	// BuildStarTrees is tableIndexConfig.enableDynamicStarTreeCreation.
	BuildStarTrees bool
	// SkipPreprocess is tableIndexConfig.skipSegmentPreprocess, under which nothing is sure to be built.
	SkipPreprocess bool
}

// LeftOut is an index that the new segment lacks until a server loads it.
type LeftOut struct {
	// Column is empty for an index of the whole segment.
	Column string `json:"column,omitempty"`
	// Index is a segment.IndexKind, "star_tree" or "multi_column_text".
	Index string `json:"index"`
}

// String gives a phrase such as "text_index of column body".
func (l LeftOut) String() string {
	if l.Column == "" {
		return l.Index
	}
	return l.Index + " of column " + l.Column
}

// Plan lists the indexes that Drop will leave out. If one would be lost for good, or a column cannot be rewritten, it
// returns a segment.ErrUnsupported that names it. The metadata must not come from segment.Peek. A version inside an
// index shows only when its column is opened, which Segment.OpenColumns does for all.
func Plan(m *segment.Metadata, servers Servers) ([]LeftOut, error) {
	return plan(m, servers, func(*segment.ColumnInfo) (*Edit, bool) { return nil, true })
}

// plan asks of each column whether it changes, and if so by which edit.
func plan(m *segment.Metadata, servers Servers, changes func(*segment.ColumnInfo) (*Edit, bool)) ([]LeftOut, error) {
	if m.Docs == 0 {
		return nil, nil
	}
	var leftOut []LeftOut
	for i := range m.Columns {
		c := &m.Columns[i]
		edit, changed := changes(c)
		kinds, err := planColumn(c, edit, changed)
		if err != nil {
			return nil, fmt.Errorf("segment %s: column %s: %w", m.Name, c.Name, err)
		}
		leftOut = append(leftOut, kinds...)
	}
	if m.MultiColumnText {
		for _, name := range m.MultiColumnTextColumns() {
			if c, listed := m.Info(name); listed && c.Type != stored.String {
				return nil, fmt.Errorf("segment %s: column %s: %w", m.Name, name, checkRebuild(c, segment.Text, false))
			}
		}
		leftOut = append(leftOut, LeftOut{Index: multiColumnText})
	}
	if obstacle := starTreeObstacle(m); obstacle != nil {
		if !servers.BuildStarTrees {
			return nil, fmt.Errorf("segment %s: %w; servers would rebuild it only with enableDynamicStarTreeCreation in the table's config", m.Name, obstacle)
		}
		// Servers compare the whole list of trees with the config, so all go if one does.
		leftOut = append(leftOut, LeftOut{Index: starTree})
	}
	if servers.SkipPreprocess && len(leftOut) > 0 {
		return nil, fmt.Errorf("segment %s: %w", m.Name,
			fault.Unsupported("the %s would be lost: only servers can build it, and the table sets skipSegmentPreprocess", leftOut[0]))
	}
	return leftOut, nil
}

func planColumn(c *segment.ColumnInfo, edit *Edit, changed bool) (leftOut []LeftOut, err error) {
	switch {
	case len(c.UnknownKeys) > 0:
		return nil, fault.Unsupported("metadata keys that may depend on the rows: %.200s", strings.Join(c.UnknownKeys, ", "))
	case !changed:
		return nil, nil
	case !c.Readable():
		return nil, fault.Unsupported("it has no forward index, and no dictionary and inverted index to recover its rows from")
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Indexes)) {
		if canWrite(c, kind, edit) {
			continue
		}
		if err := checkRebuild(c, kind, edit != nil); err != nil {
			return nil, err
		}
		leftOut = append(leftOut, LeftOut{c.Name, string(kind)})
	}
	return leftOut, nil
}

// checkRebuild knows the indexes that Pinot 1.5.1 can build with a segment, but not on load. A server that tries fails
// to load the segment at all.
func checkRebuild(c *segment.ColumnInfo, kind segment.IndexKind, edited bool) error {
	var obstacle string
	switch hasEmptyValue := c.Min != nil && len(c.Min) == 0 || c.Has(segment.NullVector) && len(c.DefaultNull) == 0; {
	case kind == segment.Vector && !c.HasDictionary:
		obstacle = "a raw column"
	case (kind == segment.Vector || kind == segment.H3) && edited:
		obstacle = "a column with blanked rows"
	case kind == segment.H3 && hasEmptyValue:
		obstacle = "a column with null or empty rows"
	case (kind == segment.Text || kind == segment.FST || kind == segment.IFST) && c.Type != stored.String:
		obstacle = "a " + c.Type.String() + " column"
	default:
		return nil
	}
	return fault.Unsupported("servers cannot rebuild the %s of %s; %s", kind, obstacle, rebuildRemedy)
}

func canWrite(c *segment.ColumnInfo, kind segment.IndexKind, edit *Edit) bool {
	switch kind {
	case segment.Dictionary, segment.Forward, segment.NullVector, segment.Range:
		return true
	case segment.Inverted:
		return c.HasDictionary
	case segment.Bloom:
		return bloom.Supports(c.Type)
	case segment.JSON:
		// Flattening a new document would need the index's settings, which only the table's config has.
		return edit == nil || string(edit.value(c)) == "null"
	}
	return false
}

func starTreeObstacle(m *segment.Metadata) error {
	isNumeric := func(column string) bool {
		c, listed := m.Info(column)
		return listed && isNumber(c.Type)
	}
	for _, tree := range m.StarTrees {
		if err := tree.CanRebuild(isNumeric); err != nil {
			return err
		}
	}
	return nil
}
