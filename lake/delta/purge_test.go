package delta_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/delta"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// eitherWay runs a test on a table of the ids 0 to 19 in two files, once with vectors and once with rewrites.
func eitherWay(t *testing.T, test func(*testing.T, *deltatest.Builder)) {
	for name, spec := range map[string]deltatest.Spec{"vectors": deltatest.WithVectors(), "rewrite": {}} {
		t.Run(name, func(t *testing.T) {
			b := deltatest.Create(t, spec)
			b.Append("", 0, 9)
			b.Append("", 10, 19)
			test(t, b)
		})
	}
}

// newest finds values in the newest commit.
func newest(b *deltatest.Builder, path string) gjson.Result {
	return gjson.Get(b.Text(deltatest.CommitKey(b.Head())), "..#."+path)
}

func TestPurgeIsOneCommitThatKeepsThePast(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		driver := deltatest.Open(t, b.Dir)
		report := driver.Delete("email != 'user-0004@x' AND id < 12")
		require.EqualValues(t, 10, report.Rows)
		require.EqualValues(t, 3, b.Head())
		require.EqualValues(t, 2, driver.Count("id < 12", ""), "the row with no email stays")
		require.EqualValues(t, 20, driver.Count("id >= 0", "2"))
		require.Equal(t, "[]", newest(b, "protocol").Raw)
		require.NotContains(t, newest(b, "commitInfo").Raw, "user-")
		require.Empty(t, report.Held())
		require.Equal(t, "part-0.parquet", report.Remaining[0].Location)

		require.Equal(t, []table.Action{table.Delete}, driver.Delete("id < 10").Actions)
		require.Equal(t, "[]", newest(b, "add").Raw)
	})
}

func TestStatistics(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		want := `{"numRecords":9,"nullCount":{"id":0,"email":1},"minValues":{"id":1,"email":"user-0001@x"},"maxValues":{"id":9,"email":"user-0008@x"}}`
		if deltatest.Open(t, b.Dir).Delete("id = 0").Actions[0] == table.Mark {
			want = `{"numRecords":10,"tightBounds":false,"nullCount":{"id":0,"email":1},"minValues":{"id":0,"email":"user-0000@x"},"maxValues":{"id":9,"email":"user-0008@x"}}`
		}
		require.JSONEq(t, want, newest(b, "add.stats").Get("0").Str)
	})
}

func TestARowCountsForTheFirstRequestOnly(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		driver := deltatest.Open(t, b.Dir)
		driver.Delete("id = 0")
		first := driver.Request("id < 3")
		job := deltatest.JobOf(first, driver.Listing(first).Units[0])
		job.Work = append(job.Work, table.Work{Request: driver.Request("id < 6"), Detail: job.Work[0].Detail})
		outcome, err := deltatest.Open(t, b.Dir).Purge(t.Context(), job)
		require.NoError(t, err)
		require.Equal(t, []int64{2, 3}, outcome.Rows)
		require.NoError(t, driver.Settle(t.Context(), table.Batch{ID: "b", Outcomes: []table.Outcome{outcome}}))
		require.EqualValues(t, 14, driver.Count("id >= 0", ""))
		_, err = driver.Purge(t.Context(), job)
		require.ErrorIs(t, err, table.ErrStale)
	})
}

func TestSettleCommitsOnceAndPassesAppends(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		driver := deltatest.Open(t, b.Dir)
		batch := driver.Stage(driver.Request("id IN (1, 11, 21)"))
		b.Append("", 20, 29)
		require.NoError(t, driver.Settle(t.Context(), batch))
		require.EqualValues(t, 1, driver.Delete("id IN (1, 11, 21)").Rows)
		files := deltatest.Files(t, b.Dir)
		require.NoError(t, deltatest.Open(t, b.Dir).Settle(t.Context(), batch))
		require.Equal(t, files, deltatest.Files(t, b.Dir))
	})
}

