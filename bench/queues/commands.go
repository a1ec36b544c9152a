package main

import (
	"cmp"
	"log"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// timed returns the median milliseconds of each of some steps, which take turns.
func timed(steps ...func()) []float64 {
	times := make([][]float64, len(steps))
	for range cmp.Or(*rounds, 3) {
		for i, step := range steps {
			began := time.Now()
			step()
			times[i] = append(times[i], time.Since(began).Seconds()*1e3)
		}
	}
	medians := make([]float64, len(steps))
	for i := range times {
		medians[i] = rig.Median(times[i])
	}
	return medians
}

// prints returns a step that runs a command, which must print so many lines.
func (l *lab) prints(lines int, args ...string) func() {
	return func() {
		result := l.Run(ctx, "", append(args, "--json")...)
		if rig.Check(result.Err()); strings.Count(result.Stdout, "\n") != lines {
			log.Fatalf("%s printed %d lines, and not %d", args, strings.Count(result.Stdout, "\n"), lines)
		}
	}
}

func commands(l *lab, out rig.Table) {
	out.Row("command\tms\tagainst\tms\tratio\ttarget\t")
	module, sample, fresh := l.module(goOrders), testkit.Path("guests", "orders", "sample.json"), 0
	invoke := func() {
		l.prints(1, "invoke", module, sample, "--data-dir", filepath.Join(l.Dir, "cache-"+strconv.Itoa(fresh)))()
	}
	t := timed(func() { fresh++; invoke() }, invoke)
	out.Row("invoke, a cached Go module\t%.0f\tuncached\t%.0f\t%.3f× the time\tat most 0.1×\t%s", t[1], t[0], t[1]/t[0], rig.Met(t[1] <= t[0]/10))

	for _, place := range []string{quorum, embedded} {
		idle := load{site: l.site(place), handler: goOrders}
		l.startHosts(idle).stop() // compiles it
		var times []float64
		for range 3 {
			began := time.Now()
			h := l.startHosts(idle)
			times = append(times, time.Since(began).Seconds()*1e3)
			h.stop()
		}
		out.Row("run, until a cached Go module is subscribed, %s\t%.0f\t\t\t\t\t", place, rig.Median(times))
	}

	w := load{site: l.site(quorum), n: scaled(20_000), handler: reject, own: "looks"}
	config := l.config(w)
	w.fill()
	h := l.startHosts(w)
	awaitCount(h.settled, w.n)
	h.consumer().stop()
	t = timed(l.prints(w.n, "dlq", "list", "bench", "--all", "-c", config), func() { bareLook(w.site, w.dlq(), w.n) })
	out.Row("dlq list --all, %d letters\t%.0f\ta bare client reads them\t%.0f\t%.1f× the time\t\t", w.n, t[0], t[1], t[0]/t[1])
	t = timed(l.prints(10, "queue", "peek", w.dlq(), "--limit", "10", "-c", config), func() { bareLook(w.site, w.dlq(), 10) })
	out.Row("queue peek --limit 10, of %d\t%.0f\ta bare client reads them\t%.0f\t%.1f× the time\t\t", w.n, t[0], t[1], t[0]/t[1])
	w.site.with(func(b broker.Broker) { rig.Check(b.DeleteQueue(ctx, w.dlq())) })
}

// bareLook connects, reads the first messages of a queue, and gives them back.
func bareLook(s *site, queue string, n int) {
	conn := rig.Must(amqp.Dial(s.url))
	ch := rig.Must(conn.Channel())
	rig.Check(ch.Qos(min(n, broker.MaxPrefetch), 0, false))
	deliveries := rig.Must(ch.Consume(queue, "", false, false, false, false, nil))
	for range min(n, broker.MaxPrefetch) {
		if _, open := <-deliveries; !open {
			log.Fatal("the broker ended a look")
		}
	}
	rig.Check(ch.Close())
	rig.Check(conn.Close())
}
