package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/worker"
)

var (
	embedded *nats.Broker
	quiet    = slog.New(slog.DiscardHandler)
	queues   atomic.Int64
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "worker-test-")
	if err == nil {
		embedded, err = nats.OpenEmbedded(context.Background(), dir, quiet)
	}
	if err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(closing{m, dir})
}

type closing struct {
	*testing.M
	dir string
}

func (c closing) Run() int {
	defer os.RemoveAll(c.dir)
	defer embedded.Close()
	return c.M.Run()
}

// A rig is one queue on the embedded broker, with the settings of its workers.
type rig struct {
	*testing.T
	worker.Config
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t, worker.DefaultConfig(fmt.Sprint("q", queues.Add(1)))}
	r.Retry.Delay, r.Logger, r.Output = time.Millisecond, quiet, r.Queue+".out"
	r.Module = func() string { return "sha256:test" }
	require.NoError(t, r.host(nil).Declare(t.Context()))
	return r
}

type handle func(ctx context.Context, m *abi.Message) abi.Result

var (
	ack   = abi.Result{Verdict: abi.Ack}
	retry = abi.Result{Verdict: abi.Retry, Reason: "Busy", Description: "try later"}
)

func always(result abi.Result) handle {
	return func(context.Context, *abi.Message) abi.Result { return result }
}

// A host is a worker behind a link to the broker that a test can meddle with.
type host struct {
	*worker.Worker
	*nats.Broker
	dead    atomic.Bool
	meddle  func(broker.Publication) error // may refuse a publication
	closing func()                         // hears that a subscription is about to be closed
}

func (r *rig) host(h handle) *host {
	made := &host{Broker: embedded}
	var err error
	made.Worker, err = worker.New(made, worker.HandlerFunc(func(ctx context.Context, m *abi.Message) (abi.Result, error) {
		return h(ctx, m), ctx.Err()
	}), r.Config)
	require.NoError(r, err)
	r.Cleanup(made.stop)
	return made
}

func (r *rig) start(h handle) *host {
	made := r.host(h)
	require.NoError(r, made.Start(r.Context()))
	return made
}

// stop drains with no time to finish.
func (h *host) stop() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	h.Drain(ctx)
}

// kill ends the host with no further word to the broker.
func (h *host) kill() {
	h.dead.Store(true)
	h.stop()
}

var errDead = errors.New("the host is dead")

func (h *host) Publish(ctx context.Context, publications ...broker.Publication) <-chan error {
	refusal := make(chan error, 1)
	for _, p := range publications {
		if h.dead.Load() {
			refusal <- fmt.Errorf("%w: %w", errDead, broker.ErrInvalid)
			return refusal
		}
		if h.meddle != nil {
			if err := h.meddle(p); err != nil {
				refusal <- err
				return refusal
			}
		}
	}
	return h.Broker.Publish(ctx, publications...)
}

func (h *host) Browse(ctx context.Context, queue string, o broker.BrowseOptions, visit broker.Visitor) error {
	if h.dead.Load() {
		return errDead
	}
	return h.Broker.Browse(ctx, queue, o, visit)
}

func (h *host) Subscribe(ctx context.Context, queue string, o broker.SubscribeOptions) (broker.Subscription, error) {
	sub, err := h.Broker.Subscribe(ctx, queue, o)
	return mortal{sub, &h.dead, h.closing}, err
}

type mortal struct {
	broker.Subscription
	dead    *atomic.Bool
	closing func()
}

func (m mortal) Close(ctx context.Context) error {
	if m.closing != nil {
		m.closing()
	}
	return m.Subscription.Close(ctx)
}

func (m mortal) Ack(d *broker.Delivery) {
	if !m.dead.Load() {
		m.Subscription.Ack(d)
	}
}

func (m mortal) Release(d *broker.Delivery) {
	if !m.dead.Load() {
		m.Subscription.Release(d)
	}
}

func (r *rig) send(messages ...broker.Message) {
	publications := make([]broker.Publication, len(messages))
	for i, m := range messages {
		publications[i] = broker.Publication{To: broker.Address{Queue: r.Queue}, Message: m}
	}
	require.NoError(r, <-embedded.Publish(r.Context(), publications...))
}

func message(id, body string) broker.Message { return broker.Message{ID: id, Body: []byte(body)} }

func numbered(n int) (messages []broker.Message) {
	for i := range n {
		messages = append(messages, message(fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i)))
	}
	return messages
}

// finish waits until the queue is empty, and drains.
func (r *rig) finish(hosts ...*host) {
	testkit.Eventually(r, "an empty queue", func() bool {
		for _, h := range hosts {
			if empty, _ := h.Empty(r.Context()); !empty {
				return false
			}
		}
		return true
	})
	for _, h := range hosts {
		h.Drain(r.Context())
	}
}

func (r *rig) read(queue string) (messages []broker.Message) {
	require.NoError(r, embedded.Browse(r.Context(), queue, broker.BrowseOptions{Owned: true}, func(d *broker.Delivery) (broker.Removal, error) {
		messages = append(messages, d.Message)
		return nil, nil
	}))
	return messages
}

func (r *rig) deadLetter() *broker.Message {
	letters := r.read(r.DLQ)
	require.Len(r, letters, 1)
	return &letters[0]
}

// A list gathers values from handlers.
type list[T any] struct {
	mu     sync.Mutex
	values []T
}

func (l *list[T]) add(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = append(l.values, value)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]T(nil), l.values...)
}
