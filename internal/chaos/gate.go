package main

import (
	"net/http"
	"net/http/httptest"
	"sync"
)

// A gate is the server that scripts call. While it is shut, it keeps their handlers running.
type gate struct {
	*httptest.Server

	mu      sync.Mutex
	opened  chan struct{}  // nil while it is open
	waiting map[string]int // calls, by host
}

func newGate() *gate {
	g := &gate{waiting: map[string]int{}}
	g.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if opened := g.count(r.URL.RawQuery, 1); opened != nil {
			select {
			case <-opened:
			case <-r.Context().Done():
			}
		}
		g.count(r.URL.RawQuery, -1)
	}))
	return g
}

func (g *gate) count(host string, change int) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting[host] += change
	return g.opened
}

func (g *gate) holds(host string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.waiting[host] > 0
}

func (g *gate) shut() (open func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = make(chan struct{})
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		close(g.opened)
		g.opened = nil
	})
}
