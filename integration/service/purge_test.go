//go:build integration

package service_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// onS3 uploads a fixture table, and returns its bucket's URL and the environment of a fleet on it.
func onS3(t *testing.T, queue *servers.Redis, table string) (bucket string, env []string) {
	before, tables := fixture.Path(t, "pinot/store/"+table), filepath.Dir(fixture.Path(t, "pinot/tables/"+table))
	s3 := servers.SharedSeaweedFS(t)
	bucket = "s3://" + s3.Bucket(t)
	s3.Upload(t, before, bucket+"/store/"+table)
	return bucket, append(s3.Env(), "SEGPURGE_REDIS="+queue.URL, "SEGPURGE_STORE="+bucket+"/store", "SEGPURGE_TABLES="+tables,
		"SEGPURGE_RECEIPTS="+bucket+"/receipts", "SEGPURGE_KEY_ROOT="+bucket+"/keys")
}

// everythingIn gives each key of a Redis with its whole value.
func everythingIn(t *testing.T, queue *servers.Redis) string {
	client := redis.NewClient(&redis.Options{Addr: queue.Addr})
	defer client.Close()
	keys, err := client.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	var all strings.Builder
	for _, key := range keys {
		read := map[string][]any{
			"string": {"GET", key}, "hash": {"HGETALL", key}, "set": {"SMEMBERS", key}, "list": {"LRANGE", key, 0, -1},
			"zset": {"ZRANGE", key, 0, -1}, "none": {"GET", key},
		}[client.Type(t.Context(), key).Val()]
		require.NotNil(t, read, key)
		fmt.Fprintln(&all, key, client.Do(t.Context(), read...).Val())
	}
	return all.String()
}

func TestAFleetPurgesTheFlightTableOnS3(t *testing.T) {
	// AA alone would turn up by chance in ids and digests, so the predicate has a second literal that cannot.
	const marker, where = "no-such-carrier", "Carrier IN ('AA', 'no-such-carrier')"
	queue := servers.StartRedis(t)
	bucket, env := onS3(t, queue, "airlineStats")
	f := startFleet(t, env...)
	request := tasks.Request{Table: "airlineStats", Name: "flights", Configs: taskconfig.Configs{
		taskconfig.Predicate: "WHERE " + where, taskconfig.MaxSubtasks: "5", taskconfig.MaxSegments: "12",
	}}

	plan, err := f.DryRun(t.Context(), request, true)
	require.NoError(t, err)
	require.Equal(t, []int{905, 31, 7}, []int{int(plan.Summary.MatchingRows), plan.Summary.PurgeCount, plan.Summary.Batches})
	require.Contains(t, strings.Join(plan.Summary.Warnings, "\n"), "[MAX_SEGMENTS]")

	name := f.submit(request)
	f.until(name, func(status *tasks.Status) bool { return strings.Contains(status.Waiting, "minion") })
	require.Contains(t, everythingIn(t, queue), marker, "the search below would find it")
	first, second := f.startMinion("--workers", "1"), f.startMinion("--workers", "1")
	require.Equal(t, 7, f.completes(name, 905).Tables[0].Batches)
	minions := stringsAt(f.get("/minions"), "#.id")
	require.Len(t, minions, 2)
	require.Subset(t, minions, stringsAt(f.get("/purges/flights/subtasks"), "#.minion"))

	s3 := servers.SharedSeaweedFS(t)
	verdict, err := judge.Shared(t).CompareTable(fixture.Path(t, "pinot/tables/airlineStats"), fixture.Path(t, "pinot/store/airlineStats"),
		s3.Download(t, bucket+"/store/airlineStats"), where)
	require.NoError(t, err)
	require.Empty(t, verdict.Faults)
	require.Equal(t, []int{905, 31}, []int{verdict.Removed, verdict.Rewritten})

	var dashboard string
	f.scheduler.Until(t, func() bool {
		dashboard = f.get("/queues/api/queues/" + tasks.Queue + "/completed_tasks?size=100")
		return len(stringsAt(dashboard, "tasks.#.payload")) == 31
	})
	require.Contains(t, stringsAt(dashboard, "tasks.#.payload")[0], "airlineStats")
	metrics := f.get("/metrics")
	require.Contains(t, metrics, `segpurge_rows_purged_total{table="airlineStats_OFFLINE"} 905`)
	stop(t, first)
	stop(t, second)
	for place, text := range map[string]string{
		"Redis": everythingIn(t, queue), "logs": f.logs(), "metrics": metrics, "dashboard": dashboard,
		"receipt": f.get("/purges/flights/receipt"), "debug": f.get("/tasks/task/flights/debug?verbosity=1"),
	} {
		require.NotRegexp(t, marker+`|['"]AA\\?['"]|`+token+"|"+servers.SecretKey, text, place)
	}

	// The receipt is on S3, so it outlives Redis.
	queue.Restart(t)
	f.scheduler.Until(t, func() bool { status, _ := fetch(t, f.url+"/healthz"); return status == http.StatusOK })
	filed, err := f.Receipt(t.Context(), name)
	require.NoError(t, err)
	require.EqualValues(t, 905, filed.RowsPurged)
	stop(t, f.scheduler)
}

