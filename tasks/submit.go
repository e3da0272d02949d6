package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// Execute validates a request and submits it.
func (s *Scheduler) Execute(ctx context.Context, request Request) (*Status, error) {
	// A request sent again is told so, even if it would no longer pass, as when its key files have been handled.
	if request.Name != "" {
		if _, err := s.store.named(ctx, fullName(request.Name)); !errors.Is(err, ErrNoSuchTask) {
			return nil, cmp.Or(err, fmt.Errorf("%s: %w", fullName(request.Name), ErrNameInUse))
		}
	}
	v, err := s.Validate(ctx, request)
	if err != nil {
		return nil, err
	}
	return s.Submit(ctx, v)
}

// Submit stores a validated request as a task, and returns without waiting for it.
func (s *Scheduler) Submit(ctx context.Context, v *Validated) (*Status, error) {
	if err := v.CanPurge(); err != nil {
		return nil, err
	}
	if v.keys.exhausted && v.config.Schedule == nil {
		return nil, ErrNothingToDo
	}
	r, err := s.newRecord(ctx, v)
	if err != nil {
		return nil, err
	}
	secret := map[string]any{}
	if v.config.Schedule != nil {
		r.Standing = &standing{Cron: v.request.Configs[taskconfig.Schedule], Next: v.config.Schedule.Next(r.Created)}
		r.KeyFiles, secret[standingField] = nil, encode(v.request)
	} else {
		for _, t := range v.targets {
			secret[predicateField(t.description.Name)] = t.stored
			s.predicates.put(r.ID, t.description.Name, compiled{t.request.Predicate, t.request.Digest})
		}
	}
	if err := s.store.create(ctx, r, secret); err != nil {
		return nil, err
	}
	s.log.Info("task accepted", zap.String("task", r.Name), zap.Strings("tables", r.tables()), zap.String("requestedBy", r.RequestedBy))
	return statusOf(r, false), nil
}

func (s *Scheduler) newRecord(ctx context.Context, v *Validated) (*record, error) {
	digest, err := s.digest(ctx, v.fingerprint)
	if err != nil {
		return nil, err
	}
	id, now := uuid.NewString(), time.Now()
	r := &record{
		Version: stateVersion, ID: id, Name: fullName(cmp.Or(v.request.Name, nameFrom(v.request.Table, id))),
		RequestedBy: v.request.RequestedBy, Created: now, Digest: digest, KeyFiles: v.keys.marks,
		Settings: v.config.Settings, Configs: v.request.Configs.Shown(), Warnings: mapped(v.warnings, table.Warning.String),
	}
	if hold := max(s.config.Hold, v.config.Hold); hold > 0 {
		r.NotBefore = now.Add(hold)
	}
	for _, t := range v.targets {
		l := &leg{Table: t.description.Name, Kind: t.description.Kind, Shape: string(v.config.Way)}
		if t.request.Predicate != nil {
			l.Shape = t.request.Predicate.Shape()
		}
		r.Legs = append(r.Legs, l)
	}
	return r, nil
}

// nameFrom makes a valid name of a stem, which may be a lake table's path, and a suffix.
func nameFrom(stem, suffix string) string {
	stem = path.Base(stem)
	stem = strings.ToValidUTF8(stem[:min(len(stem), maxNameLength-len(suffix)-1)], "")
	return strings.Join(append(strings.FieldsFunc(stem, unfitForName), suffix), "_")
}

func (r *record) tables() []string { return mapped(r.Legs, func(l *leg) string { return l.Table }) }
