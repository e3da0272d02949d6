//go:build integration

package segments

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/rewrite"
	"github.com/segpurge/segpurge/segment"
)

func open(t *testing.T, archive string) *segment.Segment {
	file, err := os.Open(archive)
	require.NoError(t, err)
	defer file.Close()
	opened, err := segment.Open(file, filepath.Base(archive))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	return opened
}

func docsOf(t *testing.T, archive string) int { return open(t, archive).Docs }

func save(t *testing.T, archive io.WriterTo) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "new.tar.gz"))
	require.NoError(t, err)
	_, err = archive.WriteTo(file)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	return file.Name()
}

func serversOf(t *testing.T, table string) rewrite.Servers {
	text, err := os.ReadFile(filepath.Join(table, "table.json"))
	require.NoError(t, err)
	var config struct {
		TableIndexConfig struct{ EnableDynamicStarTreeCreation bool }
	}
	require.NoError(t, json.Unmarshal(text, &config))
	return rewrite.Servers{BuildStarTrees: config.TableIndexConfig.EnableDynamicStarTreeCreation}
}

// purgeAndCompare drops docs, and returns the new archive once Pinot has found no fault in it.
func purgeAndCompare(t *testing.T, table, before string, removed *roaring.Bitmap) (string, judge.Verdict) {
	result, err := rewrite.Drop(t.Context(), open(t, before), removed, rewrite.Options{Servers: serversOf(t, table), Consume: true})
	require.NoError(t, err)
	defer result.Close()
	after := save(t, result)
	verdict, err := judge.Shared(t).Compare(table, before, after, judge.Docs(removed.ToArray()...))
	require.NoError(t, err)
	require.Empty(t, verdict.Faults)

	declared := func(index string) bool {
		return slices.ContainsFunc(result.LeftOut, func(l rewrite.LeftOut) bool {
			return index == l.Column+":"+l.Index || l.Column == "" && strings.HasSuffix(index, ":"+l.Index)
		})
	}
	for _, index := range lostIndexes(t, verdict, after) {
		require.True(t, declared(index), "%s is left out, and the rewrite does not say so", index)
	}
	return after, verdict
}

// lostIndexes lists what the new segment lacks and could use. A null vector goes with its last null, a sorted column
// is its own inverted and range index, and a segment of no rows has no index.
func lostIndexes(t *testing.T, verdict judge.Verdict, after string) []string {
	now := open(t, after)
	return slices.DeleteFunc(slices.Clone(verdict.IndexesLeftOut), func(index string) bool {
		at := strings.LastIndex(index, ":")
		info, listed := now.Info(index[:at])
		switch index[at+1:] {
		case "nullvalue_vector":
			return true
		case "inverted_index", "range_index":
			return now.Docs == 0 || listed && info.Sorted && info.HasDictionary
		}
		return now.Docs == 0
	})
}

func dump(t *testing.T, archive string) string {
	var lines strings.Builder
	require.NoError(t, open(t, archive).Dump(&lines))
	return lines.String()
}

func requireSameDump(t *testing.T, table, archive string) {
	want, err := judge.Shared(t).Dump(table, archive)
	require.NoError(t, err)
	decoder := json.NewDecoder(strings.NewReader(dump(t, archive)))
	decoder.UseNumber()
	for doc := range want {
		var got judge.Row
		require.NoError(t, decoder.Decode(&got))
		require.Equal(t, want[doc], got, "doc %d", doc)
	}
	require.False(t, decoder.More(), "our dump has more rows")
}
