package nats

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// A delayed message is a schedule, on a subject of its own in its queue's stream.
const (
	maxDelay       = 365 * 24 * time.Hour
	scheduleHeader = "Nats-Schedule"
	scheduleAt     = "@at "
)

// MaxDelay implements [broker.Delayer].
func (b *Broker) MaxDelay() time.Duration { return maxDelay }

// Pending implements [broker.Delayer]. The server stores a message that is due before it removes its
// schedule, so there is no moment at which it is neither pending nor in the queue.
func (b *Broker) Pending(ctx context.Context, name string) (bool, error) {
	return onQueue(ctx, b, name, func(c *natslink.Conn, q queue) (bool, error) {
		_, found, err := q.get(ctx, c, getRequest{Next: q.later("*")})
		return found, err
	})
}

func (q queue) schedule(h *block, due time.Time) {
	h.add(scheduleHeader, scheduleAt+due.UTC().Format(time.RFC3339Nano))
	h.add("Nats-Schedule-Target", q.in())
}

// revive stores again the oldest schedules, as long as they are overdue. A server that could not store
// one when it fell due, because it was full, does not try again until it restarts.
func (q queue) revive(ctx context.Context, c *natslink.Conn, overdue time.Duration) error {
	for revived := map[string]bool{}; ; {
		m, found, err := q.get(ctx, c, getRequest{Next: q.later("*")})
		if !found || revived[m.subject] {
			return err
		}
		due, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(m.header.Get(scheduleHeader), scheduleAt))
		if err != nil || time.Since(due) < overdue {
			return err
		}
		revived[m.subject] = true                                                        // it keeps its time: a clock that is fast must not put it off
		m.header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(m.seq, 10)) // unless it has fired after all
		if err := c.Call(ctx, &nats.Msg{Subject: m.subject, Header: m.header, Data: m.data}, nil); err != nil {
			return err
		}
	}
}
