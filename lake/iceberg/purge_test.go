package iceberg_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

var (
	hide   = table.Options{}
	byCity = []ice.PartitionField{By(3, "city", ice.IdentityTransform{})}
)

const (
	firstRows = `[{"id":1,"name":"ann","city":"oslo"},{"id":2,"name":"zed-secret","city":"oslo"},{"id":3,"city":"oslo"},{"id":4,"name":"bob","city":"rome"}]`
	laterRows = `[{"id":5,"name":"cy","city":"rome"},{"id":6,"name":"zed-secret","city":"rome"},{"id":7,"name":"dee"}]`
	secret    = "name = 'zed-secret'"
)

// people is a table with seven rows in two commits, and a driver for it.
func people(t *testing.T, spec Spec) (*Table, *Driver) {
	x := New(t, spec)
	x.Append(firstRows)
	x.Append(laterRows)
	return x, Drive(t, x.Dir, "", iceberg.Options{})
}

func eachVersion(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{"2", "3"} {
		t.Run("v"+version, func(t *testing.T) { test(t, version) })
	}
}

func requireRule(t *testing.T, err error, rule string) {
	t.Helper()
	refusal, ok := errors.AsType[*table.Refusal](err)
	require.True(t, ok, "not a refusal: %v", err)
	require.Equal(t, rule, refusal.Rule, err)
}

func filesEnding(t *testing.T, dir, suffix string) []string {
	return slices.DeleteFunc(Files(t, dir), func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

func TestOneCommitHidesTheMatches(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		x, d := people(t, Spec{Version: version, Partition: byCity})
		before := x.Load().CurrentSnapshot().SnapshotID
		listing := d.Plan(d.Request(secret, hide))
		require.Equal(t, 4, listing.TotalUnits)
		require.EqualValues(t, 7, listing.TotalRows)
		require.Equal(t, fmt.Sprint(before), listing.Snapshot)

		verification := d.Run(secret, hide)
		require.Equal(t, []int64{1, 3, 4, 5, 7}, x.IDs())
		require.Equal(t, map[string]int64{"hidden": 2, "rewritten": 0, "expired": 0, "deleted": 0}, Counts(verification))
		require.Len(t, verification.Remaining, 2)
		require.Empty(t, Incomplete(verification))
		require.NotContains(t, fmt.Sprint(verification, listing.Units[0].Name), "oslo")

		after := x.Load()
		require.Equal(t, version, fmt.Sprint(after.Metadata().Version()))
		require.Equal(t, before, *after.CurrentSnapshot().ParentSnapshotID)
		require.Equal(t, icetable.OpDelete, after.CurrentSnapshot().Summary.Operation)
		require.Equal(t, "2", after.CurrentSnapshot().Summary.Properties["total-position-deletes"])
		require.Len(t, x.IDs(icetable.WithSnapshotID(before)), 7)
		require.EqualValues(t, 5, d.Plan(d.Request(secret, hide)).TotalRows)
	})
}

func TestTablesThatTakeNoDeleteFilesAreRewritten(t *testing.T) {
	copyOnWrite := ice.Properties{"write.delete.mode": "copy-on-write"}
	for _, spec := range []Spec{{Version: "1"}, {Version: "2", Properties: copyOnWrite}, {Version: "3", Properties: copyOnWrite}} {
		x, d := people(t, spec)
		verification := d.Run(secret, hide)
		require.Equal(t, []int64{1, 3, 4, 5, 7}, x.IDs())
		require.EqualValues(t, 2, Counts(verification)["rewritten"])
		require.Len(t, verification.Remaining, 2)
		require.Empty(t, filesEnding(t, x.Dir, "-deletes.parquet"))
	}
}

func TestAFileWithNoRowLeftIsRemovedWithItsVector(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	x.Hide(5)
	batch := d.Stage(d.Request("id >= 6", hide))
	require.Equal(t, table.Delete, batch.Outcomes[0].Action)
	require.NoError(t, d.Settle(t.Context(), batch))
	require.Equal(t, []int64{1, 2, 3, 4}, x.IDs())
	vectors, err := d.Vectors(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, vectors)

	d.Run("id < 9", Erase)
	require.Empty(t, x.IDs())
	require.Empty(t, filesEnding(t, x.Dir, ".parquet"))
}

func TestEarlierDeletesAreNotCountedAgain(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		x, d := people(t, Spec{Version: version})
		x.Hide(1)
		x.DeleteByKey("name", `[{"name":"bob"},{"name":null}]`)
		x.Append(`[{"id":8,"name":"bob"},{"id":9}]`)
		require.EqualValues(t, 6, d.Count("id > 0"))
		require.EqualValues(t, 2, Counts(d.Run("id <= 4 OR name = 'bob'", hide))["hidden"])
		require.Equal(t, []int64{5, 6, 7, 9}, x.IDs())
	})
}

func TestRequestsInOneJobShareItsRows(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	first, second := d.Request("id <= 2", hide), d.Request("id IN (2, 3)", Erase)
	outcome, err := d.Purge(t.Context(), Job(d.Plan(first).Units[0], first, second))
	require.NoError(t, err)
	require.Equal(t, []int64{2, 1}, outcome.Rows)
	require.Equal(t, table.Rewrite, outcome.Action)
	require.NoError(t, d.Settle(t.Context(), table.Batch{ID: "b", Outcomes: []table.Outcome{outcome}}))
	require.Equal(t, []int64{4, 5, 6, 7}, x.IDs())
}

func TestALimitTruncatesTheListing(t *testing.T) {
	_, d := people(t, Spec{Version: "2"})
	request := d.Request(secret, hide)
	request.Limit = 1
	listing := d.Plan(request)
	require.Len(t, listing.Units, 1)
	require.True(t, listing.Truncated)
}

