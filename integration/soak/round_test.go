//go:build integration && linux

package soak_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	tableName = "spans"
	leaver    = "user-erase-me"
	// On S3 an outside writer pushes one segment late, and refreshes another.
	lateFile      = "spans_3.tar.gz"
	refreshedFile = "spans_2.tar.gz"
)

// The purges overlap: the leaver has 5 rows in each of the 4 segments, and the other takes all 3,000 of the first.
var purges = []struct{ name, where string }{
	{"leaver", "userId = '" + leaver + "'"},
	{"rollout", "startTimeMs <= 1763081998803"},
}

// round is two purges at once, on a fresh table and a fresh fleet.
type round struct {
	*fleet
	random *rand.Rand
	s3     *servers.SeaweedFS
	// before is an untouched copy of the store at location.
	before, tables, location string
	store                    segstore.Store
	filled                   time.Time
	wiped                    bool
}

func newRound(t *testing.T, random *rand.Rand, inFolder bool) *round {
	r := &round{random: random, s3: servers.SharedSeaweedFS(t)}
	r.before, r.tables = fixture.PinotTable(t, tableName)
	if r.location, _ = fixture.PinotTable(t, tableName); !inFolder {
		require.NoError(t, os.Remove(filepath.Join(r.location, tableName, lateFile)))
		bucket := "s3://" + r.s3.Bucket(t) + "/deep"
		r.s3.Upload(t, r.location, bucket)
		r.location = bucket
	}
	var err error
	r.store, err = segstore.Open(t.Context(), r.location, r.s3.Options())
	require.NoError(t, err)
	r.filled = time.Now()
	r.fleet = startFleet(t, r.s3, "SEGPURGE_STORE="+r.location, "SEGPURGE_TABLES="+r.tables)
	return r
}

func (r *round) play(d disturbance) {
	if d.before != nil {
		d.before(r)
	}
	r.submit()
	var held *write
	if !d.inFolder {
		held = r.chooseWrite(d.early)
	}
	d.strike(r, held)
	r.calm()
	r.judge(r.counted())
}

// submit sends the same requests each time.
func (r *round) submit() {
	for _, p := range purges {
		configs := taskconfig.Configs{taskconfig.Predicate: p.where}
		if _, err := r.api.Execute(r.t.Context(), tasks.Request{Table: tableName, Name: p.name, Configs: configs}); !errors.Is(err, tasks.ErrNameInUse) {
			require.NoError(r.t, err)
		}
	}
}

// chooseWrite has the outside writer act during the first write. It holds one of the first three, before or after that
// takes effect.
func (r *round) chooseWrite(early bool) *write {
	held := r.nextWrite()
	r.writeFromOutside()
	for range r.random.IntN(3) {
		held.release()
		held = r.nextWrite()
	}
	applied := !early && r.random.IntN(2) == 0
	if applied {
		held.apply()
	}
	r.t.Logf("holding minion %d's write to %s; applied: %t", held.minion, held.path, applied)
	return held
}

func (r *round) writeFromOutside() {
	read := func(file string) []byte { return segmenttest.Read(r.t, filepath.Join(r.before, tableName, file)) }
	// The same rows in other bytes.
	for file, archive := range map[string][]byte{lateFile: read(lateFile), refreshedFile: segmenttest.Unpack(r.t, read(refreshedFile)).Pack(r.t)} {
		_, err := r.store.Put(r.t.Context(), tableName+"/"+file, bytes.NewReader(archive))
		require.NoError(r.t, err)
	}
}

func (r *round) status(name string) *tasks.Status {
	status, err := r.api.Status(r.t.Context(), name)
	require.NoError(r.t, err)
	return status
}

// counted waits for both purges to be done, and sums their receipts.
func (r *round) counted() (rows int) {
	for _, p := range purges {
		r.until(p.name+" ends", func() bool { return r.status(p.name).State.Final() })
		filed, err := r.api.Receipt(r.t.Context(), p.name)
		require.NoError(r.t, err)
		require.Equal(r.t, receipt.Done, filed.Result, "%+v", filed.Tables)
		rows += int(filed.RowsPurged)
	}
	return rows
}

func (r *round) judge(counted int) {
	t, after := r.t, filepath.Join(r.location, tableName)
	if strings.HasPrefix(r.location, "s3://") {
		after = r.s3.Download(t, r.location+"/"+tableName)
		unfinished, err := r.store.Sweep(t.Context(), "")
		require.NoError(t, err)
		require.Empty(t, unfinished)
	}
	files, err := os.ReadDir(after)
	require.NoError(t, err)
	require.Len(t, files, 3, "no scratch file is left")

	either := "(" + purges[0].where + ") OR (" + purges[1].where + ")"
	verdict, err := judge.Shared(t).CompareTable(filepath.Join(r.tables, tableName), filepath.Join(r.before, tableName), after, either)
	require.NoError(t, err)
	require.Equal(t, judge.TableVerdict{Removed: 3015, Rewritten: 3, Deleted: 1}, verdict)
	if r.wiped { // What went before the wipe is in no receipt.
		require.LessOrEqual(t, counted, verdict.Removed)
	} else {
		require.Equal(t, verdict.Removed, counted)
	}
	require.False(t, strings.Contains(r.logs(), leaver), "a log holds the literal")
}
