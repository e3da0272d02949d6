//go:build integration

package segments

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/judge"
	"github.com/segpurge/segpurge/rewrite"
)

// TestBlanking edits cells in place, as erasing an upsert key does. The result must read and answer as a segment that
// Pinot builds from rows edited the same way.
func TestBlanking(t *testing.T) {
	clp := func(codec string) column {
		return column{name: "log", dataType: "STRING", raw: true, codec: codec, value: logLine(30)}
	}
	attributes := column{name: "attributes", dataType: "JSON", raw: true, value: jsonDoc, indexes: object{"json": object{}}}
	filters := []string{`JSON_MATCH(attributes, '"$.id" IS NULL')`, `JSON_MATCH(attributes, '"$.items[*].sku" = 7')`}
	for _, c := range []struct {
		seeded
		log any // What the edited messages become.
	}{
		{seeded{name: "clp-v1-null", docs: 300, columns: []column{clp("CLP"), attributes}}, nil},
		{seeded{name: "clp-v1-empty", docs: 300, columns: []column{clp("CLP"), attributes}}, ""},
		{seeded{name: "clp-v2-text", docs: 300, realtime: true, columns: []column{clp("CLPV2"), attributes}}, "gone é"},
		{seeded{name: "clp-v2-empty", docs: 300, realtime: true, columns: []column{clp("CLPV2"), attributes}}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.columns = append(c.columns,
				column{name: "tags", dataType: "STRING", multi: true, value: listOf(oneOf("STRING", 500)), indexes: inverted},
				column{name: "deleted", dataType: "BOOLEAN", value: func(*rand.Rand, int) any { return false }})
			table, rows, docs := c.writeConfig(t, true), c.rows(), scattered.docs(c.docs)
			logEdit := rewrite.Edit{Column: "log", Docs: docs, Null: c.log == nil}
			if text, ok := c.log.(string); ok {
				logEdit.Value = append([]byte{}, text...)
			}
			result, err := rewrite.Apply(t.Context(), open(t, c.build(t, table, rows)), []rewrite.Edit{
				logEdit,
				{Column: "attributes", Docs: docs, Null: true},
				{Column: "tags", Docs: docs, Null: true},
				{Column: "deleted", Docs: docs, Value: []byte{0, 0, 0, 1}},
			}, rewrite.Options{})
			require.NoError(t, err)
			defer result.Close()
			require.Empty(t, result.LeftOut)

			for _, doc := range docs.ToArray() {
				maps.Copy(rows[doc], judge.Row{"log": c.log, "attributes": nil, "tags": nil, "deleted": true})
			}
			want, got := c.build(t, table, rows), save(t, result)
			audit, err := judge.Shared(t).Check(table, got)
			require.NoError(t, err)
			require.Empty(t, audit.Faults)
			requireSameDump(t, table, got)
			require.Equal(t, dump(t, want), dump(t, got))
			requireSameAnswers(t, table, want, got, filters, nil)
		})
	}
}
