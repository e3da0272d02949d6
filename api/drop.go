package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

type dropPlanInput struct {
	Table string `path:"table"`
	Purge bool   `query:"purgeRequested" doc:"Delete the table's files too"`
}

type dropInput struct {
	Table    string `path:"table"`
	Purge    bool   `query:"purgeRequested" doc:"Delete the table's files too"`
	Name     string `query:"taskName" doc:"Sending the same name again never starts a second drop"`
	Identity string `query:"identity" doc:"That of a dry run: a later table of the same name is then not dropped"`

	// request ends when the client leaves or has its answer.
	request context.Context
}

// Resolve refuses a parameter that it does not know, as that may have been meant to hold the drop back.
func (in *dropInput) Resolve(ctx huma.Context) []error {
	in.request = ctx.Context()
	address := ctx.URL()
	for name := range address.Query() {
		if name != "purgeRequested" && name != "taskName" && name != "identity" {
			return []error{refusal(http.StatusBadRequest, ruleRequest,
				"a drop takes only purgeRequested, taskName and identity; its dry run is GET /tables/{table}/drop")}
		}
	}
	return nil
}

func (s *Server) dropRoutes() {
	route(s, operation{"dropDryRun", ownTag, "GET /tables/{table}/drop", reader, "A drop's dry run: files, bytes, and what would be skipped"},
		func(ctx context.Context, in *dropPlanInput) (*table.DropPlan, error) {
			return s.scheduler.PlanDrop(ctx, tasks.DropRequest{Table: in.Table, Purge: in.Purge})
		})
	register(s, operation{"drop", ownTag, "DELETE /tables/{table}", operator,
		"Drop a lake table. Once its pointer is gone the answer is 204, when deletion ends or at the deadline. Location names the drop's status"}, s.drop)
	responses := s.api.OpenAPI().Paths["/tables/{table}"].Delete.Responses
	delete(responses, strconv.Itoa(http.StatusOK))
	responses[strconv.Itoa(http.StatusNoContent)] = &huma.Response{Description: "The table is dropped"}

	route(s, operation{"drops", ownTag, "GET /drops", reader, "Every drop's status, oldest first"},
		func(ctx context.Context, _ *struct{}) ([]*tasks.DropStatus, error) {
			statuses, err := s.scheduler.Drops(ctx)
			return orEmpty(statuses), err
		})
	route(s, operation{"dropStatus", ownTag, "GET /drops/{task}", reader, "A drop's state, and why it stopped"},
		func(ctx context.Context, in *taskInput) (*tasks.DropStatus, error) {
			return s.scheduler.DropStatus(ctx, in.Task)
		})
	route(s, operation{"resumeDrop", ownTag, "POST /drops/{task}/resume", operator, "Take up a stopped drop"},
		func(ctx context.Context, in *taskInput) (*tasks.DropStatus, error) {
			return s.scheduler.ResumeDrop(ctx, in.Task, exchangeOf(ctx).id)
		})
}

// drop can fail until the pointer is gone. The wait for the files comes after the handler, where a deadline is no 503.
func (s *Server) drop(ctx context.Context, in *dropInput) (*huma.StreamResponse, error) {
	status, err := s.scheduler.Drop(ctx, tasks.DropRequest{
		Table: in.Table, Purge: in.Purge, Name: in.Name, Identity: in.Identity, RequestID: exchangeOf(ctx).id,
	})
	if err != nil {
		return nil, err
	}
	// However the request ends, it is logged once if that comes before the drop's end.
	unwatch := context.AfterFunc(in.request, func() { logUnfinished(ctx, status) })
	dropped, err := s.scheduler.WaitDropped(ctx, status.Name)
	if err != nil {
		return nil, err
	}
	if !dropped.Dropped {
		unwatch()
		return nil, dropped.Err()
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		ctx, stop := s.withDeadline(reply.Context(), nil)
		defer stop()
		if _, err := s.scheduler.WaitDrop(ctx, status.Name); unwatch() && err != nil {
			logUnfinished(ctx, status)
		}
		reply.SetHeader("Location", "/drops/"+url.PathEscape(strings.TrimPrefix(status.Name, tasks.DropPrefix)))
		reply.SetStatus(http.StatusNoContent)
	}}, nil
}

func logUnfinished(ctx context.Context, status *tasks.DropStatus) {
	if status.Plan.Purge {
		exchangeOf(ctx).log.Info("purge: request ended before the purge finished",
			zap.String("table", status.Table), zap.String("metadataLocation", status.Plan.MetadataLocation), zap.String("task", status.Name))
	}
}
