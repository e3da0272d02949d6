package tasks

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARedisThatCouldLoseTasksIsRefused(t *testing.T) {
	for want, info := range map[string]map[string]map[string]string{
		"evicts keys":  {"Memory": {"maxmemory_policy": "volatile-lru"}},
		"cluster mode": {"Cluster": {"cluster_enabled": "1"}},
		"a replica":    {"Replication": {"role": "slave"}},
		"master_name":  {"Server": {"redis_mode": "sentinel"}},
		"version 3.2":  {"Server": {"redis_version": "3.2.1"}},
	} {
		require.ErrorContains(t, checkRedisInfo(info), want)
	}
	require.NoError(t, checkRedisInfo(map[string]map[string]string{"Server": {"redis_version": "8.8.0"}, "Memory": {"maxmemory_policy": "noeviction"}}))
}

func TestABadRedisURLDoesNotEchoItsPassword(t *testing.T) {
	for _, address := range []string{"redis://:hunter2@127.0.0.1:port", "http://:hunter2@127.0.0.1", "redis://:hunter2@127.0.0.1/x/y?master_name=m"} {
		_, err := ConnectRedis(t.Context(), address)
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
