package tasks

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// oldestRedis is the major version that asynq needs.
const oldestRedis = 4

// Redis is a connection to the server that holds the queue and the tasks' state.
type Redis struct {
	client redis.UniversalClient
	dial   func() redis.UniversalClient
}

// ConnectRedis connects to redis://[user:password@]host:port/db, or rediss:// for TLS. With ?master_name=NAME the
// hosts are Sentinels, and &addr=host:port adds more of them. It refuses a server that could lose or cannot run tasks.
func ConnectRedis(ctx context.Context, address string) (*Redis, error) {
	dial, err := redisDialer(address)
	if err != nil {
		return nil, err
	}
	r := &Redis{client: dial(), dial: dial}
	if err := r.check(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func redisDialer(address string) (func() redis.UniversalClient, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		// The parser's message would quote the password.
		return nil, errors.New("the Redis URL is malformed: write redis://[user:password@]host:port/db")
	}
	if parsed.Query().Has("master_name") {
		options, err := redis.ParseFailoverURL(address)
		if err != nil {
			return nil, fmt.Errorf("the Sentinel URL: %w", err)
		}
		options.ContextTimeoutEnabled = true
		return func() redis.UniversalClient { return redis.NewFailoverClient(new(*options)) }, nil
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL: %w", err)
	}
	options.ContextTimeoutEnabled = true
	return func() redis.UniversalClient { return redis.NewClient(new(*options)) }, nil
}

func (r *Redis) check(ctx context.Context) error {
	info, err := r.client.InfoMap(ctx).Result()
	if err != nil {
		return fmt.Errorf("ask Redis for INFO: %w", err)
	}
	if err := checkRedisInfo(info); err != nil {
		return fmt.Errorf("this Redis cannot be used: %w", err)
	}
	// asynq does all of its work in scripts that write.
	const probe = `redis.call("SET", KEYS[1], 1) return redis.call("DEL", KEYS[1])`
	if err := r.client.Eval(ctx, probe, []string{"asynq:segpurge-probe"}).Err(); err != nil {
		return fmt.Errorf("this Redis cannot be used: the queue needs Lua scripts that write: %w", err)
	}
	return nil
}

func checkRedisInfo(info map[string]map[string]string) error {
	version := info["Server"]["redis_version"]
	majorText, _, _ := strings.Cut(version, ".")
	if major, err := strconv.Atoi(majorText); err == nil && major < oldestRedis {
		return fmt.Errorf("it is version %s, and the queue needs %d or later", version, oldestRedis)
	}
	if policy := info["Memory"]["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		return fmt.Errorf("its maxmemory-policy is %s, which evicts keys and so could lose a task; set noeviction", policy)
	}
	switch {
	case info["Cluster"]["cluster_enabled"] == "1":
		return errors.New("it runs in cluster mode, where the queue's scripts and our transactions cannot span keys")
	case info["Server"]["redis_mode"] == "sentinel":
		return errors.New("it is a Sentinel; add ?master_name=NAME to the URL")
	case info["Replication"]["role"] == "slave":
		return errors.New("it is a replica; name the master")
	}
	return nil
}

// MakeRedisClient opens another connection, which the caller closes. It makes Redis an asynq.RedisConnOpt.
func (r *Redis) MakeRedisClient() any { return r.dial() }

// Ping reports whether the server answers.
func (r *Redis) Ping(ctx context.Context) error { return r.client.Ping(ctx).Err() }

// Close ends the connection.
func (r *Redis) Close() error { return r.client.Close() }
