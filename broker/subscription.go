package broker

import (
	"context"
	"time"
)

// MaxPrefetch is the most deliveries that a subscription can hold unacknowledged.
const MaxPrefetch = 65535

// SubscribeOptions shape a subscription.
type SubscribeOptions struct {
	// Prefetch is how many deliveries may be unacknowledged at once, from 1 to MaxPrefetch.
	Prefetch int
	// Exclusive subscriptions to a queue take turns, across all hosts: one gets the messages, in queue
	// order, and the others stand by with none. The next starts at the oldest message that the last
	// did not acknowledge. Their prefetch is fixed.
	Exclusive bool
	// Hold is the longest that the subscriber expects to keep one delivery.
	Hold time.Duration
}

// Subscription is one run of deliveries from a queue. It ends with its connection or its queue, and
// is not resumed: subscribe again. Whatever was not acknowledged by then returns to the queue.
type Subscription interface {
	// Deliveries is closed after Stop, once the last delivery is in it, or when the subscription ends.
	Deliveries() <-chan *Delivery
	// Ack removes a delivery from its queue. It does not block: acknowledgements are sent together,
	// with no wait for more. One never takes effect before the earlier Ack of an older delivery.
	Ack(d *Delivery)
	// Release gives back a delivery that is not at fault, so that no limit of the broker's draws
	// nearer. It does not block, and is for use after Stop. In an exclusive subscription it takes
	// effect at Close.
	Release(d *Delivery)
	// SetPrefetch changes the prefetch of a subscription that is not exclusive. It does not block.
	SetPrefetch(n int)
	// Stop ends the intake. What is held can still be acknowledged, and an exclusive subscription
	// keeps its turn.
	Stop()
	// Done is closed when the subscription has ended. An exclusive one ends, as nearly as the broker
	// allows, before another can take its turn.
	Done() <-chan struct{}
	// Err says why the subscription ended: nil before that, and after Close.
	Err() error
	// Close waits until the broker has every Ack and Release, or ctx ends, and ends the subscription.
	Close(ctx context.Context) error
}
