package pinotapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/table"
)

// Tables names the tables of the configured database.
func (c *Client) Tables(ctx context.Context) ([]Table, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	header := http.Header{}
	if c.database != "" {
		header.Set("Database", c.database)
	}
	var tables []Table
	for _, kind := range []Type{Offline, Realtime} {
		address := c.controller + pathf("/tables?type=%s", string(kind))
		body, _, err := c.exchange(ctx, call{method: http.MethodGet, url: address, header: header})
		if err != nil {
			return nil, err
		}
		var reply struct{ Tables []string }
		if json.Unmarshal(body, &reply) != nil || reply.Tables == nil {
			return nil, fmt.Errorf("GET %s: the reply is not a Pinot controller's list of tables", address)
		}
		for _, name := range reply.Tables {
			tables = append(tables, Table{Raw: strings.TrimSuffix(name, "_"+string(kind)), Type: kind})
		}
	}
	return tables, nil
}

// TableConfigs returns the config of each half of a table, or table.ErrNotFound if it has neither.
func (c *Client) TableConfigs(ctx context.Context, raw string) (map[Type]json.RawMessage, error) {
	var configs map[Type]json.RawMessage
	err := c.get(ctx, pathf("/tables/%s", raw), &configs)
	if IsNotFound(err) || (err == nil && configs[Offline] == nil && configs[Realtime] == nil) {
		return nil, fmt.Errorf("%w: the controller at %s has no table %s", table.ErrNotFound, c.controller, raw)
	}
	return configs, err
}

// Schema returns a table's schema as Pinot's JSON.
func (c *Client) Schema(ctx context.Context, raw string) (json.RawMessage, error) {
	var schema json.RawMessage
	err := c.get(ctx, pathf("/tables/%s/schema", raw), &schema)
	return schema, err
}

// State is what one server does with one segment.
type State string

// The states that serve queries, and the one that holds a replica back.
const (
	Online    State = "ONLINE"
	Consuming State = "CONSUMING"
	Stopped   State = "OFFLINE"
)

// Assignment maps a segment to its servers and their states.
type Assignment map[string]map[string]State

// Has reports whether a replica of the segment is in the state.
func (a Assignment) Has(segment string, state State) bool {
	for _, actual := range a[segment] {
		if actual == state {
			return true
		}
	}
	return false
}

// only narrows a view to one segment. An older controller ignores it, and a newer one splits it at commas and trims it.
func only(segment []string) string {
	if len(segment) != 1 || strings.ContainsAny(segment[0], ", \t") {
		return ""
	}
	return pathf("&segmentNames=%s", segment[0])
}

// IdealState says where each segment should be. If one is named, the others may be left out.
func (c *Client) IdealState(ctx context.Context, t Table, segment ...string) (Assignment, error) {
	var views map[Type]Assignment
	if err := c.get(ctx, pathf("/tables/%s/idealstate?tableType=%s", t.Raw, string(t.Type))+only(segment), &views); err != nil {
		return nil, err
	}
	if views[t.Type] == nil && len(segment) == 0 {
		return nil, fmt.Errorf("the controller has no ideal state for %s", t)
	}
	return views[t.Type], nil
}

// ExternalView says where each segment is, on the same terms as IdealState. A new table has none yet.
func (c *Client) ExternalView(ctx context.Context, t Table, segment ...string) (Assignment, error) {
	var views map[Type]Assignment
	err := c.get(ctx, pathf("/tables/%s/externalview?tableType=%s", t.Raw, string(t.Type))+only(segment), &views)
	if IsNotFound(err) {
		return nil, nil
	}
	return views[t.Type], err
}

// The states of a lineage entry. In any other, such as REVERTED, the replacement never serves.
const (
	LineageInProgress = "IN_PROGRESS"
	LineageCompleted  = "COMPLETED"
)

// LineageEntry records that some segments replace others.
type LineageEntry struct {
	From  []string `json:"segmentsFrom"`
	To    []string `json:"segmentsTo"`
	State string   `json:"state"`
}

// Hidden names the entry's segments that queries do not read.
func (e LineageEntry) Hidden() []string {
	if e.State == LineageCompleted {
		return e.From
	}
	return e.To
}

// Lineage is a table's entries by id.
type Lineage map[string]LineageEntry

// Hidden is the set of segments that queries do not read.
func (l Lineage) Hidden() map[string]bool {
	hidden := map[string]bool{}
	for _, entry := range l {
		for _, segment := range entry.Hidden() {
			hidden[segment] = true
		}
	}
	return hidden
}

// Names reports whether any entry names the segment.
func (l Lineage) Names(segment string) bool {
	for _, entry := range l {
		if slices.Contains(entry.From, segment) || slices.Contains(entry.To, segment) {
			return true
		}
	}
	return false
}

// Lineage returns the record of merges and replacements.
func (c *Client) Lineage(ctx context.Context, t Table) (Lineage, error) {
	var reply struct{ LineageEntries Lineage }
	err := c.get(ctx, pathf("/segments/%s/lineage?type=%s", t.Raw, string(t.Type)), &reply)
	if errors.Is(err, errEmptyReply) {
		return nil, nil
	}
	return reply.LineageEntries, err
}

// Task is one of Pinot's own minion tasks.
type Task struct {
	Type, Name, State string
}

// Begun reports whether the task may already have read a segment.
func (t Task) Begun() bool { return t.State != "NOT_STARTED" }

// ActiveTasks returns the table's tasks that are not in a final state, by name.
func (c *Client) ActiveTasks(ctx context.Context, t Table) ([]Task, error) {
	var types []string
	if err := c.get(ctx, "/tasks/tasktypes", &types); err != nil {
		return nil, err
	}
	var active []Task
	for _, kind := range types {
		var states map[string]string
		if err := c.get(ctx, pathf("/tasks/%s/%s/state", kind, t.String()), &states); err != nil {
			return nil, err
		}
		for name, state := range states {
			if !slices.Contains([]string{"COMPLETED", "FAILED", "ABORTED", "TIMED_OUT"}, state) {
				active = append(active, Task{Type: kind, Name: name, State: state})
			}
		}
	}
	slices.SortFunc(active, func(a, b Task) int { return strings.Compare(a.Name, b.Name) })
	return active, nil
}
