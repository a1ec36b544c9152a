package rabbitmq

import (
	"context"
	"fmt"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmworker/wasmworker/broker"
)

// The most that may be unconfirmed for one address. All addresses together get twice that, so a
// queue that has stopped confirming does not stop the others.
const (
	windowMessages = 4096
	windowBytes    = 32 << 20
)

// outlet is the one channel that publishes. One, because only that keeps calls in order.
type outlet struct {
	ch       *channel
	distrust func(broker.Address)
	log      *slog.Logger
	seed     maphash.Seed
	// returns has room for a whole window, and is read only under mu. A return comes before its
	// confirm, so whoever has seen the confirm finds the return recorded or waiting here.
	returns chan amqp.Return
	admission

	mu    sync.Mutex
	load  load
	lanes map[broker.Address]*lane
	twins map[uint64]twins
	room  chan struct{} // closed when the load falls, if anyone waits for that
}

type load struct{ messages, bytes int }

func (l load) full(windows int) bool {
	return l.messages >= windows*windowMessages || l.bytes >= windows*windowBytes
}

// lane is what is unconfirmed for one queue or exchange, oldest first. Queues confirm at their own
// pace, so each lane has a goroutine to wait on it, for as long as it is not empty.
type lane struct {
	load load
	sent []sent
	late atomic.Bool // its oldest has waited for over confirmPatience
}

type sent struct {
	confirm *amqp.DeferredConfirmation
	call    *call
	safeAt  *time.Time
	to      broker.Address
	print   uint64
	size    int
	body    int
	delayed bool
	tally   bool
}

// twins are the unconfirmed publications with one fingerprint. A return has no number, so it counts
// against every one that it could be.
type twins struct {
	count    int
	latest   uint64
	returned uint64 // those up to this number have failed
}

func newOutlet(conn *connection, distrust func(broker.Address), log *slog.Logger) (*outlet, error) {
	ch, err := conn.open()
	if err != nil {
		return nil, err
	}
	return &outlet{
		ch: ch, distrust: distrust, log: log, seed: maphash.MakeSeed(),
		returns: ch.NotifyReturn(make(chan amqp.Return, 2*windowMessages)),
		lanes:   map[broker.Address]*lane{}, twins: map[uint64]twins{},
	}, ch.explain(ch.Confirm(false))
}

func (out *outlet) fingerprint(exchange, key, id string, body []byte) uint64 {
	return maphash.Comparable(out.seed, [3]string{exchange, key, id}) ^ maphash.Bytes(out.seed, body)
}

func laneOf(to broker.Address) broker.Address {
	return broker.Address{Queue: to.Queue, Exchange: to.Exchange}
}

// busy reports whether publications to an address are unconfirmed.
func (out *outlet) busy(to broker.Address) bool {
	out.mu.Lock()
	defer out.mu.Unlock()
	return out.lanes[laneOf(to)] != nil
}

func (out *outlet) send(ctx context.Context, o *outgoing, c *call) error {
	s := sent{
		call: c, safeAt: o.safeAt, to: o.to, delayed: o.delayed, tally: o.Expiration != "", size: o.size, body: len(o.Body),
		print: out.fingerprint(o.exchange, o.key, o.MessageId, o.Body),
	}
	key := laneOf(o.to)
	out.mu.Lock()
	l := out.lanes[key]
	for ; out.load.full(2) || l != nil && l.load.full(1); l = out.lanes[key] {
		if out.room == nil {
			out.room = make(chan struct{})
		}
		room := out.room
		out.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		out.mu.Lock()
	}
	defer out.mu.Unlock()
	// What has come back so far was sent before this one, and must not count against it.
	out.recordReturns()
	var err error
	if s.confirm, err = out.ch.PublishWithDeferredConfirm(o.exchange, o.key, true, false, o.Publishing); err != nil {
		return fmt.Errorf("not sent: %v", out.ch.explain(err)) //nolint:errorlint // the cause is another publication's
	}
	c.expect()
	if l == nil {
		l = new(lane)
		out.lanes[key] = l
		go out.follow(key, l)
	}
	l.sent = append(l.sent, s)
	out.weigh(l, 1, s.size)
	t := out.twins[s.print]
	out.twins[s.print] = twins{count: t.count + 1, latest: s.confirm.DeliveryTag, returned: t.returned}
	return nil
}

func (out *outlet) weigh(l *lane, messages, bytes int) {
	l.load = load{l.load.messages + messages, l.load.bytes + bytes}
	out.load = load{out.load.messages + messages, out.load.bytes + bytes}
}

func (out *outlet) recordReturns() {
	for len(out.returns) > 0 {
		r := <-out.returns
		print := out.fingerprint(r.Exchange, r.RoutingKey, r.MessageId, r.Body)
		if t, ok := out.twins[print]; ok {
			t.returned = t.latest
			out.twins[print] = t
		}
	}
}
