package rabbitmq

import (
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// intake is the AMQP consumer of the moment. The broker cannot change a consumer's prefetch, so a
// subscription has a new one for each.
type intake struct {
	source   <-chan amqp.Delivery
	serial   int
	prefetch int
	first    uint64    // the lowest tag that can be this consumer's
	rest     time.Time // no new attempt to resize before this
}

func (i intake) tag() string { return "wasmworker-" + strconv.Itoa(i.serial) }

func (c *consumer) consume() error {
	next := intake{serial: c.intake.serial + 1, prefetch: c.options.Prefetch}
	err := c.ch.Qos(next.prefetch, 0, false)
	if err == nil {
		// Releases after 4.2 take the timeout from the consumer. Earlier ones ignore this.
		args := amqp.Table{}
		if c.anchored {
			args[amqp.ConsumerTimeoutArg] = maxHold.Milliseconds()
		}
		next.source, err = c.ch.Consume(c.queue, next.tag(), false, false, false, false, args)
	}
	// The old consumer goes second, or an auto-delete queue would go with it.
	if err == nil && c.intake.source != nil {
		err = c.cancel()
	}
	next.first = c.lastTag + 1
	c.intake = next
	return c.ch.explain(err)
}

// cancel ends the consumer. What it has delivered stays unacknowledged on the channel.
func (c *consumer) cancel() error {
	if err := c.ch.Cancel(c.intake.tag(), false); err != nil {
		return c.ch.explain(err)
	}
	for raw := range c.intake.source {
		c.receive(&raw)
	}
	c.intake.source = nil
	return nil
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
		case raw, open := <-c.intake.source:
			if !open {
				return false
			}
			c.receive(&raw)
			room--
			continue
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
