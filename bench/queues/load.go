package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/envelope"
	"github.com/wasmworker/wasmworker/worker"
)

// A handler is what is done with each message. The small ones are the .wat files of that name.
type handler string

const (
	ack      handler = "ack"
	output   handler = "output"
	retry    handler = "retry"
	reject   handler = "reject"
	call     handler = "call"
	compute  handler = "compute"
	goNoop   handler = "go-noop"
	goOrders handler = "go-orders"
)

// A load is a queue full of messages, and the work to be done on them.
type load struct {
	site     *site
	n        int
	size     int // of a payload; 0 is 100 bytes
	envelope bool
	handler  handler
	delay    time.Duration // of a retry
	url      string        // that the handler call gets

	concurrency int    // 0 is the default
	hosts       int    // 0 is one
	ordered     bool   // by customer
	state       string // the URL of a store to dedupe on
	own         string // the name of a queue that no other load uses
}

const customers = 1000

// queue is used again by the next load, since each leaves it empty.
func (w load) queue() string {
	if w.ordered {
		return w.site.name + "-ordered"
	}
	return cmp.Or(w.own, w.site.name)
}

func (w load) dlq() string    { return w.queue() + ".dlq" }
func (w load) output() string { return w.queue() + ".out" }

// target is where a copy of each message goes, or "".
func (w load) target() string {
	return map[handler]string{output: w.output(), reject: w.dlq(), retry: w.queue()}[w.handler]
}

// deliveries is how many must be settled.
func (w load) deliveries() int {
	if w.handler == retry {
		return 2 * w.n
	}
	return w.n
}

// handlers is how many run at once on a host.
func (w load) handlers() int { return cmp.Or(w.concurrency, worker.DefaultConfig("").Concurrency) }

// window is the prefetch of a bare client: as deep as the product's ever gets.
func (w load) window() int { return min(2000, 64<<20/max(w.size, 1)) }

// payloads returns a maker of JSON orders of a size. They are made of short members, which cost more
// to check than one long string would.
func payloads(size int) func(i int) []byte {
	const start, item = `{"customer":"c%03d","order":%9d,"items":[`, `{"sku":"AB-1234","units":3,"cents":1299},`
	room := cmp.Or(size, 100) - len(fmt.Sprintf(start, 0, 0)) - len(`""]}`)
	rest := strings.Repeat(item, room/len(item)) + `"` + strings.Repeat("x", room%len(item)) + `"]}`
	return func(i int) []byte { return append(fmt.Appendf(nil, start, i%customers, i), rest...) }
}

// declare is apart from fill, because a driver keeps back the confirms of a queue that it has just made.
func (w load) declare() {
	w.site.with(func(b broker.Broker) {
		rig.Check(b.CreateQueue(ctx, broker.Queue{Name: w.queue(), Type: w.site.queueType, Ordered: w.ordered}))
		for _, name := range []string{w.dlq(), w.output()} {
			rig.Check(b.CreateQueue(ctx, broker.Queue{Name: name, Type: w.site.queueType}))
		}
	})
}

func (w load) fill() {
	w.declare()
	payload, perBatch := payloads(w.size), min(1000, w.window()/8*4)
	w.site.with(func(b broker.Broker) {
		var confirms []<-chan error
		for i := 0; i < w.n; {
			var batch []broker.Publication
			for ; i < w.n && len(batch) < perBatch; i++ {
				m := broker.Message{ID: worker.NewID(), CorrelationID: w.url, Body: payload(i)}
				if w.envelope {
					m.Body = (&envelope.Envelope{Payload: m.Body, MessageID: m.ID, EnqueuedAt: time.Now()}).Encode()
				}
				batch = append(batch, broker.Publication{To: broker.Address{Queue: w.queue()}, Message: m})
			}
			confirms = append(confirms, b.Publish(ctx, batch...))
		}
		for _, confirm := range confirms {
			rig.Check(<-confirm)
		}
	})
}

// verify checks that the work is all done, and empties the queues.
func (w load) verify() {
	w.site.with(func(b broker.Broker) {
		for _, queue := range []string{w.queue(), w.dlq(), w.output()} {
			want := 0
			if queue == w.target() && w.handler != retry {
				want = w.n
			}
			if got := left(b, queue); got != want {
				rig.Check(fmt.Errorf("after %d messages for the handler %s, %s has %d and not %d", w.n, w.handler, queue, got, want))
			} else if got > 0 {
				rig.Must(b.Purge(ctx, queue))
			}
		}
	})
}
