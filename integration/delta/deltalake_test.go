//go:build integration

package delta_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/delta/deltalake"
	"github.com/segpurge/segpurge/integration/internal/lakejudge"
	"github.com/segpurge/segpurge/lake/delta/deltatest"
	"github.com/segpurge/segpurge/lake/parquetfile"
)

type rows = []map[string]any

func query(t *testing.T, dir string, statements ...string) (results []rows) {
	require.NoError(t, deltalake.Run(&results, append([]string{"query", dir}, statements...)...))
	return results
}

func TestDeltalakeAgreesOnEveryType(t *testing.T) {
	clauses := []string{
		"small = -19", "small != 0", "ratio > 3.75", "price = -18.99", "price >= 19.39", "big > 0", "flag = false",
		"text = '" + strings.Repeat("é", 40) + "39'", "stamp >= '2024-01-01T00:00:03.900039Z'", "local <= '1969-12-31 23:59:59.100001'",
		"day = '2024-01-02'", "owner.email = 'e39@x'", "owner.age < 3", "owner IS NULL", "tags IS NULL", "attrs IS NOT NULL", "blob IS NULL",
	}
	statements := []string{"SELECT * FROM t WHERE id NOT IN (2, 7, 38) ORDER BY id"}
	for _, clause := range clauses {
		statements = append(statements, "SELECT id FROM t WHERE "+clause)
	}
	for _, settings := range []string{
		`{"delta.enableChangeDataFeed": "true", "delta.checkpoint.writeStatsAsJson": "false", "delta.checkpoint.writeStatsAsStruct": "true"}`,
		`{"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"}`,
	} {
		dir := filepath.Join(t.TempDir(), "typed")
		require.NoError(t, deltalake.Run(new(any), "make_typed", dir, settings))
		driver := deltatest.Open(t, dir)
		agreed := func() rows {
			results := query(t, dir, statements...)
			for i, clause := range clauses {
				require.NotEmpty(t, results[i+1], clause)
				require.EqualValues(t, len(results[i+1]), driver.Count(clause, ""), clause)
			}
			return results[0]
		}
		want, original := agreed(), lakejudge.ReadDelta(t, dir)

		driver.Delete("id IN (2, 7, 38)")
		var feed rows
		require.NoError(t, deltalake.Run(&feed, "changes", dir, "1"))
		require.ElementsMatch(t, rows{
			{"id": 2.0, "_change_type": "delete"}, {"id": 7.0, "_change_type": "delete"}, {"id": 38.0, "_change_type": "delete"},
		}, feed)

		// From here on both engines prune by our statistics, and read our checkpoint.
		require.Empty(t, driver.Run(driver.Erasure("id IN (2, 7, 38)", 0)).Held())
		require.Equal(t, want, agreed())
		require.ElementsMatch(t, without(original, "id", "2", "7", "38"), lakejudge.ReadDelta(t, dir))
		require.Empty(t, lakejudge.Grep(t, dir, "e38@x"))
	}
}

// The files are the test data of the parquet-go module, most of them from apache/parquet-testing.
func TestPyarrowReadsOtherWritersFilesAfterARemoval(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/parquet-go/parquet-go").Output()
	require.NoError(t, err)
	old, rewritten := filepath.Join(strings.TrimSpace(string(module)), "testdata"), t.TempDir()
	for name := range strings.FieldsSeq(`alltypes_dictionary alltypes_plain.snappy alltypes_tiny_pages binary byte_array_decimal
		data_index_bloom_encoding_stats datapage_v2.snappy delta_binary_packed delta_byte_array delta_encoding_optional_column
		delta_length_byte_array fixed_length_decimal_legacy int32_decimal list_columns lz4_raw_compressed_larger nested_lists.snappy
		nested_maps.snappy nonnullable.impala null_list nullable.impala nulls.snappy rle_boolean_encoding single_nan`) {
		data, err := os.ReadFile(filepath.Join(old, name+".parquet"))
		require.NoError(t, err)
		file, err := parquetfile.Open(bytes.NewReader(data), int64(len(data)))
		require.NoError(t, err, name)
		positions := roaring64.New()
		for position := uint64(0); position < uint64(file.Rows()); position += 37 {
			positions.Add(position)
		}
		var out bytes.Buffer
		_, err = file.Remove(t.Context(), positions, &out)
		require.NoError(t, err, name)
		require.NoError(t, os.WriteFile(filepath.Join(rewritten, name+".parquet"), out.Bytes(), 0o600))
	}
	var differing []string
	require.NoError(t, deltalake.Run(&differing, "differing", old, rewritten, "37"))
	require.Empty(t, differing)
}
