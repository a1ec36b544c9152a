package main

import (
	"log"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
)

// shortDelay crosses one rung of the ladder, as the default of 2 s does, and leaves no run idle.
const shortDelay = 128 * time.Millisecond

func retries(l *lab, out rig.Table) {
	atOnce := load{site: l.site(quorum), n: scaled(30_000), handler: retry}
	delayed := atOnce
	delayed.n, delayed.delay = scaled(15_000), shortDelay
	ours, bare, oursDelayed, bareDelayed := l.ours(atOnce), l.bare(atOnce), l.ours(delayed), l.bare(delayed)
	bare.name, bareDelayed.name = "bare, no delay", "bare, one delay queue"

	first := l.ours(delayed) // makes the ladder
	first.n = 100
	first.fill()
	first.run()
	race(3, bare, ours, oursDelayed, bareDelayed)

	out.Row("wasmworker" + rateColumns)
	compare(out, "no delay", ours, bare, 0.7)
	compare(out, "a delay of "+shortDelay.String(), oursDelayed, bareDelayed, 0.7)
	compare(out, "a delay of "+shortDelay.String(), oursDelayed, bare, 0)
}

// pending leaves its retries in the broker, so it is the last section.
func pending(l *lab, out rig.Table) {
	w := load{site: l.site(quorum), n: scaled(100_000), handler: retry, delay: time.Hour, own: "pending"}
	w.fill()
	h := l.startHosts(w)
	few, _ := awaitCount(h.settled, w.n/5)
	early := rig.Peak(h.all[0].Pid)
	awaitCount(h.settled, w.n)
	late := rig.Peak(h.all[0].Pid)

	probe := load{site: w.site, own: "probe"}
	probe.declare()
	var took time.Duration
	w.site.with(func(b broker.Broker) {
		arrivals := rig.Must(b.Subscribe(ctx, probe.queue(), broker.SubscribeOptions{Prefetch: 1}))
		for range 2 { // the first makes the way
			began := time.Now()
			confirm := b.Publish(ctx, broker.Publication{To: broker.Address{Queue: probe.queue()}, Delay: shortDelay})
			arrivals.Ack(<-arrivals.Deliveries())
			took = time.Since(began)
			rig.Check(<-confirm)
		}
	})
	if n := h.stop(); n.Requeued != int64(w.n) || n.Acknowledged > 0 {
		log.Fatalf("of %d retries that should be pending, the host counted %+v", w.n, n)
	}

	out.Row("\tmeasured\tagainst\ttarget\t")
	out.Row("peak memory of the host, %d pending\t%.1f MiB\t%.1f MiB at %d\twithin 10%%\t%s", w.n, late, early, few, rig.Met(late <= 1.1*early))
	out.Row("a delay of %s behind them\t%d ms\t\tnever early, under 100 ms late\t%s",
		shortDelay, took.Milliseconds(), rig.Met(took >= shortDelay && took < shortDelay+100*time.Millisecond))
}
