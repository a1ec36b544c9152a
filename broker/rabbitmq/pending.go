package rabbitmq

import (
	"context"
	"errors"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// The ladder is shared, so its counts say nothing of one queue. Each queue has a tally instead, where
// senders put an empty message that expires a margin after their delayed one is due.
const tallyMargin = 250 * time.Millisecond

// How long a message that this Broker sent is waited for after it is due and the last one came.
const (
	// patienceAlone applies when no other consumer can have taken it.
	patienceAlone = 15 * time.Second
	// patienceDisturbed covers the three minutes after which a restarted broker tries a step again.
	patienceDisturbed = 200 * time.Second
	// Otherwise it has most likely been taken, and the ladder gets the time to drain.
	patienceShared, patiencePerMessage = time.Second, time.Millisecond
)

// retries are the delayed messages that this Broker sent to a queue and has not seen again.
type retries struct {
	unseen    int
	latest    time.Time // when the last is due, or the last arrival if that is later
	disturbed bool      // a connection was lost meanwhile
	shared    bool      // another consumer was seen meanwhile
}

func (r *retries) touch(t time.Time) {
	if t.After(r.latest) {
		r.latest = t
	}
}

// tally records a delayed message. The broker hears of it only if it outlasts what it knows.
func (b *Broker) tally(ctx context.Context, out *outlet, to broker.Address, delay time.Duration, c *call) error {
	if to.Queue == "" {
		return nil
	}
	delay = routeFor(delay, 0).delay()
	due := time.Now().Add(delay)
	d := b.destination(to)
	d.mu.Lock()
	d.retries.unseen++
	d.retries.touch(due)
	covered := d.tallied.After(due.Add(tallyMargin))
	life := delay + 2*tallyMargin + delay/128
	if !covered {
		d.tallied = due.Add(life - delay)
	}
	d.mu.Unlock()
	if covered {
		return nil
	}
	return out.send(ctx, &outgoing{to: to, key: tallyName(to.Queue), Publishing: amqp.Publishing{
		DeliveryMode: amqp.Persistent, Expiration: strconv.FormatInt(life.Milliseconds(), 10),
	}}, c)
}

// arrived records that a delayed message has been delivered.
func (d *destination) arrived(ours bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &d.retries
	r.touch(time.Now())
	if !ours {
		r.shared = true
	} else if r.unseen--; r.unseen <= 0 {
		*r = retries{}
	}
}

// Pending reports whether the queue's tally has a message, or this Broker still expects one of its
// own. A loaded ladder can be later than the tally, and no count shows what is in it.
func (b *Broker) Pending(ctx context.Context, queue string) (bool, error) {
	q, err := b.count(ctx, queue)
	if err != nil {
		return false, err
	}
	d := b.queueState(queue)
	if d.expecting(q.Consumers, time.Now()) {
		return true, nil
	}
	tally, err := b.sureCount(ctx, tallyName(queue))
	if errors.Is(err, broker.ErrNotFound) {
		return false, nil
	}
	return tally.Messages > 0, err
}

func (d *destination) expecting(consumers int, now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &d.retries
	if r.unseen == 0 {
		return false
	}
	r.shared = r.shared || consumers > d.subscribers
	patience := patienceAlone
	switch {
	case r.disturbed && d.subscribers > 0:
		patience = patienceDisturbed
	case r.shared || d.subscribers == 0:
		patience = min(patienceShared+time.Duration(r.unseen)*patiencePerMessage, patienceAlone)
	}
	if now.After(r.latest.Add(patience)) {
		*r = retries{}
	}
	return r.unseen > 0
}
