package predicate

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// maxListedSpan bounds a window on a date format that does not sort, where each value must be listed.
const maxListedSpan = 50 * 366 * day

// Window selects the rows whose time lies in [start, end), both in epoch milliseconds. One of them may be nil. A bound
// that falls inside one of the column's units is refused, since that unit's rows could lie on either side of it.
func Window(schema Schema, column string, start, end *int64) (*Predicate, error) {
	c, err := schema.Resolve(column)
	if err != nil {
		return nil, err
	}
	w := window{column: c, lake: schema.Lake}
	for i, millis := range []*int64{start, end} {
		if millis == nil {
			continue
		}
		if *millis < firstMilli || *millis > lastMilli {
			return nil, refuse(RuleWindow, "the window's %s is not a time in epoch milliseconds", boundNames[i])
		}
		w.bounds[i] = new(time.UnixMilli(*millis))
	}
	p := &Predicate{lake: schema.Lake}
	switch {
	case start == nil && end == nil:
		err = refuse(RuleWindow, "a time window needs a start or an end")
	case start != nil && end != nil && *start >= *end:
		err = refuse(RuleWindow, "the window's start must come before its end")
	case c.MultiValue || !c.Type.isInteger() && c.Type != String || c.unit() == 0 && c.Time.Pattern == "":
		err = refuse(RuleWindow, "column %q is not a time column", c.Name)
	case c.unit() != 0:
		p.root, err = w.counted()
	default:
		p.root, err = w.formatted()
	}
	if err != nil {
		return nil, err
	}
	if c.Time.Local || c.Type == Date {
		p.notes = []string{fmt.Sprintf("Column %q has no time zone, so the window reads it as UTC.", c.Name)}
	}
	return p, nil
}

var boundNames = [2]string{"start", "end"}

type window struct {
	column Column
	lake   bool
	bounds [2]*time.Time
}

func (w window) rangeOf(r interval) *node {
	return &node{op: opRange, subject: subject{column: w.column}, interval: r}
}

func (w window) counted() (*node, error) {
	// The least value is what Pinot stores for a missing time, which lies in no window.
	least, greatest := extremes(w.column.Type)
	first, last := least.Int+1, greatest.Int
	for i, t := range w.bounds {
		if t == nil {
			continue
		}
		count, exact, fits := countSince1970(*t, w.column.unit())
		switch {
		case !exact:
			return nil, refuse(RuleWindow, "column %q counts in units of %s, and the window's %s falls inside one; "+
				"give a multiple of %d ms", w.column.Name, w.column.unit(), boundNames[i], w.column.unit().Milliseconds())
		case !fits || count <= least.Int || count > greatest.Int:
			return nil, refuse(RuleWindow, "the window's %s is beyond what column %q can hold", boundNames[i], w.column.Name)
		case i == 0:
			first = count
		default:
			last = count - 1
		}
	}
	if w.column.Type == String {
		return w.countedInText(first, last)
	}
	return w.rangeOf(interval{low: &Value{Int: first}, high: &Value{Int: last}}), nil
}

// countedInText has a range for each number of digits, because only numbers of one length sort as text.
func (w window) countedInText(first, last int64) (*node, error) {
	if last < 0 || first < 0 && w.bounds[0] != nil {
		return nil, refuse(RuleWindow, "column %q holds numbers as text, so the window cannot reach before 1970", w.column.Name)
	}
	var lengths []*node
	for low := max(first, 0); ; {
		digits := len(strconv.FormatInt(low, 10))
		high, err := strconv.ParseInt(strings.Repeat("9", digits), 10, 64)
		if err != nil {
			high = math.MaxInt64
		}
		high = min(high, last)
		text := func(n int64) *Value { return &Value{Bytes: strconv.AppendInt(nil, n, 10)} }
		n, err := w.shaped(interval{low: text(low), high: text(high)}, fmt.Sprintf(`\A\d{%d}\z`, digits))
		if err != nil {
			return nil, err
		}
		if lengths = append(lengths, n); high == last {
			return join(opOr, lengths), nil
		}
		low = high + 1
	}
}

// shaped keeps text that is no time, such as "null", out of a range.
func (w window) shaped(r interval, shape string) (*node, error) {
	p, err := newPattern(patternRegexp, shape)
	if err != nil {
		return nil, err
	}
	return join(opAnd, []*node{w.rangeOf(r), {op: opPattern, subject: subject{column: w.column}, pattern: p}}), nil
}

func (w window) formatted() (*node, error) {
	format, err := newDateFormat(w.column.Time)
	if err != nil {
		return nil, refuse(RuleWindow, "a window cannot be set on column %q, because %v; use a SQL predicate", w.column.Name, err)
	}
	// Years of four digits, so that no shorter number and no placeholder for a missing time is in the range.
	earliest, latest := time.Date(1000, 1, 1, 12, 0, 0, 0, format.zone), time.Date(9999, 12, 31, 0, 0, 0, 0, format.zone)
	times := [2]time.Time{earliest, latest}
	for i, t := range w.bounds {
		if t == nil {
			continue
		}
		if t.Before(earliest) || t.After(latest) || !format.divides(*t) {
			return nil, refuse(RuleWindow, "column %q holds times as %s in %s, which cannot tell the times before the "+
				"window's %s from those after it", w.column.Name, w.column.Time.Pattern, format.zone, boundNames[i])
		}
		times[i] = *t
	}
	if !format.sortable {
		return w.listed(format, times[0], times[1])
	}
	if w.column.Type == Int && w.bounds[1] == nil && format.fields > hourField {
		times[1] = time.Date(2147, 12, 31, 23, 0, 0, 0, format.zone) // The last hour that an INT can spell.
	}
	n := w.rangeOf(interval{})
	for i, operator := range []string{">=", "<"} {
		if err := n.limit(operator, literal{kind: litText, text: format.format(times[i])}, w.lake); err != nil {
			return nil, err
		}
	}
	if w.column.Type == String {
		return w.shaped(n.interval, format.shape())
	}
	return n, nil
}

func (w window) listed(format *dateFormat, start, end time.Time) (*node, error) {
	if format.fields > hourField+1 || end.Sub(start) > maxListedSpan {
		return nil, refuse(RuleWindow, "the pattern %s of column %q does not sort by time, so a window needs both bounds, "+
			"at most 50 years apart, and a pattern no finer than hours", w.column.Time.Pattern, w.column.Name)
	}
	// No zone's hour or day is shorter than these.
	stride := 15 * time.Minute
	if format.fields <= hourField {
		stride = 12 * time.Hour
	}
	var values []literal
	for t := start; t.Before(end); t = t.Add(stride) {
		if text := format.format(t); len(values) == 0 || values[len(values)-1].text != text {
			values = append(values, literal{kind: litText, text: text})
		}
	}
	return membership(subject{column: w.column}, values, w.lake)
}
