package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
)

// DropPrefix starts the name of every drop.
const DropPrefix = "Task_TableDropTask_"

var (
	// ErrTableBusy means that a purge or a drop of the table is under way. Nothing was started.
	ErrTableBusy = errors.New("the table is busy")
	// ErrTableChanged means that the table is no longer the one that a drop was planned for.
	ErrTableChanged = errors.New("the table has changed since the drop was planned")
)

// DropRequest asks for a lake table to be dropped.
type DropRequest struct {
	Table string
	// Purge deletes the table's files too.
	Purge bool
	// Name makes the request safe to send twice. The default is a new one.
	Name string
	// Identity, if set, is that of a dry run. Another table that has since taken the name is not dropped.
	Identity string
	// RequestID goes into the log lines.
	RequestID string
}

// DropStatus is a drop as users see it. It holds no personal data.
type DropStatus struct {
	Name string `json:"taskName"`
	// State is IN_PROGRESS, COMPLETED, STOPPED (it can be resumed) or FAILED (it cannot).
	State State  `json:"taskState"`
	Table string `json:"table"`
	// Dropped says that the pointer is gone.
	Dropped bool `json:"dropped"`
	// Plan has no steps.
	Plan table.DropPlan `json:"plan"`
	// The counts are those at the end of the last run, and take in the runs before it.
	FilesDeleted int   `json:"filesDeleted"`
	FilesFailed  int   `json:"filesFailed"`
	FilesLeft    int   `json:"filesLeft"`
	BytesDeleted int64 `json:"bytesDeleted"`
	*Failure
	// RequestID is that of the request that started or last resumed it.
	RequestID string    `json:"requestId"`
	Created   time.Time `json:"created"`
	Finished  time.Time `json:"finished,omitzero"`
}

// Err is why a drop that has ended is not complete.
func (d *DropStatus) Err() error {
	switch {
	case d.Failure == nil:
		return nil
	case d.Rule == RuleTableChanged && !d.Dropped:
		return fmt.Errorf("%s: %w", d.Table, ErrTableChanged)
	}
	return fmt.Errorf("%s is %s: %s", d.Name, strings.ToLower(string(d.State)), d.Message)
}

func dropName(name string) string { return DropPrefix + strings.TrimPrefix(name, DropPrefix) }

// PlanDrop is a drop's dry run. It changes nothing.
func (s *Scheduler) PlanDrop(ctx context.Context, request DropRequest) (*table.DropPlan, error) {
	name, plan, err := s.planDrop(ctx, request)
	if err != nil {
		return nil, err
	}
	return new(shownPlan(name, plan)), nil
}

func shownPlan(name string, plan table.DropPlan) table.DropPlan {
	plan.Table, plan.Steps = name, nil
	return plan
}

func (s *Scheduler) planDrop(ctx context.Context, request DropRequest) (name string, plan table.DropPlan, err error) {
	names, err := s.resolveAll(ctx, []string{request.Table})
	if err != nil {
		return "", plan, err
	}
	err = s.withDropper(ctx, names[0], func(dropper table.Dropper, own string) (err error) {
		plan, err = dropper.PlanDrop(ctx, own, request.Purge)
		return err
	})
	if err == nil && request.Identity != "" && request.Identity != plan.Identity {
		err = fmt.Errorf("%s: %w", names[0], ErrTableChanged)
	}
	return names[0], plan, err
}

func (s *Scheduler) withDropper(ctx context.Context, name string, use func(table.Dropper, string) error) error {
	if s.registry == nil {
		return errNoLakes
	}
	registered, err := loadLake(ctx, s.store.client, name)
	if err != nil {
		return err
	}
	registration := table.Registration{Table: name}
	if registered != nil {
		registration = registered.settings.Registration
	}
	lake, err := s.registry.lakes.Open(ctx, registration)
	if err != nil {
		return err
	}
	defer lake.Close()
	return use(lake.Dropper())
}

