package rabbitmq

import "time"

// acker sends the acknowledgements of one channel.
type acker struct {
	ledger
	ch      *channel
	flushed time.Time
	burst   int // frames sent with no long pause between them

	mark   uint64 // the newest tag that waited behind a gap
	marked time.Time
}

// gapPatience is how long acks wait behind so many open tags. The least is longer than the system keeps a runnable
// thread waiting, which is what most gaps are. A wide gap is mostly of messages that wait for confirms. The broker
// walks all of it for each single ack, and a classic queue does so before it takes the publications that would close it.
func gapPatience(open int) time.Duration {
	return min(20*time.Millisecond+time.Duration(open)*500*time.Microsecond, 250*time.Millisecond)
}

// stuck reports whether acks have waited behind a gap for that long. It is called after a send.
func (a *acker) stuck(now time.Time) bool {
	if len(a.pending) == 0 {
		return false
	}
	if a.pending[0] > a.mark || a.marked.IsZero() {
		a.mark, a.marked = a.pending[len(a.pending)-1], now
	}
	if now.Sub(a.marked) < gapPatience(len(a.open)-len(a.pending)) {
		return false
	}
	a.marked = time.Time{}
	return true
}

func (a *acker) send(singles bool) {
	a.flush(singles, func(tag uint64, multiple bool) {
		_ = a.ch.Ack(tag, multiple) // it fails only with the channel, which its owner watches
		now := time.Now()
		if now.Sub(a.flushed) > time.Second {
			a.burst = 0
		}
		a.flushed = now
		a.burst++
	})
}

// finish sends what is pending, and closes the channel once the queue has it all.
func (a *acker) finish(queue string) error {
	a.send(true)
	// Past 32 commands that a quorum queue has not applied, the broker's channel keeps acknowledgements
	// back, and drops them if it closes. Nothing says when they have gone, so give the queue some turns.
	const safeBurst, turns, turn = 16, 4, 25 * time.Millisecond
	for i := 0; i < turns && a.burst > safeBurst && time.Since(a.flushed) < time.Second; i++ {
		time.Sleep(turn)
		if _, err := a.ch.count(queue); err != nil {
			return err
		}
	}
	if a.ch.IsClosed() {
		return a.ch.explain(errDisconnected)
	}
	return translate(a.ch.Close())
}
