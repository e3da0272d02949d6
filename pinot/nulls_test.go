package pinot_test

import (
	"math"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/segmenttest"
	"github.com/segpurge/segpurge/segment/stored"
)

func TestANullAndARealDefaultValueStayApart(t *testing.T) {
	w := eventsWorld(t)
	w.configure(`{"tableName": "events", "tableType": "OFFLINE", "tableIndexConfig": {"nullHandlingEnabled": true}}`,
		`{"dimensionFieldSpecs": [{"name": "n", "dataType": "LONG"}]}`)
	defaultNull := stored.FromLong(math.MinInt64)
	w.write("s", segmenttest.Build(t, segment.Spec{Name: "s", Table: "events", Columns: []segment.ColumnSpec{
		{Name: "n", Type: stored.Long, Values: [][]byte{stored.FromLong(1), defaultNull, defaultNull, stored.FromLong(4)}, Nulls: roaring.BitmapOf(1)},
	}}))
	require.EqualValues(t, 1, w.open().Delete("n = 1").Rows)
	require.Equal(t, []string{`{"n":null}`, `{"n":-9223372036854775808}`, `{"n":4}`}, segmenttest.Rows(t, unpack(w, w.path("s"))))
	require.EqualValues(t, 1, w.open().Count("n IS NULL"))
}
