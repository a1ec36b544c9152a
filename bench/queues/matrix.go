package main

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wasmworker/wasmworker/bench/internal/rig"
)

// wait is how long the handler's HTTP call takes.
const wait = 10 * time.Millisecond

// A cell is a load, with the ways in which it differs from the plainest.
type cell struct {
	changes []string
	load
}

type change struct {
	name  string
	apply func(*load)
}

var dimensions = [][]change{
	{{"10 KB", func(w *load) { w.size = 10_000 }}, {"1 MB", func(w *load) { w.size = 1_000_000 }}},
	{{"envelope", func(w *load) { w.envelope = true }}},
	{
		{"output", func(w *load) { w.handler = output }}, {"retry", func(w *load) { w.handler = retry }},
		{"dead letter", func(w *load) { w.handler = reject }}, {"HTTP", func(w *load) { w.handler = call }},
	},
	{{"concurrency 1", func(w *load) { w.concurrency = 1 }}, {"concurrency 256", func(w *load) { w.concurrency = 256 }}},
	{{"two hosts", func(w *load) { w.hosts = 2 }}},
}

// matrixCells returns those that differ from the plainest in at most so many ways.
func matrixCells(most int) []cell {
	all := []cell{{load: load{handler: ack}}}
	for _, dimension := range dimensions {
		for _, base := range all {
			for _, change := range dimension {
				if c := (cell{append(slices.Clip(base.changes), change.name), base.load}); len(c.changes) <= most {
					change.apply(&c.load)
					all = append(all, c)
				}
			}
		}
	}
	return all
}

// messages is enough for a run of about half a second.
func (w load) messages() int {
	n := 60_000
	if w.site.name == external {
		n *= 2
	}
	switch w.handler {
	case ack:
	case call:
		n = min(10_000, 60*w.handlers()*max(w.hosts, 1))
	default:
		n /= 3
	}
	if w.site.name == embedded && w.hosts > 1 { // which then syncs for each
		n = min(n, 6000)
	}
	return min(n, map[int]int{0: n, 10_000: 15_000, 1_000_000: 400}[w.size])
}

func matrix(l *lab, out rig.Table) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(wait) }))
	defer server.Close()
	wanted := rig.Must(regexp.Compile(*cells))
	out.Row("cell" + rateColumns)
	for _, place := range []string{quorum, classic, embedded, external} {
		for _, c := range matrixCells(*changes) {
			name := place + ", " + cmp.Or(strings.Join(c.changes, ", "), "plain")
			if !wanted.MatchString(name) {
				continue
			}
			if c.site = l.site(place); c.handler == call {
				c.url = server.URL
			}
			c.n = scaled(c.messages())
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
