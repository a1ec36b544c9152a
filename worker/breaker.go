package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/abi"
)

// Breaker says when a worker stops starting messages because nearly all of them fail. A failure is a
// retry or a crash: a dead letter or a drop is an answer about one message, not a sign of an outage.
type Breaker struct {
	FailureRate float64       // from 0 to 1
	Runs        int           // it is judged over this many of the latest runs,
	Within      time.Duration // of those no older than this, if it is set
	Pause       time.Duration // between probes
}

const (
	// breakerFewest is how many runs a window of time must hold to be judged.
	breakerFewest = 10
	// breakerPatience ends the sparing of probes. Without it, a queue that held only bad messages
	// would keep the breaker open, and them alive, for ever.
	breakerPatience = 24 * time.Hour
)

// A breaker is closed, or open. While it is open one message a pause runs as a probe, and a failure
// costs no attempt. A probe that does not fail closes it.
type breaker struct {
	Breaker
	log *slog.Logger

	mu       sync.Mutex
	latest   []run // while closed, oldest first
	openedAt time.Time
	probeAt  time.Time
	closed   chan struct{} // nil while closed; closed when it closes
}

type run struct {
	at     time.Time
	failed bool
}

// admit returns nil if a job may start now, and otherwise a function that waits until it is worth
// asking again.
func (b *breaker) admit(j *job, now time.Time) (wait func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if j.probe = b.closed != nil && !now.Before(b.probeAt); j.probe {
		b.probeAt = now.Add(b.Pause)
	}
	if b.closed == nil || j.probe {
		return nil
	}
	closed, left := b.closed, b.probeAt.Sub(now)
	return func(ctx context.Context) {
		select {
		case <-closed:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// observe takes note of a run, and reports whether it is a failure that must not be counted.
func (b *breaker) observe(j *job, verdict abi.Verdict, now time.Time) (spared bool) {
	failed := verdict == abi.Retry || verdict == abi.Crash
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed == nil && b.trips(run{now, failed}):
		b.closed, b.latest, b.openedAt, b.probeAt = make(chan struct{}), nil, now, now.Add(b.Pause)
		b.log.Error("breaker open: nearly all messages fail, so only probes will run", "pause", b.Pause.String())
		return false // or else a bad message that opens it alone would do so for ever
	case b.closed != nil && j.probe && !failed:
		close(b.closed)
		b.closed = nil
		b.log.Info("breaker closed: a probe succeeded", "open_for", now.Sub(b.openedAt).Round(time.Millisecond).String())
	}
	return failed && b.closed != nil && now.Sub(b.openedAt) < breakerPatience
}

func (b *breaker) trips(last run) bool {
	b.latest = append(b.latest, last)
	b.latest = b.latest[max(len(b.latest)-b.Runs, 0):]
	if !last.failed {
		return false
	}
	needed := b.Runs
	if b.Within > 0 {
		for needed = min(needed, breakerFewest); last.at.Sub(b.latest[0].at) > b.Within; {
			b.latest = b.latest[1:]
		}
	}
	failures := 0
	for _, r := range b.latest {
		if r.failed {
			failures++
		}
	}
	return len(b.latest) >= needed && float64(failures) >= b.FailureRate*float64(len(b.latest))
}

func (b *breaker) isOpen() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.closed != nil
}
