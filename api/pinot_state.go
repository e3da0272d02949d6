package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/tasks"
)

type taskInput struct {
	Task string `path:"task" doc:"With or without the prefix Task_SegmentPurgeTask_"`
}

type tableInput struct {
	Table string `path:"table"`
}

type countsInput struct {
	States []string `query:"state" doc:"Only tasks in these states"`
	Table  string   `query:"table" doc:"Only tasks on this table"`
}

// knownState is empty for an unknown task, which Pinot answers with no body.
type knownState tasks.State

func (s knownState) httpStatus() int {
	if s == "" {
		return http.StatusNoContent
	}
	return http.StatusOK
}

// pinotStates are all the states that Pinot's clients may ask for, those that we never take included.
var pinotStates = []tasks.State{
	tasks.NotStarted, tasks.InProgress, tasks.Stopping, tasks.Stopped, tasks.Completed, tasks.Failed, tasks.Aborted,
	"FAILING", "TIMING_OUT", "TIMED_OUT",
}

func (s *Server) pinotStateRoutes() {
	route(s, operation{"taskTypes", pinotTag, "GET /tasks/tasktypes", reader, "The task types"},
		func(context.Context, *struct{}) ([]string, error) { return []string{tasks.TaskType}, nil })
	route(s, operation{"queueState", pinotTag, "GET " + typePath + "/state", reader, "The queue's state: IN_PROGRESS or STOPPED"}, s.queueState)
	route(s, operation{"taskNames", pinotTag, "GET " + typePath + "/tasks", reader, "The tasks' names"},
		func(ctx context.Context, _ *struct{}) ([]string, error) {
			states, err := s.states(ctx, "")
			return orEmpty(slices.Sorted(maps.Keys(states))), err
		})
	route(s, operation{"taskTotal", pinotTag, "GET " + typePath + "/tasks/count", reader, "The number of tasks"},
		func(ctx context.Context, _ *struct{}) (int, error) {
			states, err := s.states(ctx, "")
			return len(states), err
		})
	route(s, operation{"taskStates", pinotTag, "GET " + typePath + "/taskstates", reader, "Each task's state"},
		func(ctx context.Context, _ *struct{}) (map[string]tasks.State, error) { return s.states(ctx, "") })
	route(s, operation{"tableTaskStates", pinotTag, "GET " + typePath + "/{table}/state", reader, "The state of each task on a table"},
		func(ctx context.Context, in *tableInput) (map[string]tasks.State, error) {
			return s.states(ctx, in.Table)
		})
	route(s, operation{"taskCounts", pinotTag, "GET " + typePath + "/taskcounts", reader, "Each task's subtasks, counted by state"}, s.taskCounts)
	route(s, operation{"taskState", pinotTag, "GET /tasks/task/{task}/state", reader, "A task's state, or 204 if it is unknown"}, s.taskState)
}

func (s *Server) queueState(ctx context.Context, _ *struct{}) (tasks.State, error) {
	stopped, err := s.scheduler.Stopped(ctx)
	if stopped {
		return tasks.Stopped, err
	}
	return tasks.InProgress, err
}

func (s *Server) states(ctx context.Context, tableName string) (map[string]tasks.State, error) {
	statuses, err := s.scheduler.Tasks(ctx, tableName)
	states := map[string]tasks.State{}
	for _, status := range statuses {
		states[status.Name] = status.State
	}
	return states, err
}

func (s *Server) taskCounts(ctx context.Context, in *countsInput) (map[string]tasks.Counts, error) {
	wanted := map[tasks.State]bool{}
	for _, name := range in.States {
		state := tasks.State(strings.ToUpper(strings.TrimSpace(name)))
		if !slices.Contains(pinotStates, state) {
			return nil, refusal(http.StatusBadRequest, ruleRequest, "state must be among %v", pinotStates)
		}
		wanted[state] = true
	}
	statuses, err := s.scheduler.Tasks(ctx, in.Table)
	counts := map[string]tasks.Counts{}
	for _, status := range statuses {
		if len(wanted) == 0 || wanted[status.State] {
			counts[status.Name] = status.Counts
		}
	}
	return counts, err
}

func (s *Server) taskState(ctx context.Context, in *taskInput) (knownState, error) {
	status, err := s.scheduler.Status(ctx, in.Task)
	if errors.Is(err, tasks.ErrNoSuchTask) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return knownState(status.State), nil
}

// orEmpty keeps a list from being sent as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
