package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// TaskDebugInfo is a task in the shape of Pinot's debug routes, with the reason for a wait or a failure.
type TaskDebugInfo struct {
	State        tasks.State        `json:"taskState"`
	Counts       tasks.Counts       `json:"subtaskCount"`
	Created      string             `json:"startTime"`
	Started      string             `json:"executionStartTime,omitempty"`
	Finished     string             `json:"finishTime,omitempty"`
	TriggeredBy  string             `json:"triggeredBy"`
	SubtaskInfos []SubtaskDebugInfo `json:"subtaskInfos,omitempty"`
	Waiting      string             `json:"waiting,omitempty"`
	*tasks.Failure
}

// SubtaskDebugInfo is a subtask in the shape of Pinot's debug routes.
type SubtaskDebugInfo struct {
	Name     string             `json:"taskId"`
	State    tasks.SubtaskState `json:"state"`
	Started  string             `json:"startTime,omitempty"`
	Finished string             `json:"finishTime,omitempty"`
	Minion   string             `json:"participant,omitempty"`
	Info     string             `json:"info,omitempty"`
	Config   SubtaskConfig      `json:"taskConfig"`
}

// SubtaskConfig is Pinot's PinotTaskConfig. Values that may be personal data or a secret are withheld.
type SubtaskConfig struct {
	TaskType string             `json:"taskType"`
	Name     string             `json:"taskId"`
	Table    string             `json:"tableName"`
	Configs  taskconfig.Configs `json:"configs"`
}

// ProgressEntry is one step of a subtask, as a Pinot minion reports it.
type ProgressEntry struct {
	Millis int64  `json:"ts"`
	Status string `json:"status"`
}

type subtasksInput struct {
	Task  string   `path:"task"`
	Names []string `query:"subtaskNames" doc:"Only these subtasks"`
}

type taskDebugInput struct {
	Task      string `path:"task"`
	Table     string `query:"tableName" doc:"Only the subtasks on this table"`
	Verbosity int    `query:"verbosity" doc:"Above 0, completed subtasks are listed too"`
}

type debugInput struct {
	Verbosity int `query:"verbosity" doc:"Above 0, completed tasks and subtasks are listed too"`
}

type tableDebugInput struct {
	Table     string `path:"table"`
	Verbosity int    `query:"verbosity" doc:"Above 0, completed tasks and subtasks are listed too"`
}

func (s *Server) pinotDebugRoutes() {
	route(s, operation{"subtaskStates", pinotTag, "GET /tasks/subtask/{task}/state", reader, "Each subtask's state, or null until a minion takes it"},
		func(ctx context.Context, in *taskInput) (map[string]*tasks.SubtaskState, error) {
			return bySubtask(ctx, s, &subtasksInput{Task: in.Task}, assignedState)
		})
	route(s, operation{"subtaskConfigs", pinotTag, "GET /tasks/subtask/{task}/config", reader, "Each subtask's config, with literals and secrets withheld"},
		func(ctx context.Context, in *subtasksInput) (map[string]SubtaskConfig, error) {
			return bySubtask(ctx, s, in, configOf)
		})
	route(s, operation{"subtaskProgress", pinotTag, "GET /tasks/subtask/{task}/progress", reader, "Each subtask's steps"},
		func(ctx context.Context, in *subtasksInput) (map[string]any, error) {
			return bySubtask(ctx, s, in, progressOf)
		})
	route(s, operation{"taskConfigs", pinotTag, "GET /tasks/task/{task}/config", reader, "The subtasks' configs, as a list"}, s.configList)
	route(s, operation{"taskDebug", pinotTag, "GET /tasks/task/{task}/debug", reader, "A task and its subtasks in detail"},
		func(ctx context.Context, in *taskDebugInput) (TaskDebugInfo, error) { return s.debugTask(ctx, *in) })
	route(s, operation{"debug", pinotTag, "GET " + typePath + "/debug", reader, "Each task in detail"},
		func(ctx context.Context, in *debugInput) (map[string]TaskDebugInfo, error) {
			return s.debugTasks(ctx, &tableDebugInput{Verbosity: in.Verbosity})
		})
	route(s, operation{"tableDebug", pinotTag, "GET " + typePath + "/{table}/debug", reader, "Each task on a table in detail"}, s.debugTasks)
}

