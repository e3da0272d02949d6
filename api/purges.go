package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/tasks"
)

// StatusReply is a task's status. It comes with 409 if the task failed because other writers kept committing first.
type StatusReply struct {
	*tasks.Status
}

func (r StatusReply) httpStatus() int {
	if r.Failure != nil && r.Rule == tasks.RuleCommitConflict {
		return http.StatusConflict
	}
	return http.StatusOK
}

type purgesInput struct {
	Table string `query:"table" doc:"Only tasks on this table"`
}

type resumeInput struct {
	Task    string `path:"task"`
	MaxRows int64  `query:"maxRows" minimum:"1" doc:"A new bound on the rows that the task may remove"`
}

func (s *Server) purgeRoutes() {
	route(s, operation{"purges", ownTag, "GET /purges", reader, "Every task's status, oldest first"},
		func(ctx context.Context, in *purgesInput) ([]*tasks.Status, error) {
			statuses, err := s.scheduler.Tasks(ctx, in.Table)
			return orEmpty(statuses), err
		})
	route(s, operation{"status", ownTag, "GET /purges/{task}", reader, "A task's progress, and why it waits or failed. It is a 409 if the task failed on a commit conflict"},
		func(ctx context.Context, in *taskInput) (StatusReply, error) {
			status, err := s.scheduler.Status(ctx, in.Task)
			return StatusReply{status}, err
		})
	route(s, operation{"subtasks", ownTag, "GET /purges/{task}/subtasks", reader, "A task's work on each segment or file"},
		func(ctx context.Context, in *taskInput) ([]tasks.Subtask, error) {
			subtasks, err := s.scheduler.Subtasks(ctx, in.Task)
			return orEmpty(subtasks), err
		})
	route(s, operation{"cancel", ownTag, "POST /purges/{task}/cancel", operator, "Cancel a task for good"},
		func(ctx context.Context, in *taskInput) (*tasks.Status, error) {
			return s.scheduler.Cancel(ctx, in.Task)
		})
	route(s, operation{"resume", ownTag, "POST /purges/{task}/resume", operator, "Take up a failed task where it stopped"},
		func(ctx context.Context, in *resumeInput) (*tasks.Status, error) {
			return s.scheduler.Resume(ctx, in.Task, in.MaxRows)
		})
	route(s, operation{"minions", ownTag, "GET /minions", reader, "The live minions"},
		func(ctx context.Context, _ *struct{}) ([]tasks.MinionInfo, error) {
			minions, err := s.scheduler.Minions(ctx)
			return orEmpty(slices.SortedFunc(maps.Values(minions), func(a, b tasks.MinionInfo) int { return strings.Compare(a.ID, b.ID) })), err
		})
}
