package main

import (
	"log"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// bareAMQP consumes on amqp091-go, and acknowledges 100 at a time. Copies are pipelined on a second
// connection, and an original is acknowledged once its copy is confirmed.
func bareAMQP(w load, settled *atomic.Int64) (stop func()) {
	from, to := rig.Must(amqp.Dial(w.site.url)), rig.Must(amqp.Dial(w.site.url))
	in, out := rig.Must(from.Channel()), rig.Must(to.Channel())
	rig.Check(out.Confirm(false))
	target := w.target()
	if w.delay > 0 {
		target = declareDelay(out, w)
	}
	rig.Check(in.Qos(w.window(), 0, false))
	deliveries := rig.Must(in.Consume(w.queue(), "bare", false, false, false, false, nil))

	acks := &acker{ch: in, every: uint64(min(100, w.window()/4)), settled: settled}
	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() { acks.flushWhenIdle(done) })
	switch {
	case w.handler == call:
		for range w.handlers() {
			running.Go(func() {
				for d := range deliveries {
					get(d.CorrelationId)
					rig.Check(d.Ack(false)) // they finish in any order
					settled.Add(1)
				}
			})
		}
	case target == "":
		running.Go(func() {
			for d := range deliveries {
				acks.add(d.DeliveryTag)
			}
		})
	default:
		running.Go(func() { relay(w, deliveries, out, target, acks) })
	}
	return func() {
		// A quorum queue drops the acknowledgements that it has not applied when their channel closes.
		time.Sleep(50 * time.Millisecond)
		rig.Check(in.Cancel("bare", false))
		close(done)
		running.Wait()
		rig.Check(in.Close())
		rig.Check(from.Close())
		rig.Check(to.Close())
	}
}

func relay(w load, deliveries <-chan amqp.Delivery, out *amqp.Channel, target string, acks *acker) {
	type copied struct {
		tag     uint64
		confirm *amqp.DeferredConfirmation
	}
	body, headers := copier(w)
	copies := make(chan copied, w.window())
	go func() {
		defer close(copies)
		for d := range deliveries {
			c := copied{tag: d.DeliveryTag}
			if !isCopy(d.Body) {
				p := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: d.MessageId, Headers: headers, Body: body(d.Body)}
				c.confirm = rig.Must(out.PublishWithDeferredConfirm("", target, true, false, p))
			}
			copies <- c
		}
	}()
	for c := range copies {
		if c.confirm != nil && !c.confirm.Wait() {
			log.Fatal("the broker refused a copy")
		}
		acks.add(c.tag)
	}
}

// declareDelay makes the least that delays a message and cannot lose it: one quorum queue that expires
// into the work queue.
func declareDelay(ch *amqp.Channel, w load) string {
	return rig.Must(ch.QueueDeclare(w.queue()+".delay", true, false, false, false, amqp.Table{
		amqp.QueueTypeArg: quorum, amqp.QueueMessageTTLArg: w.delay.Milliseconds(), amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish,
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": w.queue(), "x-dead-letter-strategy": "at-least-once",
	})).Name
}

// An acker acknowledges deliveries that finish in order.
type acker struct {
	ch      *amqp.Channel
	every   uint64
	settled *atomic.Int64

	mu         sync.Mutex
	last, sent uint64
}

func (a *acker) add(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last = tag; a.last-a.sent >= a.every {
		a.flush()
	}
}

func (a *acker) flush() {
	rig.Check(a.ch.Ack(a.last, true))
	a.settled.Add(int64(a.last - a.sent))
	a.sent = a.last
}

// flushWhenIdle sends the last few, which never fill a batch.
func (a *acker) flushWhenIdle(done <-chan struct{}) {
	var seen uint64
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-done:
			return
		case <-ticks:
		}
		a.mu.Lock()
		if a.last == seen && a.last > a.sent {
			a.flush()
		}
		seen = a.last
		a.mu.Unlock()
	}
}
