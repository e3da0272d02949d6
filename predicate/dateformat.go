package predicate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container image may have no zone files.
)

// dateFields are the pattern letters that we read, from the largest field to the smallest. Each has a fixed width.
var dateFields = []string{"yyyy", "MM", "dd", "HH", "mm", "ss", "SSS"}

const hourField = 3

// dateFormat is a SIMPLE_DATE_FORMAT that has the year and every smaller field down to some smallest one.
type dateFormat struct {
	parts []datePart
	// fields is how many of dateFields it has.
	fields int
	// sortable says that they come largest first, so that text order is time order.
	sortable bool
	zone     *time.Location
}

// datePart is one of dateFields, or text if field is negative.
type datePart struct {
	field int
	text  string
}

var patternPart = regexp.MustCompile(`'[^']+'|y+|M+|d+|H+|m+|s+|S+|.`)

func newDateFormat(f TimeFormat) (*dateFormat, error) {
	zone, err := loadZone(f.Zone)
	if err != nil {
		return nil, err
	}
	format := &dateFormat{zone: zone}
	var fields []int
	for _, text := range patternPart.FindAllString(f.Pattern, -1) {
		field := slices.Index(dateFields, text)
		switch {
		case field >= 0:
			fields = append(fields, field)
		case isLetter(text[0]) || text == "'":
			return nil, fmt.Errorf("%q in its pattern is not one of %s", text, strings.Join(dateFields, ", "))
		}
		format.parts = append(format.parts, datePart{field, strings.Trim(text, "'")})
	}
	format.fields, format.sortable = len(fields), slices.IsSorted(fields)
	slices.Sort(fields)
	if len(fields) == 0 || len(slices.Compact(fields)) != format.fields || fields[format.fields-1] != format.fields-1 {
		return nil, fmt.Errorf("its pattern %q leaves out or repeats a field", f.Pattern)
	}
	return format, nil
}

var fixedZone = regexp.MustCompile(`^GMT([+-])(\d\d?)(?::?(\d\d))?$`)

func loadZone(name string) (*time.Location, error) {
	if m := fixedZone.FindStringSubmatch(name); m != nil {
		offset, err := time.ParseDuration(m[1] + m[2] + "h0" + m[3] + "m")
		return time.FixedZone(name, int(offset/time.Second)), err
	}
	// Java reads short names in its own way, and takes any name that it does not know for GMT.
	if name == "" || name == "UTC" || name == "GMT" || strings.Contains(name, "/") {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("its time zone %q is neither a region such as Asia/Tokyo nor an offset such as GMT+09:00", name)
}

func (f *dateFormat) format(t time.Time) string {
	t = t.In(f.zone)
	values := []int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1e6}
	var text []byte
	for _, part := range f.parts {
		if part.field < 0 {
			text = append(text, part.text...)
		} else {
			text = fmt.Appendf(text, "%0*d", len(part.text), values[part.field])
		}
	}
	return string(text)
}

func (f *dateFormat) parse(text string) (time.Time, bool) {
	v, rest := []int{0, 1, 1, 0, 0, 0, 0}, text
	for _, part := range f.parts {
		if len(rest) < len(part.text) {
			return time.Time{}, false
		}
		if part.field >= 0 {
			v[part.field], _ = strconv.Atoi(rest[:len(part.text)]) // What is not a number fails the round trip.
		}
		rest = rest[len(part.text):]
	}
	t := time.Date(v[0], time.Month(v[1]), v[2], v[3], v[4], v[5], v[6]*1e6, f.zone)
	return t.UTC(), f.format(t) == text
}

// shape is a regular expression for text in the format.
func (f *dateFormat) shape() string {
	shape := `\A`
	for _, part := range f.parts {
		if part.field < 0 {
			shape += regexp.QuoteMeta(part.text)
		} else {
			shape += fmt.Sprintf(`\d{%d}`, len(part.text))
		}
	}
	return shape + `\z`
}

// divides reports whether all times before t are spelt differently from all times from t on.
func (f *dateFormat) divides(t time.Time) bool {
	if f.format(t) == f.format(t.Add(-time.Millisecond)) {
		return false
	}
	// When clocks go back, the same readings occur on both sides of any moment close to the change.
	start, end := t.In(f.zone).ZoneBounds()
	for _, change := range []time.Time{start, end} {
		_, before := change.Add(-time.Second).Zone()
		_, after := change.Zone()
		repeated := time.Duration(before-after) * time.Second
		if !change.IsZero() && t.After(change.Add(-repeated)) && t.Before(change.Add(repeated)) {
			return false
		}
	}
	return true
}
