package nats

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

const (
	pageLength = 1000
	pageBytes  = 4 << 20
)

// survey is a queue as someone who does not consume it finds it.
type survey struct {
	*jetstream.StreamInfo
	// from is where the ready messages start if some may be held now, or else 0.
	from uint64
	// heldBefore is the newest message that may have been held by a subscriber that is gone.
	heldBefore uint64
}

func (q queue) survey(ctx context.Context, c *natslink.Conn, filter string) (s survey, err error) {
	if s.StreamInfo, err = streamInfo(ctx, c, q.stream, filter); err != nil {
		return s, err
	}
	if s.heldBefore = heldUpTo(s.StreamInfo); s.State.Consumers == 0 {
		return s, nil
	}
	consumer, err := q.consumer(ctx, c)
	if consumer == nil {
		return s, err
	}
	there, err := ping(ctx, c, consumer.Name)
	if there == absent {
		s.heldBefore = max(s.heldBefore, consumer.Delivered.Stream)
	} else {
		s.from = consumer.Delivered.Stream + 1
	}
	return s, err
}

// look is one Browse. It reads the stream beside any consumer, so it hides nothing and keeps the order.
// Each step takes a connection anew, so that it outlives a move of the embedded server.
type look struct {
	b          *Broker
	q          queue
	next, last uint64
	whole      bool // it began at the oldest message
	heldBefore uint64
	stale      removed
	runs       runs
	turn       atomic.Pointer[turn] // nil if it needs none
	firstKept  atomic.Uint64        // the oldest message that it has left in the queue
	failed     atomic.Bool          // a removal has
}

// A turn keeps other replays out, for as long as its connection lasts.
type turn struct {
	*nats.Subscription
	on *natslink.Conn
}

// Browse implements [broker.Inspector].
func (b *Broker) Browse(ctx context.Context, name string, options broker.BrowseOptions, visit broker.Visitor) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := onQueue(ctx, b, name, func(c *natslink.Conn, q queue) (*look, error) {
		l := &look{b: b, q: q}
		l.firstKept.Store(math.MaxUint64)
		return l, l.begin(ctx, c, options)
	})
	if err != nil {
		return err
	}
	defer l.end()
	removals := make(chan removal, 4*pageLength)
	done := make(chan error, 1)
	go func() { done <- l.remove(ctx, removals) }()
	err = l.show(ctx, options.Limit, visit, removals)
	close(removals)
	if removeErr := <-done; err == nil {
		err = removeErr
	}
	return err
}

func (l *look) begin(ctx context.Context, c *natslink.Conn, options broker.BrowseOptions) error {
	s, err := l.q.survey(ctx, c, "")
	if err != nil {
		return err
	}
	if l.stale, err = l.q.removed(ctx, c, s.State); err != nil {
		return err
	}
	l.next, l.last, l.whole = max(s.from, s.State.FirstSeq), s.State.LastSeq, s.from == 0
	if l.heldBefore = s.heldBefore; l.b.folder != nil && !options.Owned {
		noted, _, err := l.b.folder.LastHeld(l.q.stream)
		l.heldBefore = max(l.heldBefore, noted)
		return err
	}
	if !options.Owned || options.Shared {
		return nil
	}
	return l.takeTurn(ctx, c)
}

// takeTurn sees to it that two replays do not each send every dead letter.
func (l *look) takeTurn(ctx context.Context, c *natslink.Conn) error {
	l.end()
	if there, err := ping(ctx, c, l.q.stream); err != nil {
		return err
	} else if there != absent {
		return broker.ErrBusy
	}
	sub, err := attend(c, l.q.stream)
	if err != nil {
		return err
	}
	l.turn.Store(&turn{sub, c})
	context.AfterFunc(ctx, l.end) // also if Browse has given up on this call
	// Another may have passed the ping at the same moment.
	if lookers, err := census(ctx, c, l.q.stream); err != nil || lookers > 1 {
		return cmp.Or(err, broker.ErrBusy)
	}
	return nil
}

func (l *look) end() {
	if t := l.turn.Load(); t != nil {
		_ = t.Unsubscribe() // it may be gone already
	}
}

// keep notes a message that stays.
func (l *look) keep(seq uint64) {
	for first := l.firstKept.Load(); seq < first && !l.firstKept.CompareAndSwap(first, seq); {
		first = l.firstKept.Load()
	}
}

func (l *look) show(ctx context.Context, limit int, visit broker.Visitor, removals chan<- removal) error {
	for shown := 0; l.next <= l.last && !l.failed.Load() && (limit == 0 || shown < limit); {
		n := pageLength
		if limit > 0 {
			n = min(n, limit-shown)
		}
		page, err := natslink.Call(ctx, l.b.link, func(c *natslink.Conn) ([]stored, error) { return l.read(ctx, c, n) })
		if err != nil || len(page) == 0 {
			return l.q.fail(err)
		}
		for _, m := range page {
			if m.seq > l.last || l.failed.Load() || ctx.Err() != nil {
				return ctx.Err()
			}
			l.next = m.seq + 1
			if l.whole {
				l.runs.passed(m.entry)
			}
			d, err := l.delivery(ctx, &m)
			if err != nil {
				return l.q.fail(err)
			} else if d == nil {
				continue
			}
			shown++
			when, err := visit(d)
			if when == nil {
				l.keep(m.seq)
			} else {
				select {
				case removals <- removal{m.entry, when}:
				case <-ctx.Done():
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// delivery returns nil for a message that is gone.
func (l *look) delivery(ctx context.Context, m *stored) (*broker.Delivery, error) {
	if l.stale.has(m.seq) {
		return nil, nil
	}
	var c *natslink.Conn
	if m.spilled() {
		var err error
		if c, err = l.b.link.Acquire(ctx); err != nil {
			return nil, err
		}
		defer c.Release()
	}
	message, found, err := m.message(ctx, c, l.q)
	if !found {
		return nil, err
	}
	return &broker.Delivery{Message: message, Redelivered: m.seq <= l.heldBefore, Tag: m.seq}, nil
}

// read returns up to n of the next messages, and none only if the stream's leader has none.
func (l *look) read(ctx context.Context, c *natslink.Conn, n int) (page []stored, err error) {
	if t := l.turn.Load(); t != nil && t.on != c {
		if err := l.takeTurn(ctx, c); err != nil {
			return nil, err
		}
	}
	request := natslink.Request("DIRECT.GET."+l.q.stream, getRequest{Seq: l.next, Next: l.q.due(), Batch: n, MaxBytes: pageBytes})
	answers, stop, err := c.AskForMany(request, n+1)
	if err != nil {
		return nil, err
	}
	defer stop()
	for silence := time.NewTimer(natslink.Patience); ; silence.Reset(natslink.Patience) {
		select {
		case m := <-answers:
			if seq, err := strconv.ParseUint(lastOf(m.Header, nats.JSSequence), 10, 64); err == nil {
				page = append(page, newStored(lastOf(m.Header, nats.JSSubject), seq, m.Header, m.Data))
				continue
			}
			if len(page) > 0 {
				return page, nil
			}
			// A replica may be behind, and a message whose headers cannot be read comes with no number.
			first, found, err := l.q.get(ctx, c, getRequest{Seq: l.next, Next: l.q.due()})
			if !found {
				return nil, err
			}
			return []stored{first}, nil
		case <-silence.C:
			return nil, natslink.ErrNoAnswer
		case <-c.Lost():
			return nil, natslink.ErrLost
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// lastOf returns the server's value of a header, which follows any that the message had.
func lastOf(h nats.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
