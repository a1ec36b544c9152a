package rabbitmq

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// Browse takes messages from a queue and gives back those that stay, as AMQP has no way to look
// without taking. They are marked as redelivered afterwards.
func (b *Broker) Browse(ctx context.Context, queue string, options broker.BrowseOptions, visit broker.Visitor) error {
	return b.browse(ctx, queue, options, func(m taken) (broker.Removal, error) { return visit(m.Delivery) })
}

type visitor func(taken) (broker.Removal, error)

func (b *Broker) browse(ctx context.Context, queue string, options broker.BrowseOptions, visit visitor) error {
	if !options.Shared {
		if _, err := b.count(ctx, queue); err != nil { // nothing is to be remembered of a mistyped name
			return err
		}
		// The lock is not left to ctx: one that came too late would stay.
		unlock, err := await(ctx, func() (func(), error) { return b.lockLook(queue) }, func(unlock func()) { unlock() })
		if err != nil {
			return err
		}
		defer unlock()
	}
	l, err := b.planLook(ctx, queue, options)
	if err != nil || l.left == 0 {
		return err
	}
	conn, err := b.control.get(ctx)
	if err != nil {
		return err
	}
	if l.ch, err = await(ctx, conn.open, func(ch *channel) { ch.Close() }); err != nil {
		return err
	}
	return l.run(ctx, visit)
}

// lockLook keeps other looks out, by a queue that belongs to this connection and ends with it. Where
// that may not be declared, only the consumers of a quorum queue give another look away.
func (b *Broker) lockLook(queue string) (unlock func(), err error) {
	looking := &b.queueState(queue).looking
	if !looking.TryLock() {
		return nil, busy(queue)
	}
	if b.noDeclare {
		return looking.Unlock, nil
	}
	name := lookName(queue)
	unlock = func() {
		defer looking.Unlock()
		ctx, cancel := context.WithTimeout(b.life, parting)
		defer cancel()
		_ = b.tell(ctx, name, func(ch *channel) error { // failing that, it goes with the connection
			_, err := ch.QueueDelete(name, false, false, false)
			return err
		})
	}
	err = b.tell(b.life, name, func(ch *channel) error {
		_, err := ch.QueueDeclare(name, false, false, true, false, amqp.Table{amqp.QueueTypeArg: classic})
		return err
	})
	switch {
	case err == nil:
		return unlock, nil
	case refused(err, amqp.AccessRefused)+refused(err, amqp.PreconditionFailed) != "":
		return looking.Unlock, nil
	case refused(err, amqp.ResourceLocked) != "":
		looking.Unlock()
		return nil, busy(queue)
	}
	unlock() // it may have been declared after all
	return nil, err
}

// planLook decides whether a queue can be looked at, and how deep.
func (b *Broker) planLook(ctx context.Context, queue string, options broker.BrowseOptions) (*look, error) {
	q, err := b.sureCount(ctx, queue)
	if err != nil {
		return nil, err
	}
	l := &look{b: b, queue: queue, options: options, left: q.Messages, consumers: q.Consumers}
	if options.Owned && !options.Shared && q.Consumers > 0 {
		return nil, busy(queue)
	}
	if options.Owned && q.Messages == 0 {
		return l, nil
	}
	if !options.Shared {
		b.distrust(broker.Address{Queue: queue}) // it may have been made anew as another type
	}
	f, err := b.lookFacts(ctx, queue, options)
	if err != nil {
		return nil, err
	}
	l.facts = f
	if f.kind == stream {
		return nil, fmt.Errorf("queue %q is a stream, and looking at one is %w", queue, broker.ErrUnsupported)
	}
	if !options.Owned {
		if f.kind == "" {
			return nil, fmt.Errorf("queue %q: a look is %w while the broker does not tell its type; check the right to read it, or set broker.management_url",
				queue, broker.ErrUnsupported)
		}
		if err := b.sparesOrder(ctx, q, f); err != nil {
			return nil, err
		}
	}
	if unlimited := f.kind == classic || options.Owned && f.ours; !unlimited && q.Messages > 0 {
		if err := b.Health(ctx); err != nil {
			return nil, fmt.Errorf("queue %q counts each look towards its delivery limit, so a look must be able to publish: %w", queue, err)
		}
	}
	// A quorum queue puts returned messages behind those returned earlier, so only a look at all of
	// them keeps their order.
	if options.Limit > 0 && (!options.Owned || f.kind == classic || q.Messages > minWindow) {
		l.left = min(l.left, options.Limit)
	}
	return l, nil
}

// lookFacts spares the frequent, shared looks a call to the management API.
func (b *Broker) lookFacts(ctx context.Context, queue string, options broker.BrowseOptions) (facts, error) {
	if options.Shared {
		return b.facts(ctx, queue)
	}
	return b.currentFacts(ctx, queue)
}

func (b *Broker) sparesOrder(ctx context.Context, q amqp.Queue, f facts) error {
	line, err := b.count(ctx, turnName(q.Name))
	switch {
	case errors.Is(err, broker.ErrNotFound):
		return nil
	case err != nil:
		return err
	case line.Consumers > 0:
		return fmt.Errorf("queue %q: %w, and one is running", q.Name, broker.ErrOrdered)
	case f.kind != classic && q.Messages > 1:
		return fmt.Errorf("queue %q: %w, since a quorum queue shuffles what is looked at; if no worker has order_by on it any more, delete the queue %s",
			q.Name, broker.ErrOrdered, turnName(q.Name))
	}
	return nil
}

func busy(queue string) error { return fmt.Errorf("queue %q is %w", queue, broker.ErrBusy) }
