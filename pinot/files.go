package pinot

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

// A table's folder holds more than segments, and a segment's file may have any name. So every file is tried as a
// segment. Its name only decides what follows if it is not one: a refusal, or a line in the receipt.

var (
	archiveSuffix = regexp.MustCompile(`\.(tgz|tar(\.(gz|lz4|zst|compressed))?)$`)
	// strayName knows unfinished commits and copies, Pinot's metadata tarballs, and what people and tools leave about.
	strayName = regexp.MustCompile(`(?i)^\.|^_(success|committed|started)|^(readme|license|notice|thumbs\.db|desktop\.ini)$|\$folder\$$|~$` +
		`|\.tmp\.[0-9a-f-]{36}$|\.metadata\.tar\.gz$` +
		`|\.(tmp|temp|part|partial|_copying_|bak|old|orig|swp|lock|crc|md5|sha1|sha256|sha512|txt|md|log|sh|ya?ml|xml|html|json|jsonl|csv|tsv|avro|orc|parquet)$`)
)

// isStray says that a file is not named as a segment that Pinot would serve.
func isStray(name string) bool {
	base := path.Base(name)
	return strayName.MatchString(base) || base != name && !archiveSuffix.MatchString(base)
}

// unpackedSegment gives the folder of the unpacked segment that a file belongs to, if it is that segment's metadata.
func unpackedSegment(name string) (folder string, ok bool) {
	if path.Base(name) != "metadata.properties" {
		return "", false
	}
	return strings.TrimSuffix(path.Dir(name), "/v3"), true
}

// spellings gives a file's base name as it is, and decoded if Pinot may have encoded it.
func spellings(name string) []string {
	base := path.Base(name)
	if decoded, err := url.QueryUnescape(base); err == nil && decoded != base {
		return []string{decoded, base}
	}
	return []string{base}
}

// presumedNames are the segments that a file which cannot be read is likely to hold.
func presumedNames(name string) []string {
	names := spellings(name)
	for i := range names {
		names[i] = archiveSuffix.ReplaceAllString(names[i], "")
	}
	return names
}

// notNamedAfter is the precedence of a file whose name has nothing to do with its segment's.
const notNamedAfter = 4

// precedence orders the files that are named after one segment. The least is the one that Pinot would serve.
func precedence(name, segment string) int {
	for _, spelling := range spellings(name) {
		suffix, ok := strings.CutPrefix(spelling, segment)
		switch {
		case !ok || suffix != "" && suffix[0] != '.':
			continue
		case isStray(name):
			return 3
		case strings.Contains(name, "/"):
			return 2
		case suffix != "":
			return 1
		}
		return 0
	}
	return notNamedAfter
}
