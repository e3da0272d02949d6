package tasks

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func TestEmbeddedRedisAnswersALongPipelineWhileItIsBeingSent(t *testing.T) {
	e, err := Embed(t.Context(), SchedulerConfig{}, MinionConfig{})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	text := strings.Repeat("x", 10_000)
	answers, err := e.Redis.client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
		for range 1000 {
			pipe.Echo(t.Context(), text)
		}
		return nil
	})
	require.NoError(t, err)
	require.Len(t, answers, 1000)
	require.Equal(t, text, answers[999].(*redis.StringCmd).Val())
}
