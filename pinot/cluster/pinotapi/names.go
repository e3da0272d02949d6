package pinotapi

import (
	"fmt"
	"strings"

	"github.com/segpurge/segpurge/table"
)

// Type is one half of a table.
type Type string

// The types of table.
const (
	Offline  Type = "OFFLINE"
	Realtime Type = "REALTIME"
)

const defaultDatabase = "default"

// Table names a table. Raw has the database's prefix, because some of Pinot's routes ignore the database header.
type Table struct {
	Raw  string
	Type Type
}

// String gives the name with its type, such as events_OFFLINE.
func (t Table) String() string { return t.Raw + "_" + string(t.Type) }

// OtherHalf names the table that would make this one hybrid.
func (t Table) OtherHalf() Table {
	if t.Type == Offline {
		return Table{Raw: t.Raw, Type: Realtime}
	}
	return Table{Raw: t.Raw, Type: Offline}
}

// ParseTable reads a name as a user types it. The type is empty if the name has none.
func (c *Client) ParseTable(name string) (Table, error) {
	parsed := Table{Raw: name}
	for _, kind := range []Type{Offline, Realtime} {
		if raw, ok := strings.CutSuffix(name, "_"+string(kind)); ok {
			parsed = Table{Raw: raw, Type: kind}
		}
	}
	database, bare, qualified := strings.Cut(parsed.Raw, ".")
	if !qualified {
		database, bare = c.database, parsed.Raw
	}
	if bare == "" || (qualified && database == "") || strings.ContainsAny(database+bare, "./\\ ") {
		return Table{}, fmt.Errorf("%w: %q is not a Pinot table name", table.ErrNotFound, name)
	}
	parsed.Raw = bare
	if database != "" && !strings.EqualFold(database, defaultDatabase) {
		parsed.Raw = database + "." + bare
	}
	return parsed, nil
}

// checkSegment refuses the names that would reach another route, such as the one that deletes every segment.
func checkSegment(name string) error {
	if strings.Trim(name, ". ") == "" || strings.ContainsAny(name, `/\`) || name == "choose" {
		return table.Refuse("segment-name", "%q cannot be addressed as a segment", name)
	}
	return nil
}
