package state

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const redisPrefix = "wasmworker:"

// swapScript takes the old value, then any new one, then any ttl in milliseconds. It returns 1 if it
// swapped, and otherwise what the key holds.
const swapScript = `
local current = redis.call('GET', KEYS[1])
if current ~= ARGV[1] then return current end
if not ARGV[2] then redis.call('DEL', KEYS[1])
elseif ARGV[3] then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
else redis.call('SET', KEYS[1], ARGV[2]) end
return 1`

var swapHash = redis.NewScript(swapScript).Hash()

type redisStore struct{ client *redis.Client }

// The library logs to stderr by itself what it also returns.
var quietRedis = sync.OnceFunc(logging.Disable)

func openRedis(ctx context.Context, address string, options Options) (*redisStore, error) {
	// The errors of both parsers quote the URL, and a password with a bare / passes for a path.
	config, err := redis.ParseURL(address)
	if u, _ := url.Parse(address); err != nil || u.Fragment != "" || strings.Contains(u.RawQuery, "@") {
		return nil, errors.New("its URL is not valid; write redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], " +
			"and percent-encode the password")
	}
	if config.TLSConfig != nil && options.TLS != nil {
		host := config.TLSConfig.ServerName
		if config.TLSConfig = options.TLS.Clone(); config.TLSConfig.ServerName == "" {
			config.TLSConfig.ServerName = host
		}
	}
	// A swap that is sent again would find its own value, and report that it lost.
	config.MaxRetries, config.DialerRetries = -1, 1
	config.Protocol, config.DisableIdentity, config.ContextTimeoutEnabled = 2, true, true
	config.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	quietRedis()
	s := &redisStore{redis.NewClient(config)}
	if err := s.check(ctx, options); err != nil {
		_ = s.close()
		return nil, fmt.Errorf("the server at %s: %w", config.Addr, err)
	}
	return s, nil
}

func (s *redisStore) check(ctx context.Context, options Options) error {
	if err := s.client.Ping(ctx).Err(); redis.IsAuthError(err) {
		return fmt.Errorf("%w; check the user and password in the URL", err)
	} else if err != nil {
		return fmt.Errorf("%w; check the address and any TLS settings, and that the server is running", err)
	}
	info, err := s.client.Info(ctx).Result()
	if err != nil {
		return nil //nolint:nilerr // a user need not be allowed to ask
	}
	var major int
	if _, version, found := strings.Cut(info, "redis_version:"); found {
		if _, err := fmt.Sscanf(version, "%d", &major); err == nil && major < 7 {
			return errors.New("it is too old; use Valkey, or Redis 7 or later")
		}
	}
	if strings.Contains(info, "cluster_enabled:1") {
		return errors.New("it is in cluster mode; use one primary")
	}
	if strings.Contains(info, "aof_enabled:0") {
		options.Logger.Warn("the state store forgets recent writes if its server is killed; set appendonly yes on it")
	}
	return nil
}

func (s *redisStore) close() error { return s.client.Close() }

func (s *redisStore) apply(ctx context.Context, calls []*call) error {
	pipeline := s.client.Pipeline()
	commands := make([]*redis.Cmd, len(calls))
	loaded := false
	for i, c := range calls {
		if !loaded && c.verb == swap && c.old != nil {
			pipeline.ScriptLoad(ctx, swapScript) // the server may have restarted
			loaded = true
		}
		commands[i] = pipeline.Do(ctx, c.command()...)
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		if _, answered := errors.AsType[redis.Error](err); !answered {
			return err
		}
	}
	for i, c := range calls {
		c.answer(commands[i].Result())
	}
	return nil
}

// command needs the script only to replace a value. A claim, which dedupe makes for each message, is native.
func (c *call) command() []any {
	key := redisPrefix + c.key
	milliseconds := int64((c.ttl + time.Millisecond - 1) / time.Millisecond)
	args := make([]any, 0, 7)
	switch {
	case c.verb == swap && c.old != nil:
		if args = append(args, "EVALSHA", swapHash, 1, key, c.old); c.value != nil {
			if args = append(args, c.value); c.ttl > 0 {
				args = append(args, milliseconds)
			}
		}
		return args
	case c.value == nil && c.verb == set:
		return append(args, "DEL", key)
	case c.value == nil:
		return append(args, "GET", key)
	}
	if args = append(args, "SET", key, c.value); c.verb == swap {
		args = append(args, "NX", "GET")
	}
	if c.ttl > 0 {
		args = append(args, "PX", milliseconds)
	}
	return args
}

func (c *call) answer(result any, err error) {
	if err != nil && !errors.Is(err, redis.Nil) {
		c.err = err
		return
	}
	switch text, holds := result.(string); {
	case c.verb == set:
	case holds:
		c.current = append([]byte{}, text...)
	default:
		c.wrote = c.verb == swap && (c.old == nil || err == nil)
	}
}
