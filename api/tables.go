package api

import (
	"context"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// TableNames is the reply to GET /tables, in the shape of Pinot's.
type TableNames struct {
	Tables []string `json:"tables"`
}

// TableInfo is what a predicate can be written against.
type TableInfo struct {
	Name       string       `json:"table"`
	Kind       table.Kind   `json:"kind"`
	TimeColumn string       `json:"timeColumn,omitempty"`
	Columns    []ColumnInfo `json:"columns"`
	NeedsIndex bool         `json:"needsIndex" doc:"An unforced predicate may name only the time column and indexed columns"`
	CannotRun  *Error       `json:"cannotRun,omitempty" doc:"Why the table can be planned and counted but not purged"`
	Notes      []string     `json:"notes"`
}

// ColumnInfo is one column of a table.
type ColumnInfo struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	MultiValue bool     `json:"multiValue"`
	Indexes    []string `json:"indexes"`
}

// CountReply is the reply to a count.
type CountReply struct {
	MatchingRows int64 `json:"matchingRows"`
}

type countInput struct {
	Table   string `path:"table"`
	Payload payload[taskconfig.Configs]
}

func (in *countInput) taskConfigs() taskconfig.Configs { return in.Payload.value }

func (s *Server) tableRoutes() {
	route(s, operation{"tables", ownTag, "GET /tables", reader, "The tables' names"},
		func(ctx context.Context, _ *struct{}) (TableNames, error) {
			names, err := s.scheduler.Tables(ctx)
			return TableNames{orEmpty(names)}, err
		})
	route(s, operation{"table", ownTag, "GET /tables/{table}", reader, "A table's columns and indexes. A hybrid table has two entries"}, s.describe)
	route(s, operation{"count", ownTag, "POST /tables/{table}/count", reader, "Count the rows that the task configs in the body choose. It needs no index"},
		func(ctx context.Context, in *countInput) (CountReply, error) {
			rows, err := s.scheduler.Count(ctx, tasks.Request{Table: in.Table, Configs: in.Payload.value})
			return CountReply{rows}, err
		})
}

func (s *Server) describe(ctx context.Context, in *tableInput) ([]TableInfo, error) {
	names, err := s.scheduler.Resolve(ctx, in.Table)
	if err != nil {
		return nil, err
	}
	infos := make([]TableInfo, len(names))
	for i, name := range names {
		description, err := s.scheduler.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		infos[i] = infoOf(name, description)
	}
	return infos, nil
}

func infoOf(name string, d table.Description) TableInfo {
	info := TableInfo{Name: name, Kind: d.Kind, TimeColumn: d.TimeColumn, Columns: []ColumnInfo{}, NeedsIndex: d.NeedsIndex, Notes: orEmpty(d.Notes)}
	for _, column := range d.Schema.Columns {
		info.Columns = append(info.Columns, ColumnInfo{column.Name, column.Type.String(), column.MultiValue, orEmpty(d.Indexes[column.Name])})
	}
	if d.ReadOnly != nil {
		info.CannotRun = ErrorOf(d.ReadOnly)
	}
	return info
}