func stringsAt(document, path string) (values []string) {
	for _, value := range gjson.Get(document, path).Array() {
		values = append(values, value.String())
	}
	return values
}

func TestKeyFilesOnS3ComeOnlyFromUnderTheRoot(t *testing.T) {
	bucket, env := onS3(t, servers.StartRedis(t), "spans")
	keys := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(keys, leaver+".csv"), []byte("userId\r\n"+leaver+"\r\n"), 0o600))
	for _, prefix := range []string{"/keys/june", "/keys-2"} {
		servers.SharedSeaweedFS(t).Upload(t, keys, bucket+prefix)
	}
	f := startFleet(t, env...)
	f.startMinion()
	at := func(location string) tasks.Request {
		return tasks.Request{Table: "spans", Configs: taskconfig.Configs{
			taskconfig.KeyLocation: bucket + location, taskconfig.KeyAccessKey: servers.AccessKey, taskconfig.KeySecretKey: servers.SecretKey,
		}}
	}
	for location, rule := range map[string]string{"/keys-2": "key-file-root", "/keys/../keys-2": "key-file-root", "/keys/july.csv": "key-file"} {
		_, err := f.Execute(t.Context(), at(location))
		require.Equal(t, rule, api.ErrorOf(err).Rule, location)
	}
	mistyped := at("/keys/june/" + leaver + ".csv")
	mistyped.Configs[taskconfig.KeySecretKey] = "mistyped"
	_, err := f.Execute(t.Context(), mistyped)
	require.Error(t, err, "the request's own credentials are used")

	f.completes(f.submit(at("/keys/june/")), 20)
	_, err = f.Execute(t.Context(), at("/keys/june/"))
	require.ErrorIs(t, err, tasks.ErrNothingToDo)
	require.NotRegexp(t, leaver+"|mistyped|"+servers.SecretKey, f.logs()+f.get("/purges"))
}

func TestASignalledMinionFinishesItsUploadAndOthersTakeOver(t *testing.T) {
	_, env := onS3(t, servers.StartRedis(t), "spans")
	f := startFleet(t, env...)
	target, err := url.Parse(servers.SharedSeaweedFS(t).Endpoint)
	require.NoError(t, err)
	uploading, release := make(chan struct{}), make(chan struct{})
	began, letThrough := sync.OnceFunc(func() { close(uploading) }), sync.OnceFunc(func() { close(release) })
	slowS3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".tar.gz") {
			began()
			<-release
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer slowS3.Close()
	defer letThrough()

	minion := f.startMinion("--workers", "1", "--s3-endpoint", slowS3.URL, "--health-listen", "127.0.0.1:0")
	name := f.submit(leaverRequest("t"))
	minion.Until(t, func() bool {
		select {
		case <-uploading:
			return true
		default:
			return false
		}
	})
	minion.Signal(t, syscall.SIGTERM)
	stop(t, f.scheduler)
	health, _ := fetch(t, "http://"+listening.FindStringSubmatch(minion.Stderr())[1]+"/healthz")
	require.Equal(t, http.StatusOK, health, "it is healthy while it drains")
	letThrough()
	minion.Wait(t, 0)

	f.startScheduler()
	left, err := f.Count(t.Context(), leaverRequest(""))
	require.NoError(t, err)
	require.EqualValues(t, 15, left, "it finished one segment, and took no other")
	f.startMinion()
	f.completes(name, 20)
}
