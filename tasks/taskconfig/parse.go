package taskconfig

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
)

const (
	// MaxKeyFileBytes bounds the key files of one request.
	MaxKeyFileBytes = 1 << 30
	// maxBatch bounds table.max.num.tasks, as a batch is opened and closed in one transaction.
	maxBatch = 100_000
	// maxKeys and maxKeyLength bound the configs themselves.
	maxKeys      = 200
	maxKeyLength = 200
)

// Settings are the parts of a config that a running task needs. They hold no personal data.
type Settings struct {
	Options        table.Options `json:"options"`
	MaxSegments    int           `json:"maxSegments"`
	MaxSubtasks    int           `json:"maxSubtasks"`
	MaxRows        int64         `json:"maxRows,omitempty"`
	MaxSegmentRows int64         `json:"maxSegmentRows,omitempty"`
	ForceCommit    bool          `json:"forceCommit,omitempty"`
}

// BatchSize is the most subtasks that the task puts in one batch.
func (s Settings) BatchSize() int { return min(s.MaxSubtasks, s.MaxSegments) }

// KeyFiles says where a request's keys are and how to read them. Either Location or Data is set.
type KeyFiles struct {
	Location                     string
	AccessKey, SecretKey, Region string
	Name                         string
	Data                         []byte
	Format, Delimiter            string
	MaxFiles                     int
	MaxBytes                     int64
}

// Config is a request's configs, checked.
type Config struct {
	Settings
	Way   Way
	Force bool
	Hold  time.Duration
	// Schedule is nil unless the purge is a standing one.
	Schedule     Cron
	SourceTables []string
	Snapshots    map[string]string
	Keys         KeyFiles
	// Start and End bound the time window in epoch ms, where they are not nil.
	Start, End *int64
	// Ignored are the keys that mean nothing here.
	Ignored []string

	given Configs
}

// Parse checks the configs on their own, before any table is looked at.
func Parse(given Configs) (*Config, error) {
	if err := checkSize(given); err != nil {
		return nil, err
	}
	way, ignored, err := given.classify()
	if err != nil {
		return nil, err
	}
	r := &reader{given: given}
	c := &Config{
		given: given, Way: way, Ignored: ignored, Settings: r.settings(),
		Force: r.flag(Force), SourceTables: r.list(SourceTables), Snapshots: r.pairs(Snapshots),
		Start: r.number(StartTime, math.MinInt64, math.MaxInt64), End: r.number(EndTime, math.MinInt64, math.MaxInt64),
	}
	if hold := r.duration(Hold); hold != nil {
		c.Hold = *hold
	}
	if way == ByKeys {
		c.Keys = r.keyFiles()
	}
	if spec, ok := given[Schedule]; ok && r.err == nil {
		c.Schedule, r.err = ParseCron(spec)
	}
	if c.Options.HistoryRetention != nil && !c.Options.Erase {
		r.refuse(HistoryRetention, "come with "+Erase+", as only an erasure expires history")
	}
	if r.err != nil {
		return nil, r.err
	}
	return c, nil
}

func checkSize(given Configs) error {
	if len(given) > maxKeys {
		return table.Refuse(ruleValue, "the task configs have %d keys, and the limit is %d", len(given), maxKeys)
	}
	for key := range given {
		if len(key) > maxKeyLength {
			return table.Refuse(ruleUnknownKey, "a key is %d bytes long, and the limit is %d", len(key), maxKeyLength)
		}
	}
	return nil
}

// reader converts values, and remembers the first that it could not. A key that is present and empty is an error and
// never a default, since an unset variable in a script must not widen a delete.
type reader struct {
	given Configs
	err   error
}

func (r *reader) refuse(key, must string) {
	if r.err == nil {
		r.err = table.Refuse(ruleValue, "%s must %s", key, must)
	}
}

