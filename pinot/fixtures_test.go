package pinot_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
)

func unpack(t testing.TB, path string) *segment.Segment {
	t.Helper()
	s, err := pinot.Unpack(bytes.NewReader(readFile(t, path)), path)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func longs(t testing.TB, s *segment.Segment, name string) (values []int64) {
	t.Helper()
	column, err := s.Column(name)
	require.NoError(t, err)
	require.NoError(t, column.Scan(nil, func(block *segment.Block) error {
		for i := range block.Len() {
			values = append(values, stored.Int64(block.Value(i)))
		}
		return nil
	}))
	return values
}

func TestThePredicateCasesHoldInEveryEncoding(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(readFile(t, fixture.Path(t, "pinot/predicates.jsonl"))), []byte("\n"))
	require.Len(t, lines, 300)
	for _, name := range []string{"types_indexed", "types_plain", "types_raw", "types_v1"} {
		dir := fixture.Path(t, "pinot/tables/"+name)
		config, err := pinot.ParseConfig(readFile(t, dir, "table.json"), readFile(t, dir, "schema.json"), pinot.Offline)
		require.NoError(t, err)
		s := unpack(t, fixture.Path(t, "pinot/store/"+name+"/"+name+"_0.tar.gz"))
		ids := longs(t, s, "id")
		for _, line := range lines {
			var want struct {
				Where        string
				Count, IDSum int64
			}
			require.NoError(t, json.Unmarshal(line, &want))
			parsed, err := predicate.Parse(want.Where, config.Schema())
			require.NoError(t, err, want.Where)
			docs, err := config.Match(t.Context(), s, parsed)
			require.NoError(t, err, "%s: %s", name, want.Where)
			var sum int64
			for _, doc := range docs.ToArray() {
				sum += ids[doc]
			}
			require.Equal(t, []int64{want.Count, want.IDSum}, []int64{int64(docs.GetCardinality()), sum}, "%s: %s", name, want.Where)
		}
	}
}

func TestTheFlightCases(t *testing.T) {
	for where, want := range map[string][3]int{
		"Carrier = 'AA'":                             {905, 31, 0},
		"TailNum = 'N338AA'":                         {1, 1, 0},
		"Origin IN ('SFO', 'JFK') AND ArrDelay > 60": {32, 14, 0},
		"DaysSinceEpoch BETWEEN 16072 AND 16073":     {812, 0, 2},
	} {
		t.Run(where, func(t *testing.T) {
			w := fixtureWorld(t, "airlineStats")
			report := w.openWith(pinot.StoreOptions{TablesDir: w.tables, Memory: 1 << 30}).Delete(where)
			require.Equal(t, want, [3]int{int(report.Rows), report.Rewritten, report.Deleted})
			require.Equal(t, 31, w.reads())

			afresh := w.open()
			listing := afresh.Listing(afresh.Request(where))
			require.Empty(t, listing.Units)
			require.EqualValues(t, 9746-want[0], listing.TotalRows)
			files, err := os.ReadDir(w.path(""))
			require.NoError(t, err)
			require.Len(t, files, 31-want[2])
		})
	}
}

func TestTheListingPlacesMatchesInTime(t *testing.T) {
	w := fixtureWorld(t, "spans")
	times := longs(t, unpack(t, w.path("spans_1.tar.gz")), "startTimeMs")
	d := w.open()
	request := d.Request(fmt.Sprintf("startTimeMs IN (%d, %d)", times[10], times[2000]))
	request.Timeline = true
	listing := d.Listing(request)
	require.Equal(t, []string{"spans_1.tar.gz"}, unitNames(listing))
	require.Equal(t, []int64{times[10], times[2000]}, millis(listing.Units[0].Span))
	require.Len(t, listing.Timeline, 4)
	require.Equal(t, []int64{times[0], times[len(times)-1]}, millis(listing.Timeline[1].Span))
}

func millis(span table.Span) []int64 { return []int64{span.Start.UnixMilli(), span.End.UnixMilli()} }

func TestSegmentsDescribeTheirTable(t *testing.T) {
	w := fixtureWorld(t, "spans")
	want, err := w.open().Describe(t.Context())
	require.NoError(t, err)
	bare := w.openWith(pinot.StoreOptions{})
	got, err := bare.Describe(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, want.Schema.Columns, got.Schema.Columns)
	require.Equal(t, time.Millisecond, got.Schema.Columns[slices.IndexFunc(got.Schema.Columns, func(c predicate.Column) bool { return c.Name == got.TimeColumn })].Time.Unit)
	want.Indexes["startTimeMs"] = []string{"sorted"}
	for column, indexes := range want.Indexes {
		require.Equal(t, indexes, got.Indexes[column], column)
	}

	require.Equal(t, pinot.RuleTableType, got.ReadOnly.Rule)
	request := bare.Request(eraseMe)
	_, err = bare.Purge(t.Context(), pinottest.Job(bare.Listing(request).Units[0], request))
	requireRefusal(t, err, pinot.RuleTableType, "--tables", "--append-only")
	require.EqualValues(t, 20, bare.Count(eraseMe))
}

const eraseMe = "userId = 'user-erase-me'"

func TestThePlanNamesWhatServersRebuildAndRefusesWhatWouldBeLost(t *testing.T) {
	text := fixtureWorld(t, "text").open()
	require.Contains(t, strings.Join(text.Listing(text.Request("id < 3")).Notes, "\n"), "text_index of column")

	sketches := fixtureWorld(t, "sketchtree")
	require.NoError(t, sketches.open().ListError("id < 3"))
	bare := sketches.openBare()
	requireRefusal(t, bare.ListError("id < 3"), pinot.RuleUnsupportedSegment, "sketchtree_0", "enableDynamicStarTreeCreation")
	require.Positive(t, bare.Count("id < 3"), "a count rewrites nothing")
	require.Equal(t, 1, bare.Delete("id >= 0").Deleted, "nor does a delete")
}
