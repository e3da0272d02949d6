package tasks

import (
	"context"
	"errors"
	"sync"

	"github.com/segpurge/segpurge/table"
)

var errNoLakes = table.Refuse("not-a-lake-table", "this scheduler has no lake tables")

// registry is a catalog with the registered tables laid over it. It asks Redis at every call, so a new revision
// applies to the next subtask.
type registry struct {
	table.Catalog
	lakes table.Lakes
	store *store
	// finished, if set, is told of each purge of a table whose reads are pinned, and may add to its verification.
	finished func(ctx context.Context, name string, erased bool, verification *table.Verification)

	mu     sync.Mutex
	opened map[string]openedLake
}

type openedLake struct {
	table.Lake
	id       string
	revision int
}

// withRegistry gives the catalog to use, and no registry if there are no lakes.
func withRegistry(catalog table.Catalog, lakes table.Lakes, s *store) (table.Catalog, *registry) {
	if lakes == nil {
		return catalog, nil
	}
	g := &registry{Catalog: catalog, lakes: lakes, store: s, opened: map[string]openedLake{}}
	return g, g
}

func (g *registry) Tables(ctx context.Context) ([]string, error) {
	names, err := g.Catalog.Tables(ctx)
	if err != nil {
		return nil, err
	}
	registered, err := loadLakes(ctx, g.store.client)
	for _, r := range registered {
		if r.settings.Location != "" {
			names = append(names, r.Table)
		}
	}
	return names, err
}

func (g *registry) Resolve(ctx context.Context, name string) ([]string, error) {
	r, err := loadLake(ctx, g.store.client, name)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return g.Catalog.Resolve(ctx, name)
	case r.settings.Location == "":
		// The catalog's own credentials may not reach the table.
		return []string{name}, nil
	}
	return []string{name}, g.checkUnclaimed(ctx, name)
}

// checkUnclaimed refuses a registered name that the catalog has too, as a purge could then mean either table.
func (g *registry) checkUnclaimed(ctx context.Context, name string) error {
	_, err := g.Catalog.Resolve(ctx, name)
	if err == nil {
		return table.Refuse("ambiguous-table", "one of the scheduler's own places has a table %q: register the other under a new name", name)
	}
	if errors.Is(err, table.ErrNotFound) {
		return nil
	}
	return err
}

func (g *registry) Open(ctx context.Context, name string) (table.Table, error) {
	r, err := loadLake(ctx, g.store.client, name)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return g.Catalog.Open(ctx, name)
	}
	lake, err := g.lake(ctx, r)
	if err != nil {
		return nil, err
	}
	if g.finished == nil || !r.settings.pinned() {
		return lake.Table(), nil
	}
	return pinnedTable{lake.Table(), name, g}, nil
}

// lake opens a table once for each revision.
func (g *registry) lake(ctx context.Context, r *lakeRecord) (table.Lake, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if old, ok := g.opened[r.Table]; ok {
		if old.id == r.ID && old.revision >= r.Revision {
			return old.Lake, nil
		}
		g.close(r.Table)
	}
	lake, err := g.lakes.Open(ctx, r.settings.Registration)
	if err == nil {
		g.opened[r.Table] = openedLake{lake, r.ID, r.Revision}
	}
	return lake, err
}

// closeAllBut lets go of the tables that are no longer registered.
func (g *registry) closeAllBut(registered []*lakeRecord) {
	if g == nil {
		return
	}
	ids := map[string]bool{}
	for _, r := range registered {
		ids[r.ID] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, lake := range g.opened {
		if !ids[lake.id] {
			g.close(name)
		}
	}
}

func (g *registry) close(name string) {
	_ = g.opened[name].Close() // It has nothing to flush.
	delete(g.opened, name)
}

// pinnedTable tells the scheduler when a purge has moved the head, and perhaps expired what is active.
type pinnedTable struct {
	table.Table
	name     string
	registry *registry
}

func (t pinnedTable) Finish(ctx context.Context, request table.Request, outcomes []table.Outcome) (table.Verification, error) {
	verification, err := t.Table.Finish(ctx, request, outcomes)
	if err == nil {
		t.registry.finished(ctx, t.name, request.Options.Erase, &verification)
	}
	return verification, err
}
