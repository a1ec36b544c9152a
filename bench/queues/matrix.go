package main

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// wait is how long the handler's HTTP call takes.
const wait = 10 * time.Millisecond

// A cell differs from the plainest load in one thing, or in two that only make sense together.
type cell struct {
	name string
	load
	everywhere bool // or else only on the two default brokers
}

var matrixCells = []cell{
	{"plain", load{n: 40_000, handler: ack}, true},
	{"10 KB", load{n: 12_000, size: 10_000, handler: ack}, true},
	{"1 MB", load{n: 340, size: 1_000_000, handler: ack}, true},
	{"envelope", load{n: 40_000, envelope: true, handler: ack}, false},
	{"envelope, 10 KB", load{n: 12_000, size: 10_000, envelope: true, handler: ack}, false},
	{"output", load{n: 15_000, handler: output}, true},
	{"retry, no delay", load{n: 12_000, handler: retry}, true},
	{"dead letter", load{n: 15_000, handler: reject}, true},
	{"HTTP, concurrency 16", load{n: 800, handler: call, concurrency: 16}, false},
	{"HTTP, concurrency 256", load{n: 6000, handler: call, concurrency: 256}, false},
	{"concurrency 1", load{n: 40_000, handler: ack, concurrency: 1}, false},
	{"concurrency 256", load{n: 40_000, handler: ack, concurrency: 256}, false},
	{"two hosts", load{n: 40_000, handler: ack, hosts: 2}, false},
}

func matrix(l *lab, out rig.Table) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(wait) }))
	defer server.Close()
	wanted := rig.Must(regexp.Compile(*cells))
	out.Row("cell" + rateColumns)
	for _, place := range []string{quorum, classic, embedded, external} {
		for _, c := range matrixCells {
			name := place + ", " + c.name
			if !wanted.MatchString(name) || *cells == "" && !c.everywhere && place != quorum && place != embedded {
				continue
			}
			if c.site, c.n = l.site(place), scaled(c.n); c.handler == call {
				c.url = server.URL
			}
			ours, bare := l.ours(c.load), l.bare(c.load)
			if place == embedded {
				// It syncs for each message that it removes, so it gets fewer.
				bare.name, bare.n = "bare, syncing server", min(c.n, scaled(1500))
			}
			race(3, ours, bare)
			compare(out, name, ours, bare, 0.7)
		}
	}
}
