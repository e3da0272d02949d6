package iceberg

import (
	"strconv"

	ice "github.com/apache/iceberg-go"
)

const totalDataFiles = "total-data-files"

// What a snapshot can do: only take rows away, add files as well, or change no row.
const (
	opDelete    = "delete"
	opOverwrite = "overwrite"
	opReplace   = "replace"
)

// counter is one of the standard measures in a snapshot's summary.
type counter struct {
	added, removed, total string
	of                    func(ice.DataFile) int64
}

var counters = []counter{
	{"added-data-files", "deleted-data-files", totalDataFiles, filesOf(ice.EntryContentData)},
	{"added-records", "deleted-records", "total-records", rowsOf(ice.EntryContentData)},
	{"added-position-deletes", "removed-position-deletes", "total-position-deletes", rowsOf(ice.EntryContentPosDeletes)},
	{"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes", rowsOf(ice.EntryContentEqDeletes)},
	{"added-equality-delete-files", "removed-equality-delete-files", "", filesOf(ice.EntryContentEqDeletes)},
	{"added-delete-files", "removed-delete-files", "total-delete-files", func(f ice.DataFile) int64 {
		return oneIf(f.ContentType() != ice.EntryContentData)
	}},
	{"added-dvs", "removed-dvs", "", func(f ice.DataFile) int64 { return oneIf(f.ContentOffset() != nil) }},
	{"added-position-delete-files", "removed-position-delete-files", "", func(f ice.DataFile) int64 {
		return oneIf(f.ContentType() == ice.EntryContentPosDeletes && f.ContentOffset() == nil)
	}},
	{"added-files-size", "removed-files-size", "total-files-size", func(f ice.DataFile) int64 {
		return valueOr(f.ContentSizeInBytes(), f.FileSizeBytes())
	}},
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func filesOf(content ice.ManifestEntryContent) func(ice.DataFile) int64 {
	return func(f ice.DataFile) int64 { return oneIf(f.ContentType() == content) }
}

func rowsOf(content ice.ManifestEntryContent) func(ice.DataFile) int64 {
	return func(f ice.DataFile) int64 { return f.Count() * oneIf(f.ContentType() == content) }
}

// summary counts the draft's changes. Engines plan by the totals, so one that the parent lacks is left out.
func (d *draft) summary(operation string, parent ice.Properties) ice.Properties {
	summary := ice.Properties{"operation": operation, "engine-name": "segpurge"}
	for _, c := range counters {
		var added, removed int64
		for _, f := range d.added {
			added += c.of(f)
		}
		for _, f := range d.removed {
			removed += c.of(f)
		}
		if added > 0 {
			summary[c.added] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			summary[c.removed] = strconv.FormatInt(removed, 10)
		}
		if c.total == "" {
			continue
		}
		if before, err := strconv.ParseInt(parent[c.total], 10, 64); err == nil && before+added >= removed {
			summary[c.total] = strconv.FormatInt(before+added-removed, 10)
		}
	}
	return summary
}
