package pinot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/segpurge/segpurge/predicate"
)

// inferConfig describes a table from its segments. What the last description had is kept, so that a purge which
// deletes the only segments with some column or index does not invalidate its own predicate.
func inferConfig(raw string, tableType TableType, files []*file, last *Config) *Config {
	c := &Config{Name: joinName(raw, tableType), RawName: raw, Type: tableType, Indexes: map[string][]string{}, inferred: true}
	fields, unsorted := map[string]Field{}, map[string]bool{}
	for _, described := range distinctLayouts(files) {
		c.TimeColumn = cmp.Or(c.TimeColumn, described.TimeColumn)
		for _, column := range described.layout {
			field := column.field()
			if known, ok := fields[column.Name]; !ok || known.Type == predicate.Int && field.Type == predicate.Long {
				fields[column.Name] = field
			}
			c.Indexes[column.Name] = append(c.Indexes[column.Name], column.Indexes...)
			unsorted[column.Name] = unsorted[column.Name] || !slices.Contains(column.Indexes, "sorted")
		}
	}
	// Any column is sorted in a segment in which it happens to have one value.
	for name := range unsorted {
		c.Indexes[name] = slices.DeleteFunc(c.Indexes[name], func(index string) bool { return index == "sorted" && unsorted[name] })
	}
	if last != nil {
		c.TimeColumn = cmp.Or(c.TimeColumn, last.TimeColumn)
		for _, field := range last.Fields {
			if known, ok := fields[field.Name]; !ok || readsAs(known.Type, field.Type) {
				fields[field.Name] = field
			}
			c.Indexes[field.Name] = append(c.Indexes[field.Name], last.Indexes[field.Name]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		c.Fields = append(c.Fields, fields[name])
		if c.Indexes[name] = slices.Compact(slices.Sorted(slices.Values(c.Indexes[name]))); len(c.Indexes[name]) == 0 {
			delete(c.Indexes, name)
		}
	}
	c.fingerprint = sha256.Sum256(fmt.Appendf(nil, "%q %q %#v", c.Name, c.TimeColumn, c.Fields))
	return c
}

// distinctLayouts gives the newest segment of each layout, newest first: that one was built under the latest schema.
func distinctLayouts(files []*file) []*facts {
	newest := map[string]*facts{}
	for _, f := range files {
		if f.facts == nil {
			continue
		}
		if known := newest[f.facts.LayoutID]; known == nil || f.facts.Created > known.Created {
			newest[f.facts.LayoutID] = f.facts
		}
	}
	return slices.SortedFunc(maps.Values(newest), func(a, b *facts) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(a.LayoutID, b.LayoutID))
	})
}
