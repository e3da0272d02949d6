package iceberg_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake"
	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

func open(t *testing.T, location string, options iceberg.Options) *iceberg.Catalog {
	catalog, err := iceberg.Open(t.Context(), location, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	return catalog
}

func kinds(inventory lake.Inventory) map[lake.FileKind][]string {
	byKind := map[lake.FileKind][]string{}
	for _, file := range inventory.Files {
		byKind[file.Kind] = append(byKind[file.Kind], file.Location)
	}
	return byKind
}

func TestEveryKindOfCatalogNamesItsTables(t *testing.T) {
	x, _ := people(t, Spec{Version: "2"})
	rest := NewREST(t, x.Warehouse)
	for location, name := range map[string]string{x.Dir: "people", "file://" + x.Dir + "/": "people", x.Warehouse: Name, rest.URL: Name, rest.URL + "/v1/": Name} {
		catalog := open(t, location, iceberg.Options{})
		names, err := catalog.Tables(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{name}, names)
		names, err = catalog.Resolve(t.Context(), name)
		require.NoError(t, err)
		require.Equal(t, []string{name}, names)
		for _, missing := range []string{"db.nobody", "nobody", "db..people", "../db/people"} {
			_, err = catalog.Resolve(t.Context(), missing)
			require.ErrorIs(t, err, table.ErrNotFound, missing)
		}
	}
	_, err := open(t, filepath.Join(x.Dir, "absent"), iceberg.Options{}).Resolve(t.Context(), "")
	require.ErrorIs(t, err, table.ErrNotFound)
}

func TestATableWithoutSnapshotsHasNothingToErase(t *testing.T) {
	d := Drive(t, New(t, Spec{Version: "3"}).Dir, "", iceberg.Options{})
	require.Empty(t, d.Run(secret, Erase).Remaining)
}

func TestTheVersionHintIsOnlyAHint(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	hint := filepath.Join(x.Dir, "metadata", "version-hint.text")
	for _, text := range []string{"1", "3\r\n", "99", "", "junk"} {
		require.NoError(t, os.WriteFile(hint, []byte(text), 0o600))
		require.EqualValues(t, 7, d.Count("id > 0"))
	}
	require.NoError(t, os.Remove(hint))
	d.Run(secret, hide)
	text, err := os.ReadFile(hint)
	require.NoError(t, err)
	require.Equal(t, "4", string(text))
}

func TestACommitFollowsTheTablesMetadataSettings(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	x.Update(icetable.NewSetPropertiesUpdate(ice.Properties{
		"write.metadata.compression-codec": "gzip", "write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "3",
	}), icetable.NewSetSnapshotRefUpdate("main", x.Load().CurrentSnapshot().SnapshotID, icetable.BranchRef, 0, 5000, 7))
	d.Run("id = 1", hide)
	d.Run("id = 2", hide)
	require.FileExists(t, filepath.Join(x.Dir, "metadata", "v6.gz.metadata.json"))
	require.Len(t, filesEnding(t, x.Dir, ".metadata.json"), 4)
	require.Equal(t, 7, *x.Load().Metadata().Ref().MinSnapshotsToKeep)
	require.Len(t, x.IDs(), 5)
}

func TestAFolderThatACatalogOwnsIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "metadata")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "00001-abc.metadata.json"), nil, 0o600))
	_, err := open(t, filepath.Dir(dir), iceberg.Options{}).Resolve(t.Context(), "")
	requireRule(t, err, "iceberg-catalog-owned")
}

