package worker

import (
	"sync"
	"time"
)

const (
	// burstMessage stands where a note on one message has its fingerprint.
	burstMessage = "burst"
	// burstLapse is the quiet after which a burst is over.
	burstLapse = 2 * time.Second
)

// A burst is a run of redeliveries past the budget for notes. They run unwatched, under one note for
// all of them. If such a note was left, a host died in a burst, and then every message of this one is
// watched. So a message that kills hosts hides in a deep prefetch for one death only.
type burst struct {
	session *session

	mu      sync.Mutex
	notes   []note // none between bursts
	wary    bool   // they are another host's
	running int
	lapse   *time.Timer
}

// enter adds a job to the burst, and reports whether it must be watched. Without an error, leave follows.
func (b *burst) enter() (watched bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.notes) == 0 {
		s, all := b.session, &job{hash: burstMessage}
		if b.notes, err = s.notes.read(s.intake, all); err != nil {
			return false, err
		}
		if b.wary = len(b.notes) > 0; !b.wary {
			written, err := s.notes.write(s.handling, all, noteBurst, time.Now(), 0)
			if err != nil {
				s.notes.erase(written)
				return false, err
			}
			b.notes = []note{written}
		}
	}
	b.running++
	return b.wary, nil
}

func (b *burst) leave() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running--; b.running > 0 {
		return
	}
	if b.lapse == nil {
		b.lapse = time.AfterFunc(burstLapse, func() { b.end(true) })
	}
	b.lapse.Reset(burstLapse)
}

// end erases the notes, unless the burst goes on. Another host's stay if the session ended first.
func (b *burst) end(lapsed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running > 0 {
		return
	}
	if lapsed || !b.wary {
		b.session.notes.erase(b.notes...)
	}
	b.notes = nil
}
