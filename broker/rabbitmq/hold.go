package rabbitmq

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// The broker closes a channel whose oldest unacknowledged delivery has outlasted the consumer timeout
// of that delivery's queue. Our queues have a long one, but a user's cannot be given one, nor its own
// be read. So a subscription that needs longer first takes an empty message from a queue of ours, its
// anchor, and keeps it. That rules out multiple-acks, so it is done only where it is needed.
const anchors = broker.InternalPrefix + "anchors"

const (
	// safeHold is well under the broker's default timeout of 30 minutes.
	safeHold = 15 * time.Minute
	// refusalLife is how long a timeout that no anchor lifted is believed, since it may be mended.
	refusalLife = 5 * time.Minute
)

// timeout is the consumer timeout that last ended a subscription to a queue.
type timeout struct {
	after    time.Duration
	at       time.Time
	anchored bool
}

func anchorLayout() layout { return oneQueue(anchors, restingArgs()) }

func checkHold(queue string, hold time.Duration) error {
	if hold > maxHold {
		return fmt.Errorf("queue %q: holding a message for %s is %w; the longest is %s", queue, hold, broker.ErrInvalid, maxHold)
	}
	return nil
}

func (c *consumer) prepareHold(ctx context.Context) error {
	hold := c.options.Hold
	if err := checkHold(c.queue, hold); err != nil {
		return err
	}
	var seen timeout
	c.state.with(func() { seen = c.state.timeout })
	if seen.anchored && hold > seen.after && time.Since(seen.at) < refusalLife {
		return fmt.Errorf("queue %q: holding a message for %s is %w, whose consumer timeout is %s; "+
			"raise the policy consumer-timeout, or lower the worker's timeout", c.queue, hold, broker.ErrInvalid, seen.after)
	}
	if seen.after == 0 {
		// An exclusive subscriber also keeps what waits behind a retry, for as long as that takes.
		if hold <= safeHold && !c.options.Exclusive {
			return nil
		}
		if f, err := c.b.facts(ctx, c.queue); err != nil || f.ours {
			return err
		}
	}
	if err := c.b.ensure(ctx, anchorLayout()); err != nil {
		return err
	}
	// An anchor returns with its channel, so the queue grows only to the most that were ever in use.
	for !c.anchored {
		anchor, found, err := c.ch.Get(anchors, false)
		if err == nil && !found {
			err = <-c.b.Publish(ctx, broker.Publication{To: broker.Address{Queue: anchors}})
		}
		if err != nil {
			return c.ch.explain(err)
		}
		c.anchored, c.lastTag = found, anchor.DeliveryTag
	}
	return nil
}

var timedOut = regexp.MustCompile(`timed out\. Timeout value used: (\d+) ms`)

// noteTimeout has the next subscription anchored, if cause is the broker's consumer timeout.
func (c *consumer) noteTimeout(cause error) {
	if match := timedOut.FindStringSubmatch(refused(cause, amqp.PreconditionFailed)); match != nil {
		ms, _ := strconv.ParseInt(match[1], 10, 64)
		c.state.with(func() { c.state.timeout = timeout{time.Duration(ms) * time.Millisecond, time.Now(), c.anchored} })
	}
}
