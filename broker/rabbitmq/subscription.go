package rabbitmq

import (
	"context"
	"fmt"
	"sync"

	"github.com/wasmworker/wasmworker/broker"
)

// tagBits of a Delivery.Tag are the channel's tag. The rest name the subscription, so that a delivery
// of an earlier one cannot acknowledge a message of this.
const tagBits = 48

// subscription is the caller's side of a consumer: each method leaves a request in the mailbox.
type subscription struct {
	id         uint64
	deliveries chan *broker.Delivery
	wake       chan struct{}
	done       chan struct{}
	finished   chan struct{} // closed after done, when the broker has been told too
	abandon    context.CancelFunc

	mu      sync.Mutex
	mail    mailbox
	wakeAt  int // how many acks are worth waking the consumer for
	err     error
	unclean error // why Close could not hand everything over
}

type mailbox struct {
	acks     []uint64
	releases []*broker.Delivery
	copies   []copied
	prefetch int
	stop     bool
	close    bool
}

// Subscribe starts consuming a queue.
func (b *Broker) Subscribe(ctx context.Context, queue string, options broker.SubscribeOptions) (broker.Subscription, error) {
	if options.Prefetch < 1 || options.Prefetch > broker.MaxPrefetch {
		return nil, fmt.Errorf("a prefetch of %d is %w; write 1 to %d", options.Prefetch, broker.ErrInvalid, broker.MaxPrefetch)
	}
	if _, err := b.count(ctx, queue); err != nil {
		b.distrust(broker.Address{Queue: queue})
		return nil, err
	}
	conn, err := b.consuming.get(ctx)
	if err != nil {
		return nil, err
	}
	s, err := await(ctx,
		func() (*subscription, error) { return b.startConsumer(ctx, conn, queue, options) },
		func(s *subscription) { _ = s.Close(ctx) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *subscription) Deliveries() <-chan *broker.Delivery { return s.deliveries }

func (s *subscription) Done() <-chan struct{} { return s.done }

func (s *subscription) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *subscription) owns(d *broker.Delivery) bool { return d.Tag>>tagBits == s.id }

func channelTag(d *broker.Delivery) uint64 { return d.Tag & (1<<tagBits - 1) }

func (s *subscription) Ack(d *broker.Delivery) {
	if !s.owns(d) {
		return
	}
	s.mu.Lock()
	s.mail.acks = append(s.mail.acks, channelTag(d))
	due := len(s.mail.acks) == s.wakeAt
	s.mu.Unlock()
	if due {
		s.signal()
	}
}

func (s *subscription) Release(d *broker.Delivery) {
	if s.owns(d) {
		s.post(func(m *mailbox) { m.releases = append(m.releases, d) })
	}
}

func (s *subscription) SetPrefetch(n int) {
	s.post(func(m *mailbox) { m.prefetch = min(max(n, 1), broker.MaxPrefetch) })
}

func (s *subscription) Stop() { s.post(func(m *mailbox) { m.stop = true }) }

// Close returns nil for a subscription that had already ended; Err says why it did.
func (s *subscription) Close(ctx context.Context) error {
	s.post(func(m *mailbox) { m.stop, m.close = true, true })
	select {
	case <-s.finished:
		return s.unclean
	case <-ctx.Done():
		s.abandon()
		return ctx.Err()
	}
}

func (s *subscription) post(write func(*mailbox)) {
	s.mu.Lock()
	write(&s.mail)
	s.mu.Unlock()
	s.signal()
}

func (s *subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// collect empties the mailbox. The acks are appended to pending, and the consumer is woken again once
// there are wakeAt more.
func (s *subscription) collect(pending *[]uint64, wakeAt int) (m mailbox, acks int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, s.wakeAt = s.mail, wakeAt
	*pending = append(*pending, m.acks...)
	s.mail = mailbox{acks: m.acks[:0], stop: m.stop, close: m.close}
	return m, len(m.acks)
}
