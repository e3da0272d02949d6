package pinot_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/segpurge/segpurge/internal/fixture"
	"github.com/segpurge/segpurge/pinot"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment/stored"
	"github.com/segpurge/segpurge/table"
)

const lettersSchema = `{"dimensionFieldSpecs": [
	{"name": "a", "dataType": "STRING"}, {"name": "b", "dataType": "STRING", "notNull": true}, {"name": "c", "dataType": "JSON"},
	{"name": "d", "dataType": "JSON"}, {"name": "e", "dataType": "INT"}, {"name": "f", "dataType": "TIMESTAMP"}]}`

func parse(t *testing.T, settings, schema string) *pinot.Config {
	t.Helper()
	config, err := pinot.ParseConfig([]byte(`{"tableName": "t", "tableType": "offline"`+settings+`}`), []byte(schema), pinot.Offline)
	require.NoError(t, err)
	return config
}

func field(t *testing.T, config *pinot.Config, name string) pinot.Field {
	t.Helper()
	field, ok := config.Field(name)
	require.True(t, ok, name)
	return field
}

func readFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func requireRefusal(t *testing.T, err error, rule string, texts ...string) {
	t.Helper()
	var refusal *table.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, rule, refusal.Rule, "%v", err)
	for _, text := range texts {
		require.ErrorContains(t, err, text)
	}
}

func TestIndexesComeFromEveryPlaceThatCanDeclareOne(t *testing.T) {
	config := parse(t, `, "tableIndexConfig": {
		"invertedIndexColumns": ["a", "dropped"], "sortedColumn": ["e"], "bloomFilterConfigs": {"a": {"fpp": 0.1}},
		"jsonIndexColumns": ["c"], "jsonIndexConfigs": {"d": {"maxLevels": 2}}},
	"fieldConfigList": [
		{"name": "a", "indexType": "FST"},
		{"name": "b", "indexes": {"inverted": {"disabled": "true"}, "range": {}, "forward": {"compressionCodec": "LZ4"}, "text": null}},
		{"name": "e", "indexTypes": ["RANGE", "INVERTED"], "indexes": null},
		{"name": "f", "indexTypes": ["TIMESTAMP"], "timestampConfig": {"granularities": ["DAY"]}}]`, lettersSchema)
	require.Equal(t, map[string][]string{
		"a": {"bloom", "fst", "inverted"}, "b": {"range"}, "c": {"json"}, "d": {"json"},
		"e": {"inverted", "range", "sorted"}, "f": {"timestamp"}, "$f$DAY": {"range"},
	}, config.Describe().Indexes)
	require.True(t, field(t, config, "a").FSTIndex)
	require.False(t, field(t, config, "b").FSTIndex)
	require.True(t, field(t, config, "c").JSONIndex)
	require.False(t, field(t, config, "d").JSONIndex, "it leaves out deep paths")
	require.True(t, field(t, config, "$f$DAY").Derived)
}

func TestTheSchemaDecidesNullabilityOnlyIfItSaysSo(t *testing.T) {
	const tableLevel = `, "tableIndexConfig": {"nullHandlingEnabled": "true"}`
	columnBased := strings.Replace(lettersSchema, "{", `{"enableColumnBasedNullHandling": true,`, 1)
	for _, c := range []struct {
		settings, schema string
		a, b             bool
	}{{"", lettersSchema, false, false}, {tableLevel, lettersSchema, true, true}, {"", columnBased, true, false}, {tableLevel, columnBased, true, false}} {
		config := parse(t, c.settings, c.schema)
		require.Equal(t, []bool{c.a, c.b}, []bool{field(t, config, "a").Nullable, field(t, config, "b").Nullable})
	}
}

