package tasks

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/servicetest"
	"github.com/segpurge/segpurge/table"
)

const (
	stateFile = "testdata/state-v1.json"
	failures  = "statusCode = 500 AND userId != '" + erasedUser + "'"
)

var recordState = flag.Bool("record-state", false, "write "+stateFile+", which must never change once it is released")

// storedKey is a key of Redis, of which one field is set. A secret's values are not text.
type storedKey struct {
	Text   string            `json:"text,omitempty"`
	Hash   map[string]string `json:"hash,omitempty"`
	Secret map[string][]byte `json:"secret,omitempty"`
	List   []string          `json:"list,omitempty"`
	Set    []string          `json:"set,omitempty"`
}

func TestStateOfVersion1OpensWholeAndResumes(t *testing.T) {
	f := newFleet(t)
	matches := f.count(failures)
	f.interrupt() // The table is now as it was when the state was recorded.
	if *recordState {
		text, err := json.MarshalIndent(f.dump(), "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(stateFile, append(text, '\n'), 0o600))
	}
	text, err := os.ReadFile(stateFile)
	require.NoError(t, err)
	// The time to resume in runs from the failure.
	text = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`).ReplaceAll(text, []byte(time.Now().UTC().Format(time.RFC3339)))
	keys, err := decode[map[string]storedKey](string(text))
	require.NoError(t, err)
	f.server.FlushAll()
	for name, key := range *keys {
		requireWhole(t, name, key)
		f.restore(name, key)
	}

	failed := f.await("failed", Failed)
	require.Equal(t, []any{int64(15), "could not purge spans_0: a staged fault"}, []any{failed.RowsPurged, failed.Message})
	_, err = f.start().Resume(t.Context(), "failed", 0)
	require.NoError(t, err)
	require.EqualValues(t, 20, f.await("failed", Completed).RowsPurged)
	require.Equal(t, matches, f.await("open", Completed).RowsPurged)
	require.Equal(t, 12000-20-matches, f.count("startTimeMs > 0"))
	require.False(t, f.inRedis(erasedUser))
}

// interrupt leaves a task that failed on one segment, and another whose batch is open with one segment written.
func (f *fleet) interrupt() {
	var second, over atomic.Bool
	f.tables.purge = func(ctx context.Context, actual table.Table, job table.Job) (table.Outcome, error) {
		switch {
		case over.Load():
		case second.Load() && job.Unit != "spans_1.tar.gz":
			return table.Outcome{}, &table.Wait{Reason: "staged"}
		case job.Unit == "spans_0.tar.gz":
			return table.Outcome{}, errStaged
		}
		return actual.Purge(ctx, job)
	}
	f.config.Policy.RetryDelay = time.Second / 10
	stopScheduler, stopMinion := servicetest.Background(f.t, NewScheduler(f.config).Run), f.startMinion()
	_, err := f.Execute(f.t.Context(), Request{Table: "spans", Name: "failed", Configs: where(eraseUser)})
	require.NoError(f.t, err)
	f.await("failed", Failed)
	second.Store(true)
	_, err = f.Execute(f.t.Context(), Request{Table: "spans", Name: "open", Configs: where(failures)})
	require.NoError(f.t, err)
	f.until("open", func(s *Status) bool { return s.RowsPurged > 0 })
	stopScheduler()
	stopMinion()
	over.Store(true)
}

func (f *fleet) dump() map[string]storedKey {
	keys, client, ctx := map[string]storedKey{}, f.redis.client, f.t.Context()
	for _, name := range client.Keys(ctx, keyPrefix+"*").Val() {
		switch kind := f.server.Type(name); {
		case strings.HasPrefix(name, secretKey("")):
			keys[name] = storedKey{Secret: map[string][]byte{}}
			for field, value := range client.HGetAll(ctx, name).Val() {
				keys[name].Secret[field] = []byte(value)
			}
		case kind == "string":
			keys[name] = storedKey{Text: client.Get(ctx, name).Val()}
		case kind == "hash":
			keys[name] = storedKey{Hash: client.HGetAll(ctx, name).Val()}
		case kind == "list":
			keys[name] = storedKey{List: client.LRange(ctx, name, 0, -1).Val()}
		default:
			keys[name] = storedKey{Set: client.SMembers(ctx, name).Val()}
		}
	}
	return keys
}

func (f *fleet) restore(name string, key storedKey) {
	ctx, pipe := f.t.Context(), f.redis.client.Pipeline()
	if key.Text != "" {
		pipe.Set(ctx, name, key.Text, 0)
	}
	for field, value := range key.Hash {
		pipe.HSet(ctx, name, field, value)
	}
	for field, value := range key.Secret {
		pipe.HSet(ctx, name, field, value)
	}
	for _, item := range key.List {
		pipe.RPush(ctx, name, item)
	}
	for _, member := range key.Set {
		pipe.SAdd(ctx, name, member)
	}
	_, err := pipe.Exec(ctx)
	require.NoError(f.t, err)
}

// requireWhole finds a stored field that this release would drop.
func requireWhole(t *testing.T, name string, key storedKey) {
	texts := key.List
	if key.Text != "" {
		texts = append(texts, key.Text)
	}
	for _, text := range key.Hash {
		texts = append(texts, text)
	}
	for _, text := range texts {
		types := map[string]any{"task": new(record), "batch": new(batch), "jobs": new(job), "events": new(event), "ledger": new(entry)}
		if into := types[strings.Split(name, ":")[1]]; into != nil {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.DisallowUnknownFields()
			require.NoError(t, decoder.Decode(into), name)
		}
	}
}
