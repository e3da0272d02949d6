package pinot_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/table"
)

const commitSuffix = ".tmp.0b0c6a52-3f7e-4d0b-9d55-0d6c1c1a7e11"

func compress(t *testing.T, plain []byte, open func(io.Writer) io.WriteCloser) []byte {
	var packed bytes.Buffer
	w := open(&packed)
	_, err := w.Write(plain)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func warningCodes(listing table.Listing) (codes []string) {
	for _, warning := range listing.Warnings {
		codes = append(codes, warning.Code)
	}
	return codes
}

func locations(copies []table.Copy, kind string) (found []string) {
	for _, c := range copies {
		if strings.HasPrefix(c.Kind, kind) {
			found = append(found, c.Location)
		}
	}
	return found
}

func TestASegmentIsPurgedWhateverItsFileIsCalled(t *testing.T) {
	w := eventsWorld(t)
	for file, name := range map[string]string{
		"a": "a", "b.tar.gz": "b", "c%3A1+2": "c:1 2", "renamed.tgz": "d", "2024/01/e.tar.gz": "e", "f.bak": "f",
	} {
		w.put(file, name, "ann", "bob")
	}
	tar := func(name string) []byte {
		return segmenttest.Unpack(t, segmenttest.Build(t, eventsSpec(name, 1, "ann", "bob"))).Tar(t)
	}
	w.write("g.tar.lz4", compress(t, tar("g"), func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }))
	w.write("h.tar.zst", compress(t, tar("h"), func(w io.Writer) io.WriteCloser {
		packer, err := zstd.NewWriter(w)
		require.NoError(t, err)
		return packer
	}))
	before, d := w.files(), w.open()
	require.Equal(t, []string{"renamed.tgz"}, unitNames(d.Listing(d.Request(`$segmentName IN ('d', 'renamed', 'b.tar.gz')`))))

	report := d.Delete(ann)
	require.EqualValues(t, 8, report.Rows)
	require.Empty(t, report.Remaining)
	require.Contains(t, report.Notes[0], "No cluster was consulted")
	require.Equal(t, before, w.files())
	for _, file := range before {
		require.Equal(t, []string{"bob"}, w.users(file), file)
	}
}

func TestEveryFileOfASegmentIsPurgedAndItsRowsCountOnce(t *testing.T) {
	for _, batchSize := range []int{0, 1} {
		w := eventsWorld(t)
		for _, file := range []string{"a", "a.tar.gz", "a" + commitSuffix} {
			w.put(file, "a", "ann", "bob")
		}
		w.put("b%3A0", "b:0", "ann", "ann")
		w.put("b:0.tar.gz", "b:0", "ann", "ann")
		d := w.open()
		listing := d.Listing(d.Request(ann))
		require.Equal(t, []string{"DUPLICATE_SEGMENTS"}, warningCodes(listing))
		require.EqualValues(t, 4, listing.TotalRows)
		var labels []string
		for _, unit := range listing.Units {
			labels = append(labels, unit.Label)
		}
		require.Equal(t, []string{"a", "", "", "b:0", ""}, labels)

		report := d.Run(d.Request(ann), batchSize)
		require.Equal(t, []int{3, 3, 2}, []int{int(report.Rows), report.Rewritten, report.Deleted})
		for _, file := range w.files() {
			require.Equal(t, []string{"bob"}, w.users(file), file)
		}
	}
}

func TestWhatCannotBePurgedIsListedAsRemaining(t *testing.T) {
	w := eventsWorld(t)
	w.put("a", "a", "ann", "bob")
	archive := readFile(t, w.path("a"))
	strays := []string{"a" + commitSuffix, "a.metadata.tar.gz", "export.csv", "notes/people"}
	for _, file := range strays {
		w.write(file, archive[:len(archive)/2])
	}
	w.write("_SUCCESS", nil)
	w.write("../Deleted_Segments/events/old__RETENTION_UNTIL__203001021504", archive)
	w.write("../Deleted_Segments/other/old", archive)
	w.write(".segpurge-CRASHED.tmp", archive)
	require.NoError(t, os.Link(w.path("a"), filepath.Join(w.dir, "backup")))

	d := w.open()
	require.Equal(t, []string{"STRAY_FILES"}, warningCodes(d.Listing(d.Request(ann))))
	report := d.Delete(ann)
	for i, file := range strays {
		strays[i] = w.path(file)
	}
	require.ElementsMatch(t, strays, locations(report.Remaining, "file that is not"))
	require.Contains(t, report.Remaining, table.Copy{
		Kind: "deleted segment, not read", Location: w.path("../Deleted_Segments/events/old__RETENTION_UNTIL__203001021504"),
		Goes: "when a controller removes it, after 2030-01-02T15:04:00Z",
	})
	require.Len(t, report.Remaining, len(strays)+1)
	require.Len(t, locations(report.Outcomes[0].Remaining, "hard link"), 1)
	require.NoFileExists(t, w.path(".segpurge-CRASHED.tmp"))
}

