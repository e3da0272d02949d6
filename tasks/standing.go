package tasks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// standing makes a task a standing purge: it purges nothing itself, and starts a new task at each of its times.
type standing struct {
	Cron string    `json:"cron"`
	Next time.Time `json:"next"`
	// LastTask is the task that it last started, and LastError why its last time started none.
	LastTask  string `json:"lastTask,omitempty"`
	LastError string `json:"lastError,omitempty"`
}

// fire starts a standing purge's run if its time has come. Times that no scheduler was up for make one run.
func (s *Scheduler) fire(ctx context.Context, id string) error {
	records, err := loadRecords(ctx, s.store.client, []string{id})
	if err != nil || len(records) == 0 || time.Now().Before(records[0].Standing.Next) {
		return err
	}
	r := records[0]
	schedule, err := taskconfig.ParseCron(r.Standing.Cron)
	if err != nil {
		return err
	}
	_, runErr := s.runStanding(ctx, r, r.Standing.Next)
	if runErr != nil {
		s.log.Error("standing purge did not start", zap.String("task", r.Name), zap.Error(runErr))
	}
	return s.store.updateTask(ctx, id, func(r *record, _ change) error {
		r.Standing.Next, r.Standing.LastError = schedule.Next(time.Now()), ""
		if runErr != nil {
			r.Standing.LastError = runErr.Error()
		}
		return nil
	})
}

// runStanding starts the run for a time, and returns its name, or none if there is nothing to do or the last still runs.
// The name comes from the time, so two schedulers start one task.
func (s *Scheduler) runStanding(ctx context.Context, r *record, at time.Time) (string, error) {
	last, err := s.store.named(ctx, r.Standing.LastTask)
	if !errors.Is(err, ErrNoSuchTask) && (err != nil || last.Ended == "") {
		return "", err
	}
	stored, err := optional(s.store.client.HGet(ctx, secretKey(r.ID), standingField))
	if err != nil || stored == "" {
		return "", err
	}
	request, err := decode[Request](stored)
	if err != nil {
		return "", err
	}
	delete(request.Configs, taskconfig.Schedule)
	request.Name = nameFrom(strings.TrimPrefix(r.Name, NamePrefix), at.UTC().Format("20060102T150405Z"))
	switch _, err := s.Execute(ctx, *request); {
	case errors.Is(err, ErrNothingToDo):
		return "", nil
	case err != nil && !errors.Is(err, ErrNameInUse):
		return "", err
	}
	name := fullName(request.Name)
	return name, s.store.updateTask(ctx, r.ID, func(r *record, _ change) error {
		r.Standing.LastTask = name
		return nil
	})
}

// Trigger starts now the purges that are set up for a table: its standing purges, and the one in its Pinot config.
// With no name it does so for every table. It returns the tasks that it started, also beside an error.
func (s *Scheduler) Trigger(ctx context.Context, tableName, requestedBy string) (started []string, err error) {
	var tables []string
	if tableName == "" {
		tables, err = s.catalog.Tables(ctx)
	} else {
		tables, err = s.catalog.Resolve(ctx, tableName)
	}
	if err != nil {
		return nil, err
	}
	active, err := s.store.members(ctx, activeKey)
	if err != nil {
		return nil, err
	}
	var failures []error
	collect := func(name string, err error) {
		if failures = append(failures, err); name != "" {
			started = append(started, name)
		}
	}
	for _, r := range active {
		if r.Standing != nil && slices.ContainsFunc(tables, func(name string) bool { return r.leg(name) != nil }) {
			collect(s.runStanding(ctx, r, time.Now()))
		}
	}
	for _, name := range tables {
		collect(s.runConfigured(ctx, name, requestedBy))
	}
	return started, errors.Join(failures...)
}

func (s *Scheduler) runConfigured(ctx context.Context, tableName, requestedBy string) (string, error) {
	description, err := s.Describe(ctx, tableName)
	if err != nil || len(description.TaskConfigs) == 0 {
		return "", err
	}
	configs := taskconfig.Configs{}
	for key, value := range description.TaskConfigs {
		if key != taskconfig.Schedule {
			configs[key] = value
		}
	}
	status, err := s.Execute(ctx, Request{Table: tableName, Configs: configs, RequestedBy: requestedBy})
	switch {
	case errors.Is(err, ErrNothingToDo):
		return "", nil
	case err != nil:
		return "", err
	}
	return status.Name, nil
}
