package nats

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/internal/natslink"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// How often each chore is done, in beats.
const (
	progressBeats = 3
	reviveBeats   = 15
)

var progress = []byte("+WPI")

// tend does the chores of one beat.
func (s *subscription) tend(beat int) error {
	ctx, cancel := context.WithTimeout(s.ctx, 2*s.b.timing.beat)
	defer cancel()
	if !s.exclusive && beat%progressBeats == 0 {
		if err := s.keepHeld(); err != nil {
			return err
		}
	}
	if err := s.checkConsumer(ctx); err != nil {
		return err
	}
	if s.b.folder == nil && beat%reviveBeats == 0 {
		_ = s.q.revive(ctx, s.conn, s.b.timing.lease) // the server may be full still
	}
	return nil
}

// keepHeld keeps shared deliveries from timing out. Exclusive ones have no timeout.
func (s *subscription) keepHeld() error {
	s.mu.Lock()
	entries := slices.Concat(s.acked, s.settling)
	for _, h := range s.held {
		entries = append(entries, h.entry)
	}
	s.mu.Unlock()
	for _, e := range entries {
		if err := s.conn.Send(&nats.Msg{Subject: e.reply, Data: progress}); err != nil {
			return err
		}
	}
	return nil
}

// checkConsumer asks after the consumer when no pull vouches for it.
func (s *subscription) checkConsumer(ctx context.Context) error {
	s.mu.Lock()
	before := s.pull
	s.mu.Unlock()
	overdue := before.left > 0 && time.Since(before.since) > (pullBeats+1)*s.b.timing.beat
	if before.left > 0 && !overdue && !before.doubt {
		return nil
	}
	info, err := s.consumerInfo(ctx)
	if code := natslink.Code(err); code == natslink.CodeStreamNotFound || code == natslink.CodeConsumerNotFound {
		return err
	} else if err != nil {
		return nil // perhaps an election; the watchdog bounds it
	}
	s.heard()

	s.mu.Lock()
	defer s.mu.Unlock()
	// What the consumer had sent by the last look has had a whole beat to arrive.
	if s.exclusive && s.received < s.sent && !wait.Over(s.stopping) {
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
