// Package consoletest serves the console on a real table whose behaviour a test can steer.
package consoletest

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// The server's tokens.
const (
	FullToken = "full-secret"
	ReadToken = "read-secret"
)

// Server is a scheduler and a minion behind the API, on loopback.
type Server struct {
	*tasks.Embedded
	URL  string
	Logs *observer.ObservedLogs

	// Allowed is how many more segments may be purged. The others wait, or with Broken fail.
	Allowed atomic.Int64
	Broken  atomic.Bool
	// Undercount is the rows that a dry run misses, as if they came after it.
	Undercount atomic.Int64
	// Older is how many untouched segments, an hour each, a dry run adds before the real ones.
	Older atomic.Int64
}

// Start serves a catalog until the test ends.
func Start(t *testing.T, catalog table.Catalog) *Server {
	core, logs := observer.New(zap.DebugLevel)
	s := &Server{Logs: logs}
	s.Allowed.Store(1 << 30)
	var err error
	s.Embedded, err = tasks.Embed(t.Context(), tasks.SchedulerConfig{
		Catalog: steeredCatalog{catalog, s}, Log: zap.New(core), QueueRetention: time.Hour,
	}, tasks.MinionConfig{})
	require.NoError(t, err)
	routes := api.New(api.Config{
		Scheduler: s.Scheduler, Redis: s.Redis, Log: zap.New(core), Tokens: api.Tokens{Full: FullToken, Read: ReadToken},
	})
	server := httptest.NewServer(routes)
	s.URL = server.URL
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, routes.Close())
		require.NoError(t, s.Close())
	})
	return s
}

type steeredCatalog struct {
	table.Catalog
	by *Server
}

func (c steeredCatalog) Open(ctx context.Context, name string) (table.Table, error) {
	opened, err := c.Catalog.Open(ctx, name)
	return steered{opened, c.by}, err
}

type steered struct {
	table.Table
	by *Server
}

func (s steered) Purge(ctx context.Context, job table.Job) (table.Outcome, error) {
	if s.by.Broken.Load() {
		return table.Outcome{}, table.Refuse("store-read-only", "the store is read-only")
	}
	if s.by.Allowed.Add(-1) < 0 {
		s.by.Allowed.Add(1)
		return table.Outcome{}, &table.Wait{Reason: "another upload holds the lock of a segment"}
	}
	return s.Table.Purge(ctx, job)
}

func (s steered) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	listings, err := s.Table.List(ctx, requests)
	if err != nil || !requests[0].Timeline || len(listings[0].Units) == 0 || len(listings[0].Timeline) == 0 {
		return listings, err
	}
	listing := &listings[0]
	listing.Units[0].Rows -= s.by.Undercount.Load()
	end := listing.Timeline[0].Span.Start
	for i := range s.by.Older.Load() {
		span := table.Span{Start: end.Add(-time.Hour), End: end.Add(-time.Millisecond)}
		listing.Timeline, end = append(listing.Timeline, table.Extent{Name: fmt.Sprint("older_", i), Span: span}), span.Start
		listing.TotalUnits++
	}
	return listings, nil
}
