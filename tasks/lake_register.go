package tasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// maxRegistrations bounds the registered tables, all of which every process reads once a second.
const maxRegistrations = 1000

// ErrNotRegistered means that no lake table is registered under the name.
var ErrNotRegistered = errors.New("the table is not registered")

// LakeStatus is a registered table as users see it. It holds no secret.
type LakeStatus struct {
	Table string `json:"table"`
	// Version rises with every change to the configs.
	Version int               `json:"version"`
	Configs map[string]string `json:"configs"`
	// Active are the snapshots that a read may be pinned to, oldest first.
	Active []string `json:"activeSnapshots"`
	// Pending waits for the minions.
	Pending string `json:"pendingSnapshot,omitempty"`
	// Head is the table's current snapshot, as the last sync saw it.
	Head   string    `json:"headSnapshot,omitempty"`
	Synced time.Time `json:"lastCompletedSync,omitzero"`
	// Failure is that of the last sync.
	*Failure
}

func (r *lakeRecord) status() *LakeStatus {
	return &LakeStatus{r.Table, r.Revision, shownConfigs(r.Configs), append([]string{}, r.Active...), r.Pending, r.Head, r.Synced, r.Failure}
}

// Register stores a lake table's configs in place of any earlier ones, having checked that they reach the table.
func (s *Scheduler) Register(ctx context.Context, name string, configs taskconfig.Configs) (*LakeStatus, error) {
	if s.registry == nil {
		return nil, errNoLakes
	}
	r, err := s.admitLake(ctx, name, configs)
	if err != nil {
		return nil, err
	}
	var saved lakeRecord
	err = s.store.update(ctx, nil, []string{lakesKey}, func(c change) error {
		all, err := loadLakes(ctx, c.read)
		if err != nil {
			return err
		}
		saved = *r
		kept, err := saved.succeed(all)
		saved.restart(ctx, c.write, kept)
		saveLake(ctx, c.write, &saved)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.log.Info("table registered", zap.String("table", saved.Table), zap.Int("version", saved.Revision))
	return saved.status(), nil
}

// admitLake makes the record of a first registration.
func (s *Scheduler) admitLake(ctx context.Context, name string, configs taskconfig.Configs) (*lakeRecord, error) {
	if configs["location"] == "" {
		names, err := s.resolveAll(ctx, []string{name})
		if err != nil {
			return nil, err
		}
		name = names[0]
	} else if err := s.registry.checkUnclaimed(ctx, name); err != nil {
		return nil, err
	}
	old, err := loadLake(ctx, s.store.client, name)
	if err != nil {
		return nil, err
	}
	if configs, err = withKeptSecrets(configs, old); err != nil {
		return nil, err
	}
	settings, err := parseLakeSettings(name, configs)
	if err != nil {
		return nil, err
	}
	if old != nil && old.settings.Location != "" && settings.Location == "" {
		return nil, table.Refuse(RuleLakeSetting, "the configs replace the earlier ones, so they need the kind and the location again")
	}
	if settings.Registration, err = s.registry.lakes.Admit(ctx, settings.Registration); err != nil {
		return nil, err
	}
	if settings.Location != "" {
		configs["location"] = settings.Location
	}
	lake, err := s.registry.lakes.Open(ctx, settings.Registration)
	if err != nil {
		return nil, err
	}
	defer lake.Close()
	_, err = lake.Table().Describe(ctx)
	return &lakeRecord{Version: stateVersion, Table: name, ID: uuid.NewString(), Revision: 1, Configs: configs, settings: settings}, err
}

// succeed takes over from the table's earlier record, if there is one, and gives the snapshots that stay active.
func (r *lakeRecord) succeed(all []*lakeRecord) (kept []string, err error) {
	now := r.settings
	for _, other := range all {
		was := other.settings
		samePlace := was.Location == now.Location && was.CatalogTable == now.CatalogTable
		switch {
		case other.Table != r.Table && samePlace && now.Location != "":
			// Under two names, a drop could run beside a purge.
			return nil, table.Refuse(RuleLakeSetting, "that table is already registered, as %s", other.Table)
		case other.Table != r.Table:
		case !samePlace || now.Location != "" && was.Kind != now.Kind:
			return nil, table.Refuse(RuleLakeSetting, "%s is registered at another location: unregister it first", r.Table)
		default:
			r.ID, r.Revision, r.Active, r.Pending, r.Head, r.Synced = other.ID, other.Revision+1, other.Active, other.Pending, other.Head, other.Synced
			if now.pinned() && was.Vectors == now.Vectors {
				kept = other.held()
			}
		}
	}
	if r.Revision == 1 && len(all) >= maxRegistrations {
		return nil, table.Refuse("too-many-tables", "at most %d tables can be registered", maxRegistrations)
	}
	return kept, nil
}

// registration finds a record by a name as a user typed it, even if its table is gone.
func (s *Scheduler) registration(ctx context.Context, name string) (*lakeRecord, error) {
	r, err := loadLake(ctx, s.store.client, name)
	if r != nil || err != nil {
		return r, err
	}
	names, err := s.resolveAll(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if r, err = loadLake(ctx, s.store.client, names[0]); r == nil && err == nil {
		err = fmt.Errorf("%s: %w", name, ErrNotRegistered)
	}
	return r, err
}

// Registration reports one registered table.
func (s *Scheduler) Registration(ctx context.Context, name string) (*LakeStatus, error) {
	r, err := s.registration(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.status(), nil
}

// Registrations reports every registered table, by name.
func (s *Scheduler) Registrations(ctx context.Context) ([]*LakeStatus, error) {
	all, err := loadLakes(ctx, s.store.client)
	return mapped(all, (*lakeRecord).status), err
}

// Unregister forgets a table's configs and snapshots, and has the minions remove its cache. The table is untouched.
func (s *Scheduler) Unregister(ctx context.Context, name string) error {
	r, err := s.registration(ctx, name)
	if err != nil {
		return err
	}
	return s.store.update(ctx, nil, busyKeys(), func(c change) error {
		deleteLake(ctx, c.write, r.Table)
		return idle(ctx, c.read, r.Table)
	})
}

// Sync calls for a table's next sync now, and does not wait for it.
func (s *Scheduler) Sync(ctx context.Context, name string) (*LakeStatus, error) {
	r, err := s.registration(ctx, name)
	if err != nil {
		return nil, err
	}
	if !r.settings.pinned() {
		return nil, table.Refuse(RuleLakeSetting, "%s has neither enableDeletionVectors nor enableSnapshotConsistency, so it is read at its head", r.Table)
	}
	r, err = s.store.updateLake(ctx, r.Table, func(r *lakeRecord, pipe redis.Pipeliner) error {
		r.restart(ctx, pipe, r.held())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.status(), nil
}
