package tasks

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// shelf keeps receipts in memory, and can be made to fail.
type shelf struct {
	files sync.Map
	full  atomic.Bool
}

func (s *shelf) Write(_ context.Context, name string, data []byte) error {
	if s.full.Load() {
		return errStaged
	}
	s.files.Store(name, data)
	return nil
}

func (s *shelf) Read(_ context.Context, name string) ([]byte, error) {
	data, _ := s.files.Load(name)
	return data.([]byte), nil
}

func (s *shelf) Names(_ context.Context, prefix string) (names []string, err error) {
	for name := range s.files.Range {
		if strings.HasPrefix(name.(string), prefix) {
			names = append(names, name.(string))
		}
	}
	return names, nil
}

func TestAReceiptOutlivesRedisAndTellsWhoseItIs(t *testing.T) {
	f := newFleet(t, func(c *SchedulerConfig) { c.Receipts, c.ReceiptKey = &shelf{}, []byte("the operator's key") }).start()
	name := f.submit(where(eraseUser))
	f.await(name, Completed)
	before, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	f.server.FlushAll()
	after, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, before, after)

	for sql, want := range map[string]bool{eraseUser: true, "userId = 'someone-else'": false} {
		theirs, err := f.CheckReceipt(t.Context(), after, where(sql, taskconfig.Force, "true"))
		require.NoError(t, err)
		require.Equal(t, want, theirs)
	}
	_, err = NewScheduler(SchedulerConfig{Redis: f.redis}).CheckReceipt(t.Context(), after, where(eraseUser))
	require.ErrorIs(t, err, receipt.ErrOtherKey)
}

func TestATaskIsNotCompleteWithoutItsReceipt(t *testing.T) {
	kept := &shelf{}
	kept.full.Store(true)
	f := newFleet(t, func(c *SchedulerConfig) { c.Receipts = kept }).start()
	status := f.await(f.submit(where(eraseUser)), Failed)
	require.Equal(t, PhaseReceipt, status.Phase)

	kept.full.Store(false)
	_, err := f.Resume(t.Context(), status.Name, 0)
	require.NoError(t, err)
	f.requireOnce(status.Name)
	filed, err := receipt.Latest(t.Context(), kept, status.Name)
	require.NoError(t, err)
	require.Equal(t, receipt.Done, filed.Result)
	require.Len(t, filed.Tables[0].Segments, 4)
}
