package host

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/host/internal/budget"
	"github.com/wasmworker/wasmworker/host/internal/gate"
)

// A Group is modules that count as one, such as a tenant's. It needs no closing.
type Group struct {
	share           *gate.Share
	mostMemory      int64 // half of the host's, or 0
	memory, running budget.Budget
	snapshots, idle allowance

	capped atomic.Bool
	mu     sync.Mutex
	cores  float64
	paidAt time.Duration // when the CPU time that it has used will have been earned
}

// Limits bound a [Group]. A zero is no bound. A message at a limit waits, and that wait does not
// count towards its timeout.
type Limits struct {
	Weight      int     // its share of the CPUs when they are short; a module with no group has 1
	CPU         float64 // the most cores that it uses, even of an idle machine
	Memory      int64   // the most that the memory limits of its running messages add up to; never above half of the host's. See also [LeastKept]
	Concurrency int     // the most messages that it runs at once
}

// NewGroup returns a group with no limits.
func (r *Runtime) NewGroup() *Group {
	return &Group{share: r.gate.Share(), mostMemory: r.maxMemory / 2}
}

// SetLimits may be called while messages run.
func (g *Group) SetLimits(l Limits) {
	g.share.SetWeight(l.Weight)
	if g.mostMemory > 0 {
		l.Memory = min(cmp.Or(l.Memory, g.mostMemory), g.mostMemory)
	}
	g.memory.SetTotal(l.Memory)
	g.snapshots.follow(l.Memory)
	g.idle.follow(l.Memory)
	g.running.SetTotal(int64(l.Concurrency))
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.CPU != g.cores {
		g.cores, g.paidAt = l.CPU, 0
		g.capped.Store(l.CPU > 0)
	}
}

const (
	// cpuBurst is how far back a capped group may draw on time that it did not use.
	cpuBurst = 100 * time.Millisecond
	// cpuStep is how much CPU time a running message uses between two charges.
	cpuStep = time.Millisecond
)

// charge counts CPU time against the cap, and returns how long the group must now rest.
func (g *Group) charge(used time.Duration) time.Duration {
	if !g.capped.Load() {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cores == 0 {
		return 0
	}
	t := now()
	g.paidAt = max(g.paidAt, t-cpuBurst) + time.Duration(float64(used)/g.cores)
	return g.paidAt - t
}

func rest(d time.Duration, done <-chan struct{}) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-done:
		}
	}
}

// admit waits until the module's group and the host have room for one more message. The group comes
// first, so that one which is at its own limit holds nothing of the host's.
func (m *Module) admit(ctx context.Context) error {
	done := ctx.Done()
	if g := m.group; g != nil {
		if rest(g.charge(0), done); !g.running.Take(1, done) {
			return context.Cause(ctx)
		}
		if !g.memory.Take(m.memory, done) {
			g.running.Give(1)
			return context.Cause(ctx)
		}
	}
	if !m.runtime.memory.Take(m.memory, done) {
		m.leaveGroup()
		return context.Cause(ctx)
	}
	return nil
}

// dismiss undoes admit.
func (m *Module) dismiss() {
	m.runtime.memory.Give(m.memory)
	m.leaveGroup()
}

func (m *Module) leaveGroup() {
	if g := m.group; g != nil {
		g.memory.Give(m.memory)
		g.running.Give(1)
	}
}

// keepToCap charges the run's CPU time to its group, and rests without a slot if that is due.
func (in *instance) keepToCap() {
	used := in.checked - in.started - in.waited
	if used-in.charged < cpuStep {
		return
	}
	owed := in.module.group.charge(used - in.charged)
	if in.charged = used; owed > 0 {
		in.turn.Leave(in.checked)
		reclaim := in.lend()
		rest(owed, in.done)
		wait := now() - in.checked
		reclaim()
		in.excuse(wait)
	}
}

// lend gives the host back the memory that a waiting handler cannot grow into, so that hundreds can
// wait at once. It returns the function that waits to have it again.
func (in *instance) lend() (reclaim func()) {
	host, spare := &in.module.runtime.memory, in.module.memory-int64(len(in.memory.Bytes()))
	if in.message == nil { // a module that is loading has not been admitted
		return func() {}
	}
	host.Give(spare)
	return func() {
		from := now()
		host.TakeBack(spare, in.done)
		in.excuse(now() - from)
	}
}
