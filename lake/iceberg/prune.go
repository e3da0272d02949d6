package iceberg

import (
	"cmp"

	ice "github.com/apache/iceberg-go"

	"github.com/segpurge/segpurge/predicate"
)

// metrics is what a manifest says of one file's columns, by field id.
type metrics struct {
	lower, upper map[int][]byte
	nulls, nans  map[int]int64
}

func metricsOf(f *file) metrics {
	return metrics{f.LowerBoundValues(), f.UpperBoundValues(), f.NullValueCounts(), f.NaNValueCounts()}
}

// fileStats gives what a file's manifest entry tells of each column.
func (c *columns) fileStats(f *file) func(predicate.Column) predicate.Stats {
	known := metricsOf(f)
	return func(named predicate.Column) predicate.Stats {
		each := c.byName[named.Name]
		if value, constant := f.partition.identity(each); constant {
			return predicate.ConstantColumn(value).Stats
		}
		stats := known.stats(each, f.Count())
		for i, field := range f.partition.fields {
			if field.SourceID() == each.id {
				narrow(&stats, field.Transform, each, f.partition.values[i], f.partition.values[i])
			}
		}
		return stats
	}
}

func (m metrics) stats(c *column, rows int64) predicate.Stats {
	stats := predicate.Stats{MaxIsPrefix: isText(c)}
	if c.Type == predicate.Opaque {
		return stats
	}
	// Writers disagree on the order of UUIDs, and on whether a null struct counts among its fields' nulls. Where one
	// bound is NaN, the other was not compared with every value.
	if low, high := c.decodeBound(m.lower[c.id]), c.decodeBound(m.upper[c.id]); c.Type != predicate.UUID && low != nil && high != nil {
		stats.Min, stats.Max = low, high
	}
	if nulls, known := m.nulls[c.id]; known && c.parent == nil {
		stats.NoNulls, stats.AllNull = nulls == 0 && stats.Min != nil, nulls == rows && stats.Min == nil
	}
	if nans, known := m.nans[c.id]; known {
		stats.NoNaN = nans == 0
	}
	return stats
}

func isText(c *column) bool { return c.Type == predicate.String || c.Type == predicate.Bytes }

// narrow adds what follows from a partition field's values, which lie from low to high.
func narrow(stats *predicate.Stats, transform ice.Transform, c *column, low, high *predicate.Value) {
	if bucket, hashes := transform.(ice.BucketTransform); hashes && low != nil && high != nil {
		stats.MayHold = func(value predicate.Value) bool {
			number, known := bucketOf(bucket, c, value)
			return !known || (low.Int <= number && number <= high.Int)
		}
	}
	from, to := sourceRange(transform, c, low, high)
	stats.Min, stats.Max = cmp.Or(stats.Min, from), cmp.Or(stats.Max, to)
}

// manifestStats gives what the manifest list's summary of a manifest's partitions tells of each column.
func (r *reader) manifestStats(listed ice.ManifestFile) func(predicate.Column) predicate.Stats {
	var fields []ice.PartitionField
	summaries := listed.Partitions()
	if spec := r.PartitionSpecByID(int(listed.PartitionSpecID())); spec != nil && spec.NumFields() == len(summaries) {
		fields = specFields(spec)
	}
	return func(named predicate.Column) predicate.Stats {
		each := r.schema.byName[named.Name]
		stats := predicate.Stats{MaxIsPrefix: isText(each)}
		for i, field := range fields {
			summary := summaries[i]
			if field.SourceID() != each.id || each.Type == predicate.UUID || summary.LowerBound == nil || summary.UpperBound == nil {
				continue
			}
			result := &column{Column: predicate.Column{Type: predicate.Int}}
			if spells(field, each) {
				result = each
			}
			narrow(&stats, field.Transform, each, result.decodeBound(*summary.LowerBound), result.decodeBound(*summary.UpperBound))
		}
		return stats
	}
}
