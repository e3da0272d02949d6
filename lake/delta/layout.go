package delta

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
)

// The features that change what a purge does.
const (
	featureVectors       = "deletionVectors"
	featureColumnMapping = "columnMapping"
	featureRowTracking   = "rowTracking"
	featureV2Checkpoint  = "v2Checkpoint"
	featureTimestamps    = "inCommitTimestamp"
	featureProtection    = "checkpointProtection"
)

var (
	readerFeatures = []string{
		featureColumnMapping, featureVectors, featureV2Checkpoint, "timestampNtz", "vacuumProtocolCheck",
		"typeWidening", "typeWidening-preview", "variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
	}
	// Removing rows cannot break a rule on each row's values, so constraints, defaults and generated columns are safe.
	writerFeatures = slices.Concat(readerFeatures, []string{
		featureRowTracking, featureTimestamps, featureProtection, "appendOnly", "changeDataFeed", "invariants",
		"checkConstraints", "generatedColumns", "identityColumns", "allowColumnDefaults", "domainMetadata", "clustering",
	})
)

// The protocol versions from which features are listed by name.
const (
	namedReaderVersion = 3
	namedWriterVersion = 7
)

// layout is what the protocol and the metadata say together.
type layout struct {
	// fingerprint changes when either changes in meaning, and is the same from a checkpoint as from the commits.
	fingerprint string
	reads       []string
	writes      []string
	settings    map[string]string
	provider    string
	*schema
}

func newLayout(p *protocol, m *metadata) (*layout, error) {
	encoded, err := json.Marshal([]any{
		p.Reader, p.Writer, slices.Sorted(slices.Values(p.ReaderFeatures)), slices.Sorted(slices.Values(p.WriterFeatures)),
		metadata{ID: m.ID, Schema: m.Schema, PartitionColumns: m.PartitionColumns, Configuration: m.Configuration}, m.Format.Provider,
	})
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	l := &layout{
		fingerprint: hex.EncodeToString(sum[:12]), reads: p.ReaderFeatures, writes: p.WriterFeatures,
		settings: map[string]string{}, provider: m.Format.Provider,
	}
	for key, value := range m.Configuration {
		l.settings[strings.ToLower(key)] = value
	}
	if p.Reader < 1 || p.Reader > namedReaderVersion {
		return nil, table.Refuse(ruleFeature, "the table needs Delta reader version %d, which is not supported", p.Reader)
	}
	if unknown := unknownOf(l.reads, readerFeatures); unknown != "" {
		return nil, table.Refuse(ruleFeature, "the table needs the Delta feature %s, which is not supported", unknown)
	}
	mapping := "none"
	if mode := l.setting("columnMapping.mode"); mode != "" && (p.Reader == 2 || slices.Contains(l.reads, featureColumnMapping)) {
		mapping = strings.ToLower(mode)
	}
	l.schema, err = parseSchema(m, mapping)
	return l, err
}

func unknownOf(features, known []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(features), func(f string) bool { return slices.Contains(known, f) }), ", ")
}

// setting reads a table property, named without its "delta." prefix.
func (l *layout) setting(name string) string { return l.settings["delta."+strings.ToLower(name)] }

func (l *layout) enabled(name string) bool { return strings.EqualFold(l.setting(name), "true") }

func (l *layout) supports(feature string) bool { return slices.Contains(l.writes, feature) }

func (l *layout) supportsVectors() bool {
	return slices.Contains(l.reads, featureVectors) && l.supports(featureVectors)
}

func (l *layout) isParquet() bool { return strings.EqualFold(l.provider, "parquet") }

func (l *layout) vectorsReadable() bool { return l.supportsVectors() && l.isParquet() }

func (l *layout) vectorsWritable() bool {
	return l.supportsVectors() && l.enabled("enableDeletionVectors")
}

func (l *layout) keepsManifests() bool {
	return l.enabled("compatibility.symlinkFormatManifest.enabled")
}

// marks reports whether a purge may write vectors. The readers of symlink manifests would not see them.
func (l *layout) marks() bool { return l.vectorsWritable() && !l.keepsManifests() }

