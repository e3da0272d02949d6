//go:build integration

package store_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/servers"
)

func TestRedisRestartsEmptyOnTheSamePort(t *testing.T) {
	server := servers.StartRedis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())
	server.Restart(t)
	require.ErrorIs(t, client.Get(t.Context(), "k").Err(), redis.Nil)
}
