// Package startree rebuilds star-trees, which pre-aggregate a segment's rows by a list of dimensions.
//
// A tree is never filtered, since a minimum cannot be taken apart: it is built again from the new segment, with the
// settings that the old one's metadata records. Servers compare those settings with the table's, and so keep the tree.
//
// The index file holds, for each tree: its nodes; a fixed-bit array of dictionary ids for each dimension; and a raw
// forward index for each aggregation. The arrays have an entry for each of the tree's records. The map file, in
// properties syntax, gives the offset and size of each part.
package startree

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/segment/codec"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/raw"
)

const (
	// IndexFile holds every tree of a segment. It lies beside metadata.properties.
	IndexFile = "star_tree_index"
	// IndexMapFile says where each part of IndexFile lies.
	IndexMapFile = "star_tree_index_map"
	// KeyPrefix starts every metadata key of the trees.
	KeyPrefix = "startree.v2."

	// MaxTrees bounds the trees of one segment.
	MaxTrees = 256
	// MaxColumns bounds a tree's dimensions, and also its aggregations.
	MaxColumns = 1024

	countKey   = KeyPrefix + "count"
	recordsKey = "total.docs"
)

// Tree is the settings of one star-tree.
type Tree struct {
	// Dimensions is the split order.
	Dimensions []string
	// SkipStar lists the dimensions that get no node for "any value".
	SkipStar       []string
	Aggregations   []Aggregation
	MaxLeafRecords int
	// Records is the size of the tree that the metadata describes.
	Records int

	keys settings
}

// Aggregation is one pre-aggregated column, such as the function "sum" of the column "amount".
type Aggregation struct {
	Function, Column string

	codec                          string
	version, docsPerChunk, maxSize int
}

// Name is Pinot's name for the aggregation, such as "sum__amount".
func (a Aggregation) Name() string { return a.Function + "__" + a.Column }

// Read finds the trees in a segment's metadata, given as its keys with their lists of values.
func Read(metadata map[string][]string) ([]Tree, error) {
	all := parser{keys: metadata}
	count := all.number(countKey, 0, MaxTrees)
	if all.err != nil {
		return nil, fmt.Errorf("star-tree metadata: %w", all.err)
	}
	trees := make([]Tree, count)
	for i := range trees {
		var err error
		if trees[i], err = readTree(settings(metadata).under(treePrefix(i))); err != nil {
			return nil, fmt.Errorf("metadata of star-tree %d: %w", i, err)
		}
	}
	return trees, nil
}

func treePrefix(tree int) string { return KeyPrefix + strconv.Itoa(tree) + "." }

func readTree(keys settings) (Tree, error) {
	p := parser{keys: keys}
	tree := Tree{
		Dimensions: keys["split.order"], SkipStar: keys["skip.star.node.creation"], keys: keys,
		Records: p.number(recordsKey, -1, maxInt32), MaxLeafRecords: p.number("max.leaf.records", -1, maxInt32),
	}
	for i := range p.number("aggregation.count", 0, MaxColumns) {
		prefix := "aggregation." + strconv.Itoa(i) + "."
		tree.Aggregations = append(tree.Aggregations, p.aggregation(prefix, p.text(prefix+"function.type"), p.text(prefix+"column.name")))
	}
	if len(tree.Aggregations) == 0 { // Early releases list only the names.
		for _, name := range keys["function.column.pairs"] {
			function, column, _ := strings.Cut(name, "__")
			tree.Aggregations = append(tree.Aggregations, p.aggregation("", function, column))
		}
	}
	unnamed := func(a Aggregation) bool { return a.Function == "" || a.Column == "" }
	switch {
	case p.err != nil:
		return Tree{}, p.err
	case tree.Records < 0 || tree.MaxLeafRecords < 0 || len(tree.Dimensions) == 0 || slices.ContainsFunc(tree.Aggregations, unnamed):
		return Tree{}, fault.Corrupt("a required key is missing")
	case max(len(tree.Dimensions), len(tree.Aggregations)) > MaxColumns:
		return Tree{}, fault.Unsupported("more than %d dimensions or aggregations", MaxColumns)
	}
	return tree, nil
}

// Columns lists the segment's columns that the tree is built from.
func (t Tree) Columns() []string {
	columns := slices.Clone(t.Dimensions)
	for _, a := range t.Aggregations {
		if a.Function != countRows {
			columns = append(columns, a.Column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// knownKey matches the settings of Pinot 1.5. Any other might change what a tree must hold.
var knownKey = regexp.MustCompile(`^(total\.docs|split\.order|function\.column\.pairs|max\.leaf\.records|skip\.star\.node\.creation|` +
	`aggregation\.count|aggregation\.\d+\.(function\.type|function\.parameters\..+|column\.name|index\.version|compression\.codec|` +
	`derive\.num\.docs\.per\.chunk|target\.max\.chunk\.size\.bytes|target\.docs\.per\.chunk))$`)

// CanRebuild returns nil if Build can make the tree, or else a fault.ErrUnsupported that names the obstacle. It can
// make COUNT, SUM, MIN, MAX and AVG of numbers, and COUNTMV, SUMMV and AVGMV.
func (t Tree) CanRebuild(isNumeric func(column string) bool) error {
	for _, key := range slices.Sorted(maps.Keys(t.keys)) {
		if !knownKey.MatchString(key) {
			return fault.Unsupported("the star-tree setting %.100s", key)
		}
	}
	for _, a := range t.Aggregations {
		function, known := functions[a.Function]
		if !known || a.Function == countRows && a.Column != "*" {
			return fault.Unsupported("the star-tree function %s of %s", a.Function, a.Column)
		}
		if function.readsNumbers() && !isNumeric(a.Column) {
			return fault.Unsupported("the star-tree function %s of column %s, which is not numeric", a.Function, a.Column)
		}
		if _, err := a.format(function); err != nil {
			return err
		}
	}
	return nil
}

const (
	maxInt32 = 1<<31 - 1
	// Where the metadata is silent, these are what every server reads.
	defaultVersion      = 2
	defaultDocsPerChunk = 1000
	defaultMaxChunkSize = 1 << 20
	minChunkSize        = 4 << 10
	maxDocsPerChunk     = 1 << 20
	newestVersion       = 5
)

// format keeps the aggregation's writer version and codec. Chunks are about the size that Pinot would choose.
func (a Aggregation) format(f function) (raw.Format, error) {
	id, err := codec.Parse(cmp.Or(a.codec, codec.PassThrough.String()))
	if err != nil {
		return raw.Format{}, err
	}
	if a.version < defaultVersion || a.version > newestVersion {
		return raw.Format{}, fault.Unsupported("star-tree forward index version %d", a.version)
	}
	docsPerChunk := 1
	for docsPerChunk < min(a.docsPerChunk, maxDocsPerChunk) { // From version 4, readers need a power of two.
		docsPerChunk *= 2
	}
	return raw.Format{
		Version: a.version, Codec: id, DocsPerChunk: docsPerChunk,
		TargetChunkSize: max(min(docsPerChunk*f.cellSize(), a.maxSize), minChunkSize),
	}, nil
}
