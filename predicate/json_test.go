package predicate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/predicate"
)

func selectedDocuments(t *testing.T, where string, documents ...string) []uint32 {
	var rows predicate.Memory
	for _, document := range documents {
		rows = append(rows, map[string]any{"attrs": document})
	}
	return rowsOf(t, mustParse(t, where, caseSchema(false)), rows)
}

func TestTheLastOfEqualKeysCountsHoweverItIsWritten(t *testing.T) {
	for _, where := range []string{`JSON_EXTRACT_SCALAR(attrs, '$.a.k', 'INT') = 3`, `JSON_MATCH(attrs, '"$.a.k" > 2')`} {
		require.Equal(t, []uint32{0, 1, 2}, selectedDocuments(t, where,
			`{"a": {"k": 1, "j": 2, "k": 3}}`, `{"a": {"k": 1, "\u006b": 3}}`, ` {"a": {"k": 1}, "a": {"k": 3, "j": 1}}`,
			`{"a": {"k": 3, "k": 1}}`, `{"a": {"k": 3}, "a": {}}`), where)
	}
}

func TestALoneSurrogateKeepsTheCharacterAfterIt(t *testing.T) {
	require.Equal(t, []uint32{0}, selectedDocuments(t, `JSON_EXTRACT_SCALAR(attrs, '$.k', 'STRING') LIKE '%b'`,
		`{"k": "\ud800\u0062"}`, `{"k": "\ud800\u0063"}`))
}

func TestADamagedDocumentLeavesNothingBehindForTheNext(t *testing.T) {
	require.Equal(t, []uint32{1}, selectedDocuments(t, `JSON_MATCH(attrs, '"$.a[1].k" > 2')`,
		`{"a": [0, {"k": `, `{"a": [0, {"k": 3}]}`, `{"a": [0, {"k": 3`, `{"a": [{"k": 3}]}`))
}

// The wanted value comes first, so only a reader that goes on to the end can tell whether the document is JSON.
func FuzzOnlyAWholeDocumentMatches(f *testing.F) {
	for _, rest := range []string{`]`, `, {"a": [1e3, null]}] `, ``, `] "`, `] [`, `] 1`, `]]`, `,]`, `, 01]`, `, "\x"]`, `, {"a" 1}]`, `, tru]`} {
		f.Add(rest)
	}
	for _, depth := range []int{9_999, 10_000} {
		f.Add("," + strings.Repeat("[", depth) + strings.Repeat("]", depth+1))
	}
	f.Fuzz(func(t *testing.T, rest string) {
		document := `["x"` + rest
		for _, where := range []string{`JSON_EXTRACT_SCALAR(attrs, '$[0]', 'STRING') = 'x'`, `JSON_MATCH(attrs, '"$[0]" = ''x''')`} {
			require.Equal(t, json.Valid([]byte(document)), len(selectedDocuments(t, where, document)) == 1, where)
		}
	})
}
