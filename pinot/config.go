package pinot

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// The rules by which this package refuses.
const (
	RuleTableConfig        = "table-config"
	RuleTableType          = "table-type-unknown"
	RuleUpsert             = "upsert-table"
	RuleNoSegments         = "no-segments"
	RuleDamagedSegment     = "damaged-segment"
	RuleUnsupportedSegment = "unsupported-segment"
	RuleDerivedColumn      = "absent-derived-column"
	RuleAbsentColumn       = "absent-column"
	RuleStoredType         = "stored-type"
	RuleUnsafeStore        = "unsafe-store"
	RuleNotPurged          = "not-purged"
)

// Config is one half of a table: its table config and schema. It must not be changed once it is in use.
type Config struct {
	// Name has the type as a suffix, and RawName does not.
	Name, RawName string
	Type          TableType
	// TimeColumn is empty if the table has none.
	TimeColumn string
	Fields     []Field
	// Indexes gives each column's indexes by Pinot's short names, in order.
	Indexes map[string][]string
	// DynamicStarTrees says that servers build the star-trees that a segment lacks.
	DynamicStarTrees bool
	// SkipsPreprocessing says that servers build no index at all.
	SkipsPreprocessing bool
	// Upsert is nil unless the table is an upsert table.
	Upsert *UpsertConfig
	Dedup  bool
	// Tasks gives the settings of each type of minion task.
	Tasks            map[string]map[string]string
	PartitionColumns []string
	// Encrypted says that the deep store holds encrypted segments.
	Encrypted bool
	// DeletedSegmentsRetention is a period such as 7d, or empty for the controller's default.
	DeletedSegmentsRetention string

	// inferred says that only the segments described the table.
	inferred bool
	// fingerprint differs between configs under which a segment may match differently.
	fingerprint [sha256.Size]byte
}

// UpsertConfig is the settings of an upsert table.
type UpsertConfig struct {
	// Mode is FULL or PARTIAL.
	Mode       string
	PrimaryKey []string
	// ComparisonColumns is the time column unless the config names others.
	ComparisonColumns []string
	// DeleteColumn and OutOfOrderColumn are empty if the table has none.
	DeleteColumn, OutOfOrderColumn string
	// The TTLs are in the comparison column's unit, and 0 if unset.
	MetadataTTL, DeletedKeysTTL      float64
	DeletedKeysCompactionConsistency bool
}

type tableJSON struct {
	TableName, TableType string
	SegmentsConfig       struct {
		TimeColumnName, CrypterClassName, DeletedSegmentsRetentionPeriod string
	}
	TableIndexConfig indexingJSON
	FieldConfigList  []fieldConfigJSON
	IngestionConfig  struct {
		TransformConfigs []struct{ ColumnName string }
	}
	UpsertConfig *upsertJSON
	DedupConfig  *struct{ DedupEnabled *boolean }
	Task         struct{ TaskTypeConfigsMap map[string]map[string]text }
}

type upsertJSON struct {
	Mode, ComparisonColumn, DeleteRecordColumn, OutOfOrderRecordColumn string
	ComparisonColumns                                                  []string
	MetadataTTL, DeletedKeysTTL                                        number
	EnableDeletedKeysCompactionConsistency                             boolean
}

// ParseConfigs reads a table config, bare or as the controller wraps it, and a schema. It returns two configs for a
// hybrid table, REALTIME first. Its error is a *table.Refusal.
func ParseConfigs(tableConfig, schema []byte) ([]*Config, error) {
	halves, err := decodeHalves(tableConfig)
	if err != nil {
		return nil, table.Refuse(RuleTableConfig, "the table config: %w", err)
	}
	columns, err := decodeSchema(schema)
	if err != nil {
		return nil, table.Refuse(RuleTableConfig, "the schema: %w", err)
	}
	configs := make([]*Config, len(halves))
	for i, half := range halves {
		if configs[i], err = newConfig(half, columns); err != nil {
			return nil, table.Refuse(RuleTableConfig, "table %s: %w", half.TableName, err)
		}
		configs[i].fingerprint = sha256.Sum256(slices.Concat([]byte(configs[i].Name), tableConfig, schema))
	}
	return configs, nil
}

// ParseConfig is ParseConfigs for one half. It returns table.ErrNotFound if the table has no such half.
func ParseConfig(tableConfig, schema []byte, tableType TableType) (*Config, error) {
	configs, err := ParseConfigs(tableConfig, schema)
	if err != nil {
		return nil, err
	}
	return halfOf(configs, tableType)
}

func halfOf(configs []*Config, tableType TableType) (*Config, error) {
	for _, config := range configs {
		if config.Type == tableType {
			return config, nil
		}
	}
	return nil, fmt.Errorf("%w: the config of %s has no %s half", table.ErrNotFound, configs[0].RawName, tableType)
}

