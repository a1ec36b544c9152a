package rabbitmq

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// deliveryBuffer is the size of the Deliveries channel. What does not fit waits in the consumer.
const deliveryBuffer = 2048

// consumer is the goroutine behind a subscription. It alone uses the channel and these fields.
type consumer struct {
	*subscription
	b       *Broker
	ctx     context.Context // ends when nobody waits for a clean end
	queue   string
	options broker.SubscribeOptions
	state   *destination
	ch      *channel
	acks    acker
	turn    *turn // nil unless exclusive
	intake  intake
	copier  copier

	anchored   bool
	lastTag    uint64
	held       int                // deliveries that the caller has and has not settled
	backlog    []*broker.Delivery // received, and not yet the caller's
	backlogged atomic.Int64       // its length, for the brake
	timer      *time.Timer        // runs while acks linger
	lingering  bool
	stopped    bool
	drained    bool // Deliveries is closed
	closing    bool
}

func (b *Broker) startConsumer(ctx context.Context, conn *connection, queue string, options broker.SubscribeOptions) (*subscription, error) {
	ch, err := conn.open()
	if err != nil {
		return nil, err
	}
	c := &consumer{
		b: b, queue: queue, options: options, state: b.queueState(queue), ch: ch, acks: acker{ch: ch},
		timer: time.NewTimer(time.Hour), intake: intake{tap: noTap},
		subscription: &subscription{
			id:         uint64(uint16(b.subscriptions.Add(1))),
			deliveries: make(chan *broker.Delivery, deliveryBuffer),
			wake:       make(chan struct{}, 1), wakeAt: 1,
			done: make(chan struct{}), finished: make(chan struct{}),
		},
	}
	c.timer.Stop()
	if err = c.prepareHold(ctx); err == nil {
		if options.Exclusive {
			c.turn, err = b.joinTurn(ctx, conn, queue)
		} else {
			err = c.consume()
		}
	}
	if err != nil {
		ch.Close()
		return nil, err
	}
	c.ctx, c.abandon = context.WithCancel(b.life)
	c.state.with(func() { c.state.subscribers++ })
	go func() { c.end(c.run()) }()
	return c.subscription, nil
}

// run returns nil when the subscription is closed, and otherwise why it cannot go on.
func (c *consumer) run() error {
	var begin, lost <-chan struct{}
	if c.turn != nil {
		begin, lost = c.turn.begun, c.turn.lost
	}
	for !c.closing || c.copier.underWay > 0 {
		var err error
		var out chan<- *broker.Delivery
		var next *broker.Delivery
		if c.forward() {
			out, next = c.deliveries, c.backlog[0]
		}
		c.backlogged.Store(int64(len(c.backlog)))
		select {
		case <-c.intake.ready:
			c.receive(c.intake.take())
		case <-c.intake.ended:
			return c.cancelled()
		case out <- next:
			c.handedOver()
		case <-c.wake:
			err = c.serve(false)
		case <-c.timer.C:
			err = c.serve(true)
		case <-begin:
			if begin = nil; !c.stopped {
				err = c.consume()
			}
		case <-lost:
			return c.turn.cause
		case <-c.ch.closed:
			return c.ch.cause
		case <-c.ctx.Done():
			return errClosed
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cancelled says why the broker ended the consumer.
func (c *consumer) cancelled() error {
	if c.ch.IsClosed() {
		return c.ch.explain(errDisconnected)
	}
	if _, err := c.b.countOn(c.ctx, c.ch, c.queue); err != nil {
		return err
	}
	return fmt.Errorf("RabbitMQ cancelled the consumer of queue %q, which was deleted or lost its node", c.queue)
}

func (c *consumer) receive(arrived []taken) {
	for _, m := range arrived {
		c.lastTag = max(c.lastTag, m.Tag)
		if c.stopped && c.turn != nil {
			continue // it goes back at Close, in its place
		}
		m.Tag |= c.id << tagBits
		if m.delayedBy != "" && !m.returned {
			c.state.arrived(m.delayedBy == c.b.id)
		}
		if m.returns == 0 || !c.renew(m.Delivery, m.returns) {
			c.offer(m.Delivery)
		}
	}
}

func (c *consumer) offer(d *broker.Delivery) {
	if len(c.backlog) == 0 && c.held < c.options.Prefetch && len(c.deliveries) < cap(c.deliveries) {
		c.deliveries <- d
		c.held++
	} else {
		c.backlog = append(c.backlog, d)
	}
}

// forward hands over what it can without waiting, and reports whether more could go. While the
// prefetch changes the broker sends more than it, so it is applied here too.
func (c *consumer) forward() bool {
	for len(c.backlog) > 0 && (c.held < c.options.Prefetch || c.stopped) {
		if len(c.deliveries) == cap(c.deliveries) {
			return true
		}
		c.deliveries <- c.backlog[0]
		c.handedOver()
	}
	if c.stopped && !c.drained {
		c.drained = true
		close(c.deliveries)
	}
	return false
}

func (c *consumer) handedOver() {
	c.backlog[0] = nil
	c.backlog = c.backlog[1:]
	c.held++
}

func (c *consumer) end(cause error) {
	c.timer.Stop()
	if cause == nil {
		c.unclean = c.acks.finish(c.queue)
	} else {
		c.b.distrust(broker.Address{Queue: c.queue})
		c.noteTimeout(cause)
	}
	c.mu.Lock()
	if !c.mail.close {
		c.err = cause
	} else if cause != nil {
		c.unclean = cause
	}
	c.mu.Unlock()
	if !c.drained {
		close(c.deliveries)
	}
	// These are going back to the queue, so they need not be started here. But to take some while the
	// caller takes others would leave holes in an order.
	if c.turn == nil {
		for range c.deliveries {
		}
	}
	c.state.with(func() { c.state.subscribers-- })
	close(c.done)

	if cause != nil {
		c.collect(&c.acks.pending, 0)
		c.acks.send(true)
		c.ch.Close()
	}
	if c.turn != nil {
		c.turn.leave(cause == nil && c.unclean == nil)
	}
	c.abandon()
	close(c.finished)
}
