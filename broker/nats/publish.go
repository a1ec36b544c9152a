package nats

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/batch"
)

const (
	// maxUnconfirmed bounds the memory of what is being published, where a message weighs its bytes
	// and messageWeight more.
	maxUnconfirmed = 64 << 20
	messageWeight  = 1024
	keptLanes      = 4096
)

// publisher routes calls, in order, to one lane a queue.
type publisher struct {
	b     *Broker
	room  *semaphore.Weighted
	calls *batch.Queue[*call]

	// Only route uses these.
	lanes     map[string]*lane
	mostLanes int // past which the idle ones are dropped
}

// call is one Publish.
type call struct {
	ctx      context.Context
	outgoing []outgoing
	left     atomic.Int64
	finish   func()
	once     sync.Once
	result   chan error
}

// outgoing is one message on its way. It shares nothing that may change with the caller, who may be gone.
type outgoing struct {
	call *call
	to   broker.Address
	due  time.Time // zero for at once

	subject string // set by its lane
	headers block
	body    []byte
}

func newPublisher(b *Broker) *publisher {
	p := &publisher{b: b, room: semaphore.NewWeighted(maxUnconfirmed), lanes: map[string]*lane{}, mostLanes: keptLanes}
	p.calls = batch.New(&b.workers, p.route)
	return p
}

// Publish implements [broker.Publisher].
func (b *Broker) Publish(ctx context.Context, publications ...broker.Publication) <-chan error {
	c := &call{ctx: ctx, result: make(chan error, 1), outgoing: make([]outgoing, len(publications))}
	weight := int64(0)
	for _, p := range publications {
		if p.Delay > maxDelay {
			c.yield(fmt.Errorf("a delay of %v: %w: the longest is %v", p.Delay, broker.ErrInvalid, maxDelay))
			return c.result
		}
		weight += int64(len(p.Body) + messageWeight)
	}
	weight = min(weight, maxUnconfirmed)
	if err := b.publisher.room.Acquire(ctx, weight); err != nil {
		c.yield(err)
		return c.result
	}
	for i := range publications {
		c.outgoing[i] = c.prepare(&publications[i])
	}
	stop := context.AfterFunc(ctx, func() { c.yield(ctx.Err()) })
	c.finish = func() {
		stop()
		b.publisher.room.Release(weight)
		c.yield(nil)
	}
	c.left.Store(1) // until it is routed
	if err := b.admit(func() { b.publisher.calls.Add(c) }); err != nil {
		c.done(err)
	}
	return c.result
}

func (c *call) prepare(p *broker.Publication) outgoing {
	if p.To.Queue == "" && p.Exchange == "" && p.RoutingKey == "" {
		p = new(*p)
		p.Exchange, p.RoutingKey = p.To.Exchange, p.To.Key
	}
	o := outgoing{call: c, to: p.To, headers: encodeHeaders(&p.Message), body: p.Body}
	if !p.Frozen {
		o.body = bytes.Clone(p.Body)
	}
	if p.Delay > 0 {
		o.due = time.Now().Add(p.Delay)
	}
	return o
}

func (c *call) yield(err error) { c.once.Do(func() { c.result <- err }) }

// done ends one of the things that a call waits for.
func (c *call) done(err error) {
	if err != nil {
		c.yield(err)
	}
	if c.left.Add(-1) == 0 {
		c.finish()
	}
}

func (p *publisher) route(calls []*call) {
	// Bindings are read once a round, after every call in it was made, so none that was made before
	// a call is missed.
	exchanges := exchangeCache{}
	if len(p.lanes) > p.mostLanes {
		maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool { return l.waiting.Idle() })
		p.mostLanes = 2*len(p.lanes) + keptLanes
	}
	routed := map[*lane][]*outgoing{}
	for _, c := range calls {
		var err error
		for i := 0; i < len(c.outgoing) && err == nil; i++ {
			err = p.place(&c.outgoing[i], exchanges, routed)
		}
		c.outgoing = nil
		c.done(err)
	}
	for l, all := range routed {
		l.waiting.Add(all...)
	}
}

func (p *publisher) place(o *outgoing, exchanges exchangeCache, routed map[*lane][]*outgoing) (err error) {
	queues := []string{o.to.Queue}
	if o.to.Queue == "" {
		if queues, err = exchanges.route(p.b, o.to); err != nil {
			return err
		}
	}
	for i, name := range queues {
		l := p.lanes[name]
		if l == nil {
			q, err := queueNamed(name)
			if err != nil {
				return err
			}
			l = newLane(p.b, q)
			p.lanes[name] = l
		}
		if i > 0 {
			o = new(*o)
			o.headers = slices.Clone(o.headers)
		}
		o.call.left.Add(1)
		routed[l] = append(routed[l], o)
	}
	return nil
}
