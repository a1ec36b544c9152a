package worker

import (
	"sync"
	"time"
)

// The prefetch is the concurrency, plus the messages that the handler gets through in prefetchAhead.
// So a fast handler never waits for the broker, and a slow one keeps no work from other hosts.
const (
	prefetchAhead = 100 * time.Millisecond
	prefetchMost  = 2000
	prefetchBytes = 64 << 20
)

// prefetchFor returns the prefetch for messages of a usual run time and size.
func prefetchFor(concurrency int, took time.Duration, size int) int {
	ahead := int64(concurrency) * int64(prefetchAhead) / int64(max(took, 1))
	return concurrency + int(min(ahead, prefetchMost, int64(prefetchBytes/max(size, 1))))
}

// prefetch follows the handler's speed.
type prefetch struct {
	concurrency int
	set         func(int)
	least       time.Duration // that a run counts as, where a rate holds the handler back

	mu      sync.Mutex
	current int
	since   time.Time // of the last review
	runs    int
	took    time.Duration
	size    int
}

func newPrefetch(concurrency int, set func(int)) *prefetch {
	return &prefetch{concurrency: concurrency, set: set, current: concurrency}
}

// observe notes one run. A change costs the broker a new consumer, so only a large one is made.
func (p *prefetch) observe(began time.Time, took time.Duration, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs, p.took, p.size = p.runs+1, p.took+took, p.size+size
	now := began.Add(took)
	// While the prefetch holds the handler back, a few runs are enough to know it.
	if now.Sub(p.since) < 2*prefetchAhead && (p.current >= prefetchMost/2 || p.runs < max(p.current, 16)) {
		return
	}
	usual := max(p.took/time.Duration(p.runs), p.least)
	want := prefetchFor(p.concurrency, usual, p.size/p.runs)
	p.since, p.runs, p.took, p.size = now, 0, 0, 0
	if 2*want >= 3*p.current || 2*want <= p.current {
		p.current = want
		p.set(want)
	}
}
