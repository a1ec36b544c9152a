package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/chaos/script"
	"github.com/wasmworker/wasmworker/worker"
)

// A ledger records what was sent and what came out, for the checker.
type ledger struct {
	mu       sync.Mutex
	messages []message
	endings  []ending
	ended    []bool // by number
	open     int    // the backlog that has no ending yet
	closed   int    // messages that have one
	lastRun  map[string]time.Time
}

// backlog leaves out the victim's messages, which a fault may hold up for as long as it lasts.
func (m *message) backlog() bool { return m.owed() && m.queue != victim }

func (m *message) body() []byte {
	body, _ := json.Marshal(m.Script) // numbers and text
	if m.malformed {
		return body[1:]
	}
	return body
}

// send numbers some messages and publishes them. It never sends one twice, so each duplicate is the
// product's, and the order of a key's confirmed messages is that of their numbers.
func (l *ledger) send(ctx context.Context, to broker.Publisher, delay time.Duration, batch []message) error {
	l.mu.Lock()
	for i := range batch {
		batch[i].N = len(l.messages) + i
	}
	l.messages, l.ended = append(l.messages, batch...), append(l.ended, make([]bool, len(batch))...)
	l.mu.Unlock()

	publications := make([]broker.Publication, len(batch))
	for i, m := range batch {
		p := broker.Publication{To: broker.Address{Queue: m.queue}, Delay: delay}
		if p.ID, p.Body = strconv.Itoa(m.N), m.body(); m.key != "" {
			p.Headers = map[string]any{"session-id": m.key}
		}
		publications[i] = p
	}
	if err := <-to.Publish(ctx, publications...); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sent := range batch {
		m := &l.messages[sent.N]
		if m.confirmed = true; m.backlog() && !l.ended[m.N] {
			l.open++
		}
	}
	return nil
}

// record notes an output or a dead letter.
func (l *ledger) record(d *broker.Delivery) {
	e, host := readEnding(d)
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.n >= 0 && e.n < len(l.messages) {
		m := &l.messages[e.n]
		e.damaged = e.damaged || e.reason != "" && !bytes.Contains(d.Body, m.body())
		if !l.ended[e.n] {
			l.ended[e.n] = true
			if l.closed++; m.backlog() {
				l.open--
			}
		}
	}
	l.endings = append(l.endings, e)
	if at := time.UnixMicro(e.at); host != "" && at.After(l.lastRun[host]) {
		l.lastRun[host] = at
	}
}

func readEnding(d *broker.Delivery) (e ending, host string) {
	if e.reason = d.Header(worker.HeaderReason); e.reason == "" {
		_, err := fmt.Sscanf(string(d.Body), script.Output, &e.n, &e.attempt, &e.at, &host)
		e.damaged = err != nil
		return e, host
	}
	_, err := fmt.Sscan(d.ID+" "+d.Header(worker.HeaderAttempts), &e.n, &e.attempt)
	at, timeErr := time.Parse(time.RFC3339, d.Header(worker.HeaderFailedAt))
	e.at, e.damaged = at.UnixMicro(), err != nil || timeErr != nil
	return e, ""
}

func (l *ledger) counts() (open, closed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open, l.closed
}

// settled reports whether every message that is owed an ending has one, of those that pick picks.
func (l *ledger) settled(from int, pick func(*message) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := from; n < len(l.messages); n++ {
		if m := &l.messages[n]; !l.ended[n] && m.owed() && pick(m) {
			return false
		}
	}
	return true
}

// next is the number that the next message will have.
func (l *ledger) next() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.messages)
}

func (l *ledger) ranSince(host string, t time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastRun[host].After(t)
}

func (l *ledger) account() account {
	l.mu.Lock()
	defer l.mu.Unlock()
	return check(l.messages, l.endings)
}

func copies(n int, m message) []message { return slices.Repeat([]message{m}, n) }

func clock(micros int64) string { return time.UnixMicro(micros).UTC().Format("15:04:05.000000") }