func TestBadInputIsRefusedByNameBeforeAnythingChanges(t *testing.T) {
	archive := segmenttest.Build(t, eventsSpec("bad", 1, "ann", "bob"))
	edited := func(from, to string) []byte {
		files := segmenttest.Unpack(t, archive)
		files.Replace(t, "bad/v3/metadata.properties", from, to)
		return files.Pack(t)
	}
	flipped := bytes.Clone(archive)
	flipped[len(flipped)-6] ^= 1
	escaping := segmenttest.Unpack(t, archive)
	escaping["bad/../../out"] = []byte("x")
	for name, c := range map[string]struct {
		file, rule string
		data       []byte
	}{
		"cut short":      {"bad.tar.gz", pinot.RuleDamagedSegment, archive[:len(archive)-20]},
		"wrong checksum": {"bad.tar.gz", pinot.RuleDamagedSegment, flipped},
		"empty":          {"bad", pinot.RuleDamagedSegment, nil},
		"not an archive": {"bad", pinot.RuleDamagedSegment, []byte("<html>503</html>")},
		"escaping entry": {"bad", pinot.RuleDamagedSegment, escaping.Pack(t)},
		"unknown type":   {"bad", pinot.RuleUnsupportedSegment, edited("dataType = STRING", "dataType = UUID")},
		"new version":    {"bad", pinot.RuleUnsupportedSegment, edited("version = v3", "version = v4")},
		"unpacked":       {"bad/v3/metadata.properties", pinot.RuleUnsupportedSegment, []byte("segment.name = bad")},
	} {
		t.Run(name, func(t *testing.T) {
			w := eventsWorld(t)
			w.put("good", "good", "ann", "bob", "ann")
			w.write(c.file, c.data)
			for _, d := range []pinottest.Driver{w.open(), w.openBare()} {
				requireRefusal(t, d.ListError(ann), c.rule, "bad")
				requireRefusal(t, d.ListError(ann+" OR $segmentName = 'good'"), c.rule, "bad")
				requireRefusal(t, d.ListError("$segmentName = 'bad'"), c.rule, "bad")
				require.EqualValues(t, 2, d.Count(ann+" AND $segmentName != 'bad'"))
			}
			require.EqualValues(t, 2, w.open().Delete(ann+" AND $segmentName = 'good'").Rows)
			require.True(t, bytes.Equal(c.data, readFile(t, w.path(c.file))))
		})
	}
}

func TestARefusalNamesEveryBadSegment(t *testing.T) {
	w := eventsWorld(t)
	w.write("first", []byte("x"))
	w.write("second", []byte("x"))
	requireRefusal(t, w.open().ListError(ann), pinot.RuleDamagedSegment, "first", "also refused: second")
	_, err := w.openBare().Describe(t.Context())
	requireRefusal(t, err, pinot.RuleDamagedSegment, "first")
}

func TestSymbolicLinksAreNeverSkippedOrReplaced(t *testing.T) {
	outside := eventsWorld(t)
	outside.put("a", "a", "ann", "bob")
	for _, target := range []string{outside.path("a"), outside.path(""), "nothing", "../elsewhere/a", "../elsewhere"} {
		w := eventsWorld(t)
		w.put("../elsewhere/a", "a", "ann", "bob")
		w.put("b", "b", "bob")
		require.NoError(t, os.Symlink(target, w.path("link")))
		requireRefusal(t, w.open().ListError(ann), pinot.RuleUnsafeStore, "link")
		if target == "../elsewhere/a" {
			require.EqualValues(t, 1, w.open().Count(ann))
			require.NoError(t, w.open().ListError(`"user" = 'nobody'`))
		}
	}

	w := eventsWorld(t)
	require.NoError(t, os.Symlink(outside.path(""), w.path("")))
	requireRefusal(t, w.open().ListError(ann), pinot.RuleUnsafeStore, "symbolic link")
	require.NoError(t, w.catalog(pinot.StoreOptions{}).Sweep(t.Context()))
}

