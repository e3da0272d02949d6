package iceberg_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

// plain makes a table's Parquet files searchable as they are.
func plain(spec Spec) Spec {
	if spec.Properties == nil {
		spec.Properties = ice.Properties{}
	}
	spec.Properties["write.parquet.compression-codec"] = "uncompressed"
	return spec
}

// holding lists the files and folders that have the text in their path, their bytes or their Avro records.
func holding(t *testing.T, dir, text string) []string {
	t.Helper()
	var found []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		require.NoError(t, err)
		content := []byte(path)
		if !entry.IsDir() {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			if content = append(content, data...); strings.HasSuffix(path, ".avro") {
				content = append(content, avroText(t, data)...)
			}
		}
		if bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return nil
	}))
	return found
}

func avroText(t *testing.T, data []byte) (text []byte) {
	records, err := ocf.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	defer records.Close()
	for {
		var record any
		if err := records.Decode(&record); err != nil {
			require.ErrorIs(t, err, io.EOF)
			return text
		}
		text = fmt.Appendf(text, "%s", record)
	}
}

func expireAllButHead(t *testing.T, x *Table) {
	x.Change(func(tx *icetable.Transaction) error {
		return tx.ExpireSnapshots(icetable.WithOlderThan(time.Nanosecond), icetable.WithRetainLast(1), icetable.WithPostCommit(false))
	})
	require.Equal(t, 1, snapshotCount(x))
}

func TestErasureLeavesTheValueNowhere(t *testing.T) {
	byName := []ice.PartitionField{By(2, "name", ice.IdentityTransform{})}
	for name, c := range map[string]struct {
		spec    Spec
		prepare func(*Table, *Driver)
		hidden  int64
	}{
		"visible":              {prepare: func(*Table, *Driver) {}, hidden: 2},
		"hidden by position":   {prepare: func(x *Table, _ *Driver) { x.Hide(2, 6) }},
		"hidden by equality":   {prepare: func(x *Table, _ *Driver) { x.DeleteByKey("name", `[{"name":"zed-secret"}]`) }},
		"only in old files":    {prepare: func(_ *Table, d *Driver) { d.Run(secret, table.Options{Erase: true}) }},
		"partition value":      {spec: Spec{Partition: byName}, prepare: func(*Table, *Driver) {}, hidden: 2},
		"partition in summary": {spec: Spec{Partition: byName, Properties: ice.Properties{"write.summary.partition-limit": "9"}}, prepare: func(*Table, *Driver) {}, hidden: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachVersion(t, func(t *testing.T, version string) {
				c.spec.Version = version
				x, d := people(t, plain(c.spec))
				c.prepare(x, d)
				require.NotEmpty(t, holding(t, x.Dir, "zed-secret"))
				verification := d.Run(secret, Erase)
				require.Empty(t, holding(t, x.Dir, "zed-secret"))
				require.Empty(t, verification.Remaining)
				require.NotContains(t, fmt.Sprint(verification), "zed")
				require.Equal(t, c.hidden, Counts(verification)["hidden"])
				require.Equal(t, survivors, x.IDs())
			})
		})
	}
}

func TestAnErasedEqualityDeleteStillHidesItsOtherRows(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		x, d := people(t, plain(Spec{Version: version}))
		x.Append(`[{"id":8,"name":"eve"},{"id":9,"name":"flo"},{"id":10,"name":"gus"}]`)
		x.Hide(10)
		x.DeleteByKey("name", `[{"name":"zed-secret"},{"name":"eve"}]`)
		d.Run(secret, Erase)
		require.Empty(t, holding(t, x.Dir, "zed-secret"))
		require.Equal(t, []int64{1, 3, 4, 5, 7, 9}, x.IDs())
	})
}

func TestASharedPuffinFileLosesAnErasedPartitionsPath(t *testing.T) {
	x, d := people(t, Spec{Version: "3", Partition: byCity})
	d.Run("id IN (1, 5)", hide)
	d.Run("city = 'oslo'", Erase)
	require.Empty(t, holding(t, x.Dir, "oslo"))
	require.Equal(t, []int64{4, 6, 7}, x.IDs())
}

func TestTheBoundsOfAFileThatIsLongGoneAreCleared(t *testing.T) {
	const long = "zed-secret-with-a-long-address"
	x := New(t, plain(Spec{Version: "2"}))
	x.Append(`[{"id":1,"name":"ann"},{"id":2,"name":"` + long + `"}]`)
	old := filesEnding(t, x.Dir, ".parquet")
	x.Change(func(tx *icetable.Transaction) error {
		return tx.Delete(t.Context(), ice.EqualTo(ice.Reference("id"), int64(2)), nil)
	})
	expireAllButHead(t, x)
	require.NoError(t, os.Remove(old[0]))
	d := Drive(t, x.Dir, "", iceberg.Options{OrphanAge: time.Nanosecond})
	require.Zero(t, Counts(d.Run("name = 'mid-range'", Erase))["deleted"])
	require.NotEmpty(t, holding(t, x.Dir, "zed-secret"))
	require.Empty(t, d.Run("name = '"+long+"'", Erase).Remaining)
	require.Empty(t, holding(t, x.Dir, "zed-secret"))
}

