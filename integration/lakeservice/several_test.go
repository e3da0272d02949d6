//go:build integration

package lakeservice_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/iceberg/icebergtest"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// leaver has 20 of the 12,000 rows of the spans fixture.
const leaver = "user-erase-me"

// icebergUsers has the leaver as the ids 1 and 3, of 4.
func icebergUsers(t *testing.T) *icebergtest.Table {
	users := icebergtest.New(t, icebergtest.Spec{Version: "3", Fields: []ice.NestedField{
		icebergtest.People[0], {ID: 2, Name: "userId", Type: ice.PrimitiveTypes.String},
	}})
	users.Append(`[{"id": 1, "userId": "` + leaver + `"}, {"id": 2, "userId": "stays"}, {"id": 3, "userId": "` + leaver + `"}, {"id": 4}]`)
	return users
}

// deltaUsers has the leaver as the id 2, of 3.
func deltaUsers(t *testing.T) string {
	type row struct {
		ID   int64  `parquet:"id"`
		User string `parquet:"userId,optional"`
	}
	spec := deltatest.WithVectors()
	users := deltatest.Create(t, spec)
	var content bytes.Buffer
	require.NoError(t, parquet.Write(&content, []row{{1, "stays"}, {2, leaver}, {3, ""}}, parquet.DataPageVersion(1)))
	users.Write("users.parquet", content.Bytes())
	metadata := users.Metadata(spec.Properties)
	body := metadata["metaData"].(deltatest.Object)
	body["schemaString"] = strings.ReplaceAll(body["schemaString"].(string), "email", "userId")
	users.Commit(metadata, deltatest.Object{"add": deltatest.Object{
		"path": "users.parquet", "partitionValues": deltatest.Object{}, "size": content.Len(), "modificationTime": 1, "dataChange": true,
		"stats": `{"numRecords": 3}`,
	}})
	return users.Dir
}

func TestOneRequestPurgesPinotIcebergAndDeltaUnderOneReceipt(t *testing.T) {
	request := []string{
		"run", "--json", "--yes", "--where", "userId = '" + leaver + "'",
		"--table", "spans", "--source-table", "iceberg:db.people", "--source-table", "delta:people",
	}
	for way, run := range map[string]func(t *testing.T, places []string) string{
		"in one process": func(t *testing.T, places []string) string {
			return programs.Run(t, 0, nil, "segpurge", slices.Concat(request, places)...)
		},
		"on a fleet": func(t *testing.T, places []string) string {
			f := newFleet(t, places...)
			f.startScheduler()
			minion := f.startMinion()
			printed := f.segpurge(0, request...)
			require.JSONEq(t, printed, f.segpurge(0, "receipt", "--json", parse[receipt.Receipt](t, printed).Task))
			require.NotContains(t, f.scheduler.Stderr()+minion.Stderr(), leaver)
			return printed
		},
	} {
		t.Run(way, func(t *testing.T) {
			store, tables := fixture.PinotTable(t, "spans")
			iceberg, delta := icebergUsers(t), deltaUsers(t)
			printed := run(t, []string{"--store", store, "--tables", tables, "--iceberg", iceberg.Warehouse, "--delta", delta})
			require.NotContains(t, printed, leaver)
			filed, purged := parse[receipt.Receipt](t, printed), map[table.Kind]int64{}
			for _, each := range filed.Tables {
				purged[each.Kind] += each.RowsPurged
				require.Equal(t, new(int64), each.FinalCount)
			}
			require.Equal(t, map[table.Kind]int64{table.Pinot: 20, table.Iceberg: 2, table.Delta: 1}, purged)
			require.Equal(t, []any{receipt.Done, int64(23)}, []any{filed.Result, filed.RowsPurged})

			require.Equal(t, []int64{2, 4}, iceberg.IDs())
			require.ElementsMatch(t, []int64{1, 3}, lakejudge.Ints(t, lakejudge.ReadDelta(t, delta), "id"))
			count := func(where string) string {
				return programs.Run(t, 0, nil, "segpurge", "count", "--store", store, "--tables", tables, "--table", "spans", "--where", where)
			}
			require.Equal(t, "0\n", count("userId = '"+leaver+"'"))
			require.Equal(t, "11980\n", count("userId IS NULL OR userId IS NOT NULL"))
		})
	}
}
