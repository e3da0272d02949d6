package parquetfile

import (
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// node is a group or a leaf of the file's schema.
type node struct {
	schemaElement
	path     []string
	children []*node
	// maxDef and maxRep count the optional or repeated, and the repeated, nodes from the root down to this one.
	maxDef, maxRep int32

	// column is the leaf's place in a row group, or that of a group's first leaf.
	column int
	// width is a value's size in memory: 1 for a boolean, and 0 for a byte array of any length.
	width int
	order order
}

func (n *node) String() string { return strings.Join(n.path, ".") }

func (n *node) isLeaf() bool { return n.Type.Valid && n.Children.V == 0 }

func (n *node) repeated() bool { return n.Repetition.V == format.Repeated }

func (n *node) converted(types ...deprecated.ConvertedType) bool {
	return n.Converted.Valid && slices.Contains(types, n.Converted.V)
}

func logical[T format.LogicalTypeValue](n *node) (T, bool) {
	value, ok := n.Logical.V.Value.(T)
	return value, ok
}

func is[T format.LogicalTypeValue](n *node) bool {
	_, ok := logical[T](n)
	return ok
}

func (n *node) isList() bool { return is[*format.ListType](n) || n.converted(deprecated.List) }

func (n *node) isMap() bool {
	return is[*format.MapType](n) || n.converted(deprecated.Map, deprecated.MapKeyValue)
}

// scale is that of a decimal.
func (n *node) scale() (int, bool) {
	if decimal, ok := logical[*format.DecimalType](n); ok {
		return int(decimal.Scale), true
	}
	return int(n.Scale.V), n.converted(deprecated.Decimal)
}

func (n *node) unsigned() bool {
	if integer, ok := logical[*format.IntType](n); ok {
		return !integer.IsSigned
	}
	return n.converted(deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64)
}

func (f *File) buildSchema() error {
	if len(f.footer.Schema) == 0 {
		return damaged("it has no schema")
	}
	f.root = &node{schemaElement: f.footer.Schema[0]}
	rest, err := f.addChildren(f.root, f.footer.Schema[1:])
	if err == nil && (len(rest) > 0 || len(f.leaves) == 0) {
		return damaged("its schema is not one tree of columns")
	}
	return err
}

func (f *File) addChildren(parent *node, rest []schemaElement) ([]schemaElement, error) {
	if len(parent.path) >= MaxDepth {
		return nil, tooLarge("schema's depth", int64(len(parent.path)+1), MaxDepth)
	}
	for range parent.Children.V {
		if len(rest) == 0 {
			return nil, damaged("its schema ends early")
		}
		child := &node{
			schemaElement: rest[0], path: append(slices.Clip(parent.path), rest[0].Name),
			maxDef: parent.maxDef, maxRep: parent.maxRep, column: len(f.leaves),
		}
		parent.children, rest = append(parent.children, child), rest[1:]
		if child.Repetition.V != format.Required {
			child.maxDef++
		}
		if child.repeated() {
			child.maxRep++
		}
		var err error
		if child.isLeaf() {
			err = f.addLeaf(child)
		} else if rest, err = f.addChildren(child, rest); err == nil && len(child.children) == 0 {
			err = damaged("group %s has no columns", child)
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (f *File) addLeaf(leaf *node) error {
	switch leaf.Type.V {
	case format.Boolean:
		leaf.width = 1
	case format.Int32, format.Float:
		leaf.width = 4
	case format.Int64, format.Double:
		leaf.width = 8
	case format.Int96:
		leaf.width = 12
	case format.ByteArray:
	case format.FixedLenByteArray:
		if leaf.width = int(leaf.TypeLength.V); leaf.width <= 0 {
			return damaged("column %s has a width of %d", leaf, leaf.width)
		}
	default:
		return unsupported("physical type %d in column %s", int(leaf.Type.V), leaf)
	}
	leaf.order = orderOf(leaf)
	f.leaves = append(f.leaves, leaf)
	return nil
}

// Ref says how to find one of a table's columns in a file.
type Ref struct {
	// ID is the field id, and is used if HasID is set and the file has field ids.
	ID    int
	HasID bool
	// Paths are tried in turn otherwise. Each names the structs from the root down, and then the field.
	Paths [][]string
}

// ByID refers to a field id, or to the first of the paths that exists in a file that was written without ids.
func ByID(id int, paths ...[]string) Ref { return Ref{ID: id, HasID: true, Paths: paths} }

// ByName refers to a path. A name that differs only in case is accepted if it is the only one.
func ByName(path ...string) Ref { return Ref{Paths: [][]string{path}} }

// HasFieldIDs reports whether any top-level field has an id.
func (f *File) HasFieldIDs() bool {
	return slices.ContainsFunc(f.root.children, func(n *node) bool { return n.FieldID.Valid })
}

// Has reports whether the file stores the field.
func (f *File) Has(ref Ref) bool { return f.find(ref) != nil }

func (f *File) find(ref Ref) *node {
	if ref.HasID && f.HasFieldIDs() {
		return f.root.withID(ref.ID)
	}
	for _, path := range ref.Paths {
		n := f.root
		for i := 0; n != nil && i < len(path); i++ {
			n = n.child(path[i])
		}
		if n != nil && n != f.root {
			return n
		}
	}
	return nil
}

func (n *node) withID(id int) *node {
	for _, child := range n.children {
		if child.FieldID.Valid && int(child.FieldID.V) == id {
			return child
		}
		if found := child.withID(id); found != nil {
			return found
		}
	}
	return nil
}

func (n *node) child(name string) *node {
	var similar []*node
	for _, child := range n.children {
		if child.Name == name {
			return child
		}
		if strings.EqualFold(child.Name, name) {
			similar = append(similar, child)
		}
	}
	if len(similar) == 1 {
		return similar[0]
	}
	return nil
}
