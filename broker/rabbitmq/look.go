package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

const (
	// maxRemovals bounds the removals that a look waits for at once.
	maxRemovals = 4096
	// parting is how long a look that was interrupted may take to put things back.
	parting = 2 * time.Second
)

// look is one run of Browse.
type look struct {
	b       *Broker
	queue   string
	options broker.BrowseOptions
	facts   facts
	ch      *channel

	left      int // how many messages are still to be taken
	consumers int // how many the queue had at the start
	windows   int
	meanSize  int // of the last window's bodies
	took      int
	removed   int // counted by the goroutine that removes
	shown     int
	renewing  bool
}

// removal acknowledges a delivery once the visitor's wish, or else a copy, has yielded nil.
type removal struct {
	tag           uint64
	asked, copied broker.Removal
	renew         func() broker.Removal // makes the copy; nil if the message can go back as it is
}

func (l *look) run(ctx context.Context, visit visitor) error {
	// Copies outlive ctx a little: the original of one that is not awaited would stay as a duplicate.
	tidy, abandon := context.WithCancel(l.b.life)
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(parting, abandon) })()
	visits, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	acks := &acker{ch: l.ch}
	removals, removed := make(chan removal, min(l.left, maxRemovals)), make(chan struct{})
	go func() {
		l.remove(ctx, tidy, acks, removals, fail)
		close(removed)
	}()

	for l.left > 0 && visits.Err() == nil {
		window, err := await(tidy, l.take, nil)
		if err != nil {
			fail(err)
			break
		}
		l.took += len(window)
		l.renewing = l.renewing || slices.ContainsFunc(window, l.worn)
		for i, m := range window {
			if r := l.show(visits, tidy, m, visit, fail); r.asked != nil || r.copied != nil {
				removals <- r
			}
			window[i] = taken{}
		}
	}
	close(removals)
	<-removed
	closed := make(chan error, 1)
	go func() { closed <- l.giveBack(acks) }()
	select {
	case err := <-closed:
		return cmp.Or(ctx.Err(), context.Cause(visits), err)
	case <-tidy.Done():
		return cmp.Or(ctx.Err(), errClosed)
	}
}

func (l *look) worn(m taken) bool { return m.returns >= l.facts.renewAt(false) }

// show visits a message, unless the look has seen enough, and says how it leaves the queue. Once one
// message needs renewing, all that follow are renewed with it, which keeps them in order.
func (l *look) show(visits, tidy context.Context, m taken, visit visitor, fail func(error)) removal {
	r := removal{tag: m.Tag}
	if l.renewing && !l.b.blocked() {
		original := *m.Delivery // the visitor may change its own
		original.Headers, original.Body = maps.Clone(m.Headers), slices.Clone(m.Body)
		r.renew = func() broker.Removal {
			if l.queue == orphans {
				return l.b.reroute(tidy, taken{&original, m.arrival, m.key})
			}
			return l.renewal(tidy, &original)
		}
	}
	if visits.Err() == nil && (l.options.Limit == 0 || l.shown < l.options.Limit) {
		l.shown++
		if done, err := visit(m); err != nil {
			fail(err)
		} else {
			r.asked = done
		}
	}
	if r.asked == nil && r.renew != nil {
		r.copied = r.renew()
	}
	return r
}

// renewal sends a copy to the back of the queue. Unlike other copies it keeps the broker's record of its
// death, which is all that says why a dead letter is one.
func (l *look) renewal(ctx context.Context, d *broker.Delivery) broker.Removal {
	marks := maps.Clone(d.Headers)
	maps.DeleteFunc(marks, func(name string, _ any) bool { return !deathRecord(name) })
	if len(marks) == 0 || !l.options.Owned {
		return l.b.publishCopy(ctx, l.queue, d)
	}
	return l.b.publish(ctx, marks, broker.Publication{To: broker.Address{Queue: l.queue}, Message: d.Message})
}

// remove acknowledges each removal that succeeds. One that fails ends the visits.
func (l *look) remove(ctx, tidy context.Context, acks *acker, removals <-chan removal, fail func(error)) {
	wait := func(ctx context.Context, done broker.Removal) error {
		select {
		case err := <-done:
			return err
		default:
			acks.send(true)
		}
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for r := range removals {
		var err error
		if r.asked != nil {
			if err = wait(ctx, r.asked); err != nil {
				if fail(err); r.renew != nil {
					r.copied = r.renew()
				}
			}
		}
		if r.copied != nil {
			if err = wait(tidy, r.copied); err != nil {
				fail(fmt.Errorf("cannot renew a message, which a delivery limit may drop if it is looked at much more: %w", err))
			}
		}
		if err == nil {
			acks.pending = append(acks.pending, r.tag)
			l.removed++
		}
		if len(removals) == 0 || len(acks.pending) >= 256 {
			acks.send(true)
		}
	}
}

// giveBack closes the channel, which returns what is left in order where a nack would not. The queue
// hears of that a moment later, and until then would seem shorter, empty or busy to the next look.
func (l *look) giveBack(acks *acker) error {
	back := func(q amqp.Queue) bool { return q.Consumers <= l.consumers }
	if l.facts.kind == classic {
		if l.took == l.removed || l.consumers > 0 {
			return acks.finish(l.queue)
		}
		// It takes them all back in one step. If the count fails, so does the channel, and finish says why.
		without, _ := l.ch.count(l.queue)
		back = func(q amqp.Queue) bool { return q != without }
	}
	if err := acks.finish(l.queue); err != nil {
		return err
	}
	patience := 100 * time.Millisecond
	if !l.options.Shared && l.consumers == 0 {
		patience = 5 * time.Second
	}
	for start, pause := time.Now(), 200*time.Microsecond; time.Since(start) < patience; pause = min(2*pause, 20*time.Millisecond) {
		// A failure here ends the wait, and changes nothing about the look, which is over.
		if q, _ := l.b.count(l.b.life, l.queue); back(q) {
			break
		}
		time.Sleep(pause)
	}
	return nil
}

// alone reports whether nothing else should be taking the queue's messages.
func (l *look) alone() bool { return l.options.Owned && !l.options.Shared }
