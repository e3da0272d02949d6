package pinot_test

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

var errBroken = errors.New("the connection broke")

// planned lists a table of one segment, and gives the job that would purge ann.
func planned(t *testing.T, memory int64, users ...string) (*world, pinottest.Driver, table.Job) {
	w := eventsWorld(t)
	w.put("a", "a", users...)
	d := w.openWith(pinot.StoreOptions{TablesDir: w.tables, Memory: memory})
	request := d.Request(ann)
	return w, d, pinottest.Job(d.Listing(request).Units[0], request)
}

// eachKindOfJob covers a rewrite and a delete, of a segment that is read again and of one that the listing kept.
func eachKindOfJob(t *testing.T, test func(w *world, d pinottest.Driver, job table.Job)) {
	for _, memory := range []int64{0, 1 << 20} {
		test(planned(t, memory, "ann", "bob"))
		test(planned(t, memory, "ann"))
	}
}

func TestOneRewriteServesEveryRequestAndTheFirstWinsARow(t *testing.T) {
	w, d, job := planned(t, 0, "ann", "bob", "ann", "cy", "di")
	for _, where := range []string{"ts <= 1001", `"user" = 'nobody'`, "ts <= 1003"} {
		job.Work = append(job.Work, table.Work{Request: d.Request(where)})
	}
	outcome, err := d.Purge(t.Context(), job)
	require.NoError(t, err)
	require.Equal(t, []int64{2, 1, 0, 1}, outcome.Rows)
	require.Equal(t, []string{"di"}, w.users("a"))
	require.NotEqual(t, outcome.OldCRC, outcome.NewCRC)
	require.EqualValues(t, len(readFile(t, w.path("a"))), outcome.BytesWritten)
	require.Len(t, outcome.Timings, 4)
}

func TestAPurgeTakesOnlyItsOwnMatchesFromAListing(t *testing.T) {
	for _, digested := range []bool{true, false} {
		w := eventsWorld(t)
		w.put("a", "a", "ann", "bob", "cy")
		d := w.openWith(pinot.StoreOptions{TablesDir: w.tables, Memory: 1 << 20})
		requests := []table.Request{d.Request(ann), d.Request(`"user" = 'bob'`), d.Request(`"user" = 'cy'`)}
		for i := range requests {
			if !digested {
				requests[i].Digest = ""
			}
		}
		listings, err := d.List(t.Context(), requests)
		require.NoError(t, err)
		_, err = d.Purge(t.Context(), pinottest.Job(listings[1].Units[0], requests[1]))
		require.NoError(t, err)
		require.Equal(t, 1, w.reads(), "the listing's segment was purged")
		require.Equal(t, []string{"ann", "cy"}, w.users("a"))
	}
}

func TestNoMatchLeavesTheFileAlone(t *testing.T) {
	w, d, job := planned(t, 0, "ann", "bob")
	job.Work[0].Request = d.Request(`"user" = 'nobody'`)
	job.BeforeWrite = func(context.Context, table.Outcome) error { return errBroken }
	outcome, err := d.Purge(t.Context(), job)
	require.NoError(t, err)
	require.Empty(t, outcome.Action)
	object, err := w.store.Stat(t.Context(), "events/a")
	require.NoError(t, err)
	require.Equal(t, job.Version, object.Version)
}

func TestAnotherWriterAlwaysWins(t *testing.T) {
	for _, atTheLastMoment := range []bool{false, true} {
		race := func(d pinottest.Driver, job table.Job, write func()) {
			if atTheLastMoment {
				job.BeforeWrite = func(context.Context, table.Outcome) error { write(); return nil }
			} else {
				write()
			}
			_, err := d.Purge(t.Context(), job)
			require.ErrorIs(t, err, table.ErrStale)
		}
		eachKindOfJob(t, func(w *world, d pinottest.Driver, job table.Job) {
			race(d, job, func() { w.put("a", "a", "ann", "cy", "di") })
			require.Equal(t, []string{"ann", "cy", "di"}, w.users("a"))
			require.EqualValues(t, 1, d.Delete(ann).Rows)
		})
		eachKindOfJob(t, func(w *world, d pinottest.Driver, job table.Job) {
			race(d, job, func() { require.NoError(t, os.Rename(w.path("a"), w.path("merged"))) })
			require.Equal(t, []string{"merged"}, w.files(), "a segment that was merged away must not return")
			require.EqualValues(t, 1, d.Delete(ann).Rows)
		})
	}
}

func TestACancelledJobWritesNothingAndHasNotLanded(t *testing.T) {
	eachKindOfJob(t, func(w *world, d pinottest.Driver, job table.Job) {
		before := readFile(t, w.path("a"))
		var announced table.Outcome
		job.BeforeWrite = func(_ context.Context, outcome table.Outcome) error { announced = outcome; return errBroken }
		_, err := d.Purge(t.Context(), job)
		require.ErrorIs(t, err, errBroken)
		require.Equal(t, before, readFile(t, w.path("a")))
		require.Equal(t, []string{"a"}, w.files())

		for range 2 {
			_, landed, err := w.open().Landed(t.Context(), announced)
			require.NoError(t, err)
			require.False(t, landed)
			w.put("a", "a", "cy")
		}
	})
}

