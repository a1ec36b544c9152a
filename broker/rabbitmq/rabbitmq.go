// Package rabbitmq is the driver for RabbitMQ 3.13 and 4.x. It needs no plugin.
//
// A [Broker] keeps up to three connections. An alarm blocks one that publishes, acknowledgements
// included, so deliveries come on a second; and since a refused declaration or a look at a sick queue
// can take its connection down, those use a third. docs/rabbitmq.md lists the queues, exchanges and
// headers that the driver adds, which are stored data and keep their names.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/wasmworker/wasmworker/broker"
)

// Options say how to reach the broker.
type Options struct {
	// URLs are the amqp:// or amqps:// addresses of a cluster's nodes, tried in turn.
	URLs []string
	// TLS is used for amqps:// and an https:// ManagementURL. With a client certificate, and no user
	// in the URL, the certificate is the login.
	TLS *tls.Config
	// NoDeclare makes the driver use what exists, as a user with no configure right must.
	NoDeclare bool
	// ManagementURL is the address of the HTTP API. Without a user of its own it takes the broker's.
	ManagementURL string
	// Logger hears of what no call can report. The default discards.
	Logger *slog.Logger
}

// Broker is a connection to one virtual host.
type Broker struct {
	noDeclare   bool
	log         *slog.Logger
	management  *management // or nil
	id          string      // tells the delayed messages that this Broker sent
	delayedMark amqp.Table

	life context.Context
	end  context.CancelFunc

	control, consuming, publishing *link

	outlet        atomic.Pointer[outlet]
	young         nursery
	flights       singleflight.Group
	adopting      *semaphore.Weighted // held by the one look for orphans
	subscriptions atomic.Uint32

	mu            sync.Mutex
	destinations  map[broker.Address]*destination
	exchangeGates int
}

var (
	_ broker.Broker  = (*Broker)(nil)
	_ broker.Delayer = (*Broker)(nil)
)

// Open connects to the first node that answers. The context bounds only this call.
func Open(ctx context.Context, options Options) (*Broker, error) {
	nodes, err := parseEndpoints(options.URLs, options.TLS)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		noDeclare:    options.NoDeclare,
		log:          cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		id:           rand.Text()[:10],
		adopting:     semaphore.NewWeighted(1),
		destinations: map[broker.Address]*destination{},
	}
	b.delayedMark = amqp.Table{headerDelayed: b.id}
	if options.ManagementURL != "" {
		if b.management, err = newManagement(options.ManagementURL, nodes[0], options.TLS); err != nil {
			return nil, err
		}
	}
	b.life, b.end = context.WithCancel(context.Background())
	preferred := new(atomic.Int32)
	newLink := func(role string) *link {
		return &link{role: role, nodes: nodes, preferred: preferred, life: b.life, log: b.log, onLoss: b.connectionLost}
	}
	b.control, b.consuming, b.publishing = newLink("control"), newLink("consume"), newLink("publish")
	if _, err := b.control.get(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) links() []*link { return []*link{b.control, b.consuming, b.publishing} }

// Connected reports whether any of the driver's connections is up.
func (b *Broker) Connected() bool {
	for _, l := range b.links() {
		if l.up() != nil {
			return true
		}
	}
	return false
}

// Close disconnects, and does not wait long for a broker that is blocked or silent.
func (b *Broker) Close() error {
	b.end()
	var closing sync.WaitGroup
	for _, l := range b.links() {
		closing.Go(l.close)
	}
	closing.Wait()
	if b.management != nil {
		b.management.client.CloseIdleConnections()
	}
	return nil
}

// await runs work, which cannot be interrupted, and stops waiting for it when ctx ends. A result that
// comes too late goes to discard, which may be nil.
func await[T any](ctx context.Context, work func() (T, error), discard func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	done := make(chan outcome)
	go func() {
		value, err := work()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// share runs work once for all who ask for key at the same time. It is not bound to the context of
// any one of them, so each can give up alone.
func share[T any](ctx context.Context, flights *singleflight.Group, key string, work func() (T, error)) (value T, err error) {
	if err := ctx.Err(); err != nil {
		return value, err
	}
	select {
	case r := <-flights.DoChan(key, func() (any, error) { return work() }):
		return r.Val.(T), r.Err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
