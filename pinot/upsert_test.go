package pinot_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/pinot/pinottest"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
)

const (
	usersSchema = `{"schemaName": "users", "primaryKeyColumns": ["user"], "dimensionFieldSpecs": [
		{"name": "user", "dataType": "STRING"}, {"name": "email", "dataType": "STRING"},
		{"name": "ts", "dataType": "LONG"}, {"name": "gone", "dataType": "BOOLEAN"}]}`
	usersUpsert     = `"comparisonColumn": "ts", "deleteRecordColumn": "gone"`
	usersCompaction = `"UpsertCompactionTask": {}`
)

func usersConfig(upsertSettings, tasks string) string {
	return `{"tableName": "users", "tableType": "OFFLINE", "tableIndexConfig": {"nullHandlingEnabled": true},
		"upsertConfig": {` + upsertSettings + `}, "task": {"taskTypeConfigsMap": {` + tasks + `}}}`
}

// usersSegment has rows of "user ts email", where the user - is null. It predates the delete column.
func usersSegment(t testing.TB, number int, rows string) []byte {
	columns := []segment.ColumnSpec{
		{Name: "user", Type: stored.String, Nulls: roaring.New()}, {Name: "ts", Type: stored.Long}, {Name: "email", Type: stored.String},
	}
	for doc, row := range strings.Split(rows, ", ") {
		cells := strings.Fields(row)
		if cells[0] == "-" {
			cells[0] = "null"
			columns[0].Nulls.AddInt(doc)
		}
		for i := range columns {
			value, err := columns[i].Type.ParseText(cells[i])
			require.NoError(t, err)
			columns[i].Values = append(columns[i].Values, value)
		}
	}
	return segmenttest.Build(t, segment.Spec{Name: "users_" + strconv.Itoa(number), Table: "users", Created: time.UnixMilli(int64(1000 + number)), Columns: columns})
}

