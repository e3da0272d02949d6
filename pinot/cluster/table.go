package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// The rules by which this package refuses.
const (
	RuleEncrypted       = "encrypted-segment"
	RuleCRCMismatch     = "crc-mismatch"
	RuleBrokerDisagrees = "broker-disagrees"
	RuleUploadRejected  = "upload-rejected"
	RuleForceCommit     = "force-commit-disabled"
	RuleRefreshDeleted  = "refresh-deleted"
)

// Table is one half of a cluster's table. It reads the config afresh for each call.
type Table struct {
	*Catalog
	name pinotapi.Table
}

var (
	_ table.Table  = (*Table)(nil)
	_ table.Sealer = (*Table)(nil)
)

// definition is a table's config and schema, with the parts that matter only in a cluster.
type definition struct {
	*pinot.Config
	hybrid bool
	// overridden are the expressions that a broker replaces with others before it runs a query.
	overridden []string
	topics     []string
	digest     [sha256.Size]byte
}

func (t *Table) definition(ctx context.Context) (*definition, error) {
	configs, err := t.client.TableConfigs(ctx, t.name.Raw)
	if err != nil {
		return nil, err
	}
	text := configs[t.name.Type]
	if text == nil {
		return nil, fmt.Errorf("%w: %s", table.ErrNotFound, t.name)
	}
	schema, err := t.client.Schema(ctx, t.name.Raw)
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	d := &definition{hybrid: configs[t.name.OtherHalf().Type] != nil, digest: sha256.Sum256(slices.Concat(text, schema))}
	if d.Config, err = pinot.ParseConfig(text, schema, pinot.TableType(t.name.Type)); err != nil {
		return nil, err
	}
	var rest struct {
		Query            struct{ ExpressionOverrideMap map[string]any }
		TableIndexConfig struct{ StreamConfigs map[string]any }
		IngestionConfig  struct {
			StreamIngestionConfig struct{ StreamConfigMaps []map[string]any }
		}
	}
	if err := json.Unmarshal(text, &rest); err != nil {
		return nil, table.Refuse(pinot.RuleTableConfig, "the config of %s: %w", t.name, err)
	}
	d.overridden = slices.Collect(maps.Keys(rest.Query.ExpressionOverrideMap))
	for _, stream := range append(rest.IngestionConfig.StreamIngestionConfig.StreamConfigMaps, rest.TableIndexConfig.StreamConfigs) {
		if topic, ok := stream[fmt.Sprintf("stream.%v.topic.name", stream["streamType"])]; ok {
			d.topics = append(d.topics, fmt.Sprintf("%v topic %v", stream["streamType"], topic))
		}
	}
	return d, nil
}

// Describe takes the index coverage from the table's config.
func (t *Table) Describe(ctx context.Context) (table.Description, error) {
	d, err := t.definition(ctx)
	if err != nil {
		return table.Description{}, err
	}
	description := d.Describe()
	description.MaxInFlight = t.options.MaxRefreshes
	if d.hybrid {
		description.Notes = append(description.Notes,
			"This is one half of a hybrid table. A row that both halves hold is counted and purged in each.")
	}
	return description, nil
}

// Check refuses what the table's settings make unsafe, and warns of Pinot's own running tasks.
func (t *Table) Check(ctx context.Context, request table.Request) ([]table.Warning, error) {
	d, err := t.definition(ctx)
	if err != nil {
		return nil, err
	}
	warnings, err := d.Check(request)
	if err != nil || request.CountOnly {
		return warnings, err
	}
	return append(warnings, t.taskWarnings(ctx)...), nil
}

func (t *Table) taskWarnings(ctx context.Context) []table.Warning {
	tasks, err := t.client.ActiveTasks(ctx, t.name)
	if err != nil {
		return []table.Warning{{
			Code: "ACTIVE_TASKS_UNKNOWN",
			Text: fmt.Sprintf("Pinot's own tasks could not be read, and a purge cannot finish without them: %v.", err),
		}}
	}
	if len(tasks) == 0 {
		return nil
	}
	names := make([]string, len(tasks))
	for i, task := range tasks {
		names[i] = task.Name + " (" + strings.ToLower(task.State) + ")"
	}
	return []table.Warning{{
		Code: "ACTIVE_TASKS_PRESENT",
		Text: "Pinot is running tasks on this table. The purge will wait for those that could bring rows back: " + table.Abridge(names, ", ") + ".",
	}}
}