func TestAnErasureThatFindsNothingKeepsTheHistory(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	before := Files(t, x.Dir)
	require.Empty(t, d.Run("name = 'carl'", Erase).Remaining)
	require.Equal(t, before, Files(t, x.Dir))
}

func TestWhatKeepsACopyIsNamedAndStaysReadable(t *testing.T) {
	set := func(key, value string) func(*Table) {
		return func(x *Table) { x.Update(icetable.NewSetPropertiesUpdate(ice.Properties{key: value})) }
	}
	for name, c := range map[string]struct {
		prepare func(*Table)
		options table.Options
		kind    string
	}{
		"audit":            {func(x *Table) { x.Ref(icetable.TagRef, "audit") }, Erase, "tag"},
		"staging":          {func(x *Table) { x.Ref(icetable.BranchRef, "staging") }, Erase, "branch"},
		"120h0m0s":         {func(*Table) {}, table.Options{Erase: true}, "history retention"},
		"2h0m0s":           {set("history.expire.max-snapshot-age-ms", "7200000"), table.Options{Erase: true}, "history retention"},
		"1h0m0s":           {set("history.expire.max-snapshot-age-ms", "1"), table.Options{Erase: true, HistoryRetention: new(time.Hour)}, "history retention"},
		"last 3 snapshots": {set("history.expire.min-snapshots-to-keep", "3"), Erase, "history retention"},
		"gc.enabled":       {set("gc.enabled", "false"), Erase, "table property"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x, d := people(t, Spec{Version: "3"})
			c.prepare(x)
			before := x.Load().CurrentSnapshot().SnapshotID
			verification := d.Run(secret, c.options)
			require.Equal(t, []string{c.kind}, Incomplete(verification))
			require.Contains(t, verification.Remaining[0].Location, name)
			require.Equal(t, survivors, x.IDs())
			require.Len(t, x.IDs(icetable.WithSnapshotID(before)), 7)
		})
	}
}

func TestDroppingATagLetsTheErasureEnd(t *testing.T) {
	x, d := people(t, plain(Spec{Version: "2"}))
	x.Ref(icetable.TagRef, "audit")
	d.Run(secret, Erase)
	x.Update(icetable.NewRemoveSnapshotRefUpdate("audit"))
	require.Empty(t, d.Run(secret, Erase).Remaining)
	require.Empty(t, holding(t, x.Dir, "zed-secret"))
}

func TestOrphansGoOnlyWhenOldEnoughAndSurelyOurs(t *testing.T) {
	x, d := people(t, plain(Spec{Version: "2"}))
	data := holding(t, filepath.Join(x.Dir, "data"), "zed-secret")
	place := func(name string, content []byte, age time.Duration) string {
		path := filepath.Join(x.Dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, content, 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
		return path
	}
	rows, err := os.ReadFile(data[0])
	require.NoError(t, err)
	const old = iceberg.DefaultOrphanAge + time.Hour
	expired := place("data/old.parquet", rows, old)
	young := place("data/young.parquet", rows, time.Hour)
	partial := place("data/partial.parquet", rows[:20], old)
	nested := place("inner/data/theirs.parquet", rows, old)
	place("inner/metadata/v1.metadata.json", []byte(`{}`), old)

	require.Equal(t, []string{"orphan file"}, Incomplete(d.Run(secret, Erase)))
	require.NoFileExists(t, expired)
	require.Subset(t, Files(t, x.Dir), []string{young, partial, nested})

	place("data/young.parquet", rows, old)
	place("metadata/00000-other.metadata.json", []byte(`{"table-uuid": "another"}`), old)
	require.Contains(t, d.Run(secret, Erase).Remaining[0].Goes, "another table")
	require.FileExists(t, young)
}

func TestAnErasureRemovesWhatItsCrashedMinionsStaged(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	request := d.Request(secret, Erase)
	d.Stage(request)
	require.NoError(t, d.Settle(t.Context(), d.Stage(request)))
	_, err := d.Finish(t.Context(), request, nil)
	require.NoError(t, err)
	require.Len(t, filesEnding(t, x.Dir, ".parquet"), 2)
	require.Equal(t, survivors, x.IDs())
}

func TestALinkedDataFolderIsNotDeletedFrom(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	elsewhere := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.Rename(filepath.Join(x.Dir, "data"), elsewhere))
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(x.Dir, "data")))
	before := Files(t, elsewhere)
	require.Len(t, Incomplete(d.Run(secret, Erase)), 2)
	require.Subset(t, Files(t, elsewhere), before)
	require.Equal(t, survivors, x.IDs())
}

func TestRowsThatArriveBeforeFinishKeepItIncomplete(t *testing.T) {
	x, d := people(t, Spec{Version: "3"})
	request := d.Request(secret, Erase)
	require.NoError(t, d.Settle(t.Context(), d.Stage(request)))
	x.Append(`[{"id":8,"name":"zed-secret"}]`)
	verification, err := d.Finish(t.Context(), request, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"branch"}, Incomplete(verification))
}
