package pinot

import (
	"slices"
	"strings"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// The rules by which an upsert table is refused, beside RuleUpsert for a config that Pinot could not serve.
const (
	RuleUpsertDeleteColumn = "upsert-delete-column"
	RuleUpsertReclaim      = "upsert-no-compaction"
	RuleUpsertTTL          = "upsert-ttl"
)

// ReclaimTasks are the minion tasks that drop the superseded and deleted rows of an upsert table.
var ReclaimTasks = []string{"UpsertCompactionTask", "UpsertCompactMergeTask", "SegmentRefreshTask", "RefreshSegmentTask"}

func (c *Config) reclaimTasks() []string {
	return slices.DeleteFunc(slices.Clone(ReclaimTasks), func(task string) bool { return c.Tasks[task] == nil })
}

func (c *Config) checkUpsert(request table.Request) ([]table.Warning, error) {
	if _, err := c.upsertFields(); err != nil || request.CountOnly {
		return nil, err
	}
	switch u := c.Upsert; {
	case u.DeleteColumn == "":
		return nil, table.Refuse(RuleUpsertDeleteColumn, "upsert table %s has no deleteRecordColumn, and dropping a row would bring "+
			"back an older version of it; add a BOOLEAN column, name it in upsertConfig, and restart the servers", c.Name)
	case u.MetadataTTL > 0:
		return nil, table.Refuse(RuleUpsertTTL, "upsert table %s sets metadataTTL, so replacing an old segment would make its "+
			"superseded and deleted rows visible again; remove the setting and restart the servers", c.Name)
	case u.DeletedKeysTTL > 0 && !u.DeletedKeysCompactionConsistency:
		return nil, table.Refuse(RuleUpsertTTL, "upsert table %s sets deletedKeysTTL, so replacing a segment could bring back keys "+
			"that were deleted earlier; set enableDeletedKeysCompactionConsistency, or remove the setting", c.Name)
	case !request.Options.Erase && len(c.reclaimTasks()) == 0:
		return nil, table.Refuse(RuleUpsertReclaim, "upsert table %s has no refresh or compaction task, so marked rows would keep "+
			"their values for ever; add UpsertCompactionTask, or give --erase", c.Name)
	case u.Mode == "PARTIAL":
		return []table.Warning{{
			Code: "PARTIAL_UPSERT",
			Text: "This table copies values from a key's earlier versions into later ones. A key whose current version does not match keeps those copies.",
		}}, nil
	}
	return nil, nil
}

// upsertFields are the columns that decide which row of a key queries see.
type upsertFields struct {
	key, comparison []Field
	// deleted is nil if the table has no delete column.
	deleted *Field
}

func (c *Config) upsertFields() (upsertFields, error) {
	var f upsertFields
	var err error
	find := func(rule, role string, names ...string) (fields []Field) {
		for _, name := range names {
			field, ok := c.Field(name)
			if fields = append(fields, field); !ok || field.MultiValue || field.Type == predicate.Opaque {
				err = table.Refuse(rule, "%s column %s of upsert table %s is not a single-value column of its schema", role, name, c.Name)
			}
		}
		return fields
	}
	if len(c.Upsert.PrimaryKey) == 0 {
		return f, table.Refuse(RuleUpsert, "the schema of upsert table %s has no primaryKeyColumns", c.Name)
	}
	f.key, f.comparison = find(RuleUpsert, "key", c.Upsert.PrimaryKey...), find(RuleUpsert, "comparison", c.Upsert.ComparisonColumns...)
	if name := c.Upsert.DeleteColumn; name != "" {
		f.deleted = &find(RuleUpsertDeleteColumn, "delete", name)[0]
		if t := f.deleted.Type; err == nil && (t > predicate.Boolean && t != predicate.String || slices.Contains(c.keptColumns(), name)) {
			err = table.Refuse(RuleUpsertDeleteColumn, "delete column %s of upsert table %s must be a BOOLEAN, STRING or number with no other role", name, c.Name)
		}
	}
	return f, err
}

func (c *Config) keptColumns() []string {
	return slices.Concat(c.Upsert.PrimaryKey, c.Upsert.ComparisonColumns, c.PartitionColumns, []string{c.TimeColumn})
}

// UpsertCopies says what a purge leaves of the rows that it marks.
func (c *Config) UpsertCopies(request table.Request) []table.Copy {
	goes := "only when a compaction task is added to the table and rewrites their segments"
	if tasks := c.reclaimTasks(); len(tasks) > 0 {
		goes = "when " + strings.Join(tasks, " or ") + " rewrites their segments; one that keeps deleted keys keeps each key's last row"
	}
	if request.Options.Erase {
		kept := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.keptColumns()))), func(name string) bool { return name == "" })
		return []table.Copy{{
			Kind: "keys of erased upsert rows", Goes: goes,
			Location: "the primary key itself, and the comparison, time and partition values (" + strings.Join(kept, ", ") + "), in the marked rows of " + c.Name,
		}}
	}
	return []table.Copy{{
		Kind: "unerased upsert rows", Goes: goes + ". A purge with --erase blanks them at once",
		Location: "every value of the marked rows of " + c.Name + ", which a query with skipUpsert can read",
	}}
}
