package pinot_test

import (
	"context"
	"io"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

// failingStore breaks one call: before it takes effect, or after it with the reply lost.
type failingStore struct {
	segstore.Store
	countdown atomic.Int64
	after     bool
}

func (f *failingStore) step(call func() error) error {
	if f.countdown.Add(-1) != 0 {
		return call()
	}
	if f.after {
		_ = call()
	}
	return errBroken
}

func (f *failingStore) List(ctx context.Context, folder string) iter.Seq2[segstore.Object, error] {
	return func(yield func(segstore.Object, error) bool) {
		for object, err := range f.Store.List(ctx, folder) {
			if !yield(object, f.step(func() error { return err })) {
				return
			}
		}
	}
}

func (f *failingStore) Stat(ctx context.Context, key string) (object segstore.Object, err error) {
	err = f.step(func() (err error) { object, err = f.Store.Stat(ctx, key); return err })
	return object, err
}

func (f *failingStore) Get(ctx context.Context, key string) (io.ReadCloser, segstore.Object, error) {
	if err := f.step(func() error { return nil }); err != nil {
		return nil, segstore.Object{}, err
	}
	return f.Store.Get(ctx, key)
}

func (f *failingStore) Replace(ctx context.Context, key, version string, body io.Reader) (object segstore.Object, err error) {
	err = f.step(func() (err error) { object, err = f.Store.Replace(ctx, key, version, body); return err })
	return object, err
}

func (f *failingStore) DeleteIfUnchanged(ctx context.Context, key, version string) error {
	return f.step(func() error { return f.Store.DeleteIfUnchanged(ctx, key, version) })
}

// purgeOnce goes as far as it can, and counts a write whose reply was lost as a scheduler would.
func purgeOnce(t *testing.T, d pinottest.Driver, request table.Request, rows *int64) error {
	listings, err := d.List(t.Context(), []table.Request{request})
	if err != nil {
		return err
	}
	for _, unit := range listings[0].Units {
		job, announced := pinottest.Job(unit, request), table.Outcome{}
		job.BeforeWrite = func(_ context.Context, outcome table.Outcome) error { announced = outcome; return nil }
		_, err := d.Purge(t.Context(), job)
		if announced.Unit != "" {
			_, landed, landedErr := d.Landed(t.Context(), announced)
			if landedErr != nil {
				_, landed, landedErr = d.Landed(t.Context(), announced)
			}
			require.NoError(t, landedErr)
			if landed {
				*rows += announced.Rows[0]
			}
		}
		if err != nil {
			return err
		}
	}
	_, err = d.Finish(t.Context(), request, nil)
	return err
}

func TestBreakingAnyOneCallLosesNoRowAndCountsNoneTwice(t *testing.T) {
	for _, after := range []bool{false, true} {
		for step, reached := int64(1), true; reached; step++ {
			w := eventsWorld(t)
			w.put("some", "some", "ann", "bob", "ann")
			w.put("all", "all", "ann")
			w.put("none", "none", "cy")
			broken := &failingStore{Store: w.store.Store, after: after}
			broken.countdown.Store(step)
			w.store.Store = broken
			d := w.openWith(pinot.StoreOptions{TablesDir: w.tables, Workers: 1, Memory: 1 << 20})
			request := d.Request(ann)

			var rows int64
			if err := purgeOnce(t, d, request, &rows); err != nil {
				require.ErrorIs(t, err, errBroken, "step %d", step)
				require.NoError(t, purgeOnce(t, d, request, &rows), "step %d", step)
			}
			require.EqualValues(t, 3, rows, "step %d", step)
			require.Equal(t, []string{"none", "some"}, w.files())
			require.Equal(t, []string{"bob"}, w.users("some"))
			if reached = broken.countdown.Load() <= 0; !reached {
				require.Greater(t, step, int64(10))
			}
		}
	}
}
