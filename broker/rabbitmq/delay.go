package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

const (
	// routeLife is how long a route is used before it is declared again. A rung that was deleted in
	// the middle of one shows no failure: the rung above keeps its messages until it is back.
	routeLife = 10 * time.Second
	// maxExchangeGates bounds the queues that a sender with ever new keys can have made.
	maxExchangeGates = 256
)

type checkedRoute struct {
	key   string
	until time.Time
}

// MaxDelay is a week.
func (b *Broker) MaxDelay() time.Duration { return maxDelay }

// delay turns a publication into one that goes down the ladder. flowing says that its destination
// was looked for a moment ago.
func (b *Broker) delay(ctx context.Context, o *outgoing, delay time.Duration, flowing bool) error {
	if delay > maxDelay {
		return fmt.Errorf("a delay of %s is %w, whose longest is %s", delay, broker.ErrInvalid, maxDelay)
	}
	if err := b.mayHaveGate(ctx, o.to); err != nil {
		return err
	}
	to, r, d := o.to, routeFor(delay, o.Priority), b.destination(o.to)
	d.mu.Lock()
	checked, consumed := d.routes[r], d.subscribers > 0
	d.mu.Unlock()
	stale := time.Now().After(checked.until)

	// The ladder takes a message whether or not its destination exists. A subscriber hears when its
	// queue is deleted; anyone else has to ask.
	if stale || !flowing && !consumed {
		if err := b.find(ctx, to); err != nil {
			if to.Queue != "" && errors.Is(err, broker.ErrNotFound) {
				b.forget(to.Queue)
			} else {
				b.distrust(to)
			}
			return err
		}
	}
	if stale {
		key := r.key(to)
		_, err := share(ctx, &b.flights, key, func() (bool, error) { return true, b.ensureRoute(b.life, r, to) })
		if err != nil {
			return err
		}
		checked = checkedRoute{key: key, until: time.Now().Add(routeLife)}
		d.with(func() {
			if d.routes == nil {
				d.routes = map[route]checkedRoute{}
			}
			d.routes[r] = checked
		})
	}
	o.exchange, o.key, o.delayed = ladderEntry, checked.key, true
	return nil
}

func (b *Broker) ensureRoute(ctx context.Context, r route, to broker.Address) error {
	_, gate := b.count(ctx, gateName(to))
	l := r.layout()
	l.add(gateLayout(to))
	err := b.ensure(ctx, l)
	if err == nil && errors.Is(gate, broker.ErrNotFound) {
		b.adoptOrphans(ctx, to)
	}
	return err
}

func (b *Broker) find(ctx context.Context, to broker.Address) error {
	if to.Queue != "" {
		_, err := b.count(ctx, to.Queue)
		return err
	}
	return b.tell(ctx, to.Exchange, func(ch *channel) error { return ch.findExchange(to.Exchange) })
}

func (b *Broker) mayHaveGate(ctx context.Context, to broker.Address) error {
	if to.Exchange == "" {
		return nil
	}
	if b.noDeclare {
		return fmt.Errorf("a delay to %s is %w while broker.declare is false; send it to a queue", describe(to), broker.ErrUnsupported)
	}
	b.mu.Lock()
	known := b.destinations[to] != nil
	b.mu.Unlock()
	if known {
		return nil
	}
	if err := b.find(ctx, to); err != nil { // a mistyped exchange must use up no gate
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.destinations[to] == nil {
		if b.exchangeGates == maxExchangeGates {
			return fmt.Errorf("a delay to %s is %w: each key takes a queue, and %d have one; send it to a queue",
				describe(to), broker.ErrUnsupported, maxExchangeGates)
		}
		b.exchangeGates++
		b.destinations[to] = new(destination)
	}
	return nil
}

// adoptOrphans moves to a queue the delayed messages that fell due while it had no gate.
func (b *Broker) adoptOrphans(ctx context.Context, to broker.Address) {
	// A look hides the orphans from any other, of this host or of another.
	patience := time.Now().Add(2 * time.Second)
	if b.adopting.Acquire(ctx, 1) != nil {
		return
	}
	defer b.adopting.Release(1)
	for time.Now().Before(patience) {
		if q, _ := b.count(ctx, orphans); q.Consumers == 0 { // the look reports a failure
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	suffix := ".to." + digest(to)
	options := broker.BrowseOptions{Owned: true, Shared: true}
	err := b.browse(ctx, orphans, options, func(m taken) (broker.Removal, error) {
		if !strings.HasSuffix(m.key, suffix) {
			return nil, nil
		}
		return b.reroute(ctx, m), nil
	})
	if err != nil && ctx.Err() == nil {
		b.log.Warn("delayed messages may be left in "+orphans, "for", describe(to), "error", err)
	}
}

// reroute sends an orphan out of the ladder again: to its gate, or if it has none back to the orphans.
func (b *Broker) reroute(ctx context.Context, m taken) <-chan error {
	to := broker.Address{Exchange: ladderExit, Key: m.key}
	return b.publish(ctx, amqp.Table{headerDelayed: m.delayedBy}, broker.Publication{To: to, Message: m.Message})
}
