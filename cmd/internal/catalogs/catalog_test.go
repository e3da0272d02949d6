package catalogs_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/cmd/internal/catalogs"
	"github.com/segpurge/segpurge/table"
)

// place is a catalog of names, which opens each as a table that knows where it is.
type place struct {
	id    string
	names []string
	err   error
}

type located struct {
	table.Table
	at string
}

func (p place) Tables(context.Context) ([]string, error) { return p.names, p.err }

func (p place) Resolve(_ context.Context, name string) ([]string, error) {
	if p.err == nil && !slices.Contains(p.names, name) {
		return nil, table.ErrNotFound
	}
	return []string{name}, p.err
}

func (p place) Open(_ context.Context, name string) (table.Table, error) {
	return located{at: p.id + "/" + name}, nil
}

func member(kind table.Kind, label, id string, names ...string) *catalogs.Member {
	return &catalogs.Member{Catalog: place{id: id, names: names}, Kind: kind, Label: label}
}

func TestANameMeansOneTableWhateverTheOrder(t *testing.T) {
	members := []*catalogs.Member{
		member(table.Pinot, "pinot", "cluster", "spans", "orders"),
		member(table.Delta, "delta", "a", "spans"),
		member(table.Delta, "delta", "b", "events"),
		member(table.Delta, "old", "c", "events"),
	}
	scheduler := catalogs.New(members...)
	reversed := slices.Clone(members)
	slices.Reverse(reversed)
	minion := catalogs.New(reversed...)

	all, err := scheduler.Tables(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"spans", "orders", "delta:spans", "delta:events", "old:events"}, all)
	for typed, want := range map[string]string{
		"orders": "cluster/orders", "pinot:spans": "cluster/spans", "delta:spans": "a/spans", "delta:events": "b/events", "old:events": "c/events",
	} {
		names, err := scheduler.Resolve(t.Context(), typed)
		require.NoError(t, err)
		opened, err := minion.Open(t.Context(), names[0])
		require.NoError(t, err)
		require.Equal(t, want, opened.(located).at)
	}

	_, err = scheduler.Resolve(t.Context(), "spans")
	require.ErrorContains(t, err, "write pinot:spans or delta:spans")
	_, err = scheduler.Resolve(t.Context(), "old:spans")
	require.ErrorIs(t, err, table.ErrNotFound)
}

func TestWhatCouldMeanTwoTablesIsRefused(t *testing.T) {
	twins := catalogs.New(member(table.Delta, "delta", "a", "events"), member(table.Delta, "delta", "b", "events"))
	_, err := twins.Open(t.Context(), "delta:events")
	require.ErrorContains(t, err, "label them apart")
	_, err = twins.Open(t.Context(), "events")
	require.ErrorIs(t, err, table.ErrNotFound, "a canonical name without a label is Pinot's")

	down := errors.New("the catalog is down")
	unsure := catalogs.New(member(table.Pinot, "pinot", "cluster", "spans"), &catalogs.Member{Catalog: place{err: down}, Kind: table.Iceberg, Label: "iceberg"})
	_, err = unsure.Resolve(t.Context(), "spans")
	require.ErrorIs(t, err, down)
	_, err = unsure.Resolve(t.Context(), "pinot:spans")
	require.NoError(t, err)
}
