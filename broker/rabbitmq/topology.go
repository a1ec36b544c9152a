package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// CreateQueue makes a queue, and what its retries and its order need. It asks the broker every time.
func (b *Broker) CreateQueue(ctx context.Context, queue broker.Queue) error {
	spec, err := userQueue(queue)
	if err != nil {
		return err
	}
	to := broker.Address{Queue: queue.Name}
	b.distrust(to)
	l := layout{queues: []queueSpec{spec}}
	l.add(companions(queue))
	if err := b.ensure(ctx, l); err != nil || !queue.Retries {
		return err
	}
	if f, err := b.facts(ctx, queue.Name); err != nil {
		return err
	} else if f.kind == stream {
		return fmt.Errorf("queue %q is a stream, which keeps what is acknowledged, and a worker on one is %w", queue.Name, broker.ErrUnsupported)
	}
	if b.noDeclare {
		// Rungs are otherwise made as delays need them. Here a missing one should be named at the start.
		if _, err := share(ctx, &b.flights, "ladder", func() (bool, error) { return true, b.ensure(b.life, wholeLadder()) }); err != nil {
			return err
		}
	}
	b.adoptOrphans(ctx, to)
	return ctx.Err()
}

// CreateExchange makes a durable exchange.
func (b *Broker) CreateExchange(ctx context.Context, name string, kind broker.ExchangeKind) error {
	spec, err := userExchange(name, kind)
	if err != nil {
		return err
	}
	return b.ensure(ctx, layout{exchanges: []exchangeSpec{spec}})
}

// Bind binds a queue to an exchange. AMQP cannot look for a binding, so under NoDeclare it only
// checks that both ends exist.
func (b *Broker) Bind(ctx context.Context, queue, exchange, key string) error {
	if err := checkBinding(queue, exchange, key); err != nil {
		return err
	}
	for _, end := range []broker.Address{{Queue: queue}, {Exchange: exchange}} {
		if err := b.find(ctx, end); err != nil {
			return err
		}
	}
	return b.ensure(ctx, layout{bindings: []bindingSpec{{source: exchange, key: key, target: queue}}})
}

func checkBinding(queue, exchange, key string) error {
	if strings.ContainsAny(key, "\r\n") {
		return fmt.Errorf("binding key %.40q is %w: write one line", key, broker.ErrInvalid)
	}
	return cmp.Or(checkName("queue", queue), checkName("exchange", exchange), checkShort("binding key", key))
}

// Purge removes the ready messages of a queue.
func (b *Broker) Purge(ctx context.Context, queue string) (int, error) {
	if _, err := b.count(ctx, queue); err != nil {
		return 0, err
	}
	return ask(ctx, b, queue, func(ch *channel) (int, error) { return ch.QueuePurge(queue, false) })
}

// DeleteQueue removes a queue and those that the driver keeps beside it. Delayed messages that are
// still on their way are kept, and arrive if a worker makes the queue again.
func (b *Broker) DeleteQueue(ctx context.Context, queue string) error {
	if _, err := b.count(ctx, queue); err != nil {
		return err
	}
	to := broker.Address{Queue: queue}
	defer b.forget(queue)
	return b.tell(ctx, queue, func(ch *channel) error {
		for i, name := range []string{queue, gateName(to), tallyName(queue), turnName(queue)} {
			_, err := ch.QueueDelete(name, false, false, false)
			// A user with no right to those others has not made them.
			if err = ch.explain(err); err != nil && i > 0 && refused(err, amqp.AccessRefused) != "" {
				return nil
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// ensure declares a layout, or under NoDeclare looks for it.
func (b *Broker) ensure(ctx context.Context, l layout) error {
	l = l.distinct()
	for _, x := range l.exchanges {
		err := b.ensureOne(ctx, "exchange", x.name,
			func(ch *channel) error {
				return ch.ExchangeDeclare(x.name, string(x.kind), true, false, false, false, x.args)
			},
			func(ch *channel) error { return ch.findExchange(x.name) })
		if err != nil {
			return err
		}
	}
	for _, q := range l.queues {
		err := b.ensureOne(ctx, "queue", q.name,
			func(ch *channel) error {
				_, err := ch.QueueDeclare(q.name, true, false, false, false, q.args)
				if err == nil && q.args[amqp.QueueTypeArg] == quorum {
					b.young.add(q.name)
				}
				return err
			},
			func(ch *channel) error {
				_, err := ch.count(q.name)
				return err
			})
		if err != nil {
			return err
		}
	}
	if b.noDeclare || len(l.bindings) == 0 {
		return nil
	}
	return b.tell(ctx, "", func(ch *channel) (err error) {
		for _, x := range l.bindings {
			if x.toExchange {
				err = ch.ExchangeBind(x.target, x.key, x.source, false, nil)
			} else {
				err = ch.QueueBind(x.target, x.key, x.source, false, nil)
			}
			if err != nil {
				break
			}
		}
		return err
	})
}

// ensureOne looks first, since what exists may have other arguments, or belong to a user with more rights.
func (b *Broker) ensureOne(ctx context.Context, kind, name string, declare, find func(*channel) error) error {
	err := b.tell(ctx, name, find)
	switch {
	case !errors.Is(err, broker.ErrNotFound):
		return err
	case strings.HasPrefix(name, "amq."):
		return fmt.Errorf("%s name %q is %w: RabbitMQ keeps amq. for itself", kind, name, broker.ErrInvalid)
	case b.noDeclare:
		return fmt.Errorf("%w, and broker.declare is false; import what `wasmworker topology` prints", notFound(kind, name))
	}
	err = b.tell(ctx, name, declare)
	if refused(err, amqp.PreconditionFailed) != "" && b.tell(ctx, name, find) == nil {
		return nil // someone else has just made it
	}
	return err
}

func (ch *channel) findExchange(name string) error {
	err := ch.explain(ch.ExchangeDeclarePassive(name, amqp.ExchangeDirect, true, false, false, false, nil))
	if ch.missing(err) {
		return notFound("exchange", name)
	}
	return err
}
