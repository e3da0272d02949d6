package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// typePath is where the routes of Pinot's that take a task type lie.
const typePath = "/tasks/" + tasks.TaskType

// maxRequesterLength bounds the name that goes into a receipt.
const maxRequesterLength = 200

// ExecuteRequest is the body of POST /tasks/execute.
type ExecuteRequest struct {
	_           struct{}           `additionalProperties:"true"`
	TaskType    string             `json:"taskType" enum:"SegmentPurgeTask"`
	TableName   string             `json:"tableName"`
	TaskName    string             `json:"taskName,omitempty" doc:"Sending the same name again never starts a second purge"`
	TaskID      string             `json:"taskId,omitempty" doc:"StarTree's name for taskName"`
	TaskConfigs taskconfig.Configs `json:"taskConfigs" doc:"Values may also be numbers and booleans"`
	RequestedBy string             `json:"requestedBy,omitempty" doc:"Who asks, for the receipt"`
}

// UnmarshalJSON ignores unknown fields, as Pinot does, but not one that was meant to hold back or narrow the delete.
func (e *ExecuteRequest) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for name := range fields {
		switch lower := strings.ToLower(name); {
		case strings.Contains(lower, "dry"):
			return errNotADryRun
		case strings.HasPrefix(lower, "purge.") || lower == taskconfig.Schedule:
			return table.Refuse(ruleRequest, "a task config stands outside taskConfigs, where it would have no effect")
		}
	}
	type plain ExecuteRequest
	return json.Unmarshal(data, (*plain)(e))
}

var errNotADryRun = table.Refuse(ruleRequest, "this request deletes rows: a dry run is POST %s/{table}/dryRun", typePath)

// Request gives what the body asks for.
func (e *ExecuteRequest) Request() (tasks.Request, error) {
	request := tasks.Request{Table: e.TableName, Name: cmp.Or(e.TaskName, e.TaskID), Configs: e.TaskConfigs, RequestedBy: e.RequestedBy}
	switch {
	case e.TaskID != "" && e.TaskID != request.Name:
		return request, table.Refuse(ruleRequest, "taskName and taskId differ, and they are two names for one thing")
	case len(e.RequestedBy) > maxRequesterLength || strings.ContainsFunc(e.RequestedBy, unicode.IsControl):
		return request, table.Refuse(ruleRequest, "requestedBy has at most %d bytes, and no control character", maxRequesterLength)
	}
	return request, checkTaskType(e.TaskType)
}

func checkTaskType(taskType string) error {
	switch taskType {
	case tasks.TaskType:
		return nil
	case "":
		return table.Refuse(ruleRequest, "taskType is missing: it must be %s", tasks.TaskType)
	}
	return refusal(http.StatusNotFound, "task-type", "the only task type is %s", tasks.TaskType)
}

// DryRunReply is the reply to a dry run.
type DryRunReply struct {
	*tasks.Plan
	CannotRun *Error `json:"cannotRun,omitempty" doc:"Why this request can be planned but would be refused as a purge"`
}

// DryRun validates and prices a request. What it returns can be submitted without reading the key files again.
func DryRun(ctx context.Context, scheduler *tasks.Scheduler, request tasks.Request, verbose bool) (*DryRunReply, *tasks.Validated, error) {
	valid, err := scheduler.Validate(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	reply := &DryRunReply{}
	if reply.Plan, err = scheduler.Plan(ctx, valid, verbose); err != nil {
		return nil, nil, err
	}
	if err := valid.CanPurge(); err != nil {
		reply.CannotRun = ErrorOf(err)
	}
	return reply, valid, nil
}

type executeInput struct {
	Payload payload[ExecuteRequest]
}

func (in *executeInput) taskConfigs() taskconfig.Configs { return in.Payload.value.TaskConfigs }

// Resolve refuses ?dryRun=true, which a delete must not pass over.
func (*executeInput) Resolve(ctx huma.Context) []error { return refuseDryRunQuery(ctx) }

func refuseDryRunQuery(ctx huma.Context) []error {
	address := ctx.URL()
	for name := range address.Query() {
		if strings.Contains(strings.ToLower(name), "dry") {
			return []error{ErrorOf(errNotADryRun)}
		}
	}
	return nil
}

type dryRunInput struct {
	Table   string `path:"table"`
	Verbose bool   `query:"verbose" doc:"Name the segments"`
	Payload payload[taskconfig.Configs]
}

func (in *dryRunInput) taskConfigs() taskconfig.Configs { return in.Payload.value }

type scheduleInput struct {
	TaskType  string `query:"taskType"`
	TableName string `query:"tableName" doc:"Without it, every table"`
}

// Resolve refuses a query that names no table by mistake, as that would mean every table.
func (in *scheduleInput) Resolve(ctx huma.Context) []error {
	address := ctx.URL()
	for name := range address.Query() {
		if in.TableName == "" && strings.Contains(strings.ToLower(name), "table") {
			return []error{refusal(http.StatusBadRequest, ruleRequest, "tableName is empty or misspelt: leave it out to mean every table")}
		}
	}
	return refuseDryRunQuery(ctx)
}

func (s *Server) submitRoutes() {
	route(s, operation{"execute", pinotTag, "POST /tasks/execute", operator,
		"Start a purge. The reply maps each table to the task's name"}, s.execute)
	route(s, operation{"dryRun", pinotTag, "POST " + typePath + "/{table}/dryRun", reader,
		"Validate and price the task configs in the body, and change nothing"}, s.dryRun)
	route(s, operation{"schedule", pinotTag, "POST /tasks/schedule", operator,
		"Start now the standing purges of a table, and the purge in its table config"}, s.schedule)
}

func (s *Server) execute(ctx context.Context, in *executeInput) (map[string]string, error) {
	request, err := in.Payload.value.Request()
	if err != nil {
		return nil, err
	}
	request.RequestedBy = requester(ctx, request.RequestedBy)
	started := map[string]string{}
	status, err := s.scheduler.Execute(ctx, request)
	if errors.Is(err, tasks.ErrNothingToDo) {
		return started, nil
	}
	if err != nil {
		return nil, err
	}
	for _, part := range status.Tables {
		started[part.Table] = status.Name
	}
	return started, nil
}

func (s *Server) dryRun(ctx context.Context, in *dryRunInput) (*DryRunReply, error) {
	reply, _, err := DryRun(ctx, s.scheduler, tasks.Request{Table: in.Table, Configs: in.Payload.value}, in.Verbose)
	return reply, err
}

func (s *Server) schedule(ctx context.Context, in *scheduleInput) (map[string]string, error) {
	if err := checkTaskType(cmp.Or(in.TaskType, tasks.TaskType)); err != nil {
		return nil, err
	}
	started, err := s.scheduler.Trigger(ctx, in.TableName, requester(ctx, ""))
	reply := map[string]string{tasks.TaskType: strings.Join(started, ","), "generationErrors": "", "schedulingErrors": ""}
	if err != nil {
		if failure := ErrorOf(err); len(started) == 0 && failure.Code != http.StatusBadRequest {
			return nil, failure
		}
		reply["generationErrors"] = strings.ReplaceAll(err.Error(), "\n", ",")
	}
	return reply, nil
}

// requester says who asked. A token names nobody, so the name is the client's own word and the address is ours.
func requester(ctx context.Context, stated string) string {
	x := exchangeOf(ctx)
	return cmp.Or(stated, "an unnamed client") + " (REST request " + x.id + " from " + x.client + ")"
}
