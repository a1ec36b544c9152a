package nats

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/natslink"
	"github.com/wasmworker/wasmworker/internal/wait"
)

const (
	// pullBeats is how long a pull waits. Its expiry is the sign of life from an idle queue.
	pullBeats = 4
	// pullBytes keeps a pull far below what the server buffers for a client before it drops it.
	pullBytes = 4 << 20
	// pullGrace lets a pull end by itself at Stop. What is on its way when one is cancelled counts as held.
	pullGrace = 20 * time.Millisecond
	// Each purge has the embedded server read all that is unacknowledged. So a subscription there goes
	// deeper than shallow only when its reader has acknowledged nothing for a stall, and may be
	// waiting for more.
	shallow = 2048
	stall   = 5 * time.Millisecond
)

var errGap = errors.New("a delivery was lost on its way, so the order must start again")

// pull is the one request for messages that is open, if left is not 0.
type pull struct {
	inbox       string
	asked, left int
	// large says that the next message alone is over pullBytes, as when max_payload has been lowered.
	large bool
	since time.Time
	// doubt says that a pull was given up with deliveries unaccounted for.
	doubt bool
}

type arrival struct {
	stored
	tag  uint64
	held *holding
}

func (s *subscription) SetPrefetch(n int) {
	if s.exclusive {
		return
	}
	s.mu.Lock()
	s.prefetch = min(max(n, 1), broker.MaxPrefetch)
	s.mu.Unlock()
	wake(s.wakeIntake)
}

// intake pulls and hands out until Stop. It pulls only once it has handed out all that came, so a
// reader that is slow bounds its memory.
func (s *subscription) intake(last <-chan struct{}) error {
	defer close(s.deliveries)
	defer wake(s.wakeSettling)
	defer s.pulled.Store(true)
	inbox := nats.NewInbox() + "."
	sub, err := s.conn.Listen(inbox+"*", s.receive)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it may be gone already
	drained := make(chan struct{})
	sub.SetClosedHandler(func(string) { close(drained) })

	s.stalled = time.NewTimer(stall)
	defer s.stalled.Stop()
	stopping := s.stopping
	var grace <-chan time.Time
	var arrived []arrival // takes turns with the subscription's own list
	for pulls, stopped := 0, false; ; pulls++ {
		s.mu.Lock()
		arrived, s.arrived = s.arrived, arrived[:0]
		idle := s.pull.left == 0
		s.mu.Unlock()
		if stopping != nil && !wait.Over(stopping) {
			err = s.ask(inbox + strconv.Itoa(pulls))
		} else if idle {
			stopped = true
		}
		if err == nil {
			err = s.handOut(arrived, last)
		}
		if err != nil || stopped {
			return err
		}
		select {
		case <-s.wakeIntake:
		case <-s.stalled.C:
		case <-stopping:
			stopping, grace = nil, time.After(pullGrace)
		case <-grace:
			err = sub.Drain()
		case <-drained:
			stopped = true
		case <-s.ctx.Done():
			return nil
		}
	}
}

// ask opens a pull for what the prefetch has room for.
func (s *subscription) ask(inbox string) error {
	s.mu.Lock()
	n := s.prefetch - len(s.held)
	if s.pull.left > 0 || n <= 0 || len(s.acked)+len(s.settling) >= maxSettling {
		s.mu.Unlock()
		return nil
	}
	if s.b.folder != nil {
		if n = min(n, shallow); len(s.held) >= shallow && time.Since(s.lastLetGo) < stall {
			s.stalled.Reset(stall)
			s.mu.Unlock()
			return nil
		}
	}
	most := pullBytes + s.conn.MaxPayload()
	if s.pull.large {
		n, most = 1, 0
	}
	s.pull = pull{inbox: inbox, asked: n, left: n, since: time.Now(), doubt: s.pull.doubt}
	s.mu.Unlock()
	return s.conn.Send(&nats.Msg{
		Subject: "$JS.API.CONSUMER.MSG.NEXT." + s.q.stream + "." + s.consumer, Reply: inbox,
		Data: fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, n, most, pullBeats*s.b.timing.beat),
	})
}

