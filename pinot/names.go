package pinot

import (
	"strconv"
	"strings"
)

// TableType is one half of a table.
type TableType string

// The table types.
const (
	Offline  TableType = "OFFLINE"
	Realtime TableType = "REALTIME"
)

// SplitName separates a name such as spans_OFFLINE. The type is empty if the name has none.
func SplitName(name string) (raw string, tableType TableType) {
	for _, tableType := range []TableType{Offline, Realtime} {
		if raw, ok := strings.CutSuffix(name, "_"+string(tableType)); ok {
			return raw, tableType
		}
	}
	return name, ""
}

func joinName(raw string, tableType TableType) string {
	if tableType == "" {
		return raw
	}
	return raw + "_" + string(tableType)
}

// StreamName is what the name of a segment that was consumed from a stream says: table__partition__sequence__time, with
// the topic before the partition if the table has several.
type StreamName struct {
	Partition string
	Sequence  int
}

// ParseStreamName reports whether a segment was consumed from a stream, and its place there.
func ParseStreamName(segment string) (StreamName, bool) {
	parts := strings.Split(segment, "__")
	if len(parts) != 4 && len(parts) != 5 {
		return StreamName{}, false
	}
	sequence, err := strconv.Atoi(parts[len(parts)-2])
	if err != nil || !isNumber(parts[len(parts)-3]) {
		return StreamName{}, false
	}
	return StreamName{Partition: strings.Join(parts[1:len(parts)-2], "__"), Sequence: sequence}, true
}

// typeOfSegment tells the halves of a table apart, which share a folder. Only a REALTIME table has segments named as
// consumed ones are, or as prefix__table__partition__time__suffix.
func typeOfSegment(segment string) TableType {
	_, consumed := ParseStreamName(segment)
	if parts := strings.Split(segment, "__"); consumed || len(parts) == 5 && isNumber(parts[2]) {
		return Realtime
	}
	return Offline
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}
