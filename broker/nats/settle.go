package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
	"github.com/wasmworker/wasmworker/internal/wait"
)

const (
	// maxSettling stops the intake while the server is that far behind with acknowledgements.
	maxSettling = 4096
	// syncPause is the rest that the embedded server gets between rounds of acknowledgements. Each round
	// costs a sync, during which its stream neither delivers nor stores.
	syncPause = 5 * time.Millisecond
	// A purge costs a sync, and about another for each heldPerSync deliveries that are held, all of
	// which the server reads.
	heldPerSync = 500
)

var (
	ack = []byte("+ACK")
	nak = []byte("-NAK")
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
			s.released, s.gaveBack = append(s.released, h.reply), true
		}
	})
}

func (s *subscription) letGo(d *broker.Delivery, note func(*holding)) {
	s.mu.Lock()
	if h := s.held[d.Tag]; h != nil {
		delete(s.held, d.Tag)
		s.heldBytes -= h.size
		s.lastLetGo = time.Now()
		note(h)
	}
	s.mu.Unlock()
	wake(s.wakeSettling)
	wake(s.wakeIntake)
}

// settle sends acknowledgements and releases, and returns once last is closed and none is left.
func (s *subscription) settle(last <-chan struct{}) error {
	var entries []entry
	for {
		final := wait.Over(last)
		s.mu.Lock()
		entries = append(entries, s.acked...)
		var released []string
		if s.pulled.Load() { // or else they would come straight back, marked as redelivered
			released, s.released = s.released, nil
		}
		s.settling = append(s.settling[:0], entries...)
		s.acked = s.acked[:0]
		cost, reading := 1+len(s.held)/heldPerSync, s.heldBytes/bytesPerSync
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
		purgeable := func(stretch []entry) bool { return len(stretch) > max(cost, reading) && s.nothingOutBefore(stretch) }
		var err error
		if entries, err = s.runs.remove(s.ctx, s.b, s.conn, s.q, entries, purgeable, s.acknowledge); err != nil {
			return err
		}
		if err := s.reply(s.ctx, released, nak); err != nil {
			return err
		}
		if s.b.folder != nil && len(entries) == 0 && !final {
			select {
			case <-time.After(syncPause + time.Duration(cost)*time.Millisecond):
			case <-last:
			}
		}
	}
}

// nothingOutBefore reports whether the consumer waits for no delivery that is older than the end of a
// stretch. After a purge it would forget that one, and never deliver it again.
func (s *subscription) nothingOutBefore(stretch []entry) bool {
	if s.exclusive {
		return true // the next subscriber has a new consumer
	}
	last := stretch[len(stretch)-1]
	s.mu.Lock()
	alone, clear := s.alone, !s.gaveBack && !slices.ContainsFunc(s.acked, func(e entry) bool { return e.seq < last.seq })
	for _, h := range s.held {
		clear = clear && h.seq > last.seq
	}
	s.mu.Unlock()
	if alone || !clear {
		return clear
	}
	info, err := s.consumerInfo(s.ctx)
	for i, e := range stretch {
		if count, _, tag, _ := parseReply(e.reply); err != nil || count != 1 || tag != info.AckFloor.Consumer+1+uint64(i) {
			return false
		}
	}
	return true
}

// acknowledge also covers what was purged, which the consumer may not notice by itself.
func (s *subscription) acknowledge(stretch []entry, _ bool) error {
	replies := make([]string, len(stretch))
	for i, e := range stretch {
		if replies[i] = e.reply; !s.stale.has(e.seq) {
			s.lastAcked = e.seq
		}
	}
	return s.reply(s.ctx, replies, ack)
}

// awaitRemovals waits until the stream has dropped what was acknowledged. In a cluster its leader hears of that
// after the consumer's has answered, in order, and never if the consumer is deleted first.
func (s *subscription) awaitRemovals(ctx context.Context) error {
	if s.lastAcked == 0 || s.conn.ConnectedClusterName() == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.b.timing.silence)
	defer cancel()
	for {
		if _, found, err := s.q.get(ctx, s.conn, getRequest{Seq: s.lastAcked}); !found {
			return err
		}
		if err := wait.For(ctx, syncPause); err != nil {
			return fmt.Errorf("the stream has not removed what was acknowledged: %w", err)
		}
	}
}

// reply answers deliveries, and waits until the consumer has dealt with the last, as it does in order.
func (s *subscription) reply(ctx context.Context, replies []string, answer []byte) error {
	if len(replies) == 0 {
		return nil
	}
	last := len(replies) - 1
	m := nats.Msg{Data: answer}
	for _, m.Subject = range replies[:last] {
		if err := s.conn.Send(&m); err != nil {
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
