package rabbitmq

import (
	"context"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// Publish sends persistent, mandatory messages on one confirmed channel. If one of them is invalid,
// none is sent.
func (b *Broker) Publish(ctx context.Context, publications ...broker.Publication) <-chan error {
	return b.publish(ctx, nil, publications...)
}

// publishCopy sends a delivery to the back of its queue, where the broker counts its returns anew.
func (b *Broker) publishCopy(ctx context.Context, queue string, d *broker.Delivery) <-chan error {
	var marks amqp.Table
	if d.Redelivered {
		marks = amqp.Table{headerRedelivered: true}
	}
	return b.publish(ctx, marks, broker.Publication{To: broker.Address{Queue: queue}, Message: d.Message})
}

func (b *Broker) publish(ctx context.Context, marks amqp.Table, publications ...broker.Publication) <-chan error {
	c := &call{result: make(chan error, 1), waiting: 1}
	if ctx.Done() != nil {
		c.mu.Lock()
		c.stop = context.AfterFunc(ctx, func() { c.settle(ctx.Err()) })
		c.mu.Unlock()
	}
	c.settle(b.send(ctx, c, marks, publications))
	return c.result
}

func (b *Broker) send(ctx context.Context, c *call, marks amqp.Table, publications []broker.Publication) error {
	out, err := b.openOutlet(ctx)
	if err != nil {
		return err
	}
	var few [2]outgoing
	batch := few[:0]
	for i := range publications {
		p := &publications[i]
		o, err := encode(p, b.marks(p, marks), out.ch.conn.wire.frameSize())
		if err == nil && p.Delay > 0 {
			err = b.delay(ctx, &o, p.Delay, i > 0 && publications[i-1].To == p.To || out.busy(o.to))
		}
		if err == nil {
			err = b.admit(ctx, out, &o)
		}
		if err != nil {
			return err
		}
		o.safeAt = b.young.safeAt(&o)
		batch = append(batch, o)
	}
	for i := range batch {
		if err := out.send(ctx, &batch[i], c); err != nil {
			return err
		}
		if o := &batch[i]; o.delayed {
			if err := b.tally(ctx, out, o.to, publications[i].Delay, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) marks(p *broker.Publication, others amqp.Table) amqp.Table {
	if p.Delay > 0 {
		return b.delayedMark
	}
	return others
}

func (b *Broker) openOutlet(ctx context.Context) (*outlet, error) {
	if out := b.outlet.Load(); out != nil && !out.ch.IsClosed() && ctx.Err() == nil {
		return out, nil
	}
	return share(ctx, &b.flights, "outlet", func() (*outlet, error) {
		if out := b.outlet.Load(); out != nil && !out.ch.IsClosed() {
			return out, nil
		}
		conn, err := b.publishing.get(b.life)
		if err != nil {
			return nil, err
		}
		out, err := newOutlet(conn, b.distrust, b.log)
		if err == nil {
			b.outlet.Store(out)
		}
		return out, err
	})
}

// call gathers the confirms of one Publish.
type call struct {
	result chan error

	mu      sync.Mutex
	waiting int // the unconfirmed publications, and one while more are being sent
	yielded bool
	stop    func() bool
}

func (c *call) expect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting++
}

func (c *call) settle(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting--; c.yielded || err == nil && c.waiting > 0 {
		return
	}
	c.yielded = true
	c.result <- err
	if c.stop != nil {
		c.stop()
	}
}
