//go:build integration

package store_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/integration/internal/servers"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/predicate"
)

func TestAPurgeOnAVersionedBucketSatisfiesPinotAndNamesTheOldVersions(t *testing.T) {
	server := servers.SharedSeaweedFS(t)
	bucket := versionedBucket(t, server)
	location := "s3://" + bucket + "/deep"
	before, tables := fixture.PinotTable(t, "spans")
	server.Upload(t, before, location)
	server.Upload(t, before, location)
	catalog, err := pinot.OpenStore(open(t, location, server.Options()), pinot.StoreOptions{TablesDir: tables, Memory: 1 << 20})
	require.NoError(t, err)
	defer catalog.Close()
	require.NoError(t, catalog.Sweep(t.Context()))

	const where = "userId = 'user-erase-me' OR startTimeMs <= 1763081998803"
	report := pinottest.Open(t, catalog, "spans").Delete(where)
	require.Equal(t, []int{3015, 3, 1}, []int{int(report.Rows), report.Rewritten, report.Deleted})
	verdict, err := judge.Shared(t).CompareTable(filepath.Join(tables, "spans"), filepath.Join(before, "spans"), server.Download(t, location+"/spans"), where)
	require.NoError(t, err)
	require.Equal(t, judge.TableVerdict{Removed: 3015, Rewritten: 3, Deleted: 1}, verdict)

	remaining := report.Remaining
	for _, outcome := range report.Outcomes {
		require.Len(t, outcome.Remaining, 1)
		remaining = append(remaining, outcome.Remaining...)
	}
	require.Len(t, remaining, 8, "both uploads of four segments")
	for _, old := range remaining {
		key, version, _ := strings.Cut(strings.TrimPrefix(old.Location, "s3://"+bucket+"/"), "?versionId=")
		reply, err := server.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: &key, VersionId: &version})
		require.NoError(t, err)
		got, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		want, err := os.ReadFile(filepath.Join(before, strings.TrimPrefix(key, "deep/")))
		require.NoError(t, err)
		require.True(t, slices.Equal(want, got), "%s is not the old segment", old.Location)
	}
}

// tableFiles is a table with an id, and whichever other columns a test gives it.
type tableFiles struct {
	dir    string
	config *pinot.Config
}

func newTable(t *testing.T, nullHandling bool, schemaSettings string, dimensions ...string) tableFiles {
	t.Helper()
	config := fmt.Sprintf(`{"tableName": "t", "tableType": "OFFLINE", "segmentsConfig": {"replication": "1"}, "tenants": {}, "metadata": {},
		"tableIndexConfig": {"nullHandlingEnabled": %t}}`, nullHandling)
	schema := fmt.Sprintf(`{"schemaName": "t", %s "dimensionFieldSpecs": [%s]}`, schemaSettings,
		strings.Join(append(dimensions, `{"name": "id", "dataType": "INT"}`), ","))
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "table.json"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "schema.json"), []byte(schema), 0o600))
	parsed, err := pinot.ParseConfig([]byte(config), []byte(schema), pinot.Offline)
	require.NoError(t, err)
	return tableFiles{dir, parsed}
}

func (f tableFiles) requireSameMatches(t *testing.T, archive string, clauses ...string) {
	t.Helper()
	file, err := os.Open(archive)
	require.NoError(t, err)
	defer file.Close()
	opened, err := pinot.Unpack(file, archive)
	require.NoError(t, err)
	defer opened.Close()
	for _, where := range clauses {
		want, err := judge.Shared(t).Match(f.dir, archive, where)
		require.NoError(t, err, where)
		parsed, err := predicate.Parse(where, f.config.Schema())
		require.NoError(t, err, where)
		got, err := f.config.Match(t.Context(), opened, parsed)
		require.NoError(t, err, where)
		require.ElementsMatch(t, want, got.ToArray(), where)
	}
}

func TestAnOldSegmentUnderANewSchemaMatchesAsOnAServer(t *testing.T) {
	const numberColumn = `{"name": "n", "dataType": "INT"}`
	j, old, served := judge.Shared(t), filepath.Join(t.TempDir(), "old.tar.gz"), filepath.Join(t.TempDir(), "served.tar.gz")
	rows := []judge.Row{{"id": 0, "n": 1}, {"id": 1}, {"id": 2, "n": 4}}
	_, err := j.BuildRows(newTable(t, true, "", numberColumn).dir, slices.Values(rows), "t_0", old)
	require.NoError(t, err)

	added := []string{
		`{"name": "n", "dataType": "LONG"}`,
		`{"name": "i", "dataType": "INT", "defaultNullValue": 7, "notNull": true}`,
		`{"name": "s", "dataType": "STRING"}`,
		`{"name": "tags", "dataType": "STRING", "singleValueField": false, "defaultNullValue": "a, b"}`,
		`{"name": "f", "dataType": "FLOAT", "defaultNullValue": 0.1}`,
		`{"name": "d", "dataType": "DOUBLE"}`,
		`{"name": "money", "dataType": "BIG_DECIMAL", "defaultNullValue": "1.50"}`,
		`{"name": "flag", "dataType": "BOOLEAN", "defaultNullValue": "TRUE"}`,
		`{"name": "seen", "dataType": "TIMESTAMP", "defaultNullValue": 1000}`,
		`{"name": "b", "dataType": "BYTES", "defaultNullValue": "0aff"}`,
	}
	clauses := []string{
		"n IS NULL", "n < 2", "n = 4", "i = 7", "i > 7", "i IS NULL", "s = 'null'", "s IS NULL", "tags = 'a, b'", "f = 0.1",
		"d < 0", "money = 1.5", "flag = true", "seen = 1000", "b = '0aff'",
	}
	newTable(t, false, "", added...).requireSameMatches(t, old, clauses...)
	newTable(t, true, "", added...).requireSameMatches(t, old, clauses...)
	newTable(t, false, `"enableColumnBasedNullHandling": true,`, added...).requireSameMatches(t, old, clauses...)

	// A server's copy holds the columns that it made, and makes them anew if their default changes.
	require.NoError(t, j.Serve(newTable(t, false, "", added...).dir, old, served))
	added[1] = `{"name": "i", "dataType": "INT", "defaultNullValue": 8}`
	newTable(t, false, "", added...).requireSameMatches(t, served, clauses...)
	newTable(t, true, "", added...).requireSameMatches(t, served, clauses...)
}