func TestAPinReadsItsOwnSnapshot(t *testing.T) {
	_, d := people(t, Spec{Version: "3"})
	d.Run(secret, hide)
	snapshots, err := d.Snapshots(t.Context())
	require.NoError(t, err)
	var requests []table.Request
	for _, snapshot := range snapshots {
		request := d.Request(secret, hide)
		request.Snapshot = snapshot.ID
		requests = append(requests, request)
	}
	listings, err := d.List(t.Context(), requests)
	require.NoError(t, err)
	for i, units := range []int{1, 2, 0} {
		require.Len(t, listings[i].Units, units)
		require.Equal(t, snapshots[i].ID, listings[i].Snapshot)
		require.Equal(t, i == 2, snapshots[i].Current)
	}
	requests[0].Snapshot = "42"
	_, err = d.List(t.Context(), requests)
	requireRule(t, err, "iceberg-snapshot")
}

type vectorCache map[iceberg.Vector]*roaring64.Bitmap

func (c vectorCache) Vector(_ context.Context, v iceberg.Vector) (*roaring64.Bitmap, bool, error) {
	return c[v], c[v] != nil, nil
}

func TestReadsAskTheVectorCacheFirst(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	d.Run("id = 2", hide)
	vectors, err := d.Vectors(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, vectors, 1)
	cache := vectorCache{}
	cached := Drive(t, x.Dir, "", iceberg.Options{Vectors: cache})
	require.EqualValues(t, 6, cached.Count("id > 0"))

	require.NoError(t, os.Remove(vectors[0].Puffin))
	_, err = cached.List(t.Context(), []table.Request{d.Request("id > 0", hide)})
	requireRule(t, err, "missing-file")
	cache[vectors[0]] = roaring64.BitmapOf(1)
	require.EqualValues(t, 6, cached.Count("id > 0"))
}

func TestARunReadsEachDataFileOnce(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	d.Plan(d.Request(secret, hide))
	for _, path := range filesEnding(t, x.Dir, ".parquet") {
		require.NoError(t, os.WriteFile(path, []byte("unreadable"), 0o600))
	}
	require.EqualValues(t, 2, Counts(d.Run(secret, hide))["hidden"])
}

func TestACancelledRewriteLeavesNoFile(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	before := Files(t, x.Dir)
	request := d.Request(secret, Erase)
	job := Job(d.Plan(request).Units[0], request)
	job.BeforeWrite = func(context.Context, table.Outcome) error { return context.Canceled }
	_, err := d.Purge(t.Context(), job)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, before, Files(t, x.Dir))
}

func TestRewritesKeepRowLineage(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	lineage := func() map[any]string {
		byID := map[any]string{}
		for _, row := range x.Rows(icetable.WithRowLineage()) {
			require.NotNil(t, row["_row_id"])
			byID[row["id"]] = fmt.Sprint(row["_row_id"], row["_last_updated_sequence_number"])
		}
		return byID
	}
	want := lineage()
	for _, id := range []string{"1", "3", "5"} {
		d.Run("id = "+id, Erase)
		delete(want, json.Number(id))
		require.Equal(t, want, lineage())
	}
}

func TestACopyIsNeverChanged(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(copied, os.DirFS(x.Dir)))
	request := d.Request(secret, Erase)
	batch := d.Stage(request)
	before := Files(t, x.Dir)

	c := Drive(t, copied, "", iceberg.Options{})
	description, err := c.Describe(t.Context())
	require.NoError(t, err)
	requireRule(t, description.ReadOnly, "iceberg-moved")
	_, err = c.Check(t.Context(), request)
	requireRule(t, err, "iceberg-moved")
	_, err = c.Purge(t.Context(), Job(c.Plan(request).Units[0], request))
	requireRule(t, err, "iceberg-moved")
	requireRule(t, c.Settle(t.Context(), batch), "iceberg-moved")
	_, err = c.Finish(t.Context(), request, nil)
	requireRule(t, err, "iceberg-moved")
	require.Equal(t, before, Files(t, x.Dir))

	inventory, err := c.Catalog.Inventory(t.Context(), "copy", true)
	require.NoError(t, err)
	require.Equal(t, copied, inventory.Location)

	require.NoError(t, os.RemoveAll(x.Dir))
	_, err = Drive(t, copied, "", iceberg.Options{}).List(t.Context(), []table.Request{request})
	requireRule(t, err, "iceberg-moved")
}

func TestATableReachedThroughALinkIsNoCopy(t *testing.T) {
	x, _ := people(t, Spec{Version: "2"})
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(x.Dir, link))
	require.Empty(t, Incomplete(Drive(t, link, "", iceberg.Options{}).Run(secret, Erase)))
	require.Equal(t, []int64{1, 3, 4, 5, 7}, x.IDs())
}

func TestDamagedFilesAreRefusedWithoutTheirPartition(t *testing.T) {
	for _, suffix := range []string{".parquet", "-m0.avro", ".avro", ".puffin", ".metadata.json"} {
		x, d := people(t, Spec{Version: "3", Partition: byCity})
		request := d.Request("id > 0", hide)
		d.Run("id = 1", hide)
		paths := filesEnding(t, x.Dir, suffix)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, data[:min(len(data)/2, 20+len(data)/10)], 0o600))
		}
		catalog, err := iceberg.Open(t.Context(), x.Dir, iceberg.Options{})
		require.NoError(t, err)
		if suffix == ".puffin" {
			require.NoError(t, os.Truncate(paths[0], 12))
		}
		_, err = catalog.Table("people").List(t.Context(), []table.Request{request})
		require.ErrorAs(t, err, new(*table.Refusal), suffix)
		require.NotRegexp(t, "oslo|rome", err.Error())
	}
}
