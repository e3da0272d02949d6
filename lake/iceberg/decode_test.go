package iceberg

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"testing"
	"time"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/table"
)

func columnOf(kind ice.Type) *column { return &column{Column: typed(kind), kind: kind} }

func TestCutBoundsStillBoundTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, value := columnOf(ice.PrimitiveTypes.Binary), rapid.SliceOf(rapid.SampledFrom([]byte{0, 7, 0xff})).Draw(t, "bytes")
		if rapid.Bool().Draw(t, "text") {
			c = columnOf(ice.PrimitiveTypes.String)
			value = []byte(rapid.StringOf(rapid.SampledFrom([]rune{'a', 0x7f, 'é', 0xd7ff, utf8.RuneError, utf8.MaxRune})).Draw(t, "string"))
		}
		length := rapid.IntRange(1, 4).Draw(t, "length")
		require.True(t, bytes.HasPrefix(value, cut(c, value, length)))
		if upper := cutUp(c, value, length); upper != nil {
			require.GreaterOrEqual(t, upper, value)
			require.Equal(t, upper, cut(c, upper, length))
			require.True(t, utf8.Valid(upper) || c.kind == ice.PrimitiveTypes.Binary)
		}
	})
}

func TestAPartitionsRangeHoldsEveryValueInIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var literal ice.Literal
		var c *column
		transform := rapid.SampledFrom([]ice.Transform{
			ice.YearTransform{}, ice.MonthTransform{}, ice.DayTransform{}, ice.HourTransform{}, ice.TruncateTransform{Width: 1000},
		}).Draw(t, "transform")
		if _, byPeriod := transform.(ice.TimeTransform); byPeriod {
			const century = int64(100 * 365 * day / time.Microsecond)
			c, literal = columnOf(ice.PrimitiveTypes.Timestamp), ice.TimestampLiteral(rapid.Int64Range(-century, century).Draw(t, "micros"))
		} else if rapid.Bool().Draw(t, "long") {
			c, literal = columnOf(ice.PrimitiveTypes.Int64), ice.Int64Literal(rapid.Int64().Draw(t, "number"))
		} else {
			c, literal = columnOf(ice.PrimitiveTypes.Int32), ice.Int32Literal(rapid.Int32().Draw(t, "number"))
		}
		value, err := partitionValue(literal.Any())
		require.NoError(t, err)
		result, err := partitionValue(transform.Apply(ice.Optional[ice.Literal]{Val: literal, Valid: true}).Val.Any())
		require.NoError(t, err)
		if from, to := sourceRange(transform, c, result, result); from != nil {
			require.LessOrEqual(t, from.Int, value.Int)
			require.GreaterOrEqual(t, to.Int, value.Int)
		}
	})
}

func TestTwosComplement(t *testing.T) {
	for number, want := range map[int64][]byte{0: {0}, 127: {127}, 128: {0, 128}, -1: {255}, -128: {128}, -129: {255, 127}} {
		require.Equal(t, want, twosComplement(big.NewInt(number)))
	}
}

func TestASnapshotAgesFromWhenItWasReplaced(t *testing.T) {
	now := time.Now()
	metadata, err := icetable.NewMetadata(ice.NewSchema(0), ice.UnpartitionedSpec, icetable.UnsortedSortOrder, "/t", nil)
	require.NoError(t, err)
	text, err := json.Marshal(metadata)
	require.NoError(t, err)
	var edited map[string]any
	require.NoError(t, json.Unmarshal(text, &edited))
	var snapshots []icetable.Snapshot
	for i, age := range []time.Duration{30 * day, 20 * day, time.Hour} {
		snapshots = append(snapshots, icetable.Snapshot{
			SnapshotID: int64(i + 1), ParentSnapshotID: new(int64(i)), SequenceNumber: int64(i + 1), TimestampMs: now.Add(-age).UnixMilli(), ManifestList: "/t/list",
		})
	}
	edited["snapshots"], edited["current-snapshot-id"], edited["last-sequence-number"] = snapshots, 3, 3
	text, err = json.Marshal(edited)
	require.NoError(t, err)
	v, err := parseVersion(text, "")
	require.NoError(t, err)

	kept := v.keepers(nil, now)
	require.Empty(t, kept[1])
	require.WithinDuration(t, now.Add(defaultMaxAge-time.Hour), kept[2][0].until, time.Second)
	require.Empty(t, v.keepers(new(time.Minute), now)[2])
}

