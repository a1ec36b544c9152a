package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
	"github.com/wasmworker/wasmworker/internal/testkit/valkey"
)

// noop measures the plain path, and what each feature adds to it.
func noop(l *lab, out rig.Table) {
	store := rig.Must(valkey.Start(ctx))
	defer store.Close()
	w := load{site: l.site(quorum), n: scaled(80_000), handler: ack}
	plain, bare, peer := l.ours(w), l.bare(w), &contender{load: w, name: "Watermill", start: inWatermill}
	sdk, ordered, deduped := l.ours(w), l.ours(w), l.ours(w)
	sdk.handler, ordered.ordered, deduped.state = goNoop, true, store.URL()
	sdk.n /= 2
	watched := &contender{load: w, name: "console", start: l.watched}
	share := l.consoleShare(w)
	race(5, peer, bare, plain, watched, ordered, deduped, sdk)

	plain.name = "plain"
	out.Row("wasmworker" + rateColumns)
	compare(out, "a minimal reactor", plain, bare, 0.9)
	compare(out, "a minimal reactor", plain, peer, 1.4)
	compare(out, "the Go SDK", sdk, bare, 0)
	compare(out, fmt.Sprintf("order_by, %d keys", customers), ordered, plain, 0.7)
	compare(out, "dedupe on Valkey", deduped, plain, 0.5)
	compare(out, "an open console", watched, plain, 0.97)
	out.Row("an open console, idle\t\t\t\t\t\t%.1f%% of all cores\tunder 3%%\t%s", 100*share, rig.Met(share < 0.03))
}

// consoleShare is all the CPU that an idle host and its broker use under a console. It shows what is
// too small to show in a rate.
func (l *lab) consoleShare(w load) float64 {
	const span = 3 * time.Second
	w.n = 0
	w.declare()
	c := l.watched(w)
	defer c.stop()
	time.Sleep(time.Second) // the first look at a queue learns its type
	used := func() float64 { return rig.CPU(c.pids[0]) + rig.CPU(w.site.pid) }
	before := used()
	time.Sleep(span)
	return (used() - before) / span.Seconds() / float64(runtime.NumCPU())
}

// watched is a host that is asked what an open console asks: its workers each second, and its log.
func (l *lab) watched(w load) consumer {
	h := l.startHosts(w)
	token := strings.TrimSpace(string(rig.Must(os.ReadFile(filepath.Join(l.dataDir(), "token")))))
	open, leave := context.WithCancel(ctx)
	read := func(path string) {
		request := rig.Must(http.NewRequestWithContext(open, http.MethodGet, h.all[0].URL+"/api/v1/"+path, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := web.Do(request)
		if err == nil {
			defer response.Body.Close()
			if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
				err = fmt.Errorf("%s answered %s", path, response.Status)
			}
		}
		if open.Err() == nil {
			rig.Check(err)
		}
	}
	var reading sync.WaitGroup
	reading.Go(func() { read("logs?follow=true") })
	reading.Go(func() {
		for ticks := time.Tick(time.Second); open.Err() == nil; {
			read("workers")
			select {
			case <-ticks:
			case <-open.Done():
			}
		}
	})
	c := h.consumer()
	stop := c.stop
	c.stop = func() {
		leave()
		reading.Wait()
		stop()
	}
	return c
}

// cores compares a host that may use every core with one that may use one.
func cores(l *lab, out rig.Table) {
	w := load{site: l.site(quorum), n: scaled(2000), handler: compute}
	on := func(name string, env ...string) *contender {
		return &contender{load: w, name: name, start: func(w load) consumer { return l.startHosts(w, env...).consumer() }}
	}
	all, one := on("all cores"), on("one core", "GOMAXPROCS=1")
	one.n /= 2
	race(3, all, one)
	out.Row("wasmworker" + rateColumns)
	compare(out, fmt.Sprintf("%d cores", runtime.NumCPU()), all, one, 1.8)
}
