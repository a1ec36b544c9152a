package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/wait"
)

const (
	turnCheck = 2 * time.Second
	// tokenLife keeps the holder clear of any consumer timeout that a policy sets.
	tokenLife = 30 * time.Second
	// turnDoubt is how long the holder goes on while the broker cannot confirm its place. That is under
	// the time after which a cluster gives up on a silent node.
	turnDoubt = 20 * time.Second
	// vacancyDoubt is how long counts that may be wrong are waited out.
	vacancyDoubt = 10 * time.Second
	// strangerDoubt takes its place where no holder has died. The consumer is then most likely another
	// program's, which may be slow, or outpaced by the producers.
	strangerDoubt = 5 * time.Minute
)

// turn is one subscription's place in the line for a queue.
//
// Quorum queues ignore exclusive consumers, and a user's queue cannot be made single-active. So the
// subscriptions consume a single-active queue of ours, which holds empty tokens: whoever is sent one
// has the turn. It shares the subscription's connection, so the two end together.
type turn struct {
	b     *Broker
	queue string
	ch    *channel

	begun chan struct{} // closed when it is time to consume
	lost  chan struct{} // closed, with cause set, when the place is gone
	cause error

	tokens <-chan amqp.Delivery
	token  uint64 // the tag of the one that is held, or 0
	refill <-chan error
	stop   context.CancelFunc
}

const turnTag = "wasmworker-turn"

func turnLayout(queue string) layout {
	args := restingArgs()
	args[amqp.SingleActiveConsumerArg] = true
	return oneQueue(turnName(queue), args)
}

func (b *Broker) joinTurn(ctx context.Context, conn *connection, queue string) (*turn, error) {
	if err := b.ensure(ctx, turnLayout(queue)); err != nil {
		return nil, err
	}
	ch, err := conn.open()
	if err != nil {
		return nil, err
	}
	t := &turn{b: b, queue: queue, ch: ch, begun: make(chan struct{}), lost: make(chan struct{})}
	life, stop := context.WithCancel(b.life)
	t.stop = stop
	if err = ch.Qos(1, 0, false); err == nil {
		t.tokens, err = ch.Consume(turnName(queue), turnTag, false, false, false, false, nil)
	}
	if err == nil {
		_, err = t.tend(life)
	}
	if err != nil {
		err = ch.explain(err)
		stop()
		ch.Close()
		return nil, err
	}
	go func() {
		t.cause = t.keep(life)
		close(t.lost)
	}()
	return t, nil
}

// tend counts the line, and sees to it that a spare token is waiting for the next in it.
func (t *turn) tend(ctx context.Context) (amqp.Queue, error) {
	line, err := t.ch.count(turnName(t.queue))
	if err == nil && line.Messages == 0 && (t.refill == nil || len(t.refill) > 0) {
		refill := make(chan error, 1)
		t.refill = refill
		go func() { refill <- <-t.b.Publish(ctx, broker.Publication{To: broker.Address{Queue: turnName(t.queue)}}) }()
	}
	return line, err
}

// keep waits for the turn and then holds it, until ctx ends or it is lost.
func (t *turn) keep(ctx context.Context) error {
	ticker := time.NewTicker(turnCheck)
	defer ticker.Stop()
	var received time.Time
	confirmed := time.Now()
	for {
		select {
		case <-ctx.Done():
			return errClosed
		case token, open := <-t.tokens:
			if !open {
				return t.ch.explain(fmt.Errorf("queue %q: its turn queue was deleted", t.queue))
			}
			first := received.IsZero()
			t.token, received = token.DeliveryTag, time.Now()
			if first {
				if err := t.awaitVacancy(ctx, token.Redelivered); err != nil {
					return err
				}
				close(t.begun)
				confirmed = time.Now()
			}
		case <-ticker.C:
			line, err := t.tend(ctx)
			if err == nil && received.IsZero() {
				_, err = t.b.countOn(ctx, t.ch, t.queue) // a standby gets no other word of its deletion
			}
			switch {
			case err != nil:
				return err
			case line.Consumers > 0:
				confirmed = time.Now()
			case time.Since(confirmed) > turnDoubt:
				return fmt.Errorf("queue %q: RabbitMQ has not confirmed this host's turn for %s", t.queue, turnDoubt)
			}
			if t.token != 0 && line.Messages > 0 && time.Since(received) > tokenLife {
				_ = t.ch.Ack(t.token, false) // the spare comes next
				t.token = 0
			}
		}
	}
}

// awaitVacancy returns once the last holder's deliveries are back in the queue, which is when it has
// no consumer. Neither count can be taken at its word: a queue that is electing a leader reports
// zeros, and one goes on counting a consumer whose node has died. died says that the last holder did
// not hand over.
func (t *turn) awaitVacancy(ctx context.Context, died bool) error {
	start, moved := time.Now(), time.Now()
	ready, warned, doubt := 0, false, strangerDoubt
	if died {
		doubt = vacancyDoubt
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		q, err := t.b.countOn(ctx, t.ch, t.queue)
		if err != nil {
			return err
		}
		if q.Consumers == 0 && (q.Messages > 0 || !died || time.Since(start) > vacancyDoubt) && !t.lookedAt(ctx) {
			return nil
		}
		if q.Messages == 0 || q.Messages < ready {
			moved = time.Now()
		}
		ready = q.Messages
		if time.Since(moved) > doubt {
			t.b.log.Warn("taking an ordered queue whose other consumer takes nothing", "queue", t.queue)
			return nil
		}
		if q.Consumers > 0 && !warned && time.Since(start) > vacancyDoubt {
			warned = true
			t.b.log.Warn("standing by: an ordered queue has a consumer that does not take turns", "queue", t.queue)
		}
		if wait.For(ctx, pause) != nil {
			return errClosed
		}
	}
}

// lookedAt reports whether a peek holds messages of the queue, which on a classic one takes no consumer.
func (t *turn) lookedAt(ctx context.Context) bool {
	_, err := t.b.count(ctx, lookName(t.queue))
	return err == nil || refused(err, amqp.ResourceLocked) != ""
}

// leave gives up the place. After a clean end the token is used up, so that the next holder gets one
// that is not marked as redelivered.
func (t *turn) leave(clean bool) {
	t.stop()
	<-t.lost
	if clean && t.token != 0 && errors.Is(t.cause, errClosed) {
		if line, err := t.ch.count(turnName(t.queue)); err == nil && line.Messages > 0 && t.ch.Cancel(turnTag, false) == nil {
			_ = t.ch.Ack(t.token, false) // otherwise it returns, which only makes the next holder careful
		}
	}
	t.ch.Close()
}
