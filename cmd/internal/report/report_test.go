package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/cmd/internal/report"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
)

func TestCaretsStandUnderTheFault(t *testing.T) {
	mark := func(sql string) string { return report.MarkSQL(sql, strings.Index(sql, "oops"), len("oops")) }
	require.Equal(t, "  a = 'é東' AND oops = 1\n                ^^^^\n", mark("a = 'é東'\nAND\toops = 1"))
	lines := strings.Split(mark(strings.Repeat("a", 1000)+"oops"+strings.Repeat("b", 1000)), "\n")
	require.Equal(t, strings.Index(lines[0], "oops"), strings.Index(lines[1], "^^^^"))
	require.Less(t, len(lines[0]), 120)
	require.Empty(t, report.MarkSQL("short", 99, 1))
}

func TestNamesCannotSteerTheTerminal(t *testing.T) {
	require.Equal(t, "a\ufffd[2Jb c", report.Plain("a\x1b[2Jb\rc"))
}

func TestASegmentThatWasWrittenTwiceCountsOnce(t *testing.T) {
	writes := []receipt.Segment{{Name: "a", Action: table.Mark, Rows: 1}, {Name: "b", Action: table.Mark}, {Name: "a", Action: table.Mark, Rows: 2}}
	require.Contains(t, report.Receipt(&receipt.Receipt{Tables: []receipt.Table{{Kind: table.Pinot, Segments: writes}}}, false), "2 segments marked")
}
