package drop_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/drop"
	"github.com/segpurge/segpurge/lake/iceberg"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// watched calls a hook before each delete.
type watched struct {
	segstore.Store
	before func(key string) error
}

func (w *watched) DeleteIfUnchanged(ctx context.Context, key, version string) error {
	if w.before != nil {
		if err := w.before(key); err != nil {
			return err
		}
	}
	return w.Store.DeleteIfUnchanged(ctx, key, version)
}

// registered gives a Delta table the pointer and flags of a catalog's table.
type registered struct {
	lake.Droppable
	edit    func(*lake.Inventory)
	removed bool
}

func (r *registered) Inventory(ctx context.Context, name string, withFiles bool) (lake.Inventory, error) {
	inventory, err := r.Droppable.Inventory(ctx, name, withFiles)
	if r.edit != nil {
		inventory.HasPointer = true
		r.edit(&inventory)
	}
	return inventory, err
}

func (r *registered) RemovePointer(context.Context, string, bool) error {
	r.removed = true
	return nil
}

type rig struct {
	table.Dropper
	store   *watched
	catalog *registered
	logs    *observer.ObservedLogs
}

func newRig(t *testing.T, dir string) rig {
	folder, err := segstore.Open(t.Context(), dir, segstore.Options{})
	require.NoError(t, err)
	store := &watched{Store: folder}
	catalog := &registered{Droppable: delta.New(store, delta.Options{Name: "t"})}
	core, logs := observer.New(zap.InfoLevel)
	return rig{drop.New(catalog, zap.New(core)), store, catalog, logs}
}

// plan passes through JSON, as it does in the queue.
func (r rig) plan(t *testing.T, purge bool) (stored table.DropPlan) {
	plan, err := r.PlanDrop(t.Context(), "t", purge)
	require.NoError(t, err)
	encoded, err := json.Marshal(plan)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &stored))
	return stored
}

func (r rig) drop(t *testing.T, plan table.DropPlan) {
	require.NoError(t, r.RemovePointer(t.Context(), plan))
	result, err := r.PurgeFiles(t.Context(), plan, "r1")
	require.NoError(t, err)
	require.Equal(t, []any{plan.Files, plan.Bytes}, []any{result.Deleted, result.Bytes})
}

func (r rig) messages() (messages []string) {
	for _, entry := range r.logs.TakeAll() {
		messages = append(messages, entry.Message)
	}
	return messages
}

func people(t *testing.T) *deltatest.Builder {
	b := deltatest.Create(t, deltatest.WithVectors())
	b.Append("", 0, 9)
	b.Append("", 10, 19)
	deltatest.Open(t, b.Dir).Delete("id = 1")
	return b
}

func TestEveryFileOfAFixtureGoes(t *testing.T) {
	// Spark wrote five vectors for files that it then removed whole, so no commit names them.
	for name, unreferenced := range map[string]int{
		"table-with-dv-large": 0, "dv-with-columnmapping": 5, "multi-part-checkpoint": 0, "v2-checkpoint-json": 0, "v2-checkpoint-parquet": 0,
	} {
		dir := fixture.Copy(t, "lakehouse/delta/"+name+"/delta")
		r := newRig(t, dir)
		r.drop(t, r.plan(t, true))
		require.Len(t, deltatest.Files(t, dir), unreferenced, name)
	}
}

func TestSiblingsLinksAndUnreferencedFilesStay(t *testing.T) {
	b := people(t)
	b.Write("notes.parquet", []byte("x"))
	b.Write("../people2/a.parquet", []byte("x"))
	require.NoError(t, os.Symlink("../people2", filepath.Join(b.Dir, "link")))
	for _, path := range []string{"file://" + b.Dir + "2/a.parquet", "../people2/b.parquet", "link/a.parquet"} {
		b.Commit(deltatest.Object{"add": deltatest.Object{"path": path}})
	}
	r, before := newRig(t, b.Dir), deltatest.Files(t, b.Dir)
	plan := r.plan(t, true)
	require.Equal(t, before, deltatest.Files(t, b.Dir))
	r.drop(t, plan)
	require.Equal(t, []string{"people/link", "people/notes.parquet", "people2/a.parquet"}, deltatest.Files(t, filepath.Dir(b.Dir)))
	require.Equal(t, 1, r.logs.FilterMessage("purge: skipped files outside the table's location").FilterField(zap.Int("files", 2)).Len())
	closing := r.logs.FilterMessage("purge: finished").All()[0].ContextMap()
	require.Subset(t, closing, map[string]any{
		"table": "t", "metadataLocation": filepath.Join(b.Dir, deltatest.CommitKey(6)), "deleted": int64(10), "failed": int64(0), "requestId": "r1",
	})
}

func TestAFolderNeedsPurge(t *testing.T) {
	_, err := newRig(t, people(t).Dir).PlanDrop(t.Context(), "t", false)
	require.ErrorContains(t, err, "only with purge")
}

