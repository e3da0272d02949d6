package predicate_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/predicate"
)

func timeSchema(t require.TestingT, columnType predicate.Type, format string) predicate.Schema {
	parsed, err := predicate.ParsePinotTimeFormat(format)
	require.NoError(t, err)
	return predicate.Schema{Columns: []predicate.Column{{Name: "t", Type: columnType, Time: parsed}}}
}

func millis(t *testing.T, text string) *int64 {
	if text == "" {
		return nil
	}
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return new(at.UnixMilli())
}

func TestWindow(t *testing.T) {
	const jan2, jan4 = "2014-01-02T00:00:00Z", "2014-01-04T00:00:00Z"
	for _, c := range []struct {
		columnType         predicate.Type
		format, start, end string
		inside, outside    []any
	}{
		{predicate.Int, "1:DAYS:EPOCH", jan2, jan4, []any{16072, 16073}, []any{16071, 16074, nil}},
		{predicate.Int, "EPOCH|DAYS", "", jan4, []any{-5, 16073}, []any{math.MinInt32, 16074}},
		{predicate.Long, "EPOCH|MINUTES|5", jan2, "", []any{4628736, math.MaxInt64}, []any{4628735}},
		{predicate.Long, "1:NANOSECONDS:EPOCH", jan2, jan4, []any{1388793599999999999}, []any{1388793600000000000}},
		{predicate.Timestamp, "TIMESTAMP", jan2, jan4, []any{1388620800000}, []any{1388620799999}},
		{predicate.String, "1:SECONDS:EPOCH", "1990-01-01T00:00:00Z", jan4, []any{"999999999", "1388793599"}, []any{"7", "99999999999", "12345678ab"}},
		{predicate.Int, "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd", jan2, jan4, []any{20140102, 20140103}, []any{20140101, 20140104}},
		{predicate.Int, "1:HOURS:SIMPLE_DATE_FORMAT:yyyyMMddHH", jan2, "", []any{2014010200, 2100010100}, []any{2014010123}},
		{predicate.String, "SIMPLE_DATE_FORMAT|yyyy-MM-dd|Asia/Tokyo", "2014-01-01T15:00:00Z", "", []any{"2014-01-02"}, []any{"2014-01-01", "null"}},
		{
			predicate.String, "1:SECONDS:SIMPLE_DATE_FORMAT:yyyy-MM-dd'T'HH:mm:ss tz(GMT-05:30)", jan2, jan4,
			[]any{"2014-01-01T18:30:00"}, []any{"2014-01-01T18:29:59", "2014-01-03T18:30:00"},
		},
		{predicate.String, "1:DAYS:SIMPLE_DATE_FORMAT:MM/dd/yyyy", jan2, jan4, []any{"01/02/2014", "01/03/2014"}, []any{"01/03/2015", "01/04/2014"}},
	} {
		t.Run(c.format, func(t *testing.T) {
			p, err := predicate.Window(timeSchema(t, c.columnType, c.format), "T", millis(t, c.start), millis(t, c.end))
			require.NoError(t, err)
			require.True(t, p.Bounds("t") && p.NamesOnly("t"))
			for _, v := range c.inside {
				require.Len(t, rowsOf(t, p, predicate.Memory{{"t": v}}), 1, v)
			}
			for _, v := range c.outside {
				require.Empty(t, rowsOf(t, p, predicate.Memory{{"t": v}}), v)
			}
		})
	}
}

