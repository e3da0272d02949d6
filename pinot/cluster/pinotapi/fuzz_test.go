package pinotapi

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReplies(f *testing.F) {
	f.Add(`{"resultTable":{"rows":[["s0",1]]},"numServersQueried":1,"numServersResponded":1}`)
	f.Add(`{"exceptions":[{"errorCode":700,"message":"no 'secret'"}]}`)
	f.Add(`{"segment.start.time":"1","segment.end.time":"9223372036854775807","segment.time.unit":"DAYS","custom.map":"{}"}`)
	f.Fuzz(func(t *testing.T, body string) {
		if rows, err := parseReply([]byte(body), ""); err != nil {
			require.Nil(t, rows)
			require.NotContains(t, err.Error(), "secret")
		}
		var segment Segment
		if json.Unmarshal([]byte(body), &segment) == nil && !segment.Span.End.IsZero() {
			require.Positive(t, segment.Span.End.UnixNano(), "a time overflowed")
		}
	})
}
