package main

import (
	"bytes"
	"log"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
)

// A probe times messages through a consumer that is otherwise idle.
type probe struct {
	load
	broker  broker.Broker
	outputs broker.Subscription
	stop    func()
	took    []float64 // milliseconds
}

func newProbe(c *contender) *probe {
	c.declare()
	p := &probe{load: c.load, stop: c.start(c.load).stop, broker: c.site.open()}
	p.outputs = rig.Must(p.broker.Subscribe(ctx, c.output(), broker.SubscribeOptions{Prefetch: 100}))
	return p
}

func (p *probe) send(body []byte) {
	began := time.Now()
	confirm := p.broker.Publish(ctx, broker.Publication{To: broker.Address{Queue: p.queue()}, Message: broker.Message{Body: body}})
	d := <-p.outputs.Deliveries()
	p.took = append(p.took, time.Since(began).Seconds()*1e3)
	rig.Check(<-confirm)
	if d == nil || !bytes.Equal(d.Body, body) {
		log.Fatalf("the output of %s is %v", body, d)
	}
	p.outputs.Ack(d)
	time.Sleep(2 * time.Millisecond) // so that the acknowledgements are not in the next one's way
}

// finish returns the median and the 99th percentile, without the first few, which open connections.
func (p *probe) finish(warmUp int) (p50, p99 float64) {
	rig.Check(p.outputs.Close(ctx))
	rig.Check(p.broker.Close())
	p.stop()
	took := slices.Sorted(slices.Values(p.took[warmUp:]))
	return rig.Median(took), took[len(took)*99/100]
}

func latency(l *lab, out rig.Table) {
	const warmUp = 10
	out.Row("ms\tp50\tp99\tbare p50\tbare p99\tadded at p50\tadded at p99\ttarget\t")
	for _, place := range []string{quorum, embedded, external} {
		w := load{site: l.site(place), n: warmUp + scaled(1000), handler: output, own: "latency"}
		theirs := w
		theirs.own = "latency-bare"
		ours, bare := newProbe(l.ours(w)), newProbe(l.bare(theirs))
		for i, payload := 0, payloads(0); i < w.n; i++ {
			ours.send(payload(i))
			bare.send(payload(i))
		}
		p50, p99 := ours.finish(warmUp)
		bare50, bare99 := bare.finish(warmUp)
		out.Row("%s\t%.2f\t%.2f\t%.2f\t%.2f\t%+.2f\t%+.2f\tunder 1\t%s", place, p50, p99, bare50, bare99, p50-bare50, p99-bare99, rig.Met(p99-bare99 < 1))
	}
}