func FuzzDecodeManifest(f *testing.F) {
	schema := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "c", Type: ice.PrimitiveTypes.String})
	spec := ice.NewPartitionSpec(ice.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "c", Transform: ice.IdentityTransform{}})
	metadata, err := icetable.NewMetadata(schema, &spec, icetable.UnsortedSortOrder, "/t", nil)
	require.NoError(f, err)
	data, err := ice.NewDataFileBuilder(spec, ice.EntryContentData, "/t/a.parquet", ice.ParquetFile, map[int]any{1000: "x"}, nil, nil, 1, 1)
	require.NoError(f, err)
	var seed, list bytes.Buffer
	id := int64(1)
	listed, err := ice.WriteManifest("/t/m.avro", &seed, 2, spec, schema, id, []ice.ManifestEntry{ice.NewManifestEntry(ice.EntryStatusADDED, &id, nil, nil, data.Build())})
	require.NoError(f, err)
	require.NoError(f, ice.WriteManifestList(2, &list, id, nil, &id, 0, []ice.ManifestFile{listed}))
	f.Add(seed.Bytes())
	f.Add(list.Bytes())
	f.Add(seed.Bytes()[:seed.Len()-20])
	text, err := json.Marshal(metadata)
	require.NoError(f, err)
	v, err := parseVersion(text, "")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, stored []byte) {
		if m, err := v.decodeManifest(listed, stored); err == nil {
			require.NotEmpty(t, m.files)
		} else {
			_, refused := errors.AsType[*table.Refusal](err)
			require.True(t, refused, err)
		}
	})
}

func FuzzParseVersion(f *testing.F) {
	const schema = `{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"c","required":false,"type":"int"}]}`
	f.Add(`{"format-version":1,"location":"/t","schema":` + schema + `,"partition-spec":[],"current-snapshot-id":-1}`)
	f.Add(`{"format-version":3,"location":"/t","schemas":[` + schema + `],"partition-specs":[{"spec-id":0,"fields":[]}],"current-snapshot-id":1,"snapshots":[{"snapshot-id":1}]}`)
	f.Add(`{"format-version":4}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseVersion([]byte(text), "")
		if err != nil {
			require.ErrorAs(t, err, new(*table.Refusal))
			return
		}
		_, _ = v.columns()
		for _, ref := range v.Refs() {
			require.NotEmpty(t, v.keepers(nil, time.Now())[ref.SnapshotID])
		}
	})
}

func FuzzColumnValues(f *testing.F) {
	for _, seed := range []string{"", "7", "-1.50", "2017-11-16T22:31:08.123456+00:00", "00ff", "\x00\x00\xc0\x7f", "\xff\xff\xff\xff\xff\xff\xff\x7f"} {
		f.Add(seed)
	}
	kinds := ice.PrimitiveTypes
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []ice.Type{
			kinds.Bool, kinds.Int32, kinds.Int64, kinds.Float32, kinds.Float64, kinds.Date, kinds.Time, kinds.Timestamp,
			kinds.TimestampTzNs, kinds.String, kinds.Binary, kinds.UUID, ice.DecimalTypeOf(20, 2),
		} {
			c := columnOf(kind)
			_, _ = c.parse(text)
			if value := c.decodeBound([]byte(text)); value != nil {
				encoded := c.encodeBound(value)
				require.Equal(t, encoded, c.encodeBound(c.decodeBound(encoded)))
			}
		}
	})
}