func TestWhatIsNotCommittedLeavesNoFile(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		driver := deltatest.Open(t, b.Dir)
		request, files := driver.Request("id IN (1, 11)"), deltatest.Files(t, b.Dir)

		job, cancelled := deltatest.JobOf(request, driver.Listing(request).Units[0]), errors.New("cancelled")
		job.BeforeWrite = func(context.Context, table.Outcome) error { return cancelled }
		_, err := driver.Purge(t.Context(), job)
		require.ErrorIs(t, err, cancelled)
		require.NoError(t, driver.Settle(t.Context(), table.Batch{ID: "b", Discarded: driver.Stage(request).Outcomes}))
		require.Equal(t, files, deltatest.Files(t, b.Dir))

		for _, interfere := range []func(){
			func() { deltatest.Open(t, b.Dir).Delete("id = 2") },
			func() { b.Commit(b.Metadata(map[string]string{"delta.appendOnly": "true"})) },
		} {
			before := deltatest.Files(t, b.Dir)
			batch := driver.Stage(request)
			staged := len(deltatest.Files(t, b.Dir)) - len(before)
			interfere()
			before = deltatest.Files(t, b.Dir)
			require.ErrorIs(t, driver.Settle(t.Context(), batch), table.ErrStale)
			require.Len(t, deltatest.Files(t, b.Dir), len(before)-staged)
			require.EqualValues(t, 19, driver.Count("id >= 0", ""))
		}
	})
}

// intercepted lets a test stand between the table and the creation of a commit.
type intercepted struct {
	segstore.Store
	once func(create func() error) error
}

func (s *intercepted) Create(ctx context.Context, key string, body io.Reader) (object segstore.Object, err error) {
	create := func() error {
		object, err = s.Store.Create(ctx, key, body)
		return err
	}
	if !strings.HasSuffix(key, ".json") || s.once == nil {
		return object, create()
	}
	once := s.once
	s.once = nil
	return object, once(create)
}

func TestCommitOutcomes(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		folder, err := segstore.Open(t.Context(), b.Dir, segstore.Options{})
		require.NoError(t, err)
		store := &intercepted{Store: folder}
		driver, lost := deltatest.Drive(t, delta.New(store, delta.Options{})), errors.New("timeout")
		settle := func(where string, once func(func() error) error) (table.Batch, error) {
			batch := driver.Stage(driver.Request(where))
			store.once = once
			return batch, driver.Settle(t.Context(), batch)
		}

		_, err = settle("id = 1", func(create func() error) error { return errors.Join(create(), lost) })
		require.NoError(t, err, "a lost reply is settled by reading the version")
		_, err = settle("id = 2", func(create func() error) error { b.Append("", 20, 29); return create() })
		require.NoError(t, err, "a race lost to an append takes the next version")
		_, err = settle("id = 3", func(create func() error) error { deltatest.Open(t, b.Dir).Delete("id = 4"); return create() })
		require.ErrorIs(t, err, table.ErrStale)

		var late func() error
		batch, err := settle("id = 5", func(create func() error) error { late = create; return lost })
		require.ErrorIs(t, err, table.ErrCommitUnknown)
		require.NoError(t, late())
		head := b.Head()
		require.NoError(t, driver.Settle(t.Context(), batch))
		require.Equal(t, head, b.Head())
		require.EqualValues(t, 26, deltatest.Open(t, b.Dir).Count("id >= 0", ""))
	})
}

func TestACommitIntoACleanedLogIsMadeAgain(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		folder, err := segstore.Open(t.Context(), b.Dir, segstore.Options{})
		require.NoError(t, err)
		driver := deltatest.Drive(t, delta.New(&intercepted{Store: folder, once: func(create func() error) error {
			b.Append("", 20, 29)
			other := deltatest.Open(t, b.Dir)
			other.Run(other.Erasure("id = 15", 0))
			return create()
		}}, delta.Options{}))
		require.NoError(t, driver.Settle(t.Context(), driver.Stage(driver.Request("id = 1"))))
		require.EqualValues(t, 28, deltatest.Open(t, b.Dir).Count("id >= 0", ""))
		require.NoFileExists(t, filepath.Join(b.Dir, deltatest.CommitKey(3)))
	})
}

func TestRacingWritersLoseNoDelete(t *testing.T) {
	eitherWay(t, func(t *testing.T, b *deltatest.Builder) {
		var writers sync.WaitGroup
		rows := make([]int64, 6)
		for id := range rows {
			writers.Go(func() { rows[id] = deltatest.Open(t, b.Dir).Delete(fmt.Sprintf("id IN (%d, %d)", id, 10+id)).Rows })
		}
		writers.Wait()
		require.Equal(t, []int64{2, 2, 2, 2, 2, 2}, rows)
		require.EqualValues(t, 8, deltatest.Open(t, b.Dir).Count("id >= 0", ""))
	})
}

