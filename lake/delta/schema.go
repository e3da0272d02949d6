package delta

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// column is a field of the table, or of a struct in it.
type column struct {
	predicate.Column
	// physical is the path by which statistics, partition values and data files name it.
	physical []string
	ref      parquetfile.Ref
	// partition says that its values are in the log, not in the data files.
	partition bool
	// widened says that older statistics may be of a narrower type.
	widened bool
}

type schema struct {
	// mapping is none, name or id.
	mapping    string
	columns    []*column
	byName     map[string]*column
	partitions []*column
}

var primitives = map[string]predicate.Column{
	"byte": {Type: predicate.Int}, "short": {Type: predicate.Int}, "integer": {Type: predicate.Int}, "long": {Type: predicate.Long},
	"float": {Type: predicate.Float}, "double": {Type: predicate.Double}, "decimal": {Type: predicate.Decimal},
	"boolean": {Type: predicate.Boolean}, "string": {Type: predicate.String}, "binary": {Type: predicate.Bytes},
	"date":          {Type: predicate.Date},
	"timestamp":     {Type: predicate.Timestamp, Time: predicate.TimeFormat{Unit: time.Microsecond}},
	"timestamp_ntz": {Type: predicate.Timestamp, Time: predicate.TimeFormat{Unit: time.Microsecond, Local: true}},
}

func parseSchema(m *metadata, mapping string) (*schema, error) {
	if !slices.Contains([]string{"none", "name", "id"}, mapping) {
		return nil, table.Refuse(ruleFeature, "the column mapping mode %q is not supported", mapping)
	}
	s := &schema{mapping: mapping, byName: map[string]*column{}}
	if !json.Valid([]byte(m.Schema)) {
		return nil, damaged("its schema is not JSON")
	}
	if err := s.addFields(gjson.Parse(m.Schema), &column{}); err != nil {
		return nil, err
	}
	// A field "a.b" beside a struct "a" with a field "b" is ambiguous, so a predicate can name neither.
	uses := map[string]int{}
	for _, c := range s.columns {
		if uses[c.Name]++; uses[c.Name] == 1 {
			s.byName[c.Name] = c
		} else {
			delete(s.byName, c.Name)
		}
	}
	for _, name := range m.PartitionColumns {
		at := slices.IndexFunc(s.columns, func(c *column) bool { return len(c.physical) == 1 && strings.EqualFold(c.Name, name) })
		if at < 0 {
			return nil, damaged("partition column %s is not in its schema", name)
		}
		s.columns[at].partition = true
		s.partitions = append(s.partitions, s.columns[at])
	}
	return s, nil
}

