package delta

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
)

// The parts of a file's statistics.
const (
	minValues  = "minValues"
	maxValues  = "maxValues"
	nullCounts = "nullCount"
)

const (
	// boundRunes is where Delta cuts a string bound.
	boundRunes = 32
	// tieBreakers are what writers put after a maximum that they have cut.
	tieBreakers = "\x7f\ufffd\U0010ffff"
	// microsPerMilli is the precision that a timestamp bound loses.
	microsPerMilli = 1000
)

func (c *column) lookUp(stats, part string) gjson.Result {
	found := gjson.Get(stats, part)
	for _, name := range c.physical {
		found = found.Get(gjson.Escape(name))
	}
	return found
}

// known says what the log knows of each column of one file.
func (s *schema) known(partition partitionValues, stats string) func(predicate.Column) predicate.Stats {
	return func(named predicate.Column) predicate.Stats {
		c := s.byName[named.Name]
		switch {
		case c == nil:
			return predicate.Stats{}
		case c.partition:
			if value, err := c.partitionValue(partition); err == nil {
				return predicate.ConstantColumn(value).Stats
			}
			return predicate.Stats{}
		case c.Type == predicate.Opaque:
			// Writers disagree on whether they count null lists or null elements.
			return predicate.Stats{}
		}
		return c.statsOf(stats)
	}
}

func (c *column) statsOf(stats string) predicate.Stats {
	out := predicate.Stats{Min: c.bound(stats, minValues), Max: c.bound(stats, maxValues)}
	if nulls := c.lookUp(stats, nullCounts); nulls.Type == gjson.Number {
		out.NoNulls = nulls.Raw == "0" && out.Min != nil
		out.AllNull = nulls.Raw != "0" && nulls.Raw == gjson.Get(stats, "numRecords").Raw
	}
	switch {
	case out.Max != nil && c.Type == predicate.String:
		out.Max.Bytes, out.MaxIsPrefix = []byte(strings.TrimRight(string(out.Max.Bytes), tieBreakers)), true
	case out.Max != nil && c.Type == predicate.Timestamp:
		out.Max.Int += microsPerMilli
	}
	if out.Min != nil && c.Type == predicate.Timestamp {
		out.Min.Int -= microsPerMilli
	}
	return out
}

// bound passes over decimals, which some writers round through a float.
func (c *column) bound(stats, part string) *predicate.Value {
	found := c.lookUp(stats, part)
	var text string
	switch {
	case c.widened:
		return nil
	case found.Type == gjson.String && (c.Type == predicate.String || c.Type == predicate.Date || c.Type == predicate.Timestamp):
		text = found.Str
	case found.Type == gjson.Number && (c.Type == predicate.Int || c.Type == predicate.Long || c.Type == predicate.Float || c.Type == predicate.Double):
		text = found.Raw
	default:
		return nil
	}
	if value, ok := c.parse(text); ok {
		return &value
	}
	return nil
}

// loosened is the statistics of a file that gains a vector: its bounds may now be those of deleted rows.
func loosened(stats string, rows int64) (string, error) {
	var parts map[string]json.RawMessage
	if json.Unmarshal([]byte(stats), &parts) != nil || parts == nil {
		parts = map[string]json.RawMessage{}
	}
	parts["numRecords"], parts["tightBounds"] = strconv.AppendInt(nil, rows, 10), []byte("false")
	encoded, err := json.Marshal(parts)
	return string(encoded), err
}

// rewrittenStats describes a new file. It covers the columns that the old one's statistics did, as the table may keep
// others out of the log on purpose.
func (s *schema) rewrittenStats(old string, source *parquetfile.File, written *parquetfile.Written) (string, error) {
	stats := map[string]any{"numRecords": written.Rows}
	for _, c := range s.columns {
		leaf, stored := written.Stats(source, c.ref)
		if !stored || c.partition || leaf.InList {
			continue
		}
		if c.lookUp(old, nullCounts).Exists() {
			c.put(stats, nullCounts, leaf.Nulls)
		}
		low, high := leaf.Bounds(c.Column)
		// Spark sorts NaN above every number.
		if low == nil || leaf.NaNs > 0 || !c.lookUp(old, minValues).Exists() {
			continue
		}
		if least, greatest := c.spell(*low, false), c.spell(*high, true); least != nil && greatest != nil {
			c.put(stats, minValues, least)
			c.put(stats, maxValues, greatest)
		}
	}
	encoded, err := json.Marshal(stats)
	return string(encoded), err
}

func (c *column) put(stats map[string]any, part string, value any) {
	for _, name := range c.physical {
		inner, ok := stats[part].(map[string]any)
		if !ok {
			inner = map[string]any{}
			stats[part] = inner
		}
		stats, part = inner, name
	}
	stats[part] = value
}

// spell gives a bound as the log holds it, or nil if it cannot.
func (c *column) spell(value predicate.Value, upper bool) any {
	switch c.Type {
	case predicate.Int, predicate.Long:
		return value.Int
	case predicate.Float, predicate.Double:
		if !math.IsInf(value.Float, 0) {
			return value.Float
		}
	case predicate.Boolean:
		return value.Int != 0
	case predicate.Decimal:
		return json.Number(parquetfile.DecimalText(value.Bytes))
	case predicate.Date:
		return spellTime(time.Unix(value.Int*secondsPerDay, 0), time.DateOnly)
	case predicate.Timestamp:
		instant := time.UnixMicro(value.Int)
		if upper {
			instant = instant.Add(time.Millisecond - time.Microsecond)
		}
		if c.Time.Local {
			return spellTime(instant, "2006-01-02T15:04:05.000")
		}
		return spellTime(instant, "2006-01-02T15:04:05.000Z")
	case predicate.String:
		return spellString(value.Bytes, upper)
	}
	return nil
}

func spellTime(instant time.Time, layout string) any {
	if instant = instant.UTC(); instant.Year() < 1 || instant.Year() > 9999 {
		return nil
	}
	return instant.Format(layout)
}

func spellString(text []byte, upper bool) any {
	runes := []rune(string(text))
	switch {
	case !utf8.Valid(text):
		return nil
	case len(runes) <= boundRunes:
		return string(text)
	case !upper:
		return string(runes[:boundRunes])
	case runes[boundRunes] == utf8.MaxRune:
		return nil
	}
	return string(append(runes[:boundRunes], utf8.MaxRune))
}
