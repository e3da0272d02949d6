package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/iceberg/internal/metadata"
	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// column is a field that lies outside every list and map.
type column struct {
	predicate.Column
	id     int
	kind   ice.Type
	parent *column
	ref    parquetfile.Ref
	// initial is the initial-default, as the metadata spells it.
	initial gjson.Result
}

// columns is a table's current schema, and the dropped fields that old delete files and partitions still rest on.
type columns struct {
	current []*column
	byName  map[string]*column
	byID    map[int]*column
	mapped  bool
	// key changes whenever the same file would be read differently.
	key string
}

func newColumns(v *version) (*columns, error) {
	mappingText, mapped := v.properties[metadata.DefaultNameMappingKey]
	var mapping ice.NameMapping
	if mapped {
		if err := json.Unmarshal([]byte(mappingText), &mapping); err != nil {
			return nil, damaged("the property %s: %w", metadata.DefaultNameMappingKey, err)
		}
	}
	paths := map[int][][]string{}
	if err := addPaths(paths, mapping, [][]string{nil}); err != nil {
		return nil, err
	}
	current := v.CurrentSchema()
	c := &columns{
		byName: map[string]*column{}, byID: map[int]*column{}, mapped: mapped,
		key: digest(v.TableUUID(), current.ID, mappingText),
	}
	schemas := v.Schemas()
	slices.SortFunc(schemas, func(a, b *ice.Schema) int { return cmp.Compare(a.ID, b.ID) })
	texts := gjson.GetBytes(v.Text(), "schemas")
	for _, schema := range append(schemas, current) {
		c.current = flatten(schema.Fields(), texts.Get(fmt.Sprintf("#(schema-id==%d)", schema.ID)), nil, paths)
		for _, each := range c.current {
			c.byID[each.id] = each
		}
	}
	for _, each := range c.current {
		c.byName[each.Name] = each
	}
	return c, nil
}

// maxAliases bounds the spellings of one nested field, which multiply with each level.
const maxAliases = 1 << 10

// addPaths gives each field id the names that it may have in a file that was written without ids.
func addPaths(into map[int][][]string, fields []ice.MappedField, prefixes [][]string) error {
	for _, field := range fields {
		if len(prefixes)*len(field.Names) > maxAliases {
			return damaged("its name mapping gives one field more than %d names", maxAliases)
		}
		var paths [][]string
		for _, prefix := range prefixes {
			for _, name := range field.Names {
				paths = append(paths, append(slices.Clip(prefix), name))
			}
		}
		if field.FieldID != nil {
			into[*field.FieldID] = paths
		}
		if err := addPaths(into, field.Fields, paths); err != nil {
			return err
		}
	}
	return nil
}

func flatten(fields []ice.NestedField, text gjson.Result, parent *column, paths map[int][][]string) []*column {
	var flat []*column
	texts := text.Get("fields").Array()
	for i, field := range fields {
		c := &column{Column: typed(field.Type), id: field.ID, kind: field.Type, parent: parent, ref: parquetfile.ByID(field.ID, paths[field.ID]...)}
		if c.Name = field.Name; parent != nil {
			c.Name = parent.Name + "." + field.Name
		}
		var own gjson.Result
		if i < len(texts) {
			own = texts[i]
		}
		c.initial = own.Get("initial-default")
		flat = append(flat, c)
		if inner, isStruct := field.Type.(*ice.StructType); isStruct {
			flat = append(flat, flatten(inner.FieldList, own.Get("type"), c, paths)...)
		}
	}
	return flat
}

func typed(kind ice.Type) predicate.Column {
	timestamp := func(unit time.Duration, local bool) predicate.Column {
		return predicate.Column{Type: predicate.Timestamp, Time: predicate.TimeFormat{Unit: unit, Local: local}}
	}
	simple := predicate.Opaque
	switch kind.(type) {
	case ice.BooleanType:
		simple = predicate.Boolean
	case ice.Int32Type:
		simple = predicate.Int
	case ice.Int64Type, ice.TimeType:
		simple = predicate.Long
	case ice.Float32Type:
		simple = predicate.Float
	case ice.Float64Type:
		simple = predicate.Double
	case ice.DecimalType:
		simple = predicate.Decimal
	case ice.DateType:
		simple = predicate.Date
	case ice.StringType:
		simple = predicate.String
	case ice.BinaryType, ice.FixedType:
		simple = predicate.Bytes
	case ice.UUIDType:
		simple = predicate.UUID
	case ice.TimestampType:
		return timestamp(time.Microsecond, true)
	case ice.TimestampTzType:
		return timestamp(time.Microsecond, false)
	case ice.TimestampNsType:
		return timestamp(time.Nanosecond, true)
	case ice.TimestampTzNsType:
		return timestamp(time.Nanosecond, false)
	}
	return predicate.Column{Type: simple}
}

func (c *columns) forPredicates(tableName string) predicate.Schema {
	schema := predicate.Schema{Table: tableName, Lake: true}
	for _, each := range c.current {
		schema.Columns = append(schema.Columns, each.Column)
	}
	return schema
}

// named returns the columns that predicates name, each once. They must have been checked against this schema.
func (c *columns) named(predicates ...*predicate.Predicate) []*column {
	var named []*column
	for _, p := range predicates {
		for _, each := range p.Columns() {
			if found := c.byName[each.Name]; !slices.Contains(named, found) {
				named = append(named, found)
			}
		}
	}
	return named
}

// bind says how to read columns from a file: as its partition's value, as stored, or else as the column's default.
func (c *columns) bind(f *file, stored *parquetfile.File, wanted []*column) ([]parquetfile.Field, error) {
	if !stored.HasFieldIDs() && !c.mapped {
		return nil, table.Refuse("iceberg-field-ids", "it has no field ids, and the table has no %s", metadata.DefaultNameMappingKey)
	}
	fields := make([]parquetfile.Field, len(wanted))
	for i, each := range wanted {
		field := parquetfile.Field{Column: each.Column}
		var err error
		if value, constant := f.partition.identity(each); constant {
			field.Default = value
		} else if field.Ref = each.ref; !stored.Has(each.ref) {
			field.Default, err = each.initialDefault()
			field.Parent = each.enclosing(stored)
		}
		if err != nil {
			return nil, err
		}
		fields[i] = field
	}
	return fields, nil
}

// enclosing is the struct that decides where a default holds. One that the file lacks is null, unless it has a default.
func (c *column) enclosing(stored *parquetfile.File) *parquetfile.Ref {
	for parent := c.parent; parent != nil; parent = parent.parent {
		if stored.Has(parent.ref) || parent.initial.Type == gjson.Null {
			return &parent.ref
		}
	}
	return nil
}