func TestWindowRefusals(t *testing.T) {
	const jan2 = "2014-01-02T00:00:00Z"
	for name, c := range map[string]struct{ format, start, end string }{
		"no bounds":          {"1:DAYS:EPOCH", "", ""},
		"empty":              {"1:DAYS:EPOCH", jan2, jan2},
		"splits a day":       {"1:DAYS:EPOCH", jan2, "2014-01-03T12:00:00Z"},
		"splits a local day": {"SIMPLE_DATE_FORMAT|yyyyMMdd|Asia/Tokyo", jan2, ""},
		"repeated hour":      {"SIMPLE_DATE_FORMAT|yyyyMMddHHmm|America/New_York", "2025-11-02T05:30:00Z", ""},
		"two-digit year":     {"SIMPLE_DATE_FORMAT|yyMMdd", jan2, ""},
		"no month":           {"SIMPLE_DATE_FORMAT|yyyydd", jan2, ""},
		"short zone name":    {"SIMPLE_DATE_FORMAT|yyyyMMdd|IST", jan2, ""},
		"open and unsorted":  {"SIMPLE_DATE_FORMAT|ddMMyyyy", jan2, ""},
		"beyond the type":    {"1:NANOSECONDS:EPOCH", "2300-01-01T00:00:00Z", ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := predicate.Window(timeSchema(t, predicate.Long, c.format), "t", millis(t, c.start), millis(t, c.end))
			requireRule(t, predicate.RuleWindow, err)
		})
	}
	_, err := predicate.Window(caseSchema(false), "l", millis(t, jan2), nil)
	requireRule(t, predicate.RuleWindow, err)
}

// Around the days on which clocks change, an accepted window takes a row exactly when the row's true time is inside it.
func TestWindowAcrossClockChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		change := rapid.SampledFrom([][2]string{
			{"America/New_York", "2025-11-02T06:00:00Z"}, {"America/New_York", "2025-03-09T07:00:00Z"},
			{"Australia/Lord_Howe", "2025-04-05T15:00:00Z"}, {"America/Sao_Paulo", "2018-02-18T02:00:00Z"},
		}).Draw(t, "change")
		format := rapid.SampledFrom([][2]string{{"yyyyMMdd", "20060102"}, {"yyyyMMddHH", "2006010215"}, {"yyyyMMddHHmm", "200601021504"}}).Draw(t, "format")
		zone, err := time.LoadLocation(change[0])
		require.NoError(t, err)
		at, err := time.Parse(time.RFC3339, change[1])
		require.NoError(t, err)
		schema := timeSchema(t, predicate.Long, "SIMPLE_DATE_FORMAT|"+format[0]+"|"+change[0])
		start := at.Add(time.Duration(rapid.IntRange(-6, 6).Draw(t, "half hours")) * 30 * time.Minute)
		p, err := predicate.Window(schema, "t", new(start.UnixMilli()), nil)
		if err != nil {
			requireRule(t, predicate.RuleWindow, err)
			return
		}
		for row := at.Add(-5 * time.Hour); row.Before(at.Add(5 * time.Hour)); row = row.Add(10 * time.Minute) {
			value, err := strconv.Atoi(row.In(zone).Format(format[1]))
			require.NoError(t, err)
			rows, err := p.Eval(t.Context(), predicate.Memory{{"t": value}})
			require.NoError(t, err)
			require.Equal(t, row.Before(start), rows.IsEmpty(), row)
		}
	})
}

func TestInstant(t *testing.T) {
	want := time.Date(2014, 1, 2, 0, 0, 0, 0, time.UTC)
	days := timeSchema(t, predicate.Int, "1:DAYS:EPOCH").Columns[0]
	got, ok := days.Instant(predicate.Value{Int: 16072})
	require.True(t, ok)
	require.Equal(t, want, got)
	_, ok = days.Instant(predicate.Value{Int: math.MinInt32})
	require.False(t, ok)

	text := timeSchema(t, predicate.String, "SIMPLE_DATE_FORMAT|yyyy-MM-dd HH|Asia/Tokyo").Columns[0]
	got, ok = text.Instant(predicate.Value{Bytes: []byte("2014-01-02 09")})
	require.True(t, ok)
	require.Equal(t, want, got)
	_, ok = text.Instant(predicate.Value{Bytes: []byte("2014-13-02 09")})
	require.False(t, ok)
}