func TestDefaultNullValues(t *testing.T) {
	for spec, want := range map[string][]byte{
		`"dataType": "INT"`:                                                        stored.FromInt(math.MinInt32),
		`"dataType": "STRING"`:                                                     []byte("null"),
		`"dataType": "BYTES"`:                                                      {},
		`"dataType": "STRING", "defaultNullValue": ""`:                             {},
		`"dataType": "STRING", "defaultNullValue": 5`:                              []byte("5"),
		`"dataType": "STRING", "defaultNullValue": null`:                           []byte("null"),
		`"dataType": "LONG", "defaultNullValue": 9007199254740993`:                 stored.FromLong(9007199254740993),
		`"dataType": "DOUBLE", "defaultNullValue": "-Infinity"`:                    stored.FromDouble(math.Inf(-1)),
		`"dataType": "BOOLEAN", "defaultNullValue": true`:                          stored.FromBool(true),
		`"dataType": "BYTES", "defaultNullValue": "0aff"`:                          {0x0a, 0xff},
		`"dataType": "TIMESTAMP", "defaultNullValue": "1970-01-01T01:00:01+01:00"`: stored.FromLong(1000),
		`"dataType": "TIMESTAMP", "defaultNullValue": "2020-01-01 00:00:00"`:       nil,
	} {
		config := parse(t, "", `{"dimensionFieldSpecs": [{"name": "x", `+spec+`}]}`)
		require.Equal(t, want, field(t, config, "x").Default, spec)
	}
	metric := parse(t, "", `{"metricFieldSpecs": [{"name": "x", "dataType": "INT"}]}`)
	require.Equal(t, stored.FromInt(0), field(t, metric, "x").Default)
}

func TestTheDeprecatedTimeFieldAndComplexColumns(t *testing.T) {
	config := parse(t, `, "segmentsConfig": {"timeColumnName": "hours"}`, `{
		"complexFieldSpecs": [{"name": "m", "dataType": "MAP"}],
		"timeFieldSpec": {
			"incomingGranularitySpec": {"name": "ms", "dataType": "LONG", "timeType": "MILLISECONDS"},
			"outgoingGranularitySpec": {"name": "hours", "dataType": "INT", "timeType": "HOURS", "timeUnitSize": 2}}}`)
	require.Equal(t, []predicate.Column{
		{Name: "hours", Type: predicate.Int, Time: predicate.TimeFormat{Unit: 2 * time.Hour}}, {Name: "m", Type: predicate.Opaque},
	}, config.Schema().Columns)
}

func TestUpsertDedupAndTaskSettings(t *testing.T) {
	dir := fixture.Path(t, "pinot/tables/accounts")
	accounts, err := pinot.ParseConfig(readFile(t, dir, "table.json"), readFile(t, dir, "schema.json"), pinot.Offline)
	require.NoError(t, err)
	require.Equal(t, &pinot.UpsertConfig{Mode: "FULL", PrimaryKey: []string{"account"}, ComparisonColumns: []string{"ts"}, DeleteColumn: "deleted"}, accounts.Upsert)
	require.Equal(t, []string{"account"}, accounts.PartitionColumns)

	require.Nil(t, parse(t, `, "upsertConfig": {"mode": "NONE"}`, lettersSchema).Upsert)
	require.NotNil(t, parse(t, `, "upsertConfig": {}`, lettersSchema).Upsert, "the mode defaults to FULL")
	require.EqualValues(t, 86400, parse(t, `, "upsertConfig": {"metadataTTL": "86400"}`, lettersSchema).Upsert.MetadataTTL)

	require.False(t, parse(t, `, "dedupConfig": {"dedupEnabled": false}`, lettersSchema).Dedup)
	warnings, err := parse(t, `, "dedupConfig": {}`, lettersSchema).Check(table.Request{})
	require.NoError(t, err)
	require.Equal(t, "DEDUP_TABLE", warnings[0].Code)

	_, err = parse(t, `, "segmentsConfig": {"crypterClassName": "x"}`, lettersSchema).Check(table.Request{})
	requireRefusal(t, err, pinot.RuleUnsupportedSegment, "encrypts")

	tasks := parse(t, `, "task": {"taskTypeConfigsMap": {"SegmentPurgeTask": {"table.max.num.tasks": 5}}}`, lettersSchema)
	require.Equal(t, map[string]string{"table.max.num.tasks": "5"}, tasks.Describe().TaskConfigs)
}