func (l *layout) feedsChanges() bool { return l.enabled("enableChangeDataFeed") }

func (l *layout) assignsRowIDs() bool {
	return l.supports(featureRowTracking) && !l.enabled("rowTrackingSuspended")
}

func (l *layout) keepsRowIDs() bool { return l.assignsRowIDs() && l.enabled("enableRowTracking") }

func (s *snapshot) freeOfVectors() bool {
	for id := range s.files {
		if id.vector != "" {
			return !s.vectorsReadable()
		}
	}
	return true
}

// unreadable is why the rows cannot be read, or nil.
func (l *layout) unreadable() *table.Refusal {
	if !l.isParquet() {
		return table.Refuse("delta-format", "the table's data files are in the format %q, and only parquet is supported", l.provider)
	}
	return nil
}

// readOnly is why the table cannot be purged, or nil.
func (s *snapshot) readOnly() *table.Refusal {
	switch unknown := unknownOf(s.writes, writerFeatures); {
	case s.protocol.Writer < 1 || s.protocol.Writer > namedWriterVersion:
		return table.Refuse(ruleFeature, "the table needs Delta writer version %d, which is not supported", s.protocol.Writer)
	case unknown != "":
		return table.Refuse(ruleFeature, "a write to the table needs the Delta feature %s, which is not supported", unknown)
	case s.setting("universalFormat.enabledFormats") != "":
		return table.Refuse(ruleFeature, "delta.universalFormat.enabledFormats is set, and that copy of the metadata would keep the rows")
	case s.enabled("appendOnly"):
		return table.Refuse("append-only", "the table has delta.appendOnly=true, so no row may be removed")
	case s.keepsManifests() && !s.freeOfVectors():
		return table.Refuse("symlink-manifest", "the table keeps symlink manifests but has deletion vectors, "+
			"which their readers ignore: run REORG TABLE … APPLY (PURGE) first")
	case s.keepsManifests() && s.mapping != "none":
		return table.Refuse("symlink-manifest", "the table keeps symlink manifests, which cannot describe its column mapping")
	}
	return s.unreadable()
}

const week = 7 * 24 * time.Hour

var intervalUnits = map[string]time.Duration{
	"week": week, "day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	"millisecond": time.Millisecond, "microsecond": time.Microsecond, "nanosecond": time.Nanosecond,
}

// interval reads a property such as "interval 1 week 2 days".
func (l *layout) interval(name string, fallback time.Duration) (time.Duration, error) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(l.setting(name))), "interval"))
	if l.setting(name) == "" {
		return fallback, nil
	}
	var total float64
	valid := len(words) > 0 && len(words)%2 == 0
	for ; valid && len(words) > 0; words = words[2:] {
		count, err := strconv.ParseFloat(words[0], 64)
		unit := intervalUnits[strings.TrimSuffix(words[1], "s")]
		valid, total = err == nil && count >= 0 && unit > 0, total+count*float64(unit)
	}
	if !valid {
		return 0, table.Refuse("delta-retention", "delta.%s is %q, which is not an interval such as \"interval 7 days\"", name, l.setting(name))
	}
	return time.Duration(min(total, math.MaxInt64/2)), nil
}

// retention is how long an erasure leaves removed files and the log.
type retention struct{ files, log time.Duration }

func (l *layout) retention(chosen *time.Duration) (r retention, err error) {
	if chosen != nil {
		if *chosen < 0 {
			return r, table.Refuse("delta-retention", "the history retention must not be negative")
		}
		return retention{*chosen, *chosen}, nil
	}
	if r.files, err = l.interval("deletedFileRetentionDuration", week); err != nil {
		return r, err
	}
	if strings.EqualFold(l.setting("enableExpiredLogCleanup"), "false") {
		return retention{r.files, forever}, nil
	}
	r.log, err = l.interval("logRetentionDuration", 30*24*time.Hour)
	return r, err
}

const forever = time.Duration(math.MaxInt64)
