package wiring

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFlagsReachAMinionsBudgets(t *testing.T) {
	var flags struct{ Resources }
	_, err := Parse(NewParser(&flags, "minion", ""), []string{"--workers", "3", "--memory", "4GB", "--disk", "1MiB"})
	require.NoError(t, err)
	config := flags.Minion()
	require.Equal(t, []int64{3, 2e9, 1 << 20}, []int64{int64(config.Workers), config.MemoryBudget, config.DiskBudget})
}
