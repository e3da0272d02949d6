package taskconfig

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/segpurge/segpurge/table"
)

// The keys. Reference describes each.
const (
	Predicate      = "purge.query.predicate"
	Force          = "purge.query.force"
	QueryTimeout   = "purge.query.timeout.ms"
	MaxSegments    = "purge.query.max-segments"
	MaxSegmentRows = "purge.query.max-rows"

	FieldNames         = "purge.field.names"
	FieldValues        = "purge.field.values"
	ComparisonOperator = "purge.comparison.operator"
	LogicalOperator    = "purge.logical.operator"
	StartTime          = "purge.start.time.ms"
	EndTime            = "purge.end.time.ms"
	TimeColumn         = "purge.time.column"
	SegmentList        = "purge.segment.list"

	KeyLocation  = "inputDirURI"
	KeyData      = "purge.keys.data"
	KeyName      = "purge.keys.name"
	KeyFormat    = "inputFormat"
	KeyDelimiter = "recordReader.prop.delimiter"
	KeyMaxFiles  = "max.num.purge.input.files"
	KeyMaxBytes  = "max.total.purge.input.file.size"
	KeyFSClass   = "input.fs.className"
	KeyAccessKey = "input.fs.prop.accessKey"
	KeySecretKey = "input.fs.prop.secretKey"
	KeyRegion    = "input.fs.prop.region"

	MaxSubtasks      = "table.max.num.tasks"
	PinotMaxSubtasks = "tableMaxNumTasks"
	MaxRows          = "purge.max.rows"
	Hold             = "purge.hold.period"
	Schedule         = "schedule"
	Erase            = "purge.erase"
	HistoryRetention = "purge.history.retention"
	ForceCommit      = "purge.force.commit"
	SourceTables     = "purge.source.tables"
	Snapshots        = "snapshotVersionByTable"
)

// The rules that a config can break.
const (
	ruleUnknownKey = "unknown-key"
	ruleNotOffered = "not-offered"
	ruleValue      = "config-value"
	ruleOneWay     = "one-way-to-choose-rows"
)

// Way is a way to choose rows.
type Way string

// The ways.
const (
	ByQuery    Way = "a SQL predicate"
	ByKeys     Way = "key files"
	ByFields   Way = "field conditions and a time window"
	BySegments Way = "a segment list"
)

// Key describes one key.
type Key struct {
	Name string
	// Way is the way of choosing rows that the key belongs to, if any.
	Way     Way
	Default string
	Meaning string
	private bool
}

// Reference lists every key.
var Reference = []Key{
	{Predicate, ByQuery, "", "A SQL condition, with or without the word WHERE", true},
	{Force, "", "false", "Skip the check that each column of the SQL condition has an index", false},
	{QueryTimeout, "", "30000", "Milliseconds for each broker query. A higher value also extends the request's deadline", false},
	{MaxSegments, "", "30000", "Segments that one listing takes. Further passes take the rest", false},
	{MaxSegmentRows, "", "", "Stop if one segment has more matching rows than this", false},

	{FieldNames, ByFields, "", "Columns, separated by commas. A name may repeat", false},
	{FieldValues, ByFields, "", "A value for each name, separated by commas", true},
	{ComparisonOperator, ByFields, "", "One of ==, !=, <, <=, >, >=. It has no default", false},
	{LogicalOperator, ByFields, "", "&& or ||, between the fields. It has no default", false},
	{StartTime, ByFields, "", "The window's start in epoch ms, included. The window is ANDed with the fields", true},
	{EndTime, ByFields, "", "The window's end in epoch ms, excluded", true},
	{TimeColumn, ByFields, "the table's", "The column that the window is on", false},
	{SegmentList, BySegments, "", "Segments to delete whole, separated by commas", true},

	{KeyLocation, ByKeys, "", "A key file, or a folder of them: a path or an s3:// URL", true},
	{KeyData, ByKeys, "", "A key file itself, in base64", true},
	{KeyName, ByKeys, "", "That file's name, whose ending gives its format", true},
	{KeyFormat, ByKeys, "by name and content", "CSV, JSON, AVRO or PARQUET", false},
	{KeyDelimiter, ByKeys, "by content", "The separator of a CSV file", false},
	{KeyMaxFiles, ByKeys, "1000", "Refuse a folder with more new files than this", false},
	{KeyMaxBytes, ByKeys, "1073741824", "Refuse new files of more bytes than this in all. The default is also the most", false},
	{KeyFSClass, ByKeys, "", "Accepted and not needed: the location's scheme decides", false},
	{KeyAccessKey, ByKeys, "the scheduler's", "The S3 access key for the key files", true},
	{KeySecretKey, ByKeys, "the scheduler's", "The S3 secret key for the key files", true},
	{KeyRegion, ByKeys, "the scheduler's", "The S3 region of the key files", false},

	{MaxSubtasks, "", "1000", "Subtasks in one batch", false},
	{PinotMaxSubtasks, "", "", "Pinot's name for table.max.num.tasks", false},
	{MaxRows, "", "", "Stop a task that would remove more rows than this", false},
	{Hold, "", "the scheduler's", "How long the task waits, and can be cancelled, before it starts, such as 15m. It cannot shorten the scheduler's", false},
	{Schedule, "", "", "A cron expression in UTC, Quartz's or Unix's. It makes a standing purge that starts a task each time", false},
	{Erase, "", "false", "On upsert and lake tables, remove the rows' bytes as well as hiding them", false},
	{HistoryRetention, "", "the table's", "How much lake history an erasure must leave, such as 168h or 0s", false},
	{ForceCommit, "", "false", "Seal consuming segments that hold matches, instead of waiting for them", false},
	{SourceTables, "", "", "Tables that feed this one, separated by commas. They are purged too, under one receipt", false},
	{Snapshots, "", "", "For a count or dry run, the snapshot of each lake table: a JSON object, or table=id pairs separated by commas", false},
}