// Drop plans a drop and stores it. From then on it is a running scheduler's work, whatever becomes of the caller.
func (s *Scheduler) Drop(ctx context.Context, request DropRequest) (*DropStatus, error) {
	if err := checkName(request.Name); err != nil {
		return nil, err
	}
	name := dropName(cmp.Or(request.Name, nameFrom(request.Table, uuid.NewString())))
	// A request sent again is told so, though its table is gone.
	if err := dropNameIsFree(ctx, s.store.client, name); err != nil {
		return nil, err
	}
	tableName, plan, err := s.planDrop(ctx, request)
	if err != nil {
		return nil, err
	}
	d := &dropRecord{Version: stateVersion, DropStatus: DropStatus{
		Name: name, State: InProgress, Table: tableName, Plan: shownPlan(tableName, plan), FilesLeft: plan.Files,
		RequestID: cmp.Or(request.RequestID, uuid.NewString()), Created: time.Now(),
	}}
	err = s.store.update(ctx, nil, append(busyKeys(), dropKey(name), lakesKey), func(c change) error {
		if err := cmp.Or(dropNameIsFree(ctx, c.read, name), mayDrop(ctx, c.read, tableName)); err != nil {
			return err
		}
		registered, err := loadLake(ctx, c.read, tableName)
		if registered != nil {
			d.Registration = registered.ID
		}
		c.write.Set(ctx, dropPlanKey(name), encode(plan), 0)
		saveDrop(ctx, c.write, d)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.log.Info("drop accepted", zap.String("task", name), zap.String("table", tableName), zap.Bool("purge", plan.Purge), zap.String("requestId", d.RequestID))
	return &d.DropStatus, nil
}

// ResumeDrop takes up a stopped drop, from its stored plan.
func (s *Scheduler) ResumeDrop(ctx context.Context, name, requestID string) (*DropStatus, error) {
	var resumed *DropStatus
	err := s.store.updateDrop(ctx, dropName(name), busyKeys(), func(d *dropRecord, c change) error {
		if d.State != Stopped {
			return fmt.Errorf("only a stopped drop can be resumed, and %s is %s: %w", d.Name, d.State, ErrWrongState)
		}
		d.State, d.Failure, d.Finished, d.RequestID = InProgress, nil, time.Time{}, cmp.Or(requestID, uuid.NewString())
		resumed = &d.DropStatus
		return mayDrop(ctx, c.read, d.Table)
	})
	if err != nil {
		return nil, err
	}
	return resumed, nil
}

// DropStatus reports one drop.
func (s *Scheduler) DropStatus(ctx context.Context, name string) (*DropStatus, error) {
	d, err := loadDrop(ctx, s.store.client, dropName(name))
	if err != nil {
		return nil, err
	}
	return &d.DropStatus, nil
}

// Drops reports every drop, oldest first.
func (s *Scheduler) Drops(ctx context.Context) ([]*DropStatus, error) {
	names, err := s.store.client.SMembers(ctx, dropsKey).Result()
	if err != nil {
		return nil, err
	}
	var all []*DropStatus
	for _, name := range names {
		switch status, err := s.DropStatus(ctx, name); {
		case errors.Is(err, ErrNoSuchTask):
			s.store.client.SRem(ctx, dropsKey, name) // If this fails, the next call tries again.
		case err != nil:
			return nil, err
		default:
			all = append(all, status)
		}
	}
	slices.SortFunc(all, func(a, b *DropStatus) int { return a.Created.Compare(b.Created) })
	return all, nil
}

// WaitDropped returns a drop's status once the pointer is gone, or the drop has ended without that.
func (s *Scheduler) WaitDropped(ctx context.Context, name string) (*DropStatus, error) {
	return s.waitDrop(ctx, dropName(name), func(d *DropStatus) bool { return d.Dropped })
}

// WaitDrop returns a drop's status once it has ended.
func (s *Scheduler) WaitDrop(ctx context.Context, name string) (*DropStatus, error) {
	return s.waitDrop(ctx, dropName(name), func(*DropStatus) bool { return false })
}

func (s *Scheduler) waitDrop(ctx context.Context, name string, enough func(*DropStatus) bool) (*DropStatus, error) {
	wake, stop := s.signals.listen(dropTopic(name))
	defer stop()
	for {
		status, err := s.DropStatus(ctx, name)
		if err != nil || status.State != InProgress || enough(status) {
			return status, err
		}
		if err := pause(ctx, wake, s.policy.tick()); err != nil {
			return nil, err
		}
	}
}