func usersWorld(t *testing.T, schema string, segments ...string) *world {
	w := newWorld(t, "users", t.TempDir(), t.TempDir())
	require.NoError(t, os.Mkdir(filepath.Join(w.tables, "users"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(w.tables, "users", "schema.json"), []byte(schema), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(w.tables, "users", "table.json"), []byte(usersConfig(usersUpsert, usersCompaction)), 0o600))
	for i, rows := range segments {
		w.write("users_"+strconv.Itoa(i), usersSegment(t, i, rows))
	}
	return w
}

// selectedIn gives the docs of a file, hidden or not, that a clause selects.
func selectedIn(w *world, file, where string) string {
	config, err := pinot.ParseConfig(readFile(w, w.tables, "users/table.json"), readFile(w, w.tables, "users/schema.json"), pinot.Offline)
	require.NoError(w, err)
	p, err := predicate.Parse(where, config.Schema())
	require.NoError(w, err)
	docs, err := config.Match(w.Context(), segmenttest.Open(w, segmenttest.Read(w, w.path(file))), p)
	require.NoError(w, err)
	return docs.String()
}

// markRound purges the units of one listing that are not deferred, as a process that knows nothing else would.
func markRound(w *world, request table.Request) (written []string, keys int64) {
	for _, unit := range w.open().Listing(request).Units {
		if !unit.Deferred {
			outcome, err := w.open().Purge(w.Context(), pinottest.Job(unit, request))
			require.NoError(w, err)
			require.Equal(w, table.Mark, outcome.Action)
			written, keys = append(written, unit.Name), keys+outcome.Rows[0]
		}
	}
	return written, keys
}

func markAll(w *world, where string, erase bool) (keys int64) {
	request := w.open().Request(where)
	request.Options.Erase = erase
	for range 2 {
		_, marked := markRound(w, request)
		keys += marked
	}
	require.Empty(w, w.open().Listing(request).Units)
	return keys
}

func TestUpsertMarksOlderVersionsFirst(t *testing.T) {
	// Ann's current version is in the second segment and Bob's in the first. Only an old version of Cy matches.
	w := usersWorld(t, usersSchema, "ann 1 old, bob 9 bad, cy 1 bad", "ann 2 bad, bob 1 old, cy 2 good", "dee 1 good")
	request := w.open().Request("email = 'bad'")
	require.EqualValues(t, 2, w.open().Count("email = 'bad'"))

	written, keys := markRound(w, request)
	require.Equal(t, []string{"users_0", "users_1"}, written)
	require.Zero(t, keys)
	require.Equal(t, "{0,2}{1}", selectedIn(w, "users_0", "gone")+selectedIn(w, "users_1", "gone"))
	require.EqualValues(t, 2, w.open().Count("email = 'bad'"))

	_, keys = markRound(w, request)
	require.EqualValues(t, 2, keys)
	require.Equal(t, "{0,1,2}{0,1}", selectedIn(w, "users_0", "gone")+selectedIn(w, "users_1", "gone"))
	require.Empty(t, w.open().Listing(request).Units)
	require.EqualValues(t, 2, w.open().Count("ts > 0"))
}

func TestUpsertKeepsAVersionThatArrivesLater(t *testing.T) {
	w := usersWorld(t, usersSchema, "ann 1 old", "ann 2 bad")
	written, _ := markRound(w, w.open().Request("email = 'bad'"))
	require.Equal(t, []string{"users_0"}, written)
	w.write("users_2", usersSegment(t, 2, "ann 2 new"))
	require.Zero(t, markAll(w, "email = 'bad'", false))
	require.Equal(t, "{0}", selectedIn(w, "users_1", "gone"))
	require.EqualValues(t, 1, w.open().Count("email = 'new'"))
}

func TestUpsertErasesRowsThatWereOnlyMarked(t *testing.T) {
	w := usersWorld(t, usersSchema, "ann 1 first@secret, bob 1 kept", "ann 2 second@secret")
	holding := func() (files int) {
		for _, name := range []string{"users_0", "users_1"} {
			files += len(segmenttest.Unpack(t, segmenttest.Read(t, w.path(name))).Holding([]byte("@secret")))
		}
		return files
	}
	require.EqualValues(t, 1, markAll(w, "email LIKE 'second%'", false))
	require.NotZero(t, holding())
	require.Zero(t, markAll(w, "email LIKE 'second%'", true))
	require.Zero(t, holding())
	require.Equal(t, "{0}", selectedIn(w, "users_0", "user = 'ann' AND ts = 1 AND gone AND email IS NULL"))
	require.Zero(t, markAll(w, "email IS NULL", true), "a blank row that matches needs nothing more")

	request := w.open().Request("ts = 0")
	for erase, kind := range map[bool]string{false: "unerased upsert rows", true: "keys of erased upsert rows"} {
		request.Options.Erase = erase
		verification, err := w.open().Finish(t.Context(), request, nil)
		require.NoError(t, err)
		require.Equal(t, kind, verification.Remaining[0].Kind)
	}
}

func TestUpsertDeleteColumnsOfEveryType(t *testing.T) {
	for dataType, marked := range map[string]string{"STRING": "gone = 'true'", "INT": "gone = 1", "DOUBLE": "gone = 1", "BIG_DECIMAL": "gone = 1"} {
		w := usersWorld(t, strings.Replace(usersSchema, "BOOLEAN", dataType, 1), "ann 1 bad, bob 1 good")
		require.EqualValues(t, 1, markAll(w, "email = 'bad'", false), dataType)
		require.Equal(t, "{0}", selectedIn(w, "users_0", marked))
	}
}

func TestUpsertKeysOfSeveralColumnsAndNulls(t *testing.T) {
	w := usersWorld(t, usersSchema, "- 1 old, null 2 old", "- 3 bad")
	require.EqualValues(t, 1, markAll(w, "email = 'bad'", false))
	require.Equal(t, "{0,1}", selectedIn(w, "users_0", "gone"))

	w = usersWorld(t, strings.Replace(usersSchema, `["user"]`, `["user", "email"]`, 1), "a 1 bc, ab 1 c", "a 2 bc, ab 3 c")
	require.EqualValues(t, 1, markAll(w, "ts = 2", false))
	require.Equal(t, "{0}", selectedIn(w, "users_0", "gone"))
}

func TestUpsertCountsAKeyForTheFirstRequestOnly(t *testing.T) {
	w := usersWorld(t, usersSchema, "ann 1 x, bob 1 x, cy 1 y")
	d := w.open()
	requests := []table.Request{d.Request("user = 'ann'"), d.Request("email = 'x'")}
	requests[0].Options.Erase = true
	listings, err := d.List(t.Context(), requests)
	require.NoError(t, err)
	job := pinottest.Job(listings[0].Units[0], requests...)
	job.Work[1].Detail = listings[1].Units[0].Detail
	outcome, err := d.Purge(t.Context(), job)
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, outcome.Rows)
	require.Equal(t, "{0,1}{0}", selectedIn(w, "users_0", "gone")+selectedIn(w, "users_0", "email IS NULL"))

	_, err = d.Purge(t.Context(), job)
	require.ErrorIs(t, err, table.ErrStale)
}

