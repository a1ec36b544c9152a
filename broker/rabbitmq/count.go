package rabbitmq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// slowCount is a little under the time after which the broker gives up on a quorum queue, and answers
// with zeros.
const slowCount = 240 * time.Millisecond

// count returns the ready messages and the consumers of a queue.
func (b *Broker) count(ctx context.Context, queue string) (amqp.Queue, error) {
	return b.countBy(ctx, queue, (*channel).count)
}

func (b *Broker) countBy(ctx context.Context, queue string, count func(*channel, string) (amqp.Queue, error)) (amqp.Queue, error) {
	if err := checkName("queue", queue); err != nil {
		return amqp.Queue{}, err
	}
	return ask(ctx, b, queue, func(ch *channel) (amqp.Queue, error) { return count(ch, queue) })
}

// countOn is count on a channel of the caller's, unless a refusal could cost that channel's connection.
func (b *Broker) countOn(ctx context.Context, ch *channel, queue string) (amqp.Queue, error) {
	if ch.conn.unquotable(queue) {
		return b.count(ctx, queue)
	}
	return ch.count(queue)
}

// sureCount is count for those who act on an empty queue. It fails where the zeros may not be the queue's own.
func (b *Broker) sureCount(ctx context.Context, queue string) (amqp.Queue, error) {
	return b.countBy(ctx, queue, (*channel).sureCount)
}

func (ch *channel) sureCount(queue string) (amqp.Queue, error) {
	q, took, err := ch.timedCount(queue)
	if err != nil || took < slowCount || q.Messages+q.Consumers > 0 {
		return q, err
	}
	start := time.Now()
	if err = ch.ping(); err == nil && took-time.Since(start) > slowCount/2 { // or else the broker is just far away
		err = fmt.Errorf("queue %q is too busy to tell how many messages it has; try again", queue)
	}
	return q, err
}

func (ch *channel) count(queue string) (amqp.Queue, error) {
	q, _, err := ch.timedCount(queue)
	return q, err
}

// timedCount asks again, a few times, after zeros that came slowly. It returns how long the last answer took.
func (ch *channel) timedCount(queue string) (q amqp.Queue, took time.Duration, err error) {
	const tries = 4
	for range tries {
		start := time.Now()
		q, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if took = time.Since(start); err != nil || q.Messages+q.Consumers > 0 || took < slowCount {
			break
		}
	}
	if err = ch.explain(err); ch.missing(err) {
		err = notFound("queue", queue)
	}
	return q, took, err
}
