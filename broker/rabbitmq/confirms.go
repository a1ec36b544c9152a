package rabbitmq

import (
	"fmt"
	"slices"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// follow reports the confirms of a lane until it is empty.
func (out *outlet) follow(key broker.Address, l *lane) {
	var returned []bool
	out.mu.Lock()
	for len(l.sent) > 0 {
		batch := l.sent
		out.mu.Unlock()
		out.awaitFirst(batch[0], l)
		batch = confirmed(batch)
		lost := out.outlived(batch)

		out.mu.Lock()
		out.recordReturns()
		returned = returned[:0]
		for _, s := range batch {
			t := out.twins[s.print]
			returned = append(returned, s.confirm.DeliveryTag <= t.returned)
			if t.count--; t.count > 0 {
				out.twins[s.print] = t
			} else {
				delete(out.twins, s.print)
			}
			out.weigh(l, -1, -s.size)
		}
		l.sent = l.sent[len(batch):]
		if out.room != nil {
			close(out.room)
			out.room = nil
		}
		last := len(l.sent) == 0
		if last {
			delete(out.lanes, key)
		}
		out.mu.Unlock()

		for i, s := range batch {
			if s.safeAt != nil && lost != nil {
				s.call.settle(lost)
			} else {
				s.call.settle(out.outcome(s, returned[i]))
			}
		}
		if last {
			return
		}
		out.mu.Lock()
	}
	out.mu.Unlock()
}

// confirmPatience is when a publication counts as stuck. It is not sent again: a quorum queue that has no
// leader keeps what it was sent until it has one.
const confirmPatience = 15 * time.Second

func (out *outlet) awaitFirst(s sent, l *lane) {
	if wait.Over(s.confirm.Done()) {
		return
	}
	select {
	case <-s.confirm.Done():
		return
	case <-time.After(confirmPatience):
	}
	if l.late.Store(true); !out.ch.conn.blocked() {
		out.log.Error("a publication is stuck", "error", unconfirmed(s.to))
	}
	<-s.confirm.Done()
	l.late.Store(false)
}

func unconfirmed(to broker.Address) error {
	return fmt.Errorf("%s has not confirmed a message for %s; a quorum queue does not while it has no leader", describe(to), confirmPatience)
}

// stuck returns an error if some publication is.
func (out *outlet) stuck() error {
	out.mu.Lock()
	defer out.mu.Unlock()
	for _, l := range out.lanes {
		if l.late.Load() {
			return unconfirmed(l.sent[0].to)
		}
	}
	return nil
}

// confirmed returns the run of some publications that has its answer, which the first has.
func confirmed(all []sent) []sent {
	if all[0].safeAt != nil {
		time.Sleep(time.Until(*all[0].safeAt))
	}
	n := 1
	for n < len(all) && all[n].confirm.Acked() && (all[n].safeAt == nil || time.Until(*all[n].safeAt) <= 0) {
		n++
	}
	return all[:n]
}

// outlived returns nil if the broker has lived through the youth of the queues that some publications went to.
func (out *outlet) outlived(batch []sent) error {
	if !slices.ContainsFunc(batch, func(s sent) bool { return s.safeAt != nil }) {
		return nil
	}
	// Under an alarm no answer comes, and that the connection is open has to do.
	conn := out.ch.conn
	alarm := *conn.alarm.Load()
	_, err := await(alarm, func() (bool, error) { return true, conn.borrow((*channel).ping) }, nil)
	if err != nil && (alarm.Err() == nil || conn.IsClosed()) {
		return fmt.Errorf("not confirmed, as the broker may have died before it had saved a new queue: %w", err)
	}
	return nil
}

func (out *outlet) outcome(s sent, returned bool) error {
	if s.confirm.Acked() && !returned {
		return nil
	}
	out.distrust(s.to)
	switch {
	case s.tally:
		return nil // a retry must not fail for want of its statistics
	case returned && s.delayed:
		return fmt.Errorf("a delay queue on the way to %s: %w", describe(s.to), broker.ErrNotFound)
	case returned && s.to.Queue != "":
		return notFound("queue", s.to.Queue)
	case returned:
		return fmt.Errorf("%s: %w", describe(s.to), broker.ErrNoRoute)
	case out.ch.IsClosed():
		<-out.ch.closed
		return blame(out.ch.cause, s)
	}
	return fmt.Errorf("%s: %w: a queue is full, or its node is down", describe(s.to), broker.ErrRefused)
}

func describe(to broker.Address) string {
	if to.Queue != "" {
		return fmt.Sprintf("queue %q", to.Queue)
	}
	return fmt.Sprintf("exchange %q with key %q", to.Exchange, to.Key)
}
