package predicate

import (
	"fmt"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Type is a column's logical type. The zero value is not a type.
type Type uint8

// The types that a predicate can be written against. Opaque is any other: it allows only IS [NOT] NULL.
const (
	Int Type = iota + 1
	Long
	Float
	Double
	Decimal
	Boolean
	Timestamp
	Date
	String
	JSON
	Bytes
	Opaque
	UUID
)

var typeNames = [...]string{
	Int: "INT", Long: "LONG", Float: "FLOAT", Double: "DOUBLE", Decimal: "BIG_DECIMAL", Boolean: "BOOLEAN",
	Timestamp: "TIMESTAMP", Date: "DATE", String: "STRING", JSON: "JSON", Bytes: "BYTES", Opaque: "OPAQUE", UUID: "UUID",
}

// String gives Pinot's name for the type.
func (t Type) String() string {
	if t < Int || t > UUID {
		return fmt.Sprintf("Type(%d)", uint8(t))
	}
	return typeNames[t]
}

// TypeNamed is the inverse of Type.String.
func TypeNamed(name string) (Type, bool) {
	for t := Int; t <= UUID; t++ {
		if strings.EqualFold(name, typeNames[t]) {
			return t, true
		}
	}
	return 0, false
}

func (t Type) isText() bool { return t == String || t == JSON }

func (t Type) isFloat() bool { return t == Float || t == Double }

func (t Type) isInteger() bool {
	return t == Int || t == Long || t == Boolean || t == Timestamp || t == Date
}

// SegmentName is the virtual STRING column that holds the name of a row's Pinot segment. A Schema need not list it.
const SegmentName = "$segmentName"

// Column describes one column of a table.
type Column struct {
	// Name is the table's own spelling. A nested field has a dotted name.
	Name       string
	Type       Type
	MultiValue bool
	// Time says how the values stand for instants. A TIMESTAMP without it counts milliseconds; a DATE counts days.
	Time TimeFormat
	// FSTIndex says that Pinot has an FST or IFST index on the column, which reads patterns in another syntax.
	FSTIndex bool
	// JSONIndex says that Pinot has a JSON index on the column, with no option that leaves out a path, value or pairing.
	JSONIndex bool
}

// TimeFormat is how a column encodes time: as a count since 1970, or as a formatted date.
type TimeFormat struct {
	// Unit is the length of one count.
	Unit time.Duration
	// Local marks a TIMESTAMP without a zone. Its counts are those of the same clock reading in UTC.
	Local bool
	// Pattern is a SIMPLE_DATE_FORMAT pattern such as yyyyMMdd, and Zone its time zone (UTC if empty).
	Pattern, Zone string
}

// Schema is the columns that a predicate may name.
type Schema struct {
	// Table is a name that may be put before a column's: for Pinot, the raw table name.
	Table   string
	Columns []Column
	// Lake marks an Iceberg or Delta table: strings are in byte order rather than UTF-16 order, LENGTH counts code
	// points, and there is no $segmentName.
	Lake bool
}

// Resolve finds the column that a user means. An exact name wins; otherwise case is ignored, and then the table's name
// as a prefix. The error is an *Error, and repeats an unknown name.
func (s Schema) Resolve(name string) (Column, error) { return s.resolve(name, true) }

// resolve repeats an unknown name only if it is surely a name, and not a value that was put in the wrong place.
func (s Schema) resolve(name string, surelyName bool) (Column, error) {
	found := s.named(name)
	if len(found) == 0 && s.Table != "" {
		for _, suffix := range []string{".", "_OFFLINE.", "_REALTIME."} {
			prefix := s.Table + suffix
			if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
				found = s.named(name[len(prefix):])
			}
		}
	}
	switch len(found) {
	case 0:
		if surelyName {
			return Column{}, refuse(RuleUnknownColumn, "the table has no column %.100q%s", name, s.suggest(name))
		}
		return Column{}, refuse(RuleUnknownColumn, "the table has no such column%s", s.suggest(name))
	case 1:
		return found[0], nil
	}
	return Column{}, refuse(RuleAmbiguousColumn, "the name could mean %q or %q; spell it exactly", found[0].Name, found[1].Name)
}

func (s Schema) named(name string) []Column {
	var found []Column
	for _, c := range s.Columns {
		if c.Name == name {
			return []Column{c}
		}
		if strings.EqualFold(c.Name, name) {
			found = append(found, c)
		}
	}
	if len(found) == 0 && !s.Lake && strings.EqualFold(name, SegmentName) {
		return []Column{{Name: SegmentName, Type: String}}
	}
	return found
}

func (s Schema) suggest(name string) string {
	const longestName = 256
	if len(name) > longestName {
		return ""
	}
	nearest, least := "", len(name)/2+2
	for _, c := range s.Columns {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(c.Name)); d < least {
			nearest, least = c.Name, d
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
