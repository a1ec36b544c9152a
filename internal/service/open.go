package service

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/broker/rabbitmq"
	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/state"
)

// connectTimeout bounds the first connection to a server elsewhere. The embedded broker has no such
// bound, since it may have a large folder to recover.
const connectTimeout = 15 * time.Second

func openBroker(ctx context.Context, c *config.Config, log *slog.Logger) (broker.Broker, error) {
	if c.Broker.Kind() == config.Embedded {
		if _, err := DataFolder(c); err != nil {
			return nil, err
		}
		return nats.OpenEmbedded(ctx, string(c.DataDir), log)
	}
	tls, err := c.Broker.TLS.Load()
	if err != nil {
		return nil, BadInput("broker.tls.%w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if c.Broker.Kind() == config.NATS {
		return nats.Open(ctx, nats.Options{URLs: c.Broker.URL, TLS: tls, NoDeclare: !c.Broker.Declare, Logger: log})
	}
	return rabbitmq.Open(ctx, rabbitmq.Options{
		URLs: c.Broker.URL, TLS: tls, NoDeclare: !c.Broker.Declare, ManagementURL: c.Broker.ManagementURL, Logger: log,
	})
}

func openStore(ctx context.Context, c *config.Config, log *slog.Logger) (state.Store, error) {
	if c.State.URL == "" { // what must last is then refused
		return state.Memory(), nil
	}
	tls, err := c.State.TLS.Load()
	if err != nil {
		return nil, BadInput("state.tls.%w", err)
	}
	if c.State.URL != config.Embedded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, connectTimeout)
		defer cancel()
	}
	return state.Open(ctx, c.State.URL, state.Options{DataDir: string(c.DataDir), TLS: tls, Logger: log})
}

// DataFolder makes a folder in data_dir, which only its owner may enter, and returns its path.
func DataFolder(c *config.Config, elem ...string) (string, error) {
	root := string(c.DataDir)
	_, missing := os.Stat(root)
	folder := filepath.Join(append([]string{root}, elem...)...)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", BadInput("data_dir: %w; choose another with --data-dir", err)
	}
	if missing != nil {
		_ = os.WriteFile(filepath.Join(root, ".gitignore"), []byte("*\n"), 0o600) // a courtesy: it holds messages and a credential
	}
	return folder, nil
}