func (s *schema) addFields(structure gjson.Result, parent *column) error {
	fields := structure.Get("fields")
	if !fields.IsArray() {
		return damaged("its schema has a struct without fields")
	}
	if len(parent.physical) >= parquetfile.MaxDepth {
		return table.Refuse("delta-limit", "the schema is nested deeper than the limit of %d", parquetfile.MaxDepth)
	}
	for _, field := range fields.Array() {
		c, err := s.newColumn(field, parent)
		if err != nil {
			return err
		}
		s.columns = append(s.columns, c)
		if inner := field.Get("type"); inner.Get("type").Str == "struct" {
			if err := s.addFields(inner, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *schema) newColumn(field gjson.Result, parent *column) (*column, error) {
	name, notes := field.Get("name").Str, field.Get("metadata").Map()
	typeName, _, _ := strings.Cut(field.Get("type").Str, "(")
	c := &column{Column: primitives[typeName], widened: notes["delta.typeChanges"].Exists()}
	// A collation changes which strings are equal.
	if c.Type == 0 || notes["__COLLATIONS"].Exists() {
		c.Type = predicate.Opaque
	}
	if c.Name = name; len(parent.physical) > 0 {
		c.Name = parent.Name + "." + name
	}
	if s.mapping != "none" {
		name = notes["delta.columnMapping.physicalName"].Str
	}
	id := notes["delta.columnMapping.id"]
	if name == "" || (s.mapping == "id" && id.Type != gjson.Number) {
		return nil, damaged("column %q lacks a name or its column mapping", c.Name)
	}
	c.physical = append(slices.Clip(parent.physical), name)
	if c.ref = parquetfile.ByName(c.physical...); s.mapping == "id" {
		c.ref = parquetfile.ByID(int(id.Int()), c.physical)
	}
	return c, nil
}

func (s *schema) forPredicates(tableName string) predicate.Schema {
	out := predicate.Schema{Table: tableName, Lake: true}
	for _, c := range s.columns {
		if s.byName[c.Name] == c {
			out.Columns = append(out.Columns, c.Column)
		}
	}
	return out
}

// bind says where a file with the given partition values has the columns that the predicates name.
func (s *schema) bind(partition partitionValues, predicates []*predicate.Predicate) ([]parquetfile.Field, error) {
	var fields []parquetfile.Field
	for _, p := range predicates {
		for _, named := range p.Columns() {
			c := s.byName[named.Name]
			if c == nil {
				return nil, table.Refuse(predicate.RuleSchemaChanged, "the table no longer has the column %s", named.Name)
			}
			field := parquetfile.Field{Column: c.Column, Ref: c.ref}
			if c.partition {
				value, err := c.partitionValue(partition)
				if err != nil {
					return nil, err
				}
				field.Ref, field.Default = parquetfile.Ref{}, value
			}
			fields = append(fields, field)
		}
	}
	return fields, nil
}

// partitionText is empty for NULL, and false if the column has no entry.
func (c *column) partitionText(partition partitionValues) (string, bool) {
	text, found := partition[c.physical[0]]
	for name, other := range partition {
		if !found && strings.EqualFold(name, c.physical[0]) {
			text, found = other, true
		}
	}
	if text == nil {
		return "", found
	}
	return *text, true
}

// partitionValue is nil for NULL.
func (c *column) partitionValue(partition partitionValues) (*predicate.Value, error) {
	text, _ := c.partitionText(partition)
	if text == "" {
		return nil, nil
	}
	value, ok := c.parse(text)
	if !ok {
		return nil, damaged("a partition value of column %s is not a %s", c.Name, c.Type)
	}
	return &value, nil
}

// parse reads a value as partition values and statistics spell it. A timestamp without a zone is taken to be in UTC.
func (c *column) parse(text string) (value predicate.Value, ok bool) {
	var err error
	switch c.Type {
	case predicate.Int, predicate.Long:
		value.Int, err = strconv.ParseInt(text, 10, 64)
	case predicate.Float:
		value.Float, err = strconv.ParseFloat(text, 32)
	case predicate.Double:
		value.Float, err = strconv.ParseFloat(text, 64)
	case predicate.Boolean:
		var truth bool
		if truth, err = strconv.ParseBool(text); truth {
			value.Int = 1
		}
	case predicate.Decimal:
		return parseDecimal(text)
	case predicate.Date, predicate.Timestamp:
		instant, ok := parseTime(text)
		if value.Int = instant.UnixMicro(); c.Type == predicate.Date {
			value.Int = instant.Unix() / secondsPerDay
		}
		return value, ok
	default:
		value.Bytes = []byte(text)
	}
	return value, err == nil
}

const secondsPerDay = 24 * 60 * 60

func parseTime(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant, true
		}
	}
	return time.Time{}, false
}

// decimalBytes holds any decimal of Delta's 38 digits.
const decimalBytes = 17

func parseDecimal(text string) (predicate.Value, bool) {
	digits, exponent, scientific := strings.Cut(strings.ToUpper(text), "E")
	whole, fraction, _ := strings.Cut(digits, ".")
	shift, err := strconv.ParseInt(exponent, 10, 8)
	if (scientific && err != nil) || len(digits) > 100 {
		return predicate.Value{}, false
	}
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || unscaled.BitLen() >= decimalBytes*8 {
		return predicate.Value{}, false
	}
	if unscaled.Sign() < 0 {
		unscaled.Add(unscaled, new(big.Int).Lsh(big.NewInt(1), decimalBytes*8))
	}
	stored := unscaled.FillBytes(make([]byte, decimalBytes))
	return predicate.Value{Bytes: predicate.AppendDecimal(nil, stored, len(fraction)-int(shift))}, true
}
