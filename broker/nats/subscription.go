package nats

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/broker/nats/internal/embedded"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

var (
	errClosed   = errors.New("closed")
	errRetiring = errors.New("the embedded broker moves to another process")
	errSilence  = fmt.Errorf("%w in time to keep what was held", natslink.ErrNoAnswer)
)

// subscription has three goroutines once it has a consumer. Intake pulls messages and hands them out,
// settling sends acknowledgements, and live owns both and keeps the deliveries from timing out.
type subscription struct {
	b         *Broker
	q         queue
	conn      *natslink.Conn
	exclusive bool

	deliveries chan *broker.Delivery
	ctx        context.Context // ends with the subscription, for the reason that Err gives
	end        context.CancelCauseFunc
	stopping   chan struct{}
	closing    chan struct{}
	stop       func()
	close      func()
	finished   chan struct{}
	closeErr   error

	// Set while attaching.
	rival      rival
	consumer   string
	presence   *nats.Subscription
	heldBefore uint64
	stale      removed
	heldFile   *embedded.Held
	recorded   bool   // the stream knows what heldFile does
	newest     uint64 // what heldFile says

	wakeIntake, wakeSettling chan struct{}
	watchdog, stalled        *time.Timer
	runs                     runs
	pulled                   atomic.Bool // the intake is over
	lastAcked                uint64      // the message whose acknowledgement was sent last; settling's own

	mu        sync.Mutex
	prefetch  int
	lastLetGo time.Time
	pull      pull
	arrived   []arrival
	held      map[uint64]*holding // by tag, from arrival until Ack or Release
	heldBytes int
	acked     []entry
	settling  []entry // acknowledgements that the server does not have yet
	released  []string
	gaveBack  bool   // it has released any
	suspect   uint64 // the newest released message that had been held before
	received  uint64 // the consumer's number for the last delivery
	alone     bool   // every delivery of the consumer came here, in order
	sent      uint64 // what the consumer last said that it had delivered
}

type holding struct {
	entry
	size        int
	redelivered bool
}

// Subscribe implements [broker.Subscriber].
func (b *Broker) Subscribe(ctx context.Context, name string, options broker.SubscribeOptions) (broker.Subscription, error) {
	q, err := queueNamed(name)
	if err != nil {
		return nil, err
	}
	if options.Prefetch < 1 || options.Prefetch > broker.MaxPrefetch {
		return nil, q.fail(fmt.Errorf("a prefetch of %d: %w: use 1 to %d", options.Prefetch, broker.ErrInvalid, broker.MaxPrefetch))
	}
	var s *subscription
	err = b.outlast(func() (err error) {
		s, err = b.subscribe(ctx, q, options)
		return err
	})
	if err != nil {
		return nil, q.fail(err)
	}
	return s, nil
}

func (b *Broker) subscribe(ctx context.Context, q queue, options broker.SubscribeOptions) (_ *subscription, err error) {
	s := newSubscription(b, q, options)
	started := make(chan error, 1)
	if err := b.admit(func() {
		b.subscriptions[s] = struct{}{}
		b.workers.Go(func() { s.live(started) })
	}); err != nil {
		s.end(err)
		return nil, err
	}
	select {
	case err = <-started:
	case <-ctx.Done():
		err = ctx.Err()
		s.close()
	}
	return s, err
}

func newSubscription(b *Broker, q queue, options broker.SubscribeOptions) *subscription {
	s := &subscription{
		b: b, q: q, exclusive: options.Exclusive, prefetch: options.Prefetch, alone: true,
		deliveries: make(chan *broker.Delivery, 64), held: map[uint64]*holding{},
		stopping: make(chan struct{}), closing: make(chan struct{}), finished: make(chan struct{}),
		wakeIntake: make(chan struct{}, 1), wakeSettling: make(chan struct{}, 1),
	}
	s.ctx, s.end = context.WithCancelCause(b.ctx)
	s.stop = sync.OnceFunc(func() { close(s.stopping) })
	s.close = sync.OnceFunc(func() { close(s.closing) })
	return s
}

// heard notes a sign of life from the consumer.
func (s *subscription) heard() { s.watchdog.Reset(s.b.timing.silence) }

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *subscription) Deliveries() <-chan *broker.Delivery { return s.deliveries }
func (s *subscription) Stop()                               { s.stop() }
func (s *subscription) Done() <-chan struct{}               { return s.ctx.Done() }

func (s *subscription) Err() error {
	switch err := context.Cause(s.ctx); {
	case errors.Is(err, errClosed):
		return nil
	case errors.Is(err, context.Canceled):
		return s.q.fail(natslink.ErrClosed)
	default:
		return s.q.fail(err)
	}
}

func (s *subscription) Close(ctx context.Context) error {
	s.close()
	select {
	case <-s.finished:
		return errors.Join(s.Err(), s.q.fail(s.closeErr))
	case <-ctx.Done():
		s.end(errClosed)
		return s.q.fail(ctx.Err())
	}
}
