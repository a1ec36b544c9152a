// Package gate shares a few CPU slots fairly among handlers, which give them up by themselves.
//
// Each Share is owed time by its weight, however many handlers it runs. A free slot goes to the share that
// has had the least, and within a share to the handler that has waited longest.
package gate

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// slice is how long a handler runs before it makes way for an equal.
	slice = 2 * time.Millisecond
	// glance is how often a running handler looks at who is waiting, if anyone is.
	glance = 50 * time.Microsecond
	// credit is how far a share that was idle may be behind the others. It is more than a slice, so
	// that such a share gets a slot at the next glance.
	credit = 2 * slice

	// A slot that a message has finished with is kept free for keptFor, for the next message on the same
	// thread. To hand it to a waiting handler wakes another thread, which the system may queue behind a
	// running one while this core idles. Only handlers of the same share are passed over, for up to
	// passedOver. A share whose slot was kept in vain has none kept for vainFor.
	keptFor    = 500 * time.Microsecond
	passedOver = 10 * time.Millisecond
	vainFor    = 50 * time.Millisecond
)

// Gate is a number of slots.
type Gate struct {
	contended atomic.Bool // len(waiting) > 0

	mu      sync.Mutex
	free    int
	waiting []*Share      // those with a queue
	front   time.Duration // the most that a share had used when it was given a slot or kept one

	keeping *time.Timer // runs while a slot is free although handlers wait
	keeper  *Share
	keptAt  time.Duration
}

// New returns a gate with that many slots.
func New(slots int) *Gate {
	g := &Gate{free: slots}
	g.keeping = time.AfterFunc(keptFor, g.keptInVain)
	g.keeping.Stop()
	return g
}

// Share is a claim on a gate.
type Share struct {
	gate      *Gate
	weight    time.Duration
	used      time.Duration // divided by the weight
	queue     []*Turn
	vainUntil time.Duration
}

// Share adds a claim. It needs no closing.
func (g *Gate) Share() *Share { return &Share{gate: g, weight: 1} }

// SetWeight sets how many times as much the share is owed as a new one.
func (s *Share) SetWeight(weight int) {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	s.weight = time.Duration(max(weight, 1))
}

// Turn is one handler's place at the gate, for one goroutine at a time. Its methods take the time
// from the caller's monotonic clock, which the caller has just read.
type Turn struct {
	share   *Share
	granted chan struct{}
	held    bool
	began   time.Duration // when it got the slot, or began to wait for one
	counted time.Duration // up to when the share has been charged
}

// Turn returns a place at the gate that counts against the share.
func (s *Share) Turn() *Turn { return &Turn{share: s, granted: make(chan struct{}, 1)} }

// Held says whether the turn has a slot.
func (t *Turn) Held() bool { return t.held }

// Due says whether Take has anything to do.
func (t *Turn) Due(now time.Duration) bool {
	since := now - t.counted
	return !t.held || since >= slice || since >= glance && t.share.gate.contended.Load()
}

// Take gets a slot, or gives up the one that it has to someone who is owed it and waits for the next.
// It returns how long it waited. If done is closed first, it returns without a slot.
func (t *Turn) Take(now time.Duration, done <-chan struct{}) time.Duration {
	if t.keepOrQueue(now) {
		return 0
	}
	start := time.Now()
	select {
	case <-t.granted:
		t.held = true
	case <-done:
		t.withdraw()
	}
	waited := time.Since(start)
	t.began, t.counted = now+waited, now+waited
	return waited
}

func (t *Turn) keepOrQueue(now time.Duration) (kept bool) {
	s, g := t.share, t.share.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	s.used = max(s.used, g.front-credit)
	if t.held {
		s.used, t.counted = s.used+(now-t.counted)/s.weight, now
		next := g.next()
		if next == nil || next.used+slice > s.used && (next.used > s.used || now-t.began < slice) {
			if next == nil {
				g.front = max(g.front, s.used)
			}
			return true
		}
		t.held = false
		g.pass()
	} else if g.free > 0 {
		if g.free--; g.free == 0 && len(g.waiting) > 0 {
			g.keeping.Stop()
		}
		g.front = max(g.front, s.used)
		t.held, t.began, t.counted = true, now, now
		return true
	}
	t.began = now
	if s.queue = append(s.queue, t); len(s.queue) == 1 {
		g.waiting = append(g.waiting, s)
		g.contended.Store(true)
	}
	return false
}

// Leave gives up the slot, if the turn has one.
func (t *Turn) Leave(now time.Duration) { t.leave(now, false) }

// Finish is Leave at the end of a message, when the caller may soon be back with another.
func (t *Turn) Finish(now time.Duration) { t.leave(now, true) }

func (t *Turn) leave(now time.Duration, finished bool) {
	if !t.held {
		return
	}
	t.held = false
	s, g := t.share, t.share.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	s.used += (now - t.counted) / s.weight
	if !finished || g.next() != s || now < s.vainUntil || now-s.queue[0].began > passedOver {
		g.pass()
		return
	}
	g.free, g.keeper, g.keptAt = g.free+1, s, now
	g.keeping.Reset(keptFor)
}

func (g *Gate) keptInVain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.free > 0 && len(g.waiting) > 0 {
		g.free, g.keeper.vainUntil = g.free-1, g.keptAt+vainFor
		g.pass()
	}
}

func (t *Turn) withdraw() {
	g := t.share.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.Index(t.share.queue, t); i >= 0 {
		g.dequeue(t.share, i)
		return
	}
	<-t.granted
	g.pass()
}

// next returns the waiting share that has had the least, or nil.
func (g *Gate) next() (least *Share) {
	for _, s := range g.waiting {
		if least == nil || s.used < least.used {
			least = s
		}
	}
	return least
}

// pass hands on a slot that has been given up.
func (g *Gate) pass() {
	s := g.next()
	if s == nil {
		g.free++
		return
	}
	g.front = max(g.front, s.used)
	s.queue[0].granted <- struct{}{}
	g.dequeue(s, 0)
}

func (g *Gate) dequeue(s *Share, i int) {
	if s.queue = slices.Delete(s.queue, i, i+1); len(s.queue) == 0 {
		g.waiting = slices.DeleteFunc(g.waiting, func(other *Share) bool { return other == s })
		g.contended.Store(len(g.waiting) > 0)
	}
}
