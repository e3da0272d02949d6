package api

import (
	"context"

	"github.com/segpurge/segpurge/tasks"
)

// SuccessResponse is Pinot's reply to a call that changes the queue.
type SuccessResponse struct {
	Status string `json:"status"`
}

type deleteInput struct {
	Task  string `path:"task"`
	Force bool   `query:"forceDelete" doc:"Accepted and not needed: a running task is cancelled first"`
}

type deleteAllInput struct {
	Force bool `query:"forceDelete" doc:"Accepted and not needed: running tasks are cancelled first"`
}

func (s *Server) pinotControlRoutes() {
	succeeded := func(verb string) SuccessResponse {
		return SuccessResponse{"Successfully " + verb + " tasks for task type: " + tasks.TaskType}
	}
	route(s, operation{"stopQueue", pinotTag, "PUT " + typePath + "/stop", operator, "Stop the queue. Running subtasks finish"},
		func(ctx context.Context, _ *struct{}) (SuccessResponse, error) {
			return succeeded("stopped"), s.scheduler.SetStopped(ctx, true)
		})
	route(s, operation{"resumeQueue", pinotTag, "PUT " + typePath + "/resume", operator, "Resume the queue"},
		func(ctx context.Context, _ *struct{}) (SuccessResponse, error) {
			return succeeded("resumed"), s.scheduler.SetStopped(ctx, false)
		})
	route(s, operation{"cleanUp", pinotTag, "PUT " + typePath + "/cleanup", operator, "Forget the tasks that have ended. Their receipts stay"},
		func(ctx context.Context, _ *struct{}) (SuccessResponse, error) {
			return succeeded("cleaned up"), s.scheduler.DeleteAll(ctx, true)
		})
	route(s, operation{"deleteTasks", pinotTag, "DELETE " + typePath, operator, "Cancel and forget every task. Their receipts stay"},
		func(ctx context.Context, _ *deleteAllInput) (SuccessResponse, error) {
			return succeeded("deleted"), s.scheduler.DeleteAll(ctx, false)
		})
	route(s, operation{"deleteTask", pinotTag, "DELETE /tasks/task/{task}", operator, "Cancel and forget a task. Its receipt stays"},
		func(ctx context.Context, in *deleteInput) (SuccessResponse, error) {
			return SuccessResponse{"Successfully deleted task: " + in.Task}, s.scheduler.Delete(ctx, in.Task)
		})
}
