package iceberg_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/iceberg"
	. "github.com/segpurge/segpurge/lake/iceberg/icebergtest" //nolint:revive // It is the vocabulary of these tests.
	"github.com/segpurge/segpurge/table"
)

var types = ice.PrimitiveTypes

func withColumn(kind ice.Type) []ice.NestedField {
	return []ice.NestedField{People[0], {ID: 2, Name: "c", Type: kind}}
}

func changeSchema(x *Table, change func(*icetable.UpdateSchema)) {
	x.Change(func(tx *icetable.Transaction) error {
		update := tx.UpdateSchema(true, false)
		change(update)
		return update.Commit()
	})
}

// Each case has a low and a high value as JSON, and the high one as SQL.
var typeCases = []struct {
	kind           ice.Type
	low, high, sql string
	transforms     []ice.Transform
}{
	{types.Bool, `false`, `true`, "true", nil},
	{types.Int32, `-15`, `35`, "35", []ice.Transform{ice.TruncateTransform{Width: 10}, ice.BucketTransform{NumBuckets: 16}}},
	{types.Int64, `-9007199254740993`, `9007199254740993`, "9007199254740993", []ice.Transform{ice.TruncateTransform{Width: 10}, ice.BucketTransform{NumBuckets: 16}}},
	{types.Float32, `-1.5`, `0.25`, "0.25", nil},
	{types.Float64, `-1.5`, `0.1`, "0.1", nil},
	{ice.DecimalTypeOf(9, 2), `"-1.28"`, `"1.28"`, "1.28", []ice.Transform{ice.BucketTransform{NumBuckets: 16}}},
	{ice.DecimalTypeOf(30, 2), `"-300.00"`, `"-2.56"`, "-2.56", nil},
	{types.String, `"a/b=c d"`, `"ünïcödé-and-longer-than-sixteen"`, "'ünïcödé-and-longer-than-sixteen'", []ice.Transform{ice.TruncateTransform{Width: 2}, ice.BucketTransform{NumBuckets: 16}}},
	{types.Binary, `"AAE="`, `"/wE="`, "'ff01'", []ice.Transform{ice.BucketTransform{NumBuckets: 16}}},
	{ice.FixedTypeOf(2), `"AAE="`, `"/wE="`, "'ff01'", nil},
	{types.UUID, `"00000000-0000-0000-0000-000000000001"`, `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, "'f79c3e09-677c-4bbd-a479-3f349cb785e7'", nil},
	{types.Time, `"00:00:01"`, `"10:00:00"`, "36000000000", nil},
	{types.Date, `"1969-12-31"`, `"2024-02-29"`, "'2024-02-29'", []ice.Transform{ice.YearTransform{}, ice.MonthTransform{}, ice.DayTransform{}, ice.BucketTransform{NumBuckets: 16}}},
	{types.Timestamp, `"1969-12-31T23:59:59"`, `"2024-12-31T23:59:59.999999"`, "'2024-12-31 23:59:59.999999'", []ice.Transform{ice.YearTransform{}, ice.HourTransform{}}},
	{types.TimestampTz, `"1969-12-31T23:59:59Z"`, `"2024-03-01T00:00:00Z"`, "'2024-03-01T00:00:00Z'", []ice.Transform{ice.MonthTransform{}, ice.DayTransform{}, ice.BucketTransform{NumBuckets: 16}}},
	{types.TimestampNs, `"1969-12-31T23:59:59"`, `"2024-03-01T00:00:00.000000001"`, "'2024-03-01 00:00:00.000000001'", []ice.Transform{ice.DayTransform{}}},
}

// The file with the low value is made unreadable, so only pruning lets the purge succeed.
func TestEveryTypeIsPrunedMatchedAndKeptInItsPartition(t *testing.T) {
	for _, c := range typeCases {
		for _, transform := range append([]ice.Transform{nil, ice.IdentityTransform{}}, c.transforms...) {
			t.Run(fmt.Sprint(c.kind, "/", transform), func(t *testing.T) {
				t.Parallel()
				spec := Spec{Version: "3", Fields: withColumn(c.kind)}
				if transform != nil {
					spec.Partition = []ice.PartitionField{By(2, "p", transform)}
					spec.Properties = ice.Properties{"write.metadata.metrics.default": "none"}
				}
				x := New(t, spec)
				x.Append(`[{"id":1,"c":` + c.low + `}]`)
				low := filesEnding(t, x.Dir, ".parquet")[0]
				x.Append(fmt.Sprintf(`[{"id":2,"c":%[1]s},{"id":3,"c":%[1]s},{"id":4,"c":%[1]s},{"id":5}]`, c.high))
				if transform != nil || c.kind != types.UUID {
					require.NoError(t, os.Rename(low, low+".away"))
				}
				d := Drive(t, x.Dir, "", iceberg.Options{})
				d.Run("id = 2 AND c = "+c.sql, hide)
				d.Run("id = 3 AND c = "+c.sql, Erase)
				require.EqualValues(t, 1, Drive(t, x.Dir, "", iceberg.Options{}).Count("c = "+c.sql))
				_ = os.Rename(low+".away", low)
				require.Equal(t, []int64{1, 4, 5}, x.IDs())
				require.EqualValues(t, 1, d.Count("c IS NULL"))
				require.EqualValues(t, 1, d.Count("c <> "+c.sql))
			})
		}
	}
}

func TestColumnsAreFoundByFieldID(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	x.DeleteByKey("city", `[{"city":"rome"}]`)
	require.EqualValues(t, 1, d.Count("name = 'ann'"))
	changeSchema(x, func(u *icetable.UpdateSchema) {
		u.RenameColumn([]string{"name"}, "alias").DeleteColumn([]string{"city"})
	})
	changeSchema(x, func(u *icetable.UpdateSchema) { u.AddColumn([]string{"name"}, types.String, "", false, nil) })
	require.Zero(t, d.Count("name = 'ann'"))
	require.EqualValues(t, 1, d.Count("alias = 'ann'"))
	require.EqualValues(t, 4, d.Count("name IS NULL"))
}

func TestAPredicateForAnEarlierSchemaIsRefused(t *testing.T) {
	x, d := people(t, Spec{Version: "2"})
	request := d.Request(secret, hide)
	changeSchema(x, func(u *icetable.UpdateSchema) { u.RenameColumn([]string{"name"}, "alias") })
	_, err := d.List(t.Context(), []table.Request{request})
	requireRule(t, err, "schema-changed")
}

func TestWidenedColumnsKeepTheirBoundsAndPartitions(t *testing.T) {
	x := New(t, Spec{Version: "2", Fields: withColumn(types.Int32), Partition: []ice.PartitionField{By(2, "tens", ice.TruncateTransform{Width: 10})}})
	x.Append(`[{"id":1,"c":-5},{"id":2,"c":-6},{"id":3,"c":-7}]`)
	d := Drive(t, x.Dir, "", iceberg.Options{})
	d.Run("c = -7", hide)
	changeSchema(x, func(u *icetable.UpdateSchema) {
		u.UpdateColumn([]string{"c"}, icetable.ColumnUpdate{FieldType: ice.Optional[ice.Type]{Valid: true, Val: types.Int64}})
	})
	require.EqualValues(t, 2, d.Count("c < 0"))
	d.Run("c = -5", Erase)
	require.Equal(t, []int64{2}, x.IDs())
	require.EqualValues(t, 1, d.Count("c = -6"))
}

func TestDeletesUseTheDataFilesOwnPartitionSpec(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		x, d := people(t, Spec{Version: version, Partition: byCity})
		x.Change(func(tx *icetable.Transaction) error { return tx.UpdateSpec(true).RemoveField("city").Commit() })
		x.Append(`[{"id":8,"name":"zed-secret","city":"oslo"},{"id":9,"city":"oslo"}]`)
		d.Run("id IN (1, 9)", hide)
		require.EqualValues(t, 3, d.Count("city = 'oslo'"))
		d.Run("id = 6", Erase)
		require.Equal(t, []int64{2, 3, 4, 5, 7, 8}, x.IDs())
	})
}

func TestFieldsOfStructsHaveDottedNames(t *testing.T) {
	x := New(t, Spec{Version: "3", Fields: []ice.NestedField{
		People[0],
		{ID: 2, Name: "user", Type: &ice.StructType{FieldList: []ice.NestedField{{ID: 4, Name: "mail", Type: types.String}}}},
		{ID: 3, Name: "tags", Type: &ice.ListType{ElementID: 5, Element: types.String}},
	}})
	x.Append(`[{"id":1,"user":{"mail":"a"},"tags":["x","y"]},{"id":2,"user":{"mail":"b"},"tags":[]},{"id":3,"user":{}},{"id":4}]`)
	want := x.Rows()
	d := Drive(t, x.Dir, "", iceberg.Options{})
	require.EqualValues(t, 2, d.Count(`"user.mail" IS NULL`))
	require.EqualValues(t, 2, d.Count("tags IS NULL"))
	d.Run(`"user.mail" = 'b'`, Erase)
	require.Equal(t, append(want[:1], want[2:]...), x.Rows())
}

func TestFilesWithoutFieldIDsNeedTheNameMapping(t *testing.T) {
	type row struct {
		ID   int64  `parquet:"id"`
		Name string `parquet:"name,optional"`
	}
	x := New(t, Spec{Version: "2"})
	path := filepath.Join(x.Dir, "imported.parquet")
	require.NoError(t, parquet.WriteFile(path, []row{{1, "ann"}, {2, "bob"}, {3, "cy"}}))
	x.Change(func(tx *icetable.Transaction) error { return tx.AddFiles(t.Context(), []string{path}, nil, false) })
	changeSchema(x, func(u *icetable.UpdateSchema) { u.RenameColumn([]string{"name"}, "alias") })
	d := Drive(t, x.Dir, "", iceberg.Options{})
	d.Run("alias = 'bob'", Erase)
	require.Equal(t, []int64{1, 3}, x.IDs())

	x.Update(icetable.NewRemovePropertiesUpdate([]string{icetable.DefaultNameMappingKey}))
	_, err := d.List(t.Context(), []table.Request{d.Request("alias IS NULL OR id = 1", hide)})
	requireRule(t, err, "iceberg-field-ids")
}

func TestDefaultsFillOlderFilesAndSurviveACommit(t *testing.T) {
	x, _ := people(t, Spec{Version: "3"})
	var fields, clauses []string
	for i, c := range [][3]string{
		{"long", `9007199254740993`, "9007199254740993"},
		{"boolean", `true`, "true"},
		{"float", `0.1`, "0.1"},
		{"decimal(9, 2)", `"-14.20"`, "-14.2"},
		{"string", `"it's"`, "'it''s'"},
		{"binary", `"00FF"`, "'00ff'"},
		{"uuid", `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`, "'f79c3e09-677c-4bbd-a479-3f349cb785e7'"},
		{"time", `"00:00:01.5"`, "1500000"},
		{"date", `"1969-12-31"`, "'1969-12-31'"},
		{"timestamp", `"2017-11-16T22:31:08.123456"`, "'2017-11-16 22:31:08.123456'"},
		{"timestamptz", `"2017-11-16T23:31:08+01:00"`, "'2017-11-16T22:31:08Z'"},
	} {
		fields = append(fields, fmt.Sprintf(`{"id":%d,"name":"d%d","required":false,"type":%q,"initial-default":%s},`, 10+i, i, c[0], c[1]))
		clauses = append(clauses, fmt.Sprintf("d%d = %s", i, c[2]))
	}
	path := x.Load().MetadataLocation()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	text = bytes.Replace(text, []byte(`"fields":[{`), []byte(`"fields":[`+strings.Join(fields, "")+`{`), 1)
	text = bytes.Replace(text, []byte(`"last-column-id":3`), []byte(`"last-column-id":99,"vendor-key":1`), 1)
	require.NoError(t, os.WriteFile(path, text, 0o600))

	d := Drive(t, x.Dir, "", iceberg.Options{})
	d.Run("id = 1 AND d0 = 9007199254740993", Erase)
	for _, clause := range clauses {
		require.EqualValues(t, 6, d.Count(clause), clause)
	}
	require.Zero(t, d.Count("d0 = 9007199254740992"))
	require.Contains(t, holding(t, x.Dir, "vendor-key"), x.Load().MetadataLocation())
}

func TestATimelineFollowsTheTimePartition(t *testing.T) {
	x := New(t, Spec{Version: "2", Fields: withColumn(types.TimestampTz), Partition: []ice.PartitionField{By(2, "day", ice.DayTransform{})}})
	x.Append(`[{"id":1,"c":"2024-03-01T10:00:00Z"},{"id":2,"c":"2024-03-02T11:00:00Z"}]`)
	d := Drive(t, x.Dir, "", iceberg.Options{})
	request := d.Request("id = 2", hide)
	request.Timeline = true
	listing := d.Plan(request)
	require.Len(t, listing.Timeline, 2)
	require.Equal(t, 2, listing.TotalUnits)
	require.Equal(t, "2024-03-02 11:00:00 +0000 UTC", listing.Units[0].Span.Start.UTC().String())
}
