package taskconfig

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

var events = table.Description{
	Name: "events", NeedsIndex: true, TimeColumn: "ts",
	Indexes: map[string][]string{"user": {"inverted"}, "n": {"range"}, "trace": {"bloom", "text", "json"}},
	Schema: predicate.Schema{Columns: []predicate.Column{
		{Name: "user", Type: predicate.String}, {Name: "trace", Type: predicate.String}, {Name: "n", Type: predicate.Int}, {Name: "ts", Type: predicate.Long},
	}},
}

func compile(t *testing.T, document string) (*Config, error) {
	var given Configs
	if err := json.Unmarshal([]byte(document), &given); err != nil {
		return nil, err
	}
	config, err := Parse(given)
	if err != nil {
		return nil, err
	}
	_, err = config.Compile(t.Context(), events, nil)
	return config, err
}

func TestDefaultsAndValuesOfEitherJSONType(t *testing.T) {
	config, err := compile(t, `{"purge.query.predicate": "WHERE n > 1 AND ts > 5 AND $segmentName <> 'a'"}`)
	require.NoError(t, err)
	require.Equal(t, Settings{Options: table.Options{QueryTimeout: 30 * time.Second}, MaxSegments: 30000, MaxSubtasks: 1000}, config.Settings)

	config, err = compile(t, `{"purge.query.predicate": "trace = 'x'", "purge.query.force": true, "table.max.num.tasks": 5, "purge.max.rows": "7",
		"snapshotVersionByTable": {"a.b": 9007199254740993}, "push.mode": "TAR", "skipIngestionTransforms": true}`)
	require.NoError(t, err)
	require.Equal(t, 5, config.BatchSize())
	require.EqualValues(t, 7, config.MaxRows)
	require.Equal(t, map[string]string{"a.b": "9007199254740993"}, config.Snapshots)
	require.Equal(t, []string{"push.mode", "skipIngestionTransforms"}, config.Ignored)
}

func TestRefusals(t *testing.T) {
	const query, field = `"purge.query.predicate": "n = 1", `, `"purge.comparison.operator": "==", "purge.field.names": `
	for document, want := range map[string]string{
		`[]`: "must be a JSON object",
		`{}`: "no rows are chosen",
		`{` + query + `"purge.query.predicate": "n = 2"}`:               "given twice",
		`{` + query + `"purge.start.time.ms": 1}`:                       "one way at a time",
		`{` + query + `"inputDirURI": "/keys"}`:                         "one way at a time",
		`{"purge.segment.list": "a", "purge.end.time.ms": 1}`:           "one way at a time",
		`{"purge.end.time.ms": 5, "prge.start.time.ms": 1}`:             "did you mean purge.start.time.ms",
		`{"purge.end.time.ms": 5, "purge.start.time.ms": ""}`:           "must be a whole number",
		`{"purge.end.time.ms": 5, "purge.start.time.ms": null}`:         "must be a string, a number or a boolean",
		`{"purge.time.column": "ts"}`:                                   "needs purge.start.time.ms",
		`{` + query + `"purge.something.new": 1}`:                       "could widen a delete",
		`{` + query + `"dryRun": true}`:                                 "could widen a delete",
		`{` + query + `"applyIngestionTransforms": true}`:               "never run again",
		`{"inputDirURI": "s3://b/k", "input.fs.prop.endpoint": "x"}`:    "not offered",
		`{"inputFormat": "CSV"}`:                                        "must name the key files",
		`{` + query + `"table.max.num.tasks": 0}`:                       "at least 1",
		`{` + query + `"purge.max.rows": 1.5}`:                          "whole number",
		`{` + query + `"purge.query.force": "yes"}`:                     "true or false",
		`{` + query + `"purge.history.retention": "0s"}`:                "come with purge.erase",
		`{` + query + `"schedule": "0 0 0 L * ?"}`:                      "not a cron expression",
		`{` + query + `"schedule": "0 0 30 2 *"}`:                       "never comes",
		`{"purge.query.predicate": "user = 'a' AND trace = 'secret'"}`:  "index covers trace,",
		`{"purge.segment.list": "a,,b"}`:                                "no empty item",
		`{` + field + `"user", "purge.field.values": "secret,b"}`:       "1 names and purge.field.values has 2",
		`{` + field + `"user", "purge.field.values": " secret"}`:        "has space around it",
		`{"purge.comparison.operator": "==", "purge.end.time.ms": "5"}`: "has 0 names",
	} {
		_, err := compile(t, document)
		require.ErrorContains(t, err, want, document)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestOperatorsHaveNoDefault(t *testing.T) {
	for _, document := range []string{
		`{"purge.field.names": "n", "purge.field.values": "1"}`,
		`{"purge.field.names": "n,n", "purge.field.values": "1,2", "purge.comparison.operator": "=="}`,
	} {
		_, err := compile(t, document)
		require.ErrorContains(t, err, "operator", document)
	}
}

func TestCronCountsWeekdaysAsEachDialectDoes(t *testing.T) {
	saturday := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for spec, want := range map[string]time.Weekday{
		"0 3 * * 1": time.Monday, "0 0 3 ? * 1": time.Sunday, "0 0 3 ? * 3-6/2 *": time.Tuesday, "0 0 3 ? * 7": time.Saturday, "0 0 3 ? * MON": time.Monday,
	} {
		schedule, err := ParseCron(spec)
		require.NoError(t, err)
		next := schedule.Next(saturday).UTC()
		require.Equal(t, want, next.Weekday(), spec)
		require.Equal(t, 3, next.Hour())
	}
}

func TestShownWithholdsDataAndSecrets(t *testing.T) {
	shown := Configs{Predicate: "a = 'x'", KeySecretKey: "s", "other.password": "p", MaxRows: "5"}.Shown()
	require.Equal(t, Configs{Predicate: withheld, KeySecretKey: withheld, "other.password": withheld, MaxRows: "5"}, shown)
}

// Filed receipts rest on these exact bytes.
func TestTheFingerprintNeverChanges(t *testing.T) {
	const sha256OfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	config, err := Parse(Configs{Predicate: " abc ", MaxRows: "5"})
	require.NoError(t, err)
	require.Equal(t, "purge.query.predicate:"+sha256OfABC, string(config.Fingerprint(nil)))
	config, err = Parse(Configs{KeyLocation: "/keys"})
	require.NoError(t, err)
	require.Equal(t, "file:"+sha256OfABC, string(config.Fingerprint([]File{{Name: "a.csv", Data: []byte("abc")}})))
}

func FuzzParse(f *testing.F) {
	f.Add(`{"purge.query.predicate": "n = 1", "schedule": "0 0 3 ? * 2", "snapshotVersionByTable": "a=1"}`)
	f.Add(`{"purge.field.names": "n,user", "purge.field.values": "1,a", "purge.comparison.operator": "<", "purge.logical.operator": "&&"}`)
	f.Fuzz(func(t *testing.T, document string) {
		if config, err := compile(t, document); err == nil {
			require.Positive(t, config.BatchSize())
		}
	})
}
