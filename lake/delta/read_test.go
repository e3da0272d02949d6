package delta_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type object = deltatest.Object

func requireRule(t *testing.T, err error, rule, text string) {
	t.Helper()
	var refusal *table.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, rule, refusal.Rule, err)
	require.ErrorContains(t, err, text)
}

func TestFixturesCountAsPublished(t *testing.T) {
	for name, want := range map[string]struct {
		column string
		// rows are by version, and -1 is the newest.
		rows       map[int]int64
		gone       string
		checkpoint int64
	}{
		"table-with-dv-small":            {"value", map[int]int64{0: 10, 1: 8}, "0, 9", 0},
		"table-with-dv-large":            {"value", map[int]int64{0: 2000, 1: 1995, 2: 1997, 3: 1991, 4: 1993}, "0, 180, 250, 300, 350, 1353, 1800", 0},
		"log-replay-dv-key-cases":        {"id", map[int]int64{0: 50, -1: 47}, "0, 7, 14", 0},
		"dv-partitioned-with-checkpoint": {"col1", map[int]int64{0: 50, -1: 35}, "0, 2, 14, 28", 10},
		"dv-with-columnmapping":          {"col1", map[int]int64{0: 50, -1: 35}, "0, 2, 14, 28", 10},
		"multi-part-checkpoint":          {"id", map[int]int64{-1: 31}, "30", 1},
		"v2-checkpoint-json":             {"id", map[int]int64{-1: 10}, "10", 2},
		"v2-checkpoint-parquet":          {"id", map[int]int64{-1: 10}, "10", 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Copy(t, "lakehouse/delta/"+name+"/delta")
			driver := deltatest.Open(t, dir)
			for version, rows := range want.rows {
				pin := strings.TrimPrefix(strconv.Itoa(version), "-1")
				require.Equal(t, rows, driver.Count(want.column+" >= 0", pin), "version %d", version)
				inspection, err := driver.Catalog.Inspect(t.Context(), pin)
				require.NoError(t, err)
				require.Equal(t, rows, inspection.Rows)
			}
			require.Zero(t, driver.Count(want.column+" IN ("+want.gone+")", ""))
			if want.checkpoint == 0 {
				return
			}
			for version := range want.checkpoint + 1 {
				require.NoError(t, os.Remove(filepath.Join(dir, deltatest.CommitKey(version))))
			}
			driver = deltatest.Open(t, dir)
			require.Equal(t, want.rows[-1], driver.Count(want.column+" >= 0", ""))
			_, err := driver.Catalog.Inspect(t.Context(), "0")
			requireRule(t, err, "unknown-snapshot", "version 0")
		})
	}
}

func TestBrokenCheckpointsArePassedOver(t *testing.T) {
	dir := fixture.Copy(t, "lakehouse/delta/multi-part-checkpoint/delta")
	part := filepath.Join(dir, "_delta_log/00000000000000000001.checkpoint.0000000002.0000000002.parquet")
	require.NoError(t, os.Truncate(part, 100))
	require.EqualValues(t, 31, deltatest.Open(t, dir).Count("id >= 0", ""))
	require.NoError(t, os.Remove(part))
	require.EqualValues(t, 31, deltatest.Open(t, dir).Count("id >= 0", ""))
	require.NoError(t, os.Remove(filepath.Join(dir, deltatest.CommitKey(0))))
	_, err := deltatest.Open(t, dir).Describe(t.Context())
	requireRule(t, err, "delta-damaged", "commits are missing")
}

func TestInlineAndAbsoluteVectors(t *testing.T) {
	dir := fixture.Copy(t, "lakehouse/delta/table-with-dv-small/delta")
	const name, relative = "deletion_vector_61d16c75-6994-46b7-a15b-8b538852e50e.bin", `"storageType":"u","pathOrInlineDv":"vBn[lx{q8@P<9BNH/isA","offset":1`
	vector, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	elsewhere := filepath.Join(t.TempDir(), "a b.bin")
	require.NoError(t, os.Rename(filepath.Join(dir, name), elsewhere))
	commit, err := os.ReadFile(filepath.Join(dir, deltatest.CommitKey(1)))
	require.NoError(t, err)
	rewrite := func(descriptor string) deltatest.Driver {
		require.NoError(t, os.WriteFile(filepath.Join(dir, deltatest.CommitKey(1)), []byte(strings.Replace(string(commit), relative, descriptor, 1)), 0o666))
		return deltatest.Open(t, dir)
	}
	for _, descriptor := range []string{
		`"storageType":"i","pathOrInlineDv":"` + delta.EncodeZ85(vector[5:41]) + `"`,
		`"storageType":"p","pathOrInlineDv":"file://` + strings.ReplaceAll(elsewhere, " ", "%20") + `","offset":1`,
	} {
		require.EqualValues(t, 8, rewrite(descriptor).Count("value >= 0", ""))
	}
	driver := rewrite(relative)
	_, err = driver.List(t.Context(), []table.Request{driver.Request("value = 1")})
	requireRule(t, err, "missing-file", name)
}