func TestUpsertMarksASpareFileAndCountsItsKeysOnce(t *testing.T) {
	w := usersWorld(t, usersSchema, "ann 1 old, ann 2 bad")
	w.write("users_0.bak", segmenttest.Read(t, w.path("users_0")))
	require.EqualValues(t, 1, markAll(w, "email = 'bad'", false))
	require.Equal(t, "{0,1}", selectedIn(w, "users_0.bak", "gone"))
}

func TestUpsertRefusesWhileASegmentCannotBeRead(t *testing.T) {
	w := usersWorld(t, usersSchema, "ann 1 bad")
	w.write("users_1.tar.gz", []byte("damaged"))
	requireRefusal(t, w.open().ListError("$segmentName = 'users_0'"), pinot.RuleDamagedSegment, "users_1")
}

func TestUpsertSettingsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		settings, tasks string
		erase           bool
		rule            string
	}{
		{`"comparisonColumn": "ts"`, usersCompaction, false, pinot.RuleUpsertDeleteColumn},
		{`"deleteRecordColumn": "nothing"`, usersCompaction, false, pinot.RuleUpsertDeleteColumn},
		{`"deleteRecordColumn": "user"`, usersCompaction, false, pinot.RuleUpsertDeleteColumn},
		{usersUpsert, "", false, pinot.RuleUpsertReclaim},
		{usersUpsert, "", true, ""},
		{usersUpsert, `"SegmentRefreshTask": {}`, false, ""},
		{usersUpsert + `, "metadataTTL": 5`, usersCompaction, true, pinot.RuleUpsertTTL},
		{usersUpsert + `, "deletedKeysTTL": 5`, usersCompaction, false, pinot.RuleUpsertTTL},
		{usersUpsert + `, "deletedKeysTTL": 5, "enableDeletedKeysCompactionConsistency": true`, usersCompaction, false, ""},
	} {
		config, err := pinot.ParseConfig([]byte(usersConfig(c.settings, c.tasks)), []byte(usersSchema), pinot.Offline)
		require.NoError(t, err)
		if _, err = config.Check(table.Request{Options: table.Options{Erase: c.erase}}); c.rule == "" {
			require.NoError(t, err, c.settings)
		} else {
			requireRefusal(t, err, c.rule, "users")
		}
	}
}

type fixedParts []pinot.UpsertPart

func (f fixedParts) Select(context.Context, *predicate.Predicate) ([]pinot.UpsertPart, error) {
	return f, nil
}

func TestUpsertWaitsForAConsumingSegment(t *testing.T) {
	config, err := pinot.ParseConfig([]byte(usersConfig(usersUpsert, usersCompaction)), []byte(usersSchema), pinot.Offline)
	require.NoError(t, err)
	p, err := predicate.Parse("email = 'bad'", config.Schema())
	require.NoError(t, err)
	file := segmenttest.Open(t, usersSegment(t, 0, "ann 5 bad"))
	for _, c := range []struct {
		consumed map[string]any
		want     string
	}{
		{map[string]any{"user": "ann", "ts": 6, "email": "good"}, "mark users_0 (0); "},
		{map[string]any{"user": "ann", "ts": 6, "email": "bad"}, "mark users_0 (0); open: consuming (1); "},
		{map[string]any{"user": "ann", "ts": 4, "email": "good"}, "open: consuming (0); users_0: waits for a consuming segment (1); "},
		{map[string]any{"user": "ann", "ts": 4, "gone": true}, "mark users_0 (1); "},
	} {
		plans, err := config.PlanUpsert(t.Context(), fixedParts{
			{Name: "users_0", Open: func(context.Context) (*segment.Segment, func(), error) { return file, func() {}, nil }},
			{Name: "open", Rows: func(context.Context, *predicate.Predicate, []string) (predicate.Memory, error) {
				return predicate.Memory{c.consumed}, nil
			}},
		}, []table.Request{{Predicate: p}})
		require.NoError(t, err)
		got := ""
		for _, unit := range plans[0].Units {
			got += fmt.Sprintf("%s %s (%d); ", unit.Action, unit.Name, unit.Rows)
		}
		for _, skip := range plans[0].Skipped {
			require.True(t, skip.Blocks)
			got += fmt.Sprintf("%s: %s (%d); ", skip.Name, skip.Reason, skip.Rows)
		}
		require.Equal(t, c.want, got)
	}
}
