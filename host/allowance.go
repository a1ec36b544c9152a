package host

import (
	"fmt"
	"sync/atomic"
)

// LeastKept is the least that a group may keep between messages. Its modules' snapshots may add up to this or
// to its limit on memory, whichever is more; past that, no more load. Its idle instances may take as much
// again; past that, they are freed.
const LeastKept = 256 << 20

// An allowance is bytes that nobody waits for. Its zero value has no bound.
type allowance struct{ most, used atomic.Int64 }

func (a *allowance) follow(memory int64) {
	if memory > 0 {
		memory = max(memory, LeastKept)
	}
	a.most.Store(memory)
}

// A holding is what one thing has of an allowance.
type holding struct {
	of    *allowance
	bytes int64
}

// take reports whether there was room. The holding must be empty.
func (s *holding) take(a *allowance, bytes int64) bool {
	*s = holding{a, bytes}
	if used, most := a.used.Add(bytes), a.most.Load(); most > 0 && used > most {
		s.give()
		return false
	}
	return true
}

func (s *holding) give() {
	if s.of != nil {
		s.of.used.Add(-s.bytes)
		*s = holding{}
	}
}

// keepSnapshot counts a module's snapshot towards its group's.
func (m *Module) keepSnapshot() error {
	if g := m.group; g != nil && m.origin != nil && !m.kept.take(&g.snapshots, m.origin.image.Held()) {
		return fmt.Errorf("the module's initial memory of %s would take its tenant's modules past %s; make it smaller, or delete a worker",
			formatBytes(m.origin.image.Held()), formatBytes(g.snapshots.most.Load()))
	}
	return nil
}

// rest readies an instance for the next message, and says whether it may wait for one.
func (in *instance) rest() bool {
	if !in.reset() {
		return false
	}
	g := in.module.group
	if g == nil {
		return true
	}
	held := in.memory.Held()
	if in.ownsOrigin {
		held += in.origin.image.Held()
	}
	return in.kept.take(&g.idle, held)
}