func TestConfigsAsPeopleSaveThem(t *testing.T) {
	dir := fixture.Path(t, "pinot/tables/spans")
	config, schema := string(readFile(t, dir, "table.json")), string(readFile(t, dir, "schema.json"))
	want, err := pinot.ParseConfig([]byte(config), []byte(schema), pinot.Offline)
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(config)
	require.NoError(t, err)
	realtime := strings.Replace(config, "OFFLINE", "REALTIME", 1)
	both := `{"tableName": "spans", "schema": ` + schema + `, "offline": ` + config + `, "realtime": null}`
	for name, files := range map[string][2]string{
		"BOM and CRLF": {"\ufeff" + strings.ReplaceAll(config, "\n", "\r\n"), "\ufeff" + schema},
		"UTF-16":       {wide, schema},
		"GET /tables":  {`{"OFFLINE": ` + strings.Replace(config, `"spans"`, `"spans_OFFLINE"`, 1) + `}`, schema},
		"hybrid":       {`{"OFFLINE": ` + config + `, "REALTIME": ` + realtime + `}`, schema},
		"tableConfigs": {both, both},
	} {
		got, err := pinot.ParseConfig([]byte(files[0]), []byte(files[1]), pinot.Offline)
		require.NoError(t, err, name)
		require.Equal(t, want.Describe(), got.Describe(), name)
	}
	_, err = pinot.ParseConfig([]byte(config), []byte(schema), pinot.Realtime)
	require.ErrorIs(t, err, table.ErrNotFound)
}

func TestBadConfigsNameTheCause(t *testing.T) {
	const head = `{"tableName": "t", "tableType": "OFFLINE"`
	for cause, files := range map[string][2]string{
		"the table config: line 2":      {head + ",\n}", lettersSchema},
		"no tableName":                  {lettersSchema, head + "}"},
		"neither OFFLINE nor":           {`{"tableName": "t"}`, lettersSchema},
		"must not be a JSON string":     {head + `, "upsertConfig": "FULL"}`, lettersSchema},
		"neither true nor false":        {head + `, "tableIndexConfig": {"nullHandlingEnabled": "yes"}}`, lettersSchema},
		"lacks the time column ts":      {head + `, "segmentsConfig": {"timeColumnName": "ts"}}`, lettersSchema},
		"the schema: line 1":            {head + "}", ""},
		"no columns":                    {head + "}", "{}"},
		`"a" that is empty or repeated`: {head + "}", strings.Replace(lettersSchema, `"b"`, `"a"`, 1)},
		`column e: the data type "UUID`: {head + "}", strings.Replace(lettersSchema, "INT", "UUID", 1)},
		"larger than the limit":         {head + "}", lettersSchema + strings.Repeat(" ", pinot.MaxConfigSize)},
	} {
		_, err := pinot.ParseConfigs([]byte(files[0]), []byte(files[1]))
		requireRefusal(t, err, pinot.RuleTableConfig, cause)
	}
}

func TestStreamNames(t *testing.T) {
	for name, want := range map[string]pinot.StreamName{
		"t__3__12__20240101T0000Z": {Partition: "3", Sequence: 12}, "t__topic__3__12__20240101T0000Z": {Partition: "topic__3", Sequence: 12},
		"t_0": {}, "a__b__c__d": {}, "uploaded__t__3__20240101T0000Z__1": {},
	} {
		got, ok := pinot.ParseStreamName(name)
		require.Equal(t, want, got, name)
		require.Equal(t, want.Partition != "", ok, name)
	}
}

func FuzzParseConfigs(f *testing.F) {
	for _, name := range []string{"accounts", "json", "types_raw"} {
		dir := fixture.Path(f, "pinot/tables/"+name)
		f.Add(readFile(f, dir, "table.json"), readFile(f, dir, "schema.json"))
	}
	f.Fuzz(func(t *testing.T, config, schema []byte) {
		halves, err := pinot.ParseConfigs(config, schema)
		if err != nil {
			requireRefusal(t, err, pinot.RuleTableConfig)
		}
		for _, half := range halves {
			require.True(t, strings.HasSuffix(half.Describe().Name, string(half.Type)))
		}
	})
}