func TestANewProcessKnowsThatAWriteLanded(t *testing.T) {
	eachKindOfJob(t, func(w *world, d pinottest.Driver, job table.Job) {
		var announced table.Outcome
		job.BeforeWrite = func(_ context.Context, outcome table.Outcome) error { announced = outcome; return nil }
		done, err := d.Purge(t.Context(), job)
		require.NoError(t, err)
		completed, landed, err := w.open().Landed(t.Context(), announced)
		require.NoError(t, err)
		require.True(t, landed)
		completed.Timings = done.Timings
		require.Equal(t, done, completed)

		afterwards := w.open()
		require.NoError(t, os.RemoveAll(w.dir))
		_, _, err = afterwards.Landed(t.Context(), announced)
		require.Error(t, err, "a store that is not mounted says nothing of the write")
	})
}

func TestAnotherFileOfTheSameSizeHasNotLanded(t *testing.T) {
	w, d, job := planned(t, 0, "ann", "bob")
	outcome, err := d.Purge(t.Context(), job)
	require.NoError(t, err)
	w.put("a", "a", "cy")
	outcome.BytesWritten = int64(len(readFile(t, w.path("a"))))
	_, landed, err := d.Landed(t.Context(), outcome)
	require.NoError(t, err)
	require.False(t, landed)
}

func TestAStoreThatAcknowledgesAndKeepsTheRowsIsFoundOut(t *testing.T) {
	w, d, job := planned(t, 0, "ann", "bob", "ann", "ann")
	old := readFile(t, w.path("a"))
	w.store.replace = func(func() (segstore.Object, error)) (segstore.Object, error) {
		return w.store.Stat(t.Context(), "events/a")
	}
	_, err := d.Purge(t.Context(), job)
	requireRefusal(t, err, pinot.RuleNotPurged)

	w.store.replace = func(forward func() (segstore.Object, error)) (segstore.Object, error) {
		written, err := forward()
		require.NoError(t, err)
		w.write("a", old)
		kept, err := w.store.Stat(t.Context(), "events/a")
		kept.Size = written.Size
		return kept, err
	}
	outcome, err := d.Purge(t.Context(), job)
	require.NoError(t, err)
	_, err = d.Finish(t.Context(), job.Work[0].Request, []table.Outcome{outcome})
	requireRefusal(t, err, pinot.RuleNotPurged)
}

func TestAListingFollowsFilesThatChangeUnderIt(t *testing.T) {
	for name, change := range map[string]func(*world){
		"replaced": func(w *world) { w.put("b", "b", "ann", "ann", "bob") },
		"renamed": func(w *world) {
			w.put("0", "b", "ann", "ann", "bob")
			require.NoError(t, os.Remove(w.path("b")))
		},
	} {
		w := eventsWorld(t)
		w.put("b", "b", "bob")
		d := w.open()
		nobody := d.Request("ts < 0")
		d.Listing(nobody)
		w.store.beforeGet = func(string) { w.store.beforeGet = nil; change(w) }
		listings, err := d.List(t.Context(), []table.Request{d.Request("ts = 1002"), d.Request(ann)})
		require.NoError(t, err, name)
		require.EqualValues(t, 1, listings[0].Units[0].Rows, "%s: the old time range ruled it out", name)
		require.EqualValues(t, 2, listings[1].Units[0].Rows, name)
		_, err = d.Purge(t.Context(), pinottest.Job(listings[1].Units[0], d.Request(ann)))
		require.NoError(t, err, name)
	}
}

func TestABrokenDownloadIsNotMistakenForDamage(t *testing.T) {
	for _, failure := range []error{errBroken, io.ErrUnexpectedEOF} {
		w := eventsWorld(t)
		w.put("a", "a", "ann")
		w.store.wrapBody = func(body io.ReadCloser) io.ReadCloser {
			return struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(body, 100), iotest.ErrReader(failure)), body}
		}
		d := w.open()
		err := d.ListError(ann)
		require.ErrorIs(t, err, failure)
		require.NotErrorAs(t, err, new(*table.Refusal))
		w.store.wrapBody = nil
		require.EqualValues(t, 1, d.Count(ann))
	}
}

func TestAFolderThatDisappearsIsNotClean(t *testing.T) {
	w, d, job := planned(t, 0, "ann", "bob")
	require.NoError(t, os.RemoveAll(w.path("")))
	_, err := d.Finish(t.Context(), job.Work[0].Request, nil)
	require.ErrorContains(t, err, "disappeared")
}