func TestAPartitionsLastSegmentIsEmptiedAndKept(t *testing.T) {
	for _, bare := range []bool{false, true} {
		w := eventsWorld(t)
		w.configure(realtimeEvents, eventsSchema)
		for _, name := range []string{"events__0__9__20240101T0000Z", "events__0__10__20240102T0000Z", "events__1__0__20240101T0000Z"} {
			w.put(name, name, "ann")
		}
		open := w.open
		if bare {
			open = w.openBare
		}
		d := open()
		d.Minion = open().Table
		report := d.Run(d.Request(ann), 1)
		require.Equal(t, []int{3, 2, 1}, []int{int(report.Rows), report.Rewritten, report.Deleted})
		require.Equal(t, []string{"events__0__10__20240102T0000Z", "events__1__0__20240101T0000Z"}, w.files())
		require.Empty(t, w.users(w.files()[0]))
		require.Len(t, locations(report.Remaining, "source stream"), 1)

		afresh := open()
		skipped := afresh.Listing(afresh.Request(ann)).Skipped
		require.Equal(t, []table.Skip{{Name: w.files()[0], Reason: table.NoRecords}, {Name: w.files()[1], Reason: table.NoRecords}}, skipped)
	}
}

func TestTheHalvesOfAHybridTableShareAFolder(t *testing.T) {
	const consumed = "events__0__0__20240101T0000Z"
	w := eventsWorld(t)
	w.put("events_0", "events_0", "ann", "bob")
	w.put(consumed, consumed, "ann", "bob")
	requireRefusal(t, w.open().ListError(ann), pinot.RuleTableConfig, consumed, "both halves")
	w.configure(realtimeEvents, eventsSchema)
	require.Equal(t, []string{"PUSHED_SEGMENTS"}, warningCodes(w.open().Listing(w.open().Request(ann))))

	w.configure(`{"OFFLINE": `+offlineEvents+`, "REALTIME": `+realtimeEvents+`}`, eventsSchema)
	configured := w.catalog(pinot.StoreOptions{TablesDir: w.tables})
	names, err := configured.Resolve(t.Context(), "EVENTS")
	require.NoError(t, err)
	require.Equal(t, []string{"events_REALTIME", "events_OFFLINE"}, names)
	for _, catalog := range []*pinot.Catalog{configured, w.catalog(pinot.StoreOptions{})} {
		for name, want := range map[string]string{"events_OFFLINE": "events_0", "events_REALTIME": consumed} {
			d := pinottest.Open(t, catalog, name)
			require.Equal(t, []string{want}, unitNames(d.Listing(d.Request(ann))))
		}
	}
	require.EqualValues(t, 2, w.openBare().Delete(ann).Rows)
}

func TestOnlyWhatIsInTheStoreIsFound(t *testing.T) {
	ctx, w := t.Context(), eventsWorld(t)
	configured := w.catalog(pinot.StoreOptions{TablesDir: w.tables})
	_, err := configured.Resolve(ctx, "events")
	require.ErrorIs(t, err, table.ErrNotFound, "a config alone could be a mistyped store")

	w.put("a", "a", "ann")
	w.put("../unconfigured/a", "a", "ann")
	w.put("../Deleted_Segments/events/a", "a", "ann")
	names, err := configured.Tables(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"events_OFFLINE"}, names)
	names, err = w.catalog(pinot.StoreOptions{}).Tables(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"events", "unconfigured"}, names)
	for _, name := range []string{"", "..", "../events", "events/", "Deleted_Segments", "unconfigured", "events_REALTIME", "event"} {
		_, err := configured.Resolve(ctx, name)
		require.ErrorIs(t, err, table.ErrNotFound, name)
	}
	_, err = configured.Open(ctx, "../events_OFFLINE")
	require.ErrorIs(t, err, table.ErrNotFound)

	w.configure(strings.Replace(offlineEvents, "events", "clicks", 1), eventsSchema)
	_, err = configured.Resolve(ctx, "events")
	requireRefusal(t, err, pinot.RuleTableConfig, "another table, clicks")
}

func TestABareTableCanBePurgedToNothing(t *testing.T) {
	w := eventsWorld(t)
	w.put("a", "a", "ann")
	require.Equal(t, 1, w.openBare().Delete(ann).Deleted)
	_, err := w.openBare().Describe(t.Context())
	requireRefusal(t, err, pinot.RuleNoSegments, "--tables")
}
