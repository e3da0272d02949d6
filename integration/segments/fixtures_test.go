//go:build integration

package segments

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
)

// fixtureTables maps each table but the upsert one to the indexes that a rewrite may leave for servers to rebuild.
var fixtureTables = map[string][]string{
	"airlineStats": nil, "clp": nil, "codecs": nil, "entrydict": nil, "json": nil, "noforward": nil, "partitioned": nil,
	"spans": nil, "startree": nil, "types_plain": nil, "types_raw": nil, "types_v1": nil,
	"sketchtree":      {"0:star_tree"},
	"starbucksStores": {"location_st_point:h3_index"},
	"text":            {"body:text_index", "path:fst_index"},
	"types_indexed":   {"d:bloom_filter"},
}

func TestFixtures(t *testing.T) {
	for name, leftOut := range fixtureTables {
		t.Run(name, func(t *testing.T) {
			table := fixture.Path(t, "pinot/tables/"+name)
			archives, err := filepath.Glob(filepath.Join(fixture.Path(t, "pinot/store/"+name), "*"))
			require.NoError(t, err)
			require.NotEmpty(t, archives)
			for i, before := range archives {
				removals, docs := []removal{scattered}, docsOf(t, before)
				if i == 0 {
					removals = append(usualRemovals, everything)
				}
				if i == 0 || docs == 1 {
					requireSameDump(t, table, before)
				}
				for _, r := range removals {
					t.Run(filepath.Base(before)+"/"+r.name, func(t *testing.T) {
						after, verdict := purgeAndCompare(t, table, before, r.docs(docs))
						require.Subset(t, leftOut, lostIndexes(t, verdict, after))
					})
				}
			}
		})
	}
}