func lookup(name string) (Key, bool) {
	i := slices.IndexFunc(Reference, func(key Key) bool { return key.Name == name })
	if i < 0 {
		return Key{}, false
	}
	return Reference[i], true
}

// classify finds the one way in which the configs choose rows, and the keys of other tools that are harmless to ignore.
func (c Configs) classify() (way Way, ignored []string, err error) {
	var chosenBy string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		key, known := lookup(name)
		switch {
		case !known:
			if err := checkUnknown(name, c[name]); err != nil {
				return "", nil, err
			}
			ignored = append(ignored, name)
		case key.Way != "" && way != "" && key.Way != way:
			return "", nil, table.Refuse(ruleOneWay, "%s chooses rows by %s and %s by %s; use one way at a time", chosenBy, way, name, key.Way)
		case key.Way != "":
			way, chosenBy = key.Way, name
		}
	}
	if way == "" {
		return "", nil, table.Refuse(ruleOneWay, "no rows are chosen: give %s, %s, %s with a time window or without, or %s",
			Predicate, KeyLocation, FieldNames, SegmentList)
	}
	return way, ignored, nil
}

// checkUnknown refuses a key that could have been meant to narrow the delete, or to change how it is done.
func checkUnknown(name, value string) error {
	const typoDistance = 3
	lower := strings.ToLower(name)
	if strings.Contains(lower, "transform") || strings.Contains(lower, "ingestion") {
		skips := strings.Contains(lower, "skip") || strings.Contains(lower, "disable")
		if strings.EqualFold(value, strconv.FormatBool(skips)) && !strings.HasPrefix(lower, "purge.") {
			return nil // It asks for what we do anyway.
		}
		return table.Refuse(ruleNotOffered, "%s is not offered: ingestion transforms and filters are never run again, since they could change or drop kept rows", name)
	}
	nearest := slices.MinFunc(Reference, func(a, b Key) int { return distance(lower, a) - distance(lower, b) })
	switch {
	case distance(lower, nearest) <= typoDistance:
		return table.Refuse(ruleUnknownKey, "unknown key %q; did you mean %s?", name, nearest.Name)
	case strings.HasPrefix(lower, "input.fs.") || strings.HasPrefix(lower, "recordreader."):
		return table.Refuse(ruleNotOffered, "%s is not offered: key files are read only with the settings in the reference", name)
	case strings.Contains(lower, "purge") || strings.HasPrefix(lower, "input") || strings.Contains(lower, "dry"):
		return table.Refuse(ruleUnknownKey, "unknown key %q: it is not ignored, since a typo could widen a delete", name)
	}
	return nil
}

func distance(lower string, key Key) int {
	return levenshtein.ComputeDistance(lower, strings.ToLower(key.Name))
}
