package state

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// Options are what a store may need beside its URL.
type Options struct {
	// DataDir holds the embedded store, in its subfolder "state".
	DataDir string
	TLS     *tls.Config
	Logger  *slog.Logger
}

// ErrTooLarge is a key over MaxKey or a value over MaxValue.
var ErrTooLarge = errors.New("too large for the state store")

var errClosed = errors.New("the state store is closed")

// Open opens the store at a URL: "embedded", nats:// or tls:// (several, with commas between them, for
// a cluster), redis:// or rediss://. No error of it or of the store holds a password.
func Open(ctx context.Context, url string, options Options) (Store, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	var b backend
	var err error
	switch scheme, _, _ := strings.Cut(url, "://"); {
	case url == "embedded":
		b, err = openFile(ctx, options)
	case scheme == "nats", scheme == "tls":
		b, err = openNATS(ctx, url, options)
	case scheme == "redis", scheme == "rediss":
		b, err = openRedis(ctx, url, options)
	default:
		err = errors.New("its URL is of no known kind; write embedded, nats://HOST, tls://HOST, redis://HOST or rediss://HOST")
	}
	if err != nil {
		return nil, fmt.Errorf("state store: %w", err)
	}
	return newBatched(b), nil
}

// Prefixed returns a view of a store in which every key has a prefix, which counts towards MaxKey.
// Closing the view leaves the store open.
func Prefixed(store Store, prefix string) Store { return prefixed{store, prefix} }

type prefixed struct {
	store  Store
	prefix string
}

func (p prefixed) Get(ctx context.Context, key string) ([]byte, error) {
	return p.store.Get(ctx, p.prefix+key)
}

func (p prefixed) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return p.store.Set(ctx, p.prefix+key, value, ttl)
}

func (p prefixed) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	return p.store.Swap(ctx, p.prefix+key, old, value, ttl)
}

func (prefixed) Close() error { return nil }