func TestThreeTestsOnASnapshot(t *testing.T) {
	b := deltatest.Create(t, deltatest.WithVectors())
	b.Append("", 0, 9)
	driver := deltatest.Open(t, b.Dir)
	expect := func(driver deltatest.Driver, readable, writable, free string) {
		description, err := driver.Describe(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{"Vectors readable: " + readable, "Vectors writable: " + writable, "Free of vectors: " + free}, description.Notes)
	}
	expect(driver, "true", "true", "true")
	driver.Delete("id = 1")
	expect(driver, "true", "true", "false")
	b.Commit(b.Metadata(nil))
	expect(driver, "true", "false", "false")
	orc := b.Metadata(map[string]string{"delta.enableDeletionVectors": "true"})
	orc["metaData"].(object)["format"] = object{"provider": "orc"}
	b.Commit(orc)
	expect(driver, "false", "true", "true")
	expect(deltatest.Open(t, deltatest.Create(t, deltatest.Spec{}.With("delta.enableDeletionVectors", "true")).Dir), "false", "false", "true")
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	unreadable := deltatest.Create(t, deltatest.Spec{Features: []string{"catalogManaged"}, Readers: []string{"catalogManaged"}})
	_, err := deltatest.Open(t, unreadable.Dir).Describe(t.Context())
	requireRule(t, err, "delta-feature", "catalogManaged")
	for text, spec := range map[string]deltatest.Spec{
		"icebergCompatV2":  {Features: []string{"icebergCompatV2"}},
		"delta.appendOnly": deltatest.Spec{}.With("delta.appendOnly", "TRUE"),
	} {
		b := deltatest.Create(t, spec)
		b.Append("", 0, 9)
		driver := deltatest.Open(t, b.Dir)
		request := driver.Request("id = 1")
		_, err := driver.Purge(t.Context(), deltatest.JobOf(request, driver.Listing(request).Units[0]))
		require.ErrorContains(t, err, text)
		_, err = driver.Finish(t.Context(), driver.Erasure("id = 77", 0), nil)
		require.ErrorContains(t, err, text)
	}
}

func TestPruningNeverLosesARow(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{Partitioned: true})
	cut, bare, pruned := b.File("a", 0, 9), b.File("", 10, 19), b.File("b", 20, 29)
	cut["stats"] = `{"numRecords":10,"minValues":{"email":"user"},"maxValues":{"email":"user\ufffd"}}`
	delete(bare, "stats")
	b.Commit(object{"add": cut}, object{"add": bare}, object{"add": pruned})
	require.NoError(t, os.Remove(filepath.Join(b.Dir, pruned["path"].(string))))
	driver := deltatest.Open(t, b.Dir)
	for where, rows := range map[string]int64{
		"email = 'user-0008@x'": 1, "id < 20": 20, "city IS NULL": 10, "city != 'b' AND email IS NULL": 1, "city = 'a' OR id = 15": 11,
	} {
		require.Equal(t, rows, driver.Count(where, ""), where)
	}
	_, err := driver.List(t.Context(), []table.Request{driver.Request("id = 25")})
	requireRule(t, err, "missing-file", "part-2.parquet")
	require.NotContains(t, err.Error(), "city=b")
}

func TestOnlyATableResolves(t *testing.T) {
	catalog, err := delta.Open(t.Context(), filepath.Join(t.TempDir(), "absent"), delta.Options{})
	require.NoError(t, err)
	_, err = catalog.Resolve(t.Context(), "")
	require.ErrorIs(t, err, table.ErrNotFound)
	_, err = deltatest.Open(t, deltatest.Create(t, deltatest.Spec{}).Dir).Catalog.Resolve(t.Context(), "other")
	require.ErrorIs(t, err, table.ErrNotFound)
}

func FuzzCommit(f *testing.F) {
	b := deltatest.Create(f, deltatest.WithVectors())
	b.Append("", 0, 9)
	deltatest.Open(f, b.Dir).Delete("id = 1")
	for version := range int64(3) {
		f.Add(b.Text(deltatest.CommitKey(version)))
	}
	request := deltatest.Open(f, b.Dir).Request("id > 0 AND email != 'x'")
	f.Fuzz(func(t *testing.T, commit string) {
		// A path could lead out of the test's folder.
		if strings.ContainsAny(commit, "/%") || strings.Contains(commit, `\u`) {
			return
		}
		require.NoError(t, os.WriteFile(filepath.Join(b.Dir, deltatest.CommitKey(2)), []byte(commit), 0o666))
		if listings, err := deltatest.Open(t, b.Dir).List(t.Context(), []table.Request{request}); err == nil {
			require.Equal(t, "2", listings[0].Snapshot)
		}
	})
}
