package host

import (
	"slices"
	"sync"
)

// A pool holds a module's idle instances, and counts its running messages.
type pool struct {
	mu      sync.Mutex
	idle    []*instance // the one used last is taken first: its pages are warm, and the rest grow old
	unused  int         // how many, from the first, nobody has taken since the last trim
	running int
	drained chan struct{} // made by close, and closed when nothing runs
}

// take counts a message until give, and returns an instance for it if one is idle.
func (p *pool) take() (in *instance, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drained != nil {
		return nil, false
	}
	p.running++
	if last := len(p.idle) - 1; last >= 0 {
		in, p.idle[last] = p.idle[last], nil
		p.idle, p.unused = p.idle[:last], min(p.unused, last)
	}
	return in, true
}

// give ends what take began, and keeps an instance unless it is nil.
func (p *pool) give(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in != nil {
		p.idle = append(p.idle, in)
	}
	if p.running--; p.running == 0 && p.drained != nil {
		close(p.drained)
	}
}

// trim frees the instances that have been idle since it was last called.
func (p *pool) trim() {
	p.mu.Lock()
	if p.drained != nil {
		p.mu.Unlock()
		return
	}
	old := slices.Clone(p.idle[:p.unused])
	p.idle = slices.Delete(p.idle, 0, p.unused)
	p.unused = len(p.idle)
	p.running++
	p.mu.Unlock()

	for _, in := range old {
		in.close()
	}
	p.give(nil)
}

// close refuses new messages, waits for the others, and frees every instance.
func (p *pool) close() {
	p.mu.Lock()
	p.drained = make(chan struct{})
	p.running++
	p.mu.Unlock()
	p.give(nil)

	<-p.drained
	for _, in := range p.idle {
		in.close()
	}
	p.idle = nil
}