func (r *reader) settings() Settings {
	const day = 24 * time.Hour
	subtasks := r.positive(PinotMaxSubtasks, maxBatch, 1000)
	return Settings{
		Options: table.Options{
			Erase:            r.flag(Erase),
			HistoryRetention: r.duration(HistoryRetention),
			QueryTimeout:     time.Duration(r.positive(QueryTimeout, day.Milliseconds(), 30_000)) * time.Millisecond,
		},
		MaxSegments:    int(r.positive(MaxSegments, math.MaxInt32, 30_000)),
		MaxSubtasks:    int(r.positive(MaxSubtasks, maxBatch, subtasks)),
		MaxRows:        r.positive(MaxRows, math.MaxInt64, 0),
		MaxSegmentRows: r.positive(MaxSegmentRows, math.MaxInt64, 0),
		ForceCommit:    r.flag(ForceCommit),
	}
}

func (r *reader) keyFiles() KeyFiles {
	keys := KeyFiles{
		Location: strings.TrimSpace(r.given[KeyLocation]), Name: cmp.Or(r.given[KeyName], "keys"),
		AccessKey: r.given[KeyAccessKey], SecretKey: r.given[KeySecretKey], Region: r.given[KeyRegion],
		Format: r.given[KeyFormat], Delimiter: r.given[KeyDelimiter],
		MaxFiles: int(r.positive(KeyMaxFiles, math.MaxInt32, 1000)),
		MaxBytes: min(r.positive(KeyMaxBytes, math.MaxInt64, MaxKeyFileBytes), MaxKeyFileBytes),
	}
	encoded, inline := r.given[KeyData]
	if inline == (keys.Location != "") {
		r.refuse(KeyLocation, "name the key files, or else "+KeyData+" hold one")
	}
	var err error
	if keys.Data, err = base64.StdEncoding.DecodeString(encoded); err != nil {
		r.refuse(KeyData, "be base64")
	}
	return keys
}

func (r *reader) flag(key string) bool {
	text, ok := r.given[key]
	text = strings.ToLower(strings.TrimSpace(text))
	if ok && text != "true" && text != "false" {
		r.refuse(key, "be true or false")
	}
	return text == "true"
}

func (r *reader) number(key string, least, most int64) *int64 {
	text, ok := r.given[key]
	if !ok {
		return nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch {
	case err != nil:
		r.refuse(key, "be a whole number")
	case n < least:
		r.refuse(key, "be at least "+strconv.FormatInt(least, 10))
	case n > most:
		r.refuse(key, "be at most "+strconv.FormatInt(most, 10))
	}
	return &n
}

func (r *reader) positive(key string, most, fallback int64) int64 {
	if n := r.number(key, 1, most); n != nil {
		return *n
	}
	return fallback
}

func (r *reader) duration(key string) *time.Duration {
	text, ok := r.given[key]
	if !ok {
		return nil
	}
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		r.refuse(key, "be a duration such as 0s, 15m or 168h")
	}
	return &d
}

func (r *reader) list(key string) []string {
	text, ok := r.given[key]
	if !ok {
		return nil
	}
	items := strings.Split(text, ",")
	for i := range items {
		if items[i] = strings.TrimSpace(items[i]); items[i] == "" {
			r.refuse(key, "be a list with commas and no empty item")
		}
	}
	return items
}

func (r *reader) pairs(key string) map[string]string {
	pairs := Configs{}
	if text := strings.TrimSpace(r.given[key]); strings.HasPrefix(text, "{") {
		if json.Unmarshal([]byte(text), &pairs) != nil {
			r.refuse(key, "map each table to one snapshot")
		}
		return pairs
	}
	for _, item := range r.list(key) {
		at := strings.LastIndexByte(item, '=')
		if at <= 0 || at == len(item)-1 {
			r.refuse(key, "be table=snapshot pairs, or a JSON object")
			return nil
		}
		pairs[strings.TrimSpace(item[:at])] = strings.TrimSpace(item[at+1:])
	}
	return pairs
}
