//go:build integration && linux

package soak_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
)

// disturbance is what goes wrong in a round. On S3 it strikes while a minion's write is held, which the seed chooses.
type disturbance struct {
	name     string
	inFolder bool
	// early strikes only before the write takes effect.
	early bool
	// before runs before the purges are sent.
	before func(*round)
	strike func(*round, *write)
}

// The slowest come first.
var disturbances = []disturbance{
	{name: "minion paused", early: true, strike: pauseMinion},
	{name: "minion killed", strike: func(r *round, w *write) { r.replaceMinion(w.minion) }},
	{name: "scheduler killed", strike: func(r *round, _ *write) { r.replaceScheduler() }},
	{name: "minions killed in a folder", inFolder: true, strike: killWhileWriting},
	{name: "Redis killed", strike: func(r *round, _ *write) { r.redis.Restart(r.t) }},
	{name: "Redis wiped", strike: wipeRedis},
	{name: "disk full", inFolder: true, before: func(r *round) { r.limitFiles(fullAt) }, strike: freeTheDisk},
}

// fullAt is about a quarter of a segment.
const fullAt = 60_000

// pauseMinion wakes the minion only when another has come to write the same segment, and lets the two writes race.
func pauseMinion(r *round, held *write) {
	sleeper := r.minions[held.minion]
	sleeper.Signal(r.t, syscall.SIGSTOP)
	defer sleeper.Signal(r.t, syscall.SIGCONT)
	for {
		w := r.nextWrite()
		w.release()
		if w.path == held.path {
			return
		}
	}
}

func wipeRedis(r *round, _ *write) {
	client := redis.NewClient(&redis.Options{Addr: r.redis.Addr})
	defer client.Close()
	require.NoError(r.t, client.FlushAll(r.t.Context()).Err())
	r.wiped = true
	r.submit()
}

// killWhileWriting strikes when a scratch file appears, or failing that when a segment has changed.
func killWhileWriting(r *round, _ *write) {
	folder, began := filepath.Join(r.location, tableName), time.Now()
	writing := func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err != nil || strings.HasPrefix(entry.Name(), ".") || info.ModTime().After(r.filled)
	}
	for ; ; time.Sleep(100 * time.Microsecond) {
		entries, err := os.ReadDir(folder)
		require.NoError(r.t, err)
		if slices.ContainsFunc(entries, writing) {
			break
		}
		require.Less(r.t, time.Since(began), patience, "no write came")
	}
	for _, minion := range r.minions {
		minion.Signal(r.t, syscall.SIGKILL)
	}
	for i := range r.minions {
		r.replaceMinion(i)
	}
}

func freeTheDisk(r *round, _ *write) {
	r.until("a write fails", func() bool { return strings.Contains(r.logs(), syscall.EFBIG.Error()) })
	r.limitFiles(programs.NoLimit)
}

func (r *round) limitFiles(size uint64) {
	for _, minion := range r.minions {
		minion.LimitFiles(r.t, size)
	}
}
