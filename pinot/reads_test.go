package pinot_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/table"
)

// manyEvents has segments a second apart, each with one row of ann's.
func manyEvents(t testing.TB, segments int) *world {
	w := eventsWorld(t)
	for i := range segments {
		name := fmt.Sprintf("events_%05d", i)
		w.write(name, segmenttest.Build(t, eventsSpec(name, int64(i)*1000, "ann", "bob", "zed-private")))
	}
	return w
}

func TestARunUnpacksEachSegmentOnce(t *testing.T) {
	for _, bare := range []bool{false, true} {
		w := manyEvents(t, 10)
		options := pinot.StoreOptions{TablesDir: w.tables, AppendOnly: true, Memory: 1 << 20}
		if bare {
			options.TablesDir = ""
		}
		d := w.openWith(options)
		require.Len(t, d.Listing(d.Request(ann)).Units, 10)
		require.EqualValues(t, 10, d.Run(d.Request(ann), 3).Rows)
		require.Equal(t, 10, w.reads())
	}
}

func TestSegmentsPastTheMemoryBudgetAreReadAgain(t *testing.T) {
	w := manyEvents(t, 10)
	require.EqualValues(t, 10, w.openWith(pinot.StoreOptions{TablesDir: w.tables, Memory: 300 << 10}).Delete(ann).Rows)
	require.Equal(t, 10+6, w.reads(), "four fit")
}

func TestASchedulerNeverReadsWhatItsMinionsWrote(t *testing.T) {
	w := manyEvents(t, 10)
	scheduler := w.openBare()
	scheduler.Minion = newWorld(t, w.name, w.dir, "").openBare().Table
	request := scheduler.Request(ann)
	scheduler.Listing(request)
	w.reads()
	require.EqualValues(t, 10, scheduler.Run(request, 3).Rows)
	require.EqualValues(t, 20, scheduler.Listing(request).TotalRows)

	restarted := w.open()
	require.Empty(t, restarted.Listing(request).Units)
	require.Zero(t, w.reads())
	w.put("events_00003", "events_00003", "ann")
	require.Equal(t, []string{"events_00003"}, unitNames(restarted.Listing(request)), "only that version was clean")
}

func TestRequestsShareOneReadOfEachSegment(t *testing.T) {
	w := manyEvents(t, 10)
	d := w.open()
	var requests []table.Request
	for i := range 40 {
		requests = append(requests, d.Request(fmt.Sprintf("%s AND ts >= %d", ann, i*250)))
	}
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			_, err := d.List(t.Context(), requests)
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Len(t, d.Listing(requests[20]).Units, 5)
	require.Equal(t, 10, w.reads())

	requests[0].Digest, requests[0].Limit = "", 4
	for range 2 {
		listing := d.Listing(requests[0])
		require.True(t, listing.Truncated)
		require.Equal(t, []string{"events_00000", "events_00001", "events_00002", "events_00003"}, unitNames(listing))
		require.Equal(t, 10, w.reads(), "with no digest, nothing says that it is the same request")
	}
}

func TestALaterRunSkipsSegmentsOutsideItsTimeBound(t *testing.T) {
	const bounded = ann + " AND ts BETWEEN 3000 AND 4000"
	w, cache := manyEvents(t, 10), t.TempDir()
	count := func(tables string) int64 {
		return w.openWith(pinot.StoreOptions{TablesDir: tables, CacheDir: cache}).Count(bounded)
	}
	require.EqualValues(t, 2, count(w.tables))
	require.Equal(t, 10, w.reads())
	require.EqualValues(t, 2, count(w.tables))
	require.Equal(t, 2, w.reads())
	require.EqualValues(t, 2, count(""))
	require.Equal(t, 2, w.reads())

	w.write("events_00009", segmenttest.Build(t, eventsSpec("events_00009", 3500, "ann")))
	require.EqualValues(t, 3, count(w.tables))
	require.Equal(t, 3, w.reads())

	files, err := filepath.Glob(filepath.Join(cache, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	packed := readFile(t, files[0])
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(plain)
	require.NoError(t, err)
	require.Contains(t, string(text), "events_00009")
	require.NotContains(t, string(text), "private")
	require.NotContains(t, string(text), base64.RawStdEncoding.EncodeToString([]byte("zed-priva")))

	packed[len(packed)-6] ^= 1
	require.NoError(t, os.WriteFile(files[0], packed, 0o600))
	require.EqualValues(t, 3, count(w.tables))
	require.Equal(t, 10, w.reads(), "a damaged cache is not believed")
}

// BenchmarkManySegments shows by ns/segment whether a purge in batches of 1,000 grows in proportion to the table.
func BenchmarkManySegments(b *testing.B) {
	for _, segments := range []int{1000, 10000} {
		b.Run(fmt.Sprintf("segments=%d", segments), func(b *testing.B) {
			b.ReportAllocs()
			for range b.N {
				b.StopTimer()
				w := manyEvents(b, segments)
				scheduler := w.openWith(pinot.StoreOptions{TablesDir: w.tables, CacheDir: b.TempDir()})
				scheduler.Minion = w.open().Table
				before := liveHeap()
				b.StartTimer()
				require.EqualValues(b, segments, scheduler.Run(scheduler.Request(ann), 1000).Rows)
				b.ReportMetric((liveHeap()-before)/float64(segments), "kept-B/segment")
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*segments), "ns/segment")
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
