package dataset

import "maps"

type object = map[string]any

func (s Shape) schemaJSON() object {
	dimensions, metrics := []object{}, []object{}
	for _, column := range s.Columns {
		field := object{"name": column.Name, "dataType": column.Type, "singleValueField": !column.MultiValue}
		switch {
		case column.Name == s.TimeColumn:
		case column.Metric:
			metrics = append(metrics, field)
		default:
			dimensions = append(dimensions, field)
		}
	}
	schema := object{
		"schemaName": s.Name, "dimensionFieldSpecs": dimensions, "metricFieldSpecs": metrics,
		"dateTimeFieldSpecs": []object{
			{"name": s.TimeColumn, "dataType": "LONG", "format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"},
		},
	}
	maps.Copy(schema, s.schema)
	return schema
}

func (s Shape) tableJSON() object {
	indexing := object{
		"loadMode": "MMAP", "nullHandlingEnabled": true, "createInvertedIndexDuringSegmentGeneration": true,
		"invertedIndexColumns": s.names(func(c Column) bool { return c.Inverted }),
		"rangeIndexColumns":    s.names(func(c Column) bool { return c.Range }),
		"bloomFilterColumns":   s.names(func(c Column) bool { return c.Bloom }),
		"noDictionaryColumns":  s.names(func(c Column) bool { return c.Raw }),
	}
	maps.Copy(indexing, s.indexing)
	table := object{
		"tableName": s.Name, "tableType": "OFFLINE", "tenants": object{}, "metadata": object{},
		"segmentsConfig":   object{"replication": "1", "timeColumnName": s.TimeColumn},
		"tableIndexConfig": indexing,
	}
	maps.Copy(table, s.table)
	return table
}

func (s Shape) names(has func(Column) bool) []string {
	names := []string{}
	for _, column := range s.Columns {
		if has(column) {
			names = append(names, column.Name)
		}
	}
	return names
}
