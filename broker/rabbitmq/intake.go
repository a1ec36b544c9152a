package rabbitmq

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// intake is the AMQP consumer of the moment. The broker cannot change a consumer's prefetch, so a
// subscription has a new one for each.
type intake struct {
	*tap
	prefetch int
	first    uint64    // the lowest tag that can be this consumer's
	rest     time.Time // no new attempt to resize before this
}

// noTap stands in before the first consumer and after the last. Nothing ever comes of it.
var noTap = new(tap)

func (c *consumer) consume() error {
	// Releases after 4.2 take the timeout from the consumer. Earlier ones ignore this.
	args := amqp.Table{}
	if c.anchored {
		args[amqp.ConsumerTimeoutArg] = maxHold.Milliseconds()
	}
	var passed func() int
	if c.turn != nil {
		passed = func() int { return int(c.backlogged.Load()) + len(c.deliveries) }
	}
	next, err := c.ch.tap(c.queue, c.options.Prefetch, args, passed)
	if err != nil {
		return err
	}
	// The old consumer goes second, or an auto-delete queue would go with it.
	if c.intake.tap != noTap {
		err = c.cancel()
	}
	c.intake = intake{tap: next, prefetch: c.options.Prefetch, first: c.lastTag + 1}
	return err
}

func (c *consumer) cancel() error {
	last, err := c.intake.cancel()
	c.receive(last)
	c.intake.tap = noTap
	return err
}

func (c *consumer) stop() error {
	if c.turn != nil {
		// Cancelling would return what is on its way ahead of what is held, and wake a single active
		// consumer's standby.
		c.stopped, c.backlog = true, nil
		return nil
	}
	c.starve()
	c.stopped = true
	return c.cancel()
}

func (c *consumer) resize() error {
	if c.stopped || c.turn != nil || c.intake.prefetch == c.options.Prefetch || time.Now().Before(c.intake.rest) {
		return nil
	}
	if !c.starve() {
		// Messages come as they are published, so the prefetch holds nothing back; try later.
		c.intake.rest = time.Now().Add(time.Second)
		return nil
	}
	return c.consume()
}

// starve sends no acks until nothing is on its way to the consumer, and reports whether that came
// about in time. A quorum queue takes back what a cancel overtakes, and marks it as redelivered.
func (c *consumer) starve() bool {
	const quiet, trickle, slowBroker = 5 * time.Millisecond, 100 * time.Millisecond, 3 * time.Second
	ticker := time.NewTicker(quiet)
	defer ticker.Stop()
	start, seen, empty := time.Now(), c.lastTag, 0
	for room := c.room(); room > 0; {
		select {
		case <-c.intake.ready:
			arrived := c.intake.take()
			c.receive(arrived)
			room -= len(arrived)
			continue
		case <-c.intake.ended:
			return false
		case <-ticker.C:
		}
		flowing, waited := c.lastTag != seen, time.Since(start)
		if seen = c.lastTag; flowing && waited < trickle {
			empty = 0
			continue
		}
		q, err := c.b.countOn(c.ctx, c.ch, c.queue)
		switch {
		case err != nil:
			return false
		case q.Messages > 0:
			// The prefetch will fill, unless the queue has a single active consumer and it is another.
			if empty = 0; waited > slowBroker || waited > trickle && c.lastTag < c.intake.first {
				return !flowing
			}
		case flowing:
			return false
		default:
			// The first answer can overtake deliveries; the second cannot.
			if empty++; empty == 2 {
				return true
			}
		}
	}
	return true
}

// room is how many more deliveries the consumer can get without an ack.
func (c *consumer) room() int {
	return c.intake.prefetch - c.acks.unsettled(c.intake.first, c.lastTag)
}