func TestRowIDsSurviveARewrite(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{}.With("delta.enableRowTracking", "true", "rowTracking", "domainMetadata").
		With("delta.rowTracking.materializedRowIdColumnName", "_id").With("delta.rowTracking.materializedRowCommitVersionColumnName", "_version").
		With("delta.enableInCommitTimestamps", "true", "inCommitTimestamp"))
	b.Append("", 50, 59)
	b.Append("", 0, 3)
	driver := deltatest.Open(t, b.Dir)
	driver.Delete("id = 1")
	driver.Delete("id = 0")
	type tracked struct {
		RowID   int64 `parquet:"_id,optional"`
		Version int64 `parquet:"_version,optional"`
	}
	rows, err := parquet.ReadFile[tracked](filepath.Join(b.Dir, newest(b, "add.path").Get("0").Str))
	require.NoError(t, err)
	require.Equal(t, []tracked{{12, 2}, {13, 2}}, rows)
	require.Equal(t, "[17]", newest(b, "add.baseRowId").Raw)
	require.Equal(t, "[4]", newest(b, "add.defaultRowCommitVersion").Raw)
	require.JSONEq(t, `{"rowIdHighWaterMark":18}`, newest(b, "domainMetadata.configuration").Get("0").Str)
	require.Equal(t, "[4000000000004]", newest(b, "commitInfo.inCommitTimestamp").Raw)
}

func TestChangeFeedGetsOnlyTheDeletedRows(t *testing.T) {
	b := deltatest.Create(t, deltatest.Spec{}.With("delta.enableChangeDataFeed", "true", "changeDataFeed"))
	b.Append("", 0, 9)
	b.Append("", 10, 11)
	deltatest.Open(t, b.Dir).Delete("id >= 8")
	type changed struct {
		ID   int64  `parquet:"id"`
		Kind string `parquet:"_change_type,optional"`
	}
	var all []changed
	for _, path := range newest(b, "cdc.path").Array() {
		rows, err := parquet.ReadFile[changed](filepath.Join(b.Dir, path.Str))
		require.NoError(t, err)
		all = append(all, rows...)
	}
	require.Equal(t, []changed{{8, "delete"}, {9, "delete"}, {10, "delete"}, {11, "delete"}}, all)
}

func TestSymlinkManifestsFollowThePurge(t *testing.T) {
	spec := deltatest.WithVectors().With("delta.compatibility.symlinkFormatManifest.enabled", "true")
	spec.Partitioned = true
	b := deltatest.Create(t, spec)
	b.Append("a:b", 0, 9)
	b.Append("gone", 10, 19)
	b.Append("", 20, 29)
	for _, key := range []string{"city=a%3Ab/manifest", "city=a%3Ab/.manifest.crc", "city=gone/manifest"} {
		b.Write("_symlink_format_manifest/"+key, []byte("old\n"))
	}
	require.ElementsMatch(t, []table.Action{table.Rewrite, table.Delete}, deltatest.Open(t, b.Dir).Delete("id = 0 OR city = 'gone'").Actions)
	require.Equal(t, []string{"city=__HIVE_DEFAULT_PARTITION__/manifest", "city=a%3Ab/manifest"},
		deltatest.Files(t, filepath.Join(b.Dir, "_symlink_format_manifest")))
	rows, err := parquet.ReadFile[deltatest.Row](strings.TrimPrefix(strings.TrimSpace(b.Text("_symlink_format_manifest/city=a%3Ab/manifest")), "file:"))
	require.NoError(t, err)
	require.Len(t, rows, 9)
}

func TestAReplacedTableIsNoticed(t *testing.T) {
	b, other := deltatest.Create(t, deltatest.Spec{}), deltatest.Create(t, deltatest.Spec{})
	b.Append("", 0, 9)
	other.Append("", 0, 99)
	driver := deltatest.Open(t, b.Dir)
	require.EqualValues(t, 10, driver.Count("id >= 0", ""))
	require.NoError(t, os.RemoveAll(b.Dir))
	require.NoError(t, os.Rename(other.Dir, b.Dir))
	require.EqualValues(t, 100, driver.Count("id >= 0", ""))
}
