// Package nats is the driver for NATS JetStream: an external server or cluster, or a server embedded
// in the process. A queue is a work-queue stream, whose content is the whole truth about it; consumers
// come and go with their subscribers. docs/nats.md has the layout.
package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats/internal/embedded"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

// Options say how to reach an external server.
type Options struct {
	// URLs are nats:// or tls:// addresses of one cluster, with any user and password, or token.
	URLs []string
	TLS  *tls.Config
	// NoDeclare makes no stream, exchange or binding, and names what is missing.
	NoDeclare bool
	Logger    *slog.Logger
}

// Broker is a connection to JetStream.
type Broker struct {
	link      *natslink.Link
	folder    *embedded.Folder // nil for an external server
	noDeclare bool
	timing    timing
	publisher *publisher
	refusal   atomic.Pointer[refusal] // unless a publish has succeeded since

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu            sync.Mutex
	closing       bool
	subscriptions map[*subscription]struct{}
}

type refusal struct {
	err error
	at  time.Time
}

var (
	_ broker.Broker  = (*Broker)(nil)
	_ broker.Delayer = (*Broker)(nil)
)

// Open connects to an external server, of version 2.12 or later.
func Open(ctx context.Context, options Options) (*Broker, error) {
	dial, err := natslink.Remote(options.URLs, options.TLS, orDiscard(options.Logger))
	if err != nil {
		return nil, err
	}
	return open(ctx, &Broker{noDeclare: options.NoDeclare}, dial)
}

// OpenEmbedded connects to the broker whose files are in dataDir/broker, and serves them itself
// whenever no other process does.
func OpenEmbedded(ctx context.Context, dataDir string, logger *slog.Logger) (*Broker, error) {
	folder, err := embedded.Open(filepath.Join(dataDir, "broker"), orDiscard(logger))
	if err != nil {
		return nil, err
	}
	b, err := open(ctx, &Broker{folder: folder}, folder.Dial)
	if err != nil {
		_ = folder.Close()
	}
	return b, err
}

func orDiscard(logger *slog.Logger) *slog.Logger {
	if logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return logger
}

func open(ctx context.Context, b *Broker, dial natslink.Dialer) (_ *Broker, err error) {
	if b.link, err = natslink.Open(ctx, dial); err != nil {
		return nil, err
	}
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	b.timing = defaultTiming
	b.subscriptions = map[*subscription]struct{}{}
	b.publisher = newPublisher(b)
	return b, nil
}

// Connected implements [broker.Connection].
func (b *Broker) Connected() bool { return b.link.Connected() }

// Health implements [broker.Connection].
func (b *Broker) Health(ctx context.Context) error {
	return b.link.Do(ctx, func(c *natslink.Conn) error {
		if b.folder != nil {
			return errors.Join(b.folder.Health(), c.API(ctx, "INFO", nil, nil))
		}
		// Only a write shows whether the server's store is full, and a small one may still fit.
		if last := b.refusal.Load(); last != nil && time.Since(last.at) < 5*b.timing.beat {
			return last.err
		}
		err := b.record(ctx, c, &nats.Msg{Subject: healthSubject})
		if errors.Is(err, broker.ErrNotFound) {
			return c.API(ctx, "INFO", nil, nil)
		}
		return err
	})
}

// Connections implements [broker.Inspector]. An external server shows those of the account.
func (b *Broker) Connections(ctx context.Context) ([]broker.ConnectionInfo, error) {
	return natslink.Call(ctx, b.link, func(c *natslink.Conn) ([]broker.ConnectionInfo, error) {
		if b.folder != nil {
			return embedded.Clients(ctx, c)
		}
		return accountConnections(ctx, c)
	})
}

// Close implements [broker.Connection].
func (b *Broker) Close() error {
	b.mu.Lock()
	b.closing = true
	open := slices.Collect(maps.Keys(b.subscriptions))
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Second)
	defer cancel()
	var closing sync.WaitGroup
	for _, s := range open {
		closing.Go(func() { _ = s.Close(ctx) }) // what is not acknowledged returns
	}
	closing.Wait()

	b.cancel()
	b.link.Close()
	b.workers.Wait()
	if b.folder != nil {
		return b.folder.Close()
	}
	return nil
}

// admit runs start unless the broker is closing, so that Close waits for the workers that it adds.
func (b *Broker) admit(start func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closing {
		return natslink.ErrClosed
	}
	start()
	return nil
}

// outlast repeats a call that is safe to repeat, if the process that served the embedded broker died
// under it. The next try finds a server or starts one, so one host's death cannot fail another's start.
func (b *Broker) outlast(call func() error) error {
	const tries = 5
	for try := 1; ; try++ {
		if err := call(); b.folder == nil || try == tries || !errors.Is(err, natslink.ErrLost) {
			return err
		}
	}
}

// declare makes what may exist already.
func (b *Broker) declare(ctx context.Context, f func(*natslink.Conn) error) error {
	return b.outlast(func() error { return b.link.Do(ctx, f) })
}

// classify gives an error from JetStream its meaning in the contract.
func classify(err error) error {
	switch natslink.Code(err) {
	case natslink.CodeStreamNotFound:
		return broker.ErrNotFound
	case natslink.CodeMessageTooLarge:
		return fmt.Errorf("%w: %w", broker.ErrTooLarge, err)
	case natslink.CodeAccountFull, natslink.CodeServerFull, natslink.CodeStoreFailed, natslink.CodeTooManyRequests:
		return fmt.Errorf("%w: %w", broker.ErrRefused, err)
	}
	return err
}
