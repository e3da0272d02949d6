package pinot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment/stored"
)

// Field is one column of a schema.
type Field struct {
	predicate.Column
	// Nullable says that servers honour the column's null vectors.
	Nullable bool
	// Derived says that servers compute the column for a segment that lacks it.
	Derived bool
	// Default is the stored form of the default null value. It is nil where that value is not known to us: for an
	// opaque column, or a TIMESTAMP that servers read in their own time zone.
	Default []byte
}

type schemaJSON struct {
	EnableColumnBasedNullHandling boolean
	PrimaryKeyColumns             []string
	DimensionFieldSpecs           []fieldJSON
	MetricFieldSpecs              []fieldJSON
	DateTimeFieldSpecs            []fieldJSON
	ComplexFieldSpecs             []fieldJSON
	TimeFieldSpec                 *timeFieldJSON
}

type fieldJSON struct {
	Name, DataType, Format, VirtualColumnProvider string
	SingleValueField                              *boolean
	NotNull                                       boolean
	DefaultNullValue                              *text
	metric, derived                               bool
}

// timeFieldJSON is the deprecated form of a time column, which servers still accept.
type timeFieldJSON struct {
	fieldJSON
	IncomingGranularitySpec, OutgoingGranularitySpec *struct {
		Name, DataType, TimeType, TimeFormat string
		TimeUnitSize                         text
	}
}

func decodeSchema(data []byte) (*schemaJSON, error) {
	var document struct {
		schemaJSON
		Schema *schemaJSON
	}
	if err := decodeJSON(data, &document); err != nil {
		return nil, err
	}
	schema := cmp.Or(document.Schema, &document.schemaJSON)
	for i := range schema.MetricFieldSpecs {
		schema.MetricFieldSpecs[i].metric = true
	}
	if old := schema.TimeFieldSpec; old != nil {
		spec := cmp.Or(old.OutgoingGranularitySpec, old.IncomingGranularitySpec)
		if spec == nil {
			return nil, errors.New("its timeFieldSpec has no granularity")
		}
		old.Name, old.DataType = spec.Name, spec.DataType
		old.Format = fmt.Sprintf("%s:%s:%s", cmp.Or(spec.TimeUnitSize, "1"), spec.TimeType, cmp.Or(spec.TimeFormat, "EPOCH"))
		schema.DateTimeFieldSpecs = append(schema.DateTimeFieldSpecs, old.fieldJSON)
	}
	return schema, nil
}

// fields gives the columns as the servers of one table see them.
func (s *schemaJSON) fields(config *tableJSON) ([]Field, error) {
	derived := map[string]bool{}
	for _, transform := range config.IngestionConfig.TransformConfigs {
		derived[transform.ColumnName] = true
	}
	specs := slices.Concat(s.DimensionFieldSpecs, s.MetricFieldSpecs, s.DateTimeFieldSpecs, s.ComplexFieldSpecs)
	if len(specs) == 0 {
		return nil, errors.New("the schema has no columns")
	}
	for _, name := range timestampIndexColumns(config) {
		if !slices.ContainsFunc(specs, func(spec fieldJSON) bool { return spec.Name == name }) {
			specs = append(specs, fieldJSON{Name: name, DataType: "TIMESTAMP", derived: true})
		}
	}
	fields := make([]Field, 0, len(specs))
	seen := map[string]bool{}
	for _, spec := range specs {
		if spec.Name == "" || seen[spec.Name] {
			return nil, fmt.Errorf("the schema has a column name %q that is empty or repeated", spec.Name)
		}
		seen[spec.Name] = true
		if spec.VirtualColumnProvider != "" {
			continue // No segment holds it.
		}
		field, err := spec.field()
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", spec.Name, err)
		}
		field.Derived = spec.derived || derived[spec.Name]
		field.Nullable = bool(config.TableIndexConfig.NullHandlingEnabled)
		if s.EnableColumnBasedNullHandling {
			field.Nullable = !bool(spec.NotNull)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func (f fieldJSON) field() (Field, error) {
	dataType, err := stored.ParseType(f.DataType)
	if complexTypes := []string{"MAP", "LIST", "STRUCT"}; slices.Contains(complexTypes, strings.ToUpper(f.DataType)) {
		return Field{Column: predicate.Column{Name: f.Name, Type: predicate.Opaque, MultiValue: !isTrue(f.SingleValueField)}}, nil
	} else if err != nil {
		return Field{}, fmt.Errorf("the data type %q is not supported", f.DataType)
	}
	field := Field{Column: newColumn(f.Name, dataType, !isTrue(f.SingleValueField), f.Format)}
	if f.DefaultNullValue == nil {
		field.Default = append([]byte{}, dataType.DefaultNull(f.metric)...)
	} else {
		field.Default = parseDefault(dataType, string(*f.DefaultNullValue))
	}
	return field, nil
}

func logicalType(dataType stored.Type) predicate.Type {
	if logical, ok := predicate.TypeNamed(dataType.String()); ok {
		return logical
	}
	return predicate.Opaque
}

func newColumn(name string, dataType stored.Type, multiValue bool, timeFormat string) predicate.Column {
	column := predicate.Column{Name: name, Type: logicalType(dataType), MultiValue: multiValue}
	// A column whose format we cannot read is still compared by value; only a time window on it is refused.
	if format, err := predicate.ParsePinotTimeFormat(timeFormat); err == nil && column.Type != predicate.Timestamp {
		column.Time = format
	}
	return column
}

// parseDefault reads a schema's default null value, or returns nil if it cannot be sure of it.
func parseDefault(dataType stored.Type, value string) []byte {
	switch dataType {
	case stored.Boolean:
		return stored.FromBool(strings.EqualFold(value, "true") || value == "1")
	case stored.Timestamp:
		if instant, err := time.Parse(time.RFC3339Nano, value); err == nil {
			value = strconv.FormatInt(instant.UnixMilli(), 10)
		}
	}
	parsed, err := dataType.ParseText(value)
	if err != nil {
		return nil
	}
	return append([]byte{}, parsed...)
}
