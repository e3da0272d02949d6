package predicate

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var pinotTimeUnits = map[string]time.Duration{
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": day,
}

var zoneSuffix = regexp.MustCompile(`^\s*(.+?)\s*tz\(\s*(.+?)\s*\)\s*$`)

// ParsePinotTimeFormat reads the format of a Pinot date-time field in either spelling, such as 1:DAYS:EPOCH,
// 1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd tz(Asia/Tokyo), EPOCH|MINUTES|5 or SIMPLE_DATE_FORMAT|yyyyMMdd|Asia/Tokyo.
func ParsePinotTimeFormat(format string) (TimeFormat, error) {
	field := func(fields []string, i int, fallback string) string {
		if i < len(fields) {
			return fields[i]
		}
		return fallback
	}
	fields := strings.SplitN(format, "|", 3)
	kind, size, unit := fields[0], field(fields, 2, "1"), field(fields, 1, "MILLISECONDS")
	pattern, zone := field(fields, 1, ""), field(fields, 2, "")
	if format != "" && isDigit(format[0]) {
		fields = strings.SplitN(format, ":", 4)
		size, unit, kind, pattern, zone = fields[0], field(fields, 1, ""), field(fields, 2, ""), field(fields, 3, ""), ""
	}
	switch strings.ToUpper(kind) {
	case "TIMESTAMP":
		return TimeFormat{Unit: time.Millisecond}, nil
	case "EPOCH":
		count, err := strconv.ParseInt(size, 10, 32)
		if one := pinotTimeUnits[strings.ToUpper(unit)]; err == nil && count > 0 && one > 0 && count < int64(1<<62/one) {
			return TimeFormat{Unit: time.Duration(count) * one}, nil
		}
	case "SIMPLE_DATE_FORMAT":
		if m := zoneSuffix.FindStringSubmatch(pattern); m != nil {
			pattern, zone = m[1], m[2]
		}
		if pattern != "" {
			return TimeFormat{Pattern: pattern, Zone: zone}, nil
		}
	}
	return TimeFormat{}, fmt.Errorf("time format %q is not understood", format)
}

// unit is the length of one count, or 0 if the column does not count time.
func (c Column) unit() time.Duration {
	switch c.Type {
	case Date:
		return day
	case Timestamp:
		return cmp.Or(c.Time.Unit, time.Millisecond)
	default:
		return c.Time.Unit
	}
}

// Instant gives the time at which a value of a time column begins, or false if it stands for none.
func (c Column) Instant(v Value) (time.Time, bool) {
	text := string(v.Bytes)
	if c.Type.isInteger() {
		text = strconv.FormatInt(v.Int, 10)
	}
	if c.unit() == 0 {
		format, err := newDateFormat(c.Time)
		if err != nil {
			return time.Time{}, false
		}
		return format.parse(text)
	}
	count, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return time.Time{}, false
	}
	seconds, nanos := new(big.Int).DivMod(count.Mul(count, big.NewInt(int64(c.unit()))), big.NewInt(1e9), new(big.Int))
	if !seconds.IsInt64() || seconds.Int64() < firstMilli/1000 || seconds.Int64() > lastMilli/1000 {
		return time.Time{}, false
	}
	return time.Unix(seconds.Int64(), nanos.Int64()).UTC(), true
}

// The years 1 to 9999, in epoch milliseconds.
const (
	firstMilli = -62135596800000
	lastMilli  = 253402300799999
)

// countSince1970 gives the whole units up to t, whether none is left over, and whether they fit.
func countSince1970(t time.Time, unit time.Duration) (count int64, exact, fits bool) {
	nanos := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(1e9))
	nanos.Add(nanos, big.NewInt(int64(t.Nanosecond())))
	quotient, remainder := new(big.Int).DivMod(nanos, big.NewInt(int64(unit)), new(big.Int))
	return quotient.Int64(), remainder.Sign() == 0, quotient.IsInt64()
}

var timestampText = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(?:(Z|UTC)|([+-]\d\d)(?::?(\d\d))?)?)?$`)

func parseTimestamp(text string, c Column, lake bool) (count int64, exact bool, problem string) {
	const zoned = "write a time with its offset, as in '2025-01-31T00:00:00Z'"
	m := timestampText.FindStringSubmatch(text)
	if m == nil {
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil && !lake {
			return millis, true, ""
		}
	}
	hasZone := m != nil && m[4]+m[5] != ""
	switch {
	case c.Time.Local && (m == nil || hasZone):
		return 0, false, "the column has no time zone, so write a time without one, as in '2025-01-31 00:00:00'"
	case !c.Time.Local && !hasZone && lake:
		return 0, false, zoned
	case !c.Time.Local && !hasZone:
		return 0, false, zoned + ", or as epoch milliseconds"
	}
	t, err := time.Parse(time.RFC3339Nano,
		m[1]+"T"+cmp.Or(m[2], "00:00")+cmp.Or(m[3], ":00")+cmp.Or(m[5], "+00")+":"+cmp.Or(m[6], "00"))
	if err != nil {
		return 0, false, "there is no such date or time"
	}
	count, exact, fits := countSince1970(t, c.unit())
	if !fits {
		return 0, false, outOfRange
	}
	return count, exact, ""
}

func parseDate(text string) (days int64, problem string) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, "write a date as in '2025-01-31'"
	}
	return t.Unix() / int64(day/time.Second), ""
}
