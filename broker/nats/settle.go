package nats

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
)

const (
	// maxSettling stops the intake while the server is that far behind with acknowledgements.
	maxSettling = broker.MaxPrefetch
	// syncPause is the rest that the embedded server gets between rounds of acknowledgements. Each round
	// costs a sync, during which its stream neither delivers nor stores.
	syncPause = 5 * time.Millisecond
	// progressBeats is how often the server is told that shared deliveries are still held.
	progressBeats = 3
)

var (
	ack      = []byte("+ACK")
	nak      = []byte("-NAK")
	progress = []byte("+WPI")
)

func (s *subscription) Ack(d *broker.Delivery) {
	s.letGo(d, func(h *holding) { s.acked = append(s.acked, h.entry) })
}

func (s *subscription) Release(d *broker.Delivery) {
	s.letGo(d, func(h *holding) {
		if h.redelivered {
			s.suspect = max(s.suspect, h.seq)
		}
		if !s.exclusive {
			s.released = append(s.released, h.reply)
		}
	})
}

func (s *subscription) letGo(d *broker.Delivery, note func(*holding)) {
	s.mu.Lock()
	if h := s.held[d.Tag]; h != nil {
		delete(s.held, d.Tag)
		note(h)
	}
	s.mu.Unlock()
	wake(s.wakeSettling)
	wake(s.wakeIntake)
}

// settle sends acknowledgements and releases, and returns once last is closed and none is left.
func (s *subscription) settle(last <-chan struct{}) error {
	var left []entry
	for {
		final := isClosed(last)
		s.mu.Lock()
		entries, released := append(left, s.acked...), s.released
		s.settling = append(s.settling[:0], entries...)
		s.acked, s.released = s.acked[:0], nil
		s.mu.Unlock()
		wake(s.wakeIntake)

		if len(entries)+len(released) == 0 {
			if final {
				return nil
			}
			select {
			case <-s.wakeSettling:
			case <-last:
			case <-s.ctx.Done():
				return nil
			}
			continue
		}
		var err error
		if left, err = s.runs.remove(s.ctx, s.conn, s.q, entries, s.acknowledge); err != nil {
			return err
		}
		if err := s.reply(s.ctx, released, nak); err != nil {
			return err
		}
		if s.b.folder != nil && len(left) == 0 && !final {
			time.Sleep(syncPause)
		}
	}
}

// acknowledge also covers what was purged, which the consumer may not notice by itself.
func (s *subscription) acknowledge(stretch []entry, _ bool) error {
	replies := make([]string, len(stretch))
	for i, e := range stretch {
		replies[i] = e.reply
	}
	return s.reply(s.ctx, replies, ack)
}

// reply answers deliveries, and waits until the consumer has dealt with the last, as it does in order.
func (s *subscription) reply(ctx context.Context, replies []string, answer []byte) error {
	if len(replies) == 0 {
		return nil
	}
	last := len(replies) - 1
	for _, subject := range replies[:last] {
		if err := s.conn.Send(&nats.Msg{Subject: subject, Data: answer}); err != nil {
			return err
		}
	}
	answers, err := s.conn.Ask(ctx, &nats.Msg{Subject: replies[last], Data: answer})
	if err == nil && natslink.Status(answers[0]) != "" {
		return errNoConsumer
	}
	return err
}

var errNoConsumer = errors.New("the subscription's consumer is gone, or has no leader")

// tend keeps shared deliveries from timing out, and asks after the consumer when no pull vouches for it.
func (s *subscription) tend(beat int) error {
	s.mu.Lock()
	var replies []string
	if !s.exclusive && beat%progressBeats == 0 {
		for _, h := range s.held {
			replies = append(replies, h.reply)
		}
		for _, e := range slices.Concat(s.acked, s.settling) {
			replies = append(replies, e.reply)
		}
	}
	before := s.pull
	s.mu.Unlock()
	for _, subject := range replies {
		if err := s.conn.Send(&nats.Msg{Subject: subject, Data: progress}); err != nil {
			return err
		}
	}

	overdue := before.left > 0 && time.Since(before.since) > (pullBeats+1)*s.b.timing.beat
	if before.left > 0 && !overdue && !before.doubt {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, progressBeats*s.b.timing.beat)
	defer cancel()
	info, err := s.consumerInfo(ctx)
	if code := natslink.Code(err); code == natslink.CodeStreamNotFound || code == natslink.CodeConsumerNotFound {
		return err
	} else if err != nil {
		return nil //nolint:nilerr // perhaps an election; the watchdog bounds it
	}
	s.heard()

	s.mu.Lock()
	defer s.mu.Unlock()
	// What the consumer had sent by the last look has had a whole beat to arrive.
	if s.exclusive && s.received < s.sent && !isClosed(s.stopping) {
		return errGap
	}
	s.sent = info.Delivered.Consumer
	s.pull.doubt = s.exclusive && (overdue || before.doubt) && s.received < s.sent
	if overdue && s.pull.inbox == before.inbox {
		s.pull.left = 0
		wake(s.wakeIntake)
	}
	return nil
}
