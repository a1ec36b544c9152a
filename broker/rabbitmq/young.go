package rabbitmq

import (
	"sync"
	"sync/atomic"
	"time"
)

// youth is how long a new quorum queue may not survive a kill. RabbitMQ confirms messages to it at
// once, but saves the file that lists its queues' logs up to a second later, and after a kill in
// between it starts the queue empty. So the driver keeps such confirms back.
const youth = 1200 * time.Millisecond

// nursery knows the queues that this Broker has just made.
type nursery struct {
	latest atomic.Pointer[time.Time] // when the youngest is safe, or nil
	queues sync.Map                  // the same for each, by name
}

func (n *nursery) add(queue string) {
	safe := time.Now().Add(youth)
	n.queues.Store(queue, safe)
	n.latest.Store(&safe)
	time.AfterFunc(youth, func() {
		n.queues.CompareAndDelete(queue, safe)
		n.latest.CompareAndSwap(&safe, nil)
	})
}

// safeAt returns when a confirm for o can be believed, or nil for at once. What goes through an
// exchange may reach any queue.
func (n *nursery) safeAt(o *outgoing) *time.Time {
	latest := n.latest.Load()
	if latest == nil || o.exchange != "" {
		return latest
	}
	if entry, young := n.queues.Load(o.key); young {
		safe := entry.(time.Time)
		return &safe
	}
	return nil
}