func (s *Server) taskWithSubtasks(ctx context.Context, name string) (*tasks.Status, []tasks.Subtask, error) {
	status, err := s.scheduler.Status(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	subtasks, err := s.scheduler.Subtasks(ctx, name)
	return status, subtasks, err
}

func bySubtask[T any](ctx context.Context, s *Server, in *subtasksInput, show func(*tasks.Status, tasks.Subtask) T) (map[string]T, error) {
	status, subtasks, err := s.taskWithSubtasks(ctx, in.Task)
	shown := map[string]T{}
	for _, subtask := range subtasks {
		if len(in.Names) == 0 || slices.Contains(in.Names, subtask.Name) {
			shown[subtask.Name] = show(status, subtask)
		}
	}
	return shown, err
}

func (s *Server) configList(ctx context.Context, in *taskInput) ([]SubtaskConfig, error) {
	status, subtasks, err := s.taskWithSubtasks(ctx, in.Task)
	configs := make([]SubtaskConfig, len(subtasks))
	for i, subtask := range subtasks {
		configs[i] = configOf(status, subtask)
	}
	return configs, err
}

func assignedState(_ *tasks.Status, subtask tasks.Subtask) *tasks.SubtaskState {
	if subtask.State == tasks.SubtaskWaiting {
		return nil
	}
	return &subtask.State
}

func configOf(status *tasks.Status, subtask tasks.Subtask) SubtaskConfig {
	configs := taskconfig.Configs{"tableName": subtask.Table, "segmentName": subtask.Segment, "action": string(subtask.Action)}
	maps.Copy(configs, status.Configs)
	return SubtaskConfig{tasks.TaskType, subtask.Name, subtask.Table, configs}
}

// progressOf gives a list of steps, or as Pinot does a sentence if there is none.
func progressOf(_ *tasks.Status, subtask tasks.Subtask) any {
	if subtask.Started.IsZero() {
		return "No worker has run this subtask"
	}
	steps := []ProgressEntry{{subtask.Started.UnixMilli(), fmt.Sprintf("Task started: %s %s on %s", subtask.Action, subtask.Segment, subtask.Minion)}}
	switch {
	case subtask.State == tasks.SubtaskCompleted:
		steps = append(steps, ProgressEntry{subtask.Finished.UnixMilli(), fmt.Sprintf("Task succeeded: %d rows purged", subtask.Rows)})
	case !subtask.Finished.IsZero():
		steps = append(steps, ProgressEntry{subtask.Finished.UnixMilli(), fmt.Sprintf("Task ended as %s: %s", subtask.State, subtask.Info)})
	}
	return steps
}

func (s *Server) debugTasks(ctx context.Context, in *tableDebugInput) (map[string]TaskDebugInfo, error) {
	statuses, err := s.scheduler.Tasks(ctx, in.Table)
	if err != nil {
		return nil, err
	}
	infos := map[string]TaskDebugInfo{}
	for _, status := range statuses {
		if in.Verbosity <= 0 && status.State == tasks.Completed {
			continue
		}
		info, err := s.debugTask(ctx, taskDebugInput{status.Name, in.Table, in.Verbosity})
		if errors.Is(err, tasks.ErrNoSuchTask) {
			continue // It was deleted meanwhile.
		}
		if err != nil {
			return nil, err
		}
		infos[status.Name] = info
	}
	return infos, nil
}

func (s *Server) debugTask(ctx context.Context, in taskDebugInput) (TaskDebugInfo, error) {
	status, subtasks, err := s.taskWithSubtasks(ctx, in.Task)
	var tables []string
	if err == nil && in.Table != "" {
		tables, err = s.scheduler.Resolve(ctx, in.Table)
	}
	if err != nil {
		return TaskDebugInfo{}, err
	}
	info := TaskDebugInfo{
		State: status.State, Counts: status.Counts, TriggeredBy: status.RequestedBy, Waiting: status.Waiting, Failure: status.Failure,
		Created: pinotTime(status.Created), Started: pinotTime(status.Started), Finished: pinotTime(status.Finished),
	}
	for _, subtask := range subtasks {
		if (in.Verbosity > 0 || subtask.State != tasks.SubtaskCompleted) && (in.Table == "" || slices.Contains(tables, subtask.Table)) {
			info.SubtaskInfos = append(info.SubtaskInfos, SubtaskDebugInfo{
				subtask.Name, subtask.State, pinotTime(subtask.Started), pinotTime(subtask.Finished), subtask.Minion, subtask.Info, configOf(status, subtask),
			})
		}
	}
	return info, nil
}

func pinotTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05 MST")
}
