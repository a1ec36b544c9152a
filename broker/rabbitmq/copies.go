package rabbitmq

import (
	"context"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

// copier replaces deliveries by copies at the back of their queue. A quorum queue counts every return
// of a message, whoever was at fault, and drops it at its delivery limit; a copy starts again at none.
type copier struct {
	guessedAt time.Time // if the facts could not be had
	facts     *facts
	underWay  int
	last      chan struct{} // closed when the latest batch has been sent
	failing   bool
}

type copied struct {
	*broker.Delivery
	unseen bool // the caller has not had it
	err    error
}

func (c *consumer) queueFacts() facts {
	if guessed := c.copier.guessedAt; c.copier.facts == nil || !guessed.IsZero() && time.Since(guessed) > time.Second {
		// Where order is free, it is safer to assume a policy than to be told of none.
		learn := c.b.facts
		if c.turn != nil {
			learn = c.b.currentFacts
		}
		f, err := learn(c.ctx, c.queue)
		if c.copier.facts, c.copier.guessedAt = &f, (time.Time{}); err != nil {
			f, c.copier.guessedAt = facts{limit: defaultDeliveryLimit}, time.Now()
		}
	}
	return *c.copier.facts
}

// renew starts to replace a delivery that has been returned too often, and reports whether it did.
func (c *consumer) renew(d *broker.Delivery, returns int) bool {
	// Under an alarm no copy is confirmed, and working the queue off is what ends the alarm.
	if returns < c.queueFacts().renewAt(c.turn != nil) || c.b.blocked() {
		return false
	}
	if c.turn != nil {
		c.b.log.Warn("moving a message to the back of an ordered queue, whose delivery limit would drop it",
			"queue", c.queue, "id", d.ID, "returns", returns)
	}
	c.copy([]*broker.Delivery{d}, true)
	return true
}

func (c *consumer) release(deliveries []*broker.Delivery) {
	c.held -= len(deliveries)
	switch {
	case len(deliveries) == 0 || c.turn != nil:
	case c.queueFacts().kind == classic:
		for _, d := range deliveries {
			if c.acks.strike(channelTag(d)) {
				_ = c.ch.Nack(channelTag(d), false, true) // it fails only with the channel, which returns it too
			}
		}
	case !c.b.blocked():
		c.copy(deliveries, false)
	}
}

// copy publishes in a goroutine, since that can block, and batch after batch, to keep their order.
func (c *consumer) copy(deliveries []*broker.Delivery, unseen bool) {
	previous, sent := c.copier.last, make(chan struct{})
	c.copier.last = sent
	c.copier.underWay += len(deliveries)
	go func() {
		if previous != nil {
			<-previous
		}
		// An alarm may become known only by these copies, and then holds them up for as long as it lasts.
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		if conn, err := c.b.publishing.get(ctx); err == nil {
			defer context.AfterFunc(*conn.alarm.Load(), cancel)()
		}
		confirms := make([]<-chan error, len(deliveries))
		for i, d := range deliveries {
			confirms[i] = c.b.publishCopy(ctx, c.queue, d)
		}
		close(sent)
		results := make([]copied, len(deliveries))
		for i, d := range deliveries {
			results[i] = copied{d, unseen, <-confirms[i]}
		}
		c.post(func(m *mailbox) { m.copies = append(m.copies, results...) })
	}()
}

// settleCopies acknowledges the originals of confirmed copies. Any other goes to the caller if it
// still can, and otherwise returns with the channel.
func (c *consumer) settleCopies(results []copied) {
	c.copier.underWay -= len(results)
	for _, r := range results {
		if r.err == nil {
			c.acks.pending = append(c.acks.pending, channelTag(r.Delivery))
		} else if r.unseen && !c.stopped {
			c.offer(r.Delivery)
		}
		if r.err != nil && !c.copier.failing {
			c.b.log.Warn("cannot copy a message, so the queue counts its return", "queue", c.queue, "id", r.ID, "error", r.err)
		}
		c.copier.failing = r.err != nil
	}
}
