//go:build integration

package docs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
)

// surroundings are what a page may take for granted, by the word that asks for each.
var surroundings = map[string]func(*session){
	// The folders store and tables, with the demo's table spans and the upsert table accounts.
	"sample": (*session).withSample,
	// $PINOT, the controller of a fake cluster that serves spans.
	"pinot": (*session).withPinot,
	// $ICEBERG, a warehouse with the table db.people, and $DELTA, the table orders. Both have a column userId.
	"lakes": (*session).withLakes,
	// $SEGPURGE_SCHEDULER and $SEGPURGE_TOKEN of a scheduler with a minion, on real Redis and a store with spans.
	"service": (*session).withService,
	// The folder deploy, and a `helm install` that only renders.
	"chart": (*session).withChart,
}

func (s *session) surround(p page) {
	made := map[string]bool{"sh": true, "run": true}
	for _, b := range p.blocks {
		for _, word := range b.words {
			if b.has("run") && !made[word] && !strings.HasPrefix(word, "exit=") {
				require.Contains(s.t, surroundings, word, b.place)
				surroundings[word](s)
				made[word] = true
			}
		}
	}
}

func seedSpans(t *testing.T, dir string) (store, tables string) {
	store, tables = filepath.Join(dir, "store"), filepath.Join(dir, "tables")
	programs.Run(t, 0, nil, "segpurge", "demo", "--seed-store", store, "--seed-tables", tables)
	return store, tables
}

func (s *session) withSample() {
	store, tables := seedSpans(s.t, s.dir)
	require.NoError(s.t, os.CopyFS(filepath.Join(store, "accounts"), os.DirFS(fixture.Path(s.t, "pinot/store/accounts"))))
	require.NoError(s.t, os.CopyFS(filepath.Join(tables, "accounts"), os.DirFS(fixture.Path(s.t, "pinot/tables/accounts"))))
}

func (s *session) withPinot() {
	store, tables := seedSpans(s.t, s.t.TempDir())
	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		require.NoError(s.t, err)
		return content
	}
	var definition clustertest.Definition
	require.NoError(s.t, json.Unmarshal(read(tables, "spans", "table.json"), &definition.Config))
	require.NoError(s.t, json.Unmarshal(read(tables, "spans", "schema.json"), &definition.Schema))
	cluster := clustertest.Start(s.t)
	admin := clustertest.NewAdmin(s.t, cluster.ControllerURL)
	spans := admin.Create(definition)
	segments, err := filepath.Glob(filepath.Join(store, "spans", "*.tar.gz"))
	require.NoError(s.t, err)
	for _, segment := range segments {
		admin.Push(spans, read(segment))
	}
	admin.AwaitServing(spans)
	s.env = append(s.env, "PINOT="+cluster.ControllerURL)
}

type lakeRow struct {
	ID     int64  `json:"id" parquet:"id"`
	UserID string `json:"userId" parquet:"userId,optional"`
}

// lakeRows has 100 rows, of which the demo's leaving user has every nth.
func lakeRows(nth int64) (rows []lakeRow) {
	for id := range int64(100) {
		rows = append(rows, lakeRow{id, fmt.Sprintf("user%04d@example.com", id)})
		if id%nth == 0 {
			rows[id].UserID = "maria.lindqvist@example.com"
		}
	}
	return rows
}

func (s *session) withLakes() {
	people := icebergtest.New(s.t, icebergtest.Spec{Version: "2", Fields: []iceberg.NestedField{
		{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64, Required: true},
		{ID: 2, Name: "userId", Type: iceberg.PrimitiveTypes.String},
	}})
	rows, err := json.Marshal(lakeRows(100))
	require.NoError(s.t, err)
	people.Append(string(rows))

	var file bytes.Buffer
	require.NoError(s.t, parquet.Write(&file, lakeRows(25)))
	orders := deltatest.Create(s.t, deltatest.Spec{})
	orders.Write(deltatest.CommitKey(0), []byte(strings.Replace(orders.Text(deltatest.CommitKey(0)), "email", "userId", 1)))
	orders.Write("part-0.parquet", file.Bytes())
	orders.Commit(deltatest.Object{"add": deltatest.Object{
		"path": "part-0.parquet", "partitionValues": deltatest.Object{}, "size": file.Len(), "modificationTime": 1, "dataChange": true,
		"stats": `{"numRecords": 100}`,
	}})
	named := filepath.Join(filepath.Dir(orders.Dir), "orders")
	require.NoError(s.t, os.Rename(orders.Dir, named))
	s.env = append(s.env, "ICEBERG="+people.Warehouse, "DELTA="+named)
}

func (s *session) withService() {
	const token = "SEGPURGE_TOKEN=the-manuals-token"
	store, tables := seedSpans(s.t, s.t.TempDir())
	env := []string{"SEGPURGE_REDIS=" + servers.StartRedis(s.t).URL, "SEGPURGE_STORE=" + store, "SEGPURGE_TABLES=" + tables, token}
	minion := programs.Start(s.t, env, "minion")
	scheduler := programs.Start(s.t, env, "scheduler", "--listen", "127.0.0.1:0")
	minion.Until(s.t, func() bool { return strings.Contains(minion.Stderr(), "minion started") })
	s.env = append(s.env, "SEGPURGE_SCHEDULER="+scheduler.URL(s.t), token)
}

func (s *session) withChart() {
	require.NoError(s.t, os.CopyFS(filepath.Join(s.dir, "deploy"), os.DirFS(filepath.Join(fixture.Root(s.t), "deploy"))))
	s.script.WriteString(`helm() { [ "$1" = install ]; command helm template "${@:2}"; }` + "\n")
}