func TestACatalogsTokenIsSentAndNeverShown(t *testing.T) {
	x, _ := people(t, Spec{Version: "2"})
	rest := NewREST(t, x.Warehouse)
	rest.Set(func(s *State) { s.Token = "right" })
	require.EqualValues(t, 2, Drive(t, rest.URL, Name, iceberg.Options{Token: "right"}).Count(secret))
	_, err := open(t, rest.URL, iceberg.Options{Token: "hunter2"}).Resolve(t.Context(), Name)
	requireRule(t, err, "iceberg-catalog-access")
	require.NotContains(t, err.Error(), "hunter2")
	_, err = iceberg.Open(t.Context(), "http://user:hunter2@127.0.0.1", iceberg.Options{})
	require.ErrorContains(t, err, "no user, password")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestACredentialIsExchangedForAToken(t *testing.T) {
	x, _ := people(t, Spec{Version: "2"})
	rest := NewREST(t, x.Warehouse)
	rest.Set(func(s *State) { s.Token = "granted" })
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("client_id") != "id" || r.FormValue("client_secret") != "secret" || r.FormValue("scope") != "catalog" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write([]byte(`{"access_token": "granted", "token_type": "bearer"}`))
	}))
	defer issuer.Close()
	require.EqualValues(t, 2, Drive(t, rest.URL, Name, iceberg.Options{Credential: "id:secret", AuthURL: issuer.URL}).Count(secret))
	_, err := open(t, rest.URL, iceberg.Options{Credential: "id:wrong", AuthURL: issuer.URL}).Resolve(t.Context(), Name)
	requireRule(t, err, "iceberg-catalog-access")
}

func TestAnInventoryNamesEveryFileByKind(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	d.Run("id = 1", hide)
	statistics := filepath.Join(x.Dir, "metadata", "table.stats")
	require.NoError(t, os.WriteFile(statistics, nil, 0o600))
	x.Update(icetable.NewSetStatisticsUpdate(icetable.StatisticsFile{SnapshotID: x.Load().CurrentSnapshot().SnapshotID, StatisticsPath: statistics, BlobMetadata: []icetable.BlobMetadata{}}))
	named := Files(t, x.Dir)
	require.NoError(t, os.WriteFile(filepath.Join(x.Dir, "data", "stray.parquet"), nil, 0o600))

	inventory, err := d.Catalog.Inventory(t.Context(), "people", true)
	require.NoError(t, err)
	byKind := kinds(inventory)
	var all []string
	for kind, count := range map[lake.FileKind]int{
		lake.DataFile: 2, lake.DeleteFile: 1, lake.Manifest: 3, lake.ManifestList: 3, lake.Statistics: 1, lake.OldMetadata: 5, lake.CurrentMetadata: 1,
	} {
		require.Len(t, byKind[kind], count, kind)
		all = append(all, byKind[kind]...)
	}
	require.ElementsMatch(t, named, all)
	require.False(t, inventory.HasPointer)

	for _, path := range slices.Concat(byKind[lake.Manifest], byKind[lake.ManifestList][:1]) {
		require.NoError(t, os.Remove(path))
	}
	inventory, err = open(t, x.Dir, iceberg.Options{}).Inventory(t.Context(), "people", true)
	require.NoError(t, err)
	require.Equal(t, byKind[lake.CurrentMetadata], kinds(inventory)[lake.CurrentMetadata])
}

func TestRemovingAPointerDeletesNoFile(t *testing.T) {
	x, _ := people(t, Spec{Version: "2", Properties: ice.Properties{"gc.enabled": "false"}})
	rest := NewREST(t, x.Warehouse)
	rest.Set(func(s *State) { s.Views["db.recent"] = x.Warehouse + "/db/recent" })
	catalog := open(t, rest.URL, iceberg.Options{})
	before := Files(t, x.Warehouse)
	for name, view := range map[string]bool{Name: false, "db.recent": true} {
		inventory, err := catalog.Inventory(t.Context(), name, true)
		require.NoError(t, err)
		require.Equal(t, []bool{true, view, !view, false}, []bool{inventory.HasPointer, inventory.View, inventory.KeepData, inventory.Foreign})
		require.Equal(t, view, len(inventory.Files) == 0)
		for range 2 {
			require.NoError(t, catalog.RemovePointer(t.Context(), name, view))
		}
		_, err = catalog.Resolve(t.Context(), name)
		require.ErrorIs(t, err, table.ErrNotFound)
	}
	require.Equal(t, before, Files(t, x.Warehouse))
}

func TestATableOutsideTheWarehouseIsForeign(t *testing.T) {
	x, _ := people(t, Spec{Version: "2"})
	rest := NewREST(t, x.Warehouse)
	rest.Set(func(s *State) { s.Warehouse = x.Warehouse + "/d" })
	inventory, err := open(t, rest.URL, iceberg.Options{}).Inventory(t.Context(), Name, false)
	require.NoError(t, err)
	require.True(t, inventory.Foreign)
}
