package table_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/table"
)

func TestAbridgeCountsWhatItLeavesOut(t *testing.T) {
	items := strings.Split("abcdefghijkl", "")
	require.Equal(t, "a b c d e f g h i j", table.Abridge(items[:10], " "))
	require.Equal(t, "a b c d e f g h i j and 2 more", table.Abridge(items, " "))
	require.Equal(t, "k", items[10], "the caller's list is not changed")
}