// receive runs on the connection's goroutine for the inbox.
func (s *subscription) receive(m *nats.Msg) {
	defer wake(s.wakeIntake)
	s.mu.Lock()
	defer s.mu.Unlock()
	if status := natslink.Status(m); status != "" {
		s.fail(s.pullEnded(m, status))
		return
	}
	count, seq, tag, ok := parseReply(m.Reply)
	if !ok {
		return
	}
	if s.pull.left = max(s.pull.left-1, 0); s.pull.left == 0 {
		s.heard()
	}
	s.alone = s.alone && tag == s.received+1 && count == 1
	if s.received = tag; s.exclusive && !s.alone {
		s.end(errGap)
		return
	}
	a := arrival{stored: newStored(m.Subject, seq, m.Header, m.Data), tag: tag}
	a.reply = m.Reply
	if s.b.folder == nil {
		a.run = "" // an external server's acknowledgements are cheap as they are
	}
	if s.alone {
		s.runs.passed(a.entry)
	}
	a.held = &holding{entry: a.entry, size: len(m.Data), redelivered: count > 1 || seq <= s.heldBefore}
	s.held[tag], s.heldBytes = a.held, s.heldBytes+a.held.size
	s.arrived = append(s.arrived, a)
}

func (s *subscription) pullEnded(m *nats.Msg, status string) error {
	description := m.Header.Get("Description")
	tooLarge := strings.Contains(description, "Exceeds MaxBytes")
	switch {
	case m.Subject != s.pull.inbox || s.pull.left == 0:
	case status == "408", tooLarge, description == "Batch Completed":
		// In a cluster this overtakes deliveries that are being replicated, and those are still to come.
		unsent, _ := strconv.Atoi(m.Header.Get("Nats-Pending-Messages"))
		s.pull.left, s.pull.large = max(s.pull.left-unsent, 0), tooLarge && unsent == s.pull.asked
		s.heard()
	case status == "503", description == "Leadership Change":
		// In a cluster the consumer may only be between leaders. The next beat finds out.
		s.pull.since = time.Time{}
	default:
		return fmt.Errorf("the server ended the subscription: %s %s", status, description)
	}
	return nil
}

// parseReply reads $JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.COUNT.SEQ.TAG.TIME.PENDING[.MORE].
func parseReply(reply string) (count, seq, tag uint64, ok bool) {
	first := 4
	if strings.Count(reply, ".") > 8 {
		first = 6
	}
	var numbers [3]uint64
	i := -first
	for word := range strings.SplitSeq(reply, ".") {
		if i >= 0 && i < len(numbers) {
			numbers[i], _ = strconv.ParseUint(word, 10, 64)
		}
		i++
	}
	return numbers[0], numbers[1], numbers[2], numbers[0] > 0 && numbers[1] > 0 && numbers[2] > 0
}

func (s *subscription) handOut(arrived []arrival, last <-chan struct{}) error {
	if s.heldFile != nil && len(arrived) > 0 {
		for _, a := range arrived {
			s.newest = max(s.newest, a.seq)
		}
		if err := s.heldFile.Note(s.newest); err != nil {
			return err
		}
	}
	for i := range arrived {
		a := &arrived[i]
		m, found, err := a.message(s.ctx, s.conn, s.q)
		if err != nil {
			return err
		}
		if a.body != 0 {
			s.mu.Lock()
			a.held.body = a.body
			s.mu.Unlock()
		}
		d := &broker.Delivery{Message: m, Redelivered: a.held.redelivered, Tag: a.tag}
		found = found && !s.stale.has(a.seq)
		*a = arrival{}
		if !found {
			s.Ack(d)
			continue
		}
		select {
		case s.deliveries <- d:
			continue
		default:
		}
		select {
		case s.deliveries <- d:
		case <-last:
			s.Release(d) // nobody reads any more
		case <-s.ctx.Done():
			return nil
		}
	}
	return nil
}
