package predicate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/predicate"
)

// A long list has every document parsed, so padding one with values that no document holds gives the reference.
func TestDocumentsThatAreNotParsedCouldNotHaveMatched(t *testing.T) {
	var rows predicate.Memory
	for value := range strings.FieldsSeq(`"bob" "b\u006fb" "bobby" "" "7" "1.5" "é" "\u00e9" "a\/b" 7 7.0 70e-1 0.7e1 -0 0 -7 15e-1 1.50 1e7 1e999 ` +
		`true false null [7] ["bob"] [7.0] {"x":7} {"x":70e-1} bob`) {
		for _, form := range []string{`{"k": %s}`, `{"k": "eve", "k": %s, "j": 7}`, `{"k": %s, "\u006b": "eve", "j": "bob"}`, `{"j": %s}`, `{"k": %s`} {
			rows = append(rows, map[string]any{"attrs": fmt.Sprintf(form, value)})
		}
	}
	padding := ""
	for i := range 17 {
		padding += fmt.Sprintf(", 'absent %d'", i)
	}
	members := rapid.SliceOfN(rapid.SampledFrom([]string{
		"bob", "eve", "", "7", "7.0", "1.5", "0", "-7", "1.0E7", "1E+7", "1e999", "é", "a/b", "true", "null", "[7]", `{"x":7}`, "none",
	}), 1, 2)
	matched := 0
	rapid.Check(t, func(t *rapid.T) {
		a, b := "'"+strings.Join(members.Draw(t, "a"), "', '")+"'", "'"+strings.Join(members.Draw(t, "b"), "', '")+"'"
		for _, form := range []string{
			`"$.k" IN (%[1]s)`, `"$.k" NOT IN (%[1]s)`, `"$.k[*]" IN (%[1]s)`, `"$.k" IN (%s) OR "$.j" IN (%s)`, `"$.k" IN (%s) AND "$.j" IN (%s)`,
			`"$.k" IN (%[1]s) OR "$.j" > 5`, `"$.j" > 5 AND "$.k" IN (%[1]s)`, `"$.j" > 5 AND "$.k" > 5 OR "$.k" IN (%[1]s)`,
			`JSON_EXTRACT_SCALAR(attrs, '$.k', 'STRING') IN (%[1]s)`, `JSON_EXTRACT_SCALAR(attrs, '$.k', 'STRING', 'none') IN (%[1]s)`,
			`UPPER(JSON_EXTRACT_SCALAR(attrs, '$.k', 'STRING')) IN ('BOB', %[1]s)`,
		} {
			for _, not := range []string{"", "NOT "} {
				selected := func(padding string) []uint32 {
					sql := fmt.Sprintf(form, a+padding, b+padding)
					if sql[0] == '"' {
						sql = "JSON_MATCH(attrs, '" + strings.ReplaceAll(sql, "'", "''") + "')"
					}
					found, err := mustParse(t, not+sql, caseSchema(false)).Eval(t.Context(), rows)
					require.NoError(t, err)
					return found.ToArray()
				}
				want := selected(padding)
				require.Equal(t, want, selected(""), not+form)
				matched += len(want)
			}
		}
	})
	require.Positive(t, matched)
}