func TestACatalogThatDeletesFilesCannotKeepThem(t *testing.T) {
	r := newRig(t, people(t).Dir)
	r.catalog.edit = func(i *lake.Inventory) { i.CatalogDeletes = true }
	_, err := r.PlanDrop(t.Context(), "t", false)
	require.ErrorContains(t, err, "drop-deletes-files")
	require.Positive(t, r.plan(t, true).Files)
}

func TestWhatACatalogTableKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*lake.Inventory)
		purge bool
		left  int
	}{
		"no purge": {func(*lake.Inventory) {}, false, 7},
		"view":     {func(i *lake.Inventory) { i.View = true }, true, 7},
		"foreign":  {func(i *lake.Inventory) { i.Foreign = true }, true, 7},
		"gc off":   {func(i *lake.Inventory) { i.KeepData = true }, true, 3},
	} {
		b := people(t)
		r := newRig(t, b.Dir)
		r.catalog.edit = c.edit
		r.drop(t, r.plan(t, c.purge))
		require.True(t, r.catalog.removed, name)
		require.Len(t, deltatest.Files(t, b.Dir), c.left, name)
	}
}

func TestAFailureAtAnyFileCanBeResumedOrPlannedAgain(t *testing.T) {
	for place := range 14 {
		b := people(t)
		r := newRig(t, b.Dir)
		plan := r.plan(t, true)
		var keys []string
		for _, step := range plan.Steps {
			for _, file := range step.Files {
				keys = append(keys, file.Key)
			}
		}
		r.store.before = func(key string) error {
			if key == keys[place/2] {
				return errors.New("denied")
			}
			return nil
		}
		result, err := r.PurgeFiles(t.Context(), plan, "r1")
		require.ErrorContains(t, err, "denied")
		require.Equal(t, 1, result.Failed)
		require.Equal(t, []string{"purge: delete failed", "purge: stopped before finishing"}, r.messages())
		require.Contains(t, deltatest.Files(t, b.Dir), deltatest.CommitKey(3))
		if r = newRig(t, b.Dir); place%2 == 1 {
			plan = r.plan(t, true)
		}
		r.drop(t, plan)
		require.Empty(t, deltatest.Files(t, b.Dir))
	}
}

func TestClosingLineSaysWhyItStopped(t *testing.T) {
	for cause, message := range map[error]string{table.ErrShutdown: "purge: abandoned at shutdown", context.DeadlineExceeded: "purge: stopped before finishing"} {
		r := newRig(t, people(t).Dir)
		ctx, cancel := context.WithCancelCause(t.Context())
		r.store.before = func(string) error { cancel(cause); return nil }
		result, err := r.PurgeFiles(ctx, r.plan(t, true), "r1")
		require.ErrorIs(t, err, cause)
		require.Positive(t, result.Left)
		require.Equal(t, []string{message}, r.messages())
	}
}

func TestAnOldPlanSparesANewerTable(t *testing.T) {
	b := people(t)
	r := newRig(t, b.Dir)
	plan := r.plan(t, true)
	b.Append("", 20, 29)
	require.ErrorIs(t, r.RemovePointer(t.Context(), plan), table.ErrStale)

	newer := people(t)
	require.NoError(t, os.RemoveAll(b.Dir))
	require.NoError(t, os.Rename(newer.Dir, b.Dir))
	files := slices.Clone(deltatest.Files(t, b.Dir))
	_, err := r.PurgeFiles(t.Context(), plan, "r1")
	require.ErrorContains(t, err, "another table's")
	require.Equal(t, files, deltatest.Files(t, b.Dir))
}

func TestAnIcebergFolderLosesOnlyWhatItsMetadataNames(t *testing.T) {
	made := icebergtest.New(t, icebergtest.Spec{Version: "3"})
	made.Append(`[{"id": 1}, {"id": 2}]`)
	made.Hide(1)
	require.NoError(t, os.WriteFile(filepath.Join(made.Dir, "notes.txt"), nil, 0o600))
	catalog, err := iceberg.Open(t.Context(), made.Dir, iceberg.Options{})
	require.NoError(t, err)
	defer catalog.Close()
	names, err := catalog.Resolve(t.Context(), "")
	require.NoError(t, err)
	r := rig{Dropper: drop.New(catalog, zap.NewNop())}
	plan, err := r.PlanDrop(t.Context(), names[0], true)
	require.NoError(t, err)
	var kinds []string
	for _, step := range plan.Steps {
		kinds = append(kinds, step.Kind)
	}
	require.Equal(t, []string{"data", "deletes", "manifests", "manifest lists", "older metadata", "current metadata"}, kinds)
	r.drop(t, plan)
	require.Equal(t, []string{"notes.txt"}, deltatest.Files(t, made.Dir))
}
