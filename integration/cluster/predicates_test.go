//go:build integration

package cluster_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/cluster/suite"
	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot/cluster/clustertest"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// checkCounts holds listings of one segment of every type against the counts that three-valued logic gives.
func checkCounts(t *testing.T, h *suite.Harness, definition clustertest.Definition, take func(int, string) bool, prepare func()) {
	name := h.Create(definition)
	h.Push(name, clustertest.ReadArchive(t, "pinot/store/types_plain/types_plain_0.tar.gz"))
	h.AwaitServing(name)
	prepare()
	opened, err := h.Catalog().Open(t.Context(), name.String())
	require.NoError(t, err)
	description, err := opened.Describe(t.Context())
	require.NoError(t, err)
	text, err := os.ReadFile(fixture.Path(t, "pinot/predicates.jsonl"))
	require.NoError(t, err)
	for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		if !take(i, line) {
			continue
		}
		var c struct {
			Where string
			Count int64
		}
		require.NoError(t, json.Unmarshal([]byte(line), &c))
		p, err := predicate.Parse(c.Where, description.Schema)
		require.NoError(t, err)
		listings, err := opened.List(t.Context(), []table.Request{{Digest: strconv.Itoa(i), Predicate: p, CountOnly: true}})
		if !assert.NoError(t, err, c.Where) {
			continue
		}
		var rows int64
		for _, unit := range listings[0].Units {
			rows += unit.Rows
		}
		for _, skip := range listings[0].Skipped {
			rows += skip.Rows
		}
		assert.Equal(t, c.Count, rows, c.Where)
	}
}

func TestTheBrokerSelectsWhatAMinionWould(t *testing.T) {
	checkCounts(t, suite.New(t, target(t)), clustertest.Define(t, "pinot/tables/types_plain"), func(int, string) bool { return true }, func() {})
}

// The segment is made to look as if it were consuming, and the override keeps every predicate from the broker. So the
// rows are read through the broker, value by value.
func TestRowsReadThroughTheBrokerKeepTheirValuesAndNulls(t *testing.T) {
	h := suite.New(t, target(t))
	const everyColumn = `{"expressionOverrideMap":{"\"id i l f d dec flag at s b mi ml mf md ms mb ts\"":"id"}}`
	// A 0.11.0 server cannot select mb, a multi-value BYTES column.
	take := func(i int, line string) bool { return i%3 == 0 && !strings.Contains(line, "mb") }
	checkCounts(t, h, clustertest.Define(t, "pinot/tables/types_plain").With("query", everyColumn), take, func() {
		h.Proxy.On("GET /segments/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "metadata") && !strings.HasSuffix(r.URL.Path, "lineage") {
				t.Error("the file was downloaded")
			}
			r.Header.Del("Accept-Encoding")
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, r)
			_, _ = w.Write([]byte(strings.ReplaceAll(reply.Body.String(), `"segment.crc"`, `"segment.realtime.status":"IN_PROGRESS","segment.crc"`)))
		})
	})
}
