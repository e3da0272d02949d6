package startree

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/segment/fault"
)

// settings maps metadata keys to their lists of values.
type settings map[string][]string

// under returns the keys that start with prefix, less that prefix.
func (s settings) under(prefix string) settings {
	found := settings{}
	for key, values := range s {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = values
		}
	}
	return found
}

// parser reads settings, and remembers the first bad one.
type parser struct {
	keys settings
	err  error
}

func (p *parser) text(key string) string {
	if values := p.keys[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (p *parser) number(key string, absent, limit int) int {
	text := p.text(key)
	if text == "" {
		return absent
	}
	n, err := strconv.Atoi(text)
	if err != nil || n > limit {
		p.err = cmp.Or(p.err, fault.Corrupt("%s is not a number up to %d", key, limit))
	}
	if p.err != nil || n < 0 { // Pinot writes -1 for "derive it".
		return absent
	}
	return n
}

func (p *parser) aggregation(prefix, function, column string) Aggregation {
	return Aggregation{
		Function: function, Column: column, codec: p.text(prefix + "compression.codec"),
		version:      p.number(prefix+"index.version", defaultVersion, maxInt32),
		docsPerChunk: p.number(prefix+"target.docs.per.chunk", defaultDocsPerChunk, maxInt32),
		maxSize:      p.number(prefix+"target.max.chunk.size.bytes", defaultMaxChunkSize, maxInt32),
	}
}
