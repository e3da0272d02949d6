package pinot

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
)

func FuzzCacheFile(f *testing.F) {
	f.Add([]byte(`{"format": 1, "layouts": {"l": [{"name": "ts", "type": "LONG"}]},
		"files": {"a": {"version": "v", "facts": {"layout": "l", "timeColumn": "ts", "earliest": "AA==", "latest": "AAAAAAAAAAE="}}}}`))
	f.Add([]byte(`{"format": 1, "layouts": {}, "files": {"a": {}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(text)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		var cache cacheFile
		if cache.decode(&packed) != nil {
			return
		}
		for _, cached := range cache.Files {
			stats := cached.Facts.stats(predicate.Column{Name: cached.Facts.TimeColumn, Type: predicate.Long})
			require.Equal(t, stats.Min == nil, stats.Max == nil)
			inferConfig("t", "", []*file{{facts: cached.Facts}}, nil)
		}
	})
}
