package deadletter

import (
	"sync/atomic"
	"time"

	"github.com/wasmworker/wasmworker/broker"
)

const (
	// maxUnconfirmed bounds the letters that are sent and not confirmed.
	maxUnconfirmed = 2048
	reportEvery    = 100 * time.Millisecond
)

// confirms passes the broker's confirms on to a look, and counts them on the way.
type confirms struct {
	total    atomic.Int64
	done     int
	progress func(done, total int)
	pending  chan confirm
	ended    chan struct{}
}

type confirm struct {
	from <-chan error
	to   chan error
}

func newConfirms(total int, progress func(done, total int)) *confirms {
	c := &confirms{progress: progress, pending: make(chan confirm, maxUnconfirmed), ended: make(chan struct{})}
	c.total.Store(int64(total))
	go c.pass()
	return c
}

func (c *confirms) count(from <-chan error) broker.Removal {
	to := make(chan error, 1)
	c.pending <- confirm{from, to}
	return to
}

func (c *confirms) pass() {
	defer close(c.ended)
	var reported time.Time
	for p := range c.pending {
		err := <-p.from
		if p.to <- err; err == nil {
			c.done++
		}
		if c.progress != nil && time.Since(reported) >= reportEvery {
			reported = time.Now()
			c.report()
		}
	}
}

func (c *confirms) report() { c.progress(c.done, max(c.done, int(c.total.Load()))) }

// close returns the count. If the work is complete, that is the total too.
func (c *confirms) close(complete bool) int {
	close(c.pending)
	if <-c.ended; complete {
		c.total.Store(0)
	}
	if c.progress != nil {
		c.report()
	}
	return c.done
}
