package main

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit/program"
	"github.com/wasmworker/wasmworker/worker"
)

// ours is the binary at work on a load.
func (l *lab) ours(w load) *contender {
	return &contender{load: w, name: "wasmworker", start: func(w load) consumer { return l.startHosts(w).consumer() }}
}

// config writes the config of a load, which sets only what the load needs, and returns its path.
func (l *lab) config(w load) string {
	type object = map[string]any
	settings := object{"module": l.module(w.handler), "queue": w.queue()}
	all := object{"broker": object{"url": w.site.url}, "workers": object{"bench": settings}}
	switch w.handler {
	case output:
		settings["output"] = w.output()
	case retry:
		settings["retry"] = object{"delay": w.delay.String()}
	case call:
		settings["allow"] = object{"http": []string{w.url}}
	}
	if w.concurrency > 0 {
		settings["concurrency"] = w.concurrency
	}
	if w.ordered {
		settings["order_by"] = "json:/customer"
	}
	if w.state != "" {
		all["state"], settings["dedupe"] = object{"url": w.state}, "10m"
	}
	return l.write("bench.yaml", rig.Must(json.Marshal(all))) // JSON is YAML
}

// hosts share a load.
type hosts struct {
	load
	all []*program.Host
}

// startHosts returns once each has subscribed.
func (l *lab) startHosts(w load, env ...string) hosts {
	p, config := l.Program, l.config(w)
	p.Env = append(env, p.Env...)
	h := hosts{w, make([]*program.Host, max(w.hosts, 1))}
	var starting sync.WaitGroup
	for i := range h.all {
		starting.Go(func() {
			h.all[i] = rig.Must(p.Start(ctx, "-c", config))
			rig.Must(h.all[i].Await(ctx, `"msg":"worker started"`))
		})
	}
	starting.Wait()
	return h
}

func (h hosts) consumer() consumer {
	c := consumer{settled: h.settled, stop: func() {
		want := worker.Counts{Received: int64(h.deliveries()), Acknowledged: int64(h.n), Requeued: int64(h.deliveries() - h.n)}
		if h.handler == reject {
			want.Acknowledged, want.DeadLettered = 0, want.Acknowledged
		}
		if got := h.stop(); got != want {
			rig.Check(fmt.Errorf("with the handler %s on %s the hosts counted %+v, and not %+v", h.handler, h.site.name, got, want))
		}
	}}
	for _, host := range h.all {
		c.pids = append(c.pids, host.Pid)
	}
	return c
}

func (h hosts) settled() (n int) {
	for _, host := range h.all {
		metrics := rig.Must(host.Metrics(ctx))
		for _, end := range []string{"processed", "requeued", "dlq"} {
			n += int(metrics["queue_worker_messages_"+end+"_total"])
		}
	}
	return n
}

// stop drains the hosts, and adds up what they say that they did.
func (h hosts) stop() (sum worker.Counts) {
	for _, host := range h.all {
		_ = host.Signal(os.Interrupt) // its status says how that went
	}
	for _, host := range h.all {
		<-host.Ended()
		result := host.Stop(os.Kill)
		rig.Check(result.Err())
		var n worker.Counts
		rig.Check(json.Unmarshal([]byte(result.Stdout), &n))
		sum.Received += n.Received
		sum.Acknowledged += n.Acknowledged
		sum.Requeued += n.Requeued
		sum.DeadLettered += n.DeadLettered
		sum.Crashes += n.Crashes
	}
	return sum
}
