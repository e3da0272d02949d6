package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	taskName = "trial"
	poll     = 20 * time.Millisecond
	patience = 3 * time.Minute
)

var policy = tasks.Policy{Attempts: 3, RetryDelay: 5 * time.Millisecond, Lease: time.Second}

// trial is one purge with one fault.
type trial struct {
	subject
	t      *testing.T
	server *miniredis.Miniredis
	// user reads and resumes the task over a connection that never breaks.
	user *tasks.Scheduler
	log  *zap.Logger
	logs *observer.ObservedLogs
}

// process is a scheduler and a minion with their own connections and caches.
type process struct {
	*tasks.Scheduler
	*breaker
	stop func()
}

// try purges a fresh table, holds the result to every promise, and returns the breaker with its counts of calls.
func try(t *testing.T, k kind, f fault) *breaker {
	x := &trial{subject: k.build(t), t: t, server: miniredis.RunT(t)}
	core, logs := observer.New(zap.DebugLevel)
	x.log, x.logs = zap.New(core), logs
	direct, err := tasks.ConnectRedis(t.Context(), "redis://"+x.server.Addr())
	require.NoError(t, err)
	defer direct.Close()
	x.user = tasks.NewScheduler(tasks.SchedulerConfig{Redis: direct})

	first := newBreaker(f)
	p := x.start(first)
	defer func() { p.stop() }()
	if err := x.submit(p); err != nil { // The fault came before there was a task, or took the reply.
		require.True(t, first.struck(), "%v", err)
		x.requireNoLiteral("the error", err.Error())
		first.endOutage()
		p = x.restartIfCrashed(p)
		if err := x.submit(p); !errors.Is(err, tasks.ErrNameInUse) {
			require.NoError(t, err)
		}
	}
	status := x.await(&p)
	if first.endOutage(); status.State == tasks.Failed && f.mode == outage {
		x.requireTrue(status)
		_, err := x.user.Resume(t.Context(), taskName, 0)
		require.NoError(t, err)
		status = x.await(&p)
	}
	p.stop()
	require.Equal(t, tasks.Completed, status.State, "%+v", status.Failure)
	x.requireTrue(status)
	x.requireNoLiteral("Redis", x.server.Dump())
	x.requireErased()
	return first
}

func (x *trial) start(b *breaker) *process {
	connection, err := tasks.ConnectRedis(x.t.Context(), b.redisProxy(x.t, x.server))
	require.NoError(x.t, err)
	tables := x.open(b)
	scheduler := tasks.NewScheduler(tasks.SchedulerConfig{Redis: connection, Catalog: tables, Log: x.log, Policy: policy})
	minion := tasks.NewMinion(tasks.MinionConfig{
		Redis: connection, Catalog: tables, Log: x.log, Policy: policy, Workers: 1, PollInterval: poll,
	})
	ctx, cancel := context.WithCancel(x.t.Context())
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{scheduler.Run, minion.Run} {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil && !b.crashed() {
				x.t.Error(err)
			}
		})
	}
	return &process{scheduler, b, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		connection.Close()
		if closer, is := tables.(io.Closer); is {
			closer.Close()
		}
	})}
}

func (x *trial) restartIfCrashed(p *process) *process {
	if !p.crashed() {
		return p
	}
	p.stop()
	x.server.FastForward(policy.Lease)
	return x.start(newBreaker(fault{}))
}

func (x *trial) submit(p *process) error {
	configs := taskconfig.Configs{taskconfig.Predicate: x.where, taskconfig.Force: "true"}
	if x.erase {
		configs[taskconfig.Erase], configs[taskconfig.HistoryRetention] = "true", "0s"
	}
	_, err := p.Execute(x.t.Context(), tasks.Request{Table: x.name, Name: taskName, Configs: configs, RequestedBy: "tester"})
	return err
}

// await returns the task's final status. Redis's clock moves only here, so a slow machine lets no lease run out.
func (x *trial) await(p **process) *tasks.Status {
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		*p = x.restartIfCrashed(*p)
		x.server.FastForward(poll)
		status, err := x.user.Status(x.t.Context(), taskName)
		require.NoError(x.t, err)
		if x.requireNoLiteral("the status", status); status.State.Final() {
			return status
		}
		require.True(x.t, time.Now().Before(deadline), "the task is stuck: %+v", status)
	}
}

// requireTrue holds an ended task's status and receipt against the table.
func (x *trial) requireTrue(status *tasks.Status) {
	visible, want := x.visible(), slices.Clone(x.kept)
	var gone int64
	for _, unit := range x.doomed {
		if status.State != tasks.Completed && slices.Contains(visible, unit[0]) {
			want = append(want, unit...)
		} else {
			gone += int64(len(unit))
		}
	}
	require.ElementsMatch(x.t, want, visible)

	filed, err := x.user.Receipt(x.t.Context(), taskName)
	require.NoError(x.t, err)
	require.Equal(x.t, status.RowsPurged, filed.RowsPurged)
	if status.State == tasks.Completed {
		require.Equal(x.t, receipt.Done, filed.Result)
		require.Equal(x.t, gone, status.RowsPurged, "rows counted")
	} else {
		require.Equal(x.t, receipt.Incomplete, filed.Result)
		require.LessOrEqual(x.t, status.RowsPurged, gone, "rows counted")
	}
	x.requireNoLiteral("the receipt", filed)
	for _, line := range x.logs.TakeAll() {
		x.requireNoLiteral("the log", fmt.Sprint(line.Message, line.ContextMap()))
	}
}

func (x *trial) requireNoLiteral(place string, value any) {
	text, err := json.Marshal(value)
	require.NoError(x.t, err)
	if strings.Contains(string(text), literal) {
		x.t.Fatalf("%s holds the literal: %s", place, text)
	}
}

func (x *trial) requireErased() {
	if x.dir == "" {
		return
	}
	require.NoError(x.t, filepath.WalkDir(x.dir, func(path string, entry fs.DirEntry, err error) error {
		if x.requireNoLiteral("a path", path); err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		require.False(x.t, strings.Contains(string(content), literal), "%s holds the literal", path)
		return err
	}))
}