func decodeHalves(data []byte) ([]*tableJSON, error) {
	var document struct {
		tableJSON
		Realtime, Offline *tableJSON
	}
	if err := decodeJSON(data, &document); err != nil {
		return nil, err
	}
	halves := slices.DeleteFunc([]*tableJSON{document.Realtime, document.Offline}, func(half *tableJSON) bool { return half == nil })
	if len(halves) == 0 {
		halves = append(halves, &document.tableJSON)
	}
	for _, half := range halves {
		half.TableType = strings.ToUpper(half.TableType)
		if half.TableName == "" {
			return nil, errors.New("it has no tableName")
		}
		if tableType := TableType(half.TableType); tableType != Offline && tableType != Realtime {
			return nil, errors.New("its tableType is neither OFFLINE nor REALTIME")
		}
	}
	if len(halves) == 2 && halves[0].TableType == halves[1].TableType {
		return nil, errors.New("both halves have the same tableType")
	}
	return halves, nil
}

func newConfig(source *tableJSON, schema *schemaJSON) (*Config, error) {
	indexing := &source.TableIndexConfig
	c := &Config{
		Type:                     TableType(source.TableType),
		TimeColumn:               source.SegmentsConfig.TimeColumnName,
		DynamicStarTrees:         bool(indexing.EnableDynamicStarTreeCreation),
		SkipsPreprocessing:       bool(indexing.SkipSegmentPreprocess),
		Dedup:                    source.DedupConfig != nil && isTrue(source.DedupConfig.DedupEnabled),
		Tasks:                    map[string]map[string]string{},
		PartitionColumns:         slices.Sorted(maps.Keys(indexing.SegmentPartitionConfig.ColumnPartitionMap)),
		Encrypted:                source.SegmentsConfig.CrypterClassName != "",
		DeletedSegmentsRetention: source.SegmentsConfig.DeletedSegmentsRetentionPeriod,
	}
	c.RawName, _ = SplitName(source.TableName)
	c.Name = joinName(c.RawName, c.Type)
	for taskType, settings := range source.Task.TaskTypeConfigsMap {
		c.Tasks[taskType] = map[string]string{}
		for key, value := range settings {
			c.Tasks[taskType][key] = string(value)
		}
	}
	c.Upsert = source.UpsertConfig.settings(schema.PrimaryKeyColumns, c.TimeColumn)

	var err error
	if c.Fields, err = schema.fields(source); err != nil {
		return nil, err
	}
	if _, ok := c.Field(c.TimeColumn); !ok && c.TimeColumn != "" {
		return nil, fmt.Errorf("the schema lacks the time column %s", c.TimeColumn)
	}
	c.setIndexes(source)
	return c, nil
}

func (u *upsertJSON) settings(primaryKey []string, timeColumn string) *UpsertConfig {
	if u == nil || strings.EqualFold(u.Mode, "NONE") {
		return nil
	}
	settings := &UpsertConfig{
		Mode: cmp.Or(strings.ToUpper(u.Mode), "FULL"), PrimaryKey: primaryKey, ComparisonColumns: u.ComparisonColumns,
		DeleteColumn: u.DeleteRecordColumn, OutOfOrderColumn: u.OutOfOrderRecordColumn,
		MetadataTTL: float64(u.MetadataTTL), DeletedKeysTTL: float64(u.DeletedKeysTTL),
		DeletedKeysCompactionConsistency: bool(u.EnableDeletedKeysCompactionConsistency),
	}
	if column := cmp.Or(u.ComparisonColumn, timeColumn); len(settings.ComparisonColumns) == 0 && column != "" {
		settings.ComparisonColumns = []string{column}
	}
	return settings
}

// Field finds a column by its exact name.
func (c *Config) Field(name string) (Field, bool) {
	i := slices.IndexFunc(c.Fields, func(field Field) bool { return field.Name == name })
	if i < 0 {
		return Field{}, false
	}
	return c.Fields[i], true
}

// Schema is the columns that a predicate may name.
func (c *Config) Schema() predicate.Schema {
	schema := predicate.Schema{Table: c.RawName, Columns: make([]predicate.Column, len(c.Fields))}
	for i, field := range c.Fields {
		schema.Columns[i] = field.Column
	}
	return schema
}

// Describe gives what a request is validated against.
func (c *Config) Describe() table.Description {
	return table.Description{
		Name: c.Name, Kind: table.Pinot, Schema: c.Schema(), TimeColumn: c.TimeColumn,
		Indexes: c.Indexes, NeedsIndex: true, TaskConfigs: c.Tasks["SegmentPurgeTask"],
	}
}

// Check refuses a request that the table's settings make unsafe, and otherwise says what to warn of.
func (c *Config) Check(request table.Request) ([]table.Warning, error) {
	switch {
	case c.Encrypted && !request.CountOnly:
		return nil, c.refuseEncrypted()
	case c.Upsert != nil:
		return c.checkUpsert(request)
	case c.Dedup && !request.CountOnly:
		return []table.Warning{{
			Code: "DEDUP_TABLE",
			Text: "This is a dedup table. It forgets the keys of purged rows, so it will accept a replayed message again.",
		}}, nil
	}
	return nil, nil
}

func (c *Config) refuseEncrypted() error {
	return table.Refuse(RuleUnsupportedSegment, "table %s encrypts its segments (crypterClassName)", c.Name)
}
