package tasks

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	// RuleLakeSetting is the rule that a registration's settings break.
	RuleLakeSetting = "lake-setting"
	// hiddenSecret stands for a secret in a reply. Sent back, it keeps the stored one.
	hiddenSecret = "*****"

	maxActiveVersions = 1000
	maxSettingMillis  = int64(24 * time.Hour / time.Millisecond)
	maxSettingBytes   = 16 << 10
)

// lakeSettings are a registration's configs, parsed.
type lakeSettings struct {
	table.Registration
	consistency bool
	maxActive   int
	// maxFailures and stallTimeout are how a stall is told, and readinessTimeout is the deadline.
	maxFailures                                  int
	syncInterval, stallTimeout, readinessTimeout time.Duration
}

// pinned says that reads see only the active snapshots.
func (l *lakeSettings) pinned() bool { return l.Vectors || l.consistency }

func (l *lakeSettings) secrets() map[string]*string {
	c := &l.Credentials
	return map[string]*string{
		"catalog.token": &c.Token, "catalog.credential": &c.OAuthClient,
		"s3.accessKey": &c.AccessKey, "s3.secretKey": &c.SecretKey, "s3.sessionToken": &c.SessionToken,
	}
}

// parseLakeSettings quotes no value in its refusals, as one under a misspelt key may be a secret.
func parseLakeSettings(name string, configs taskconfig.Configs) (*lakeSettings, error) {
	r := &settingReader{unread: maps.Clone(configs)}
	l := &lakeSettings{
		Registration: table.Registration{
			Table: name, Kind: table.Kind(strings.ToLower(r.text("kind"))), Location: r.text("location"), CatalogTable: r.text("catalogTable"),
			Vectors:    r.flag("enableDeletionVectors"),
			CacheRetry: r.millis("iceberg.dv.cacheRetryIntervalMs", 5*time.Second),
			CacheBytes: r.number("iceberg.dv.cacheMaxBytes", 10<<30, 1<<50),
		},
		consistency:      r.flag("enableSnapshotConsistency"),
		maxActive:        int(r.number("iceberg.snapshotProcessing.retention.maxActiveVersions", 5, maxActiveVersions)),
		maxFailures:      int(r.number("iceberg.dv.maxConsecutiveLoadFailures", 3, 1000)),
		syncInterval:     r.millis("iceberg.dv.syncIntervalMs", 30*time.Second),
		stallTimeout:     r.millis("iceberg.dv.stallTimeoutMs", time.Minute),
		readinessTimeout: r.millis("iceberg.dv.readinessTimeoutMs", 10*time.Minute),
	}
	for key, secret := range l.secrets() {
		*secret = r.text(key)
	}
	if (l.Credentials.AccessKey == "") != (l.Credentials.SecretKey == "") {
		r.refuse("s3.accessKey and s3.secretKey go together")
	}
	if len(r.unread) > 0 {
		r.refuse("a lake table has no such setting: %s", table.Abridge(slices.Sorted(maps.Keys(r.unread)), ", "))
	}
	return l, r.err
}

// shownConfigs hides the secrets.
func shownConfigs(configs taskconfig.Configs) map[string]string {
	shown := map[string]string{}
	maps.Copy(shown, configs)
	for key := range new(lakeSettings).secrets() {
		if shown[key] != "" {
			shown[key] = hiddenSecret
		}
	}
	return shown
}

// withKeptSecrets puts back the stored secrets that a request has sent as it was shown them.
func withKeptSecrets(configs taskconfig.Configs, old *lakeRecord) (taskconfig.Configs, error) {
	kept := taskconfig.Configs{}
	maps.Copy(kept, configs)
	for key := range new(lakeSettings).secrets() {
		if kept[key] != hiddenSecret {
			continue
		}
		if old == nil || old.Configs[key] == "" {
			return nil, table.Refuse(RuleLakeSetting, "%s is %s, which keeps a stored secret, and none is stored", key, hiddenSecret)
		}
		kept[key] = old.Configs[key]
	}
	return kept, nil
}

// settingReader remembers its first refusal.
type settingReader struct {
	unread taskconfig.Configs
	err    error
}

func (r *settingReader) refuse(format string, args ...any) {
	if r.err == nil {
		r.err = table.Refuse(RuleLakeSetting, format, args...)
	}
}

func (r *settingReader) text(key string) string {
	defer delete(r.unread, key)
	if len(r.unread[key]) > maxSettingBytes {
		r.refuse("%s may have %d bytes", key, maxSettingBytes)
	}
	return strings.TrimSpace(r.unread[key])
}

func (r *settingReader) flag(key string) bool {
	text := strings.ToLower(r.text(key))
	if text != "" && text != "true" && text != "false" {
		r.refuse("%s must be true or false", key)
	}
	return text == "true"
}

func (r *settingReader) number(key string, fallback, most int64) int64 {
	text := r.text(key)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 || n > most {
		r.refuse("%s must be a whole number from 1 to %d", key, most)
	}
	return n
}

func (r *settingReader) millis(key string, fallback time.Duration) time.Duration {
	return time.Duration(r.number(key, fallback.Milliseconds(), maxSettingMillis)) * time.Millisecond
}
