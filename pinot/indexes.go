package pinot

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

type indexingJSON struct {
	InvertedIndexColumns, RangeIndexColumns, SortedColumn, BloomFilterColumns, JSONIndexColumns []string

	BloomFilterConfigs, JSONIndexConfigs map[string]indexJSON
	MultiColumnTextIndexConfig           struct{ Columns []string }
	SegmentPartitionConfig               struct{ ColumnPartitionMap map[string]json.RawMessage }
	StarTreeIndexConfigs                 []json.RawMessage

	NullHandlingEnabled, EnableDynamicStarTreeCreation, EnableDefaultStarTree, SkipSegmentPreprocess boolean
}

type fieldConfigJSON struct {
	Name, IndexType string
	IndexTypes      []string
	Indexes         map[string]indexJSON
	TimestampConfig struct{ Granularities []string }
}

// indexJSON is one index's settings.
type indexJSON map[string]text

// disabled ignores "enabled", as servers do.
func (i indexJSON) disabled() bool { return strings.EqualFold(string(i["disabled"]), "true") }

// coversAllJSON says that a JSON index holds every path, value and pairing, so that servers answer as a scan would.
func (i indexJSON) coversAllJSON() bool {
	for setting, value := range i {
		isUnset := slices.Contains([]string{"", "false", "0", "-1", "[]"}, strings.ReplaceAll(string(value), " ", ""))
		if !isUnset && setting != "enabled" && setting != "skipInvalidJson" {
			return false
		}
	}
	return true
}

// timestampIndexColumns names the columns that servers add for timestamp indexes.
func timestampIndexColumns(config *tableJSON) (names []string) {
	for _, field := range config.FieldConfigList {
		for _, granularity := range field.TimestampConfig.Granularities {
			names = append(names, "$"+field.Name+"$"+strings.ToUpper(granularity))
		}
	}
	return names
}

// declaredIndexes gives the settings of each index of each column, from every place in which a config can ask for one.
func declaredIndexes(config *tableJSON) map[string]map[string]indexJSON {
	declared := map[string]map[string]indexJSON{}
	declare := func(index string, settings indexJSON, columns ...string) {
		for _, column := range columns {
			if declared[column] == nil {
				declared[column] = map[string]indexJSON{}
			}
			if declared[column][index] == nil {
				declared[column][index] = settings
			}
		}
	}
	indexing := &config.TableIndexConfig
	declare("inverted", nil, indexing.InvertedIndexColumns...)
	declare("range", nil, slices.Concat(indexing.RangeIndexColumns, timestampIndexColumns(config))...)
	declare("sorted", nil, indexing.SortedColumn...)
	declare("bloom", nil, indexing.BloomFilterColumns...)
	declare("json", nil, indexing.JSONIndexColumns...)
	declare("text", nil, indexing.MultiColumnTextIndexConfig.Columns...)
	for column, settings := range indexing.BloomFilterConfigs {
		declare("bloom", settings, column)
	}
	for column, settings := range indexing.JSONIndexConfigs {
		declare("json", settings, column)
	}
	for _, field := range config.FieldConfigList {
		types := field.IndexTypes
		if types == nil && field.IndexType != "" {
			types = []string{field.IndexType}
		}
		for _, index := range types {
			declare(strings.ToLower(index), nil, field.Name)
		}
		for index, settings := range field.Indexes {
			if settings != nil && index != "forward" && index != "dictionary" && index != "null" {
				declare(index, settings, field.Name)
			}
		}
	}
	return declared
}

func (c *Config) setIndexes(config *tableJSON) {
	declared := declaredIndexes(config)
	c.Indexes = map[string][]string{}
	for i := range c.Fields {
		field, indexes := &c.Fields[i], declared[c.Fields[i].Name]
		maps.DeleteFunc(indexes, func(_ string, settings indexJSON) bool { return settings.disabled() })
		if len(indexes) == 0 {
			continue
		}
		names := slices.Sorted(maps.Keys(indexes))
		c.Indexes[field.Name] = names
		field.FSTIndex = slices.Contains(names, "fst") || slices.Contains(names, "ifst")
		field.JSONIndex = slices.Contains(names, "json") && indexes["json"].coversAllJSON()
	}
}
