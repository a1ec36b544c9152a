package worker

import (
	"sync"
	"sync/atomic"
	"time"
)

// A handler that takes less than brisk is done before a second runner could be woken, so more runners
// only cost wake-ups, and leave gaps in the acknowledgements whenever the system suspends one.
const (
	brisk       = 5 * time.Microsecond
	briskStreak = 8
	// A slow run calls a runner back, and its own needs a longer streak. So a few slow messages among many brisk
	// ones keep as many at work as they need.
	slow       = 10 * brisk
	slowStreak = 256
	restCheck  = 2 * time.Millisecond
	// restIdle is how long runners stay at rest while no job comes, as between two windows of a backlog.
	restIdle = 50 * time.Millisecond
)

// A rest is where a runner waits after a streak of brisk runs, unless it is the last. All come back within a
// few milliseconds of the others making no progress, as behind one slow message.
type rest struct {
	resting atomic.Int64
	idle    atomic.Int64 // runners that wait for a job
	called  atomic.Int64

	watch  sync.Mutex // held by the one that keeps the time; the others wait for it
	seen   int64      // the runs at its last look
	seenAt time.Time
}

// ran takes note of a run, and reports whether that completes a streak.
func (r *runner) ran(took time.Duration) bool {
	switch rest := &r.session.rest; {
	case took >= slow:
		if r.toRest = slowStreak; rest.called.Load() < rest.resting.Load() {
			rest.called.Add(1)
		}
	case took >= brisk:
		r.toRest = max(r.toRest, briskStreak)
	case r.toRest > 0:
		r.toRest--
	}
	return r.toRest == 0
}

func (r *runner) restIfSpare() {
	s := r.session
	rest, spare := &s.rest, int64(s.config.Concurrency-1)
	if !r.ran(r.took) || rest.resting.Load() >= spare {
		return
	}
	defer rest.resting.Add(-1)
	if rest.resting.Add(1) > spare {
		return
	}
	rest.watch.Lock()
	defer rest.watch.Unlock()
	for r.toRest = briskStreak; s.intake.Err() == nil && rest.lasts(s.count[runs].Load(), time.Now()); {
		time.Sleep(restCheck)
	}
}

// lasts takes a look, and reports whether the runner that keeps the time is to rest until the next.
func (r *rest) lasts(runs int64, now time.Time) bool {
	// Fewer runs than this in a check, and the handler is not brisk now, whatever it was.
	const least = int64(restCheck / brisk / 20)
	switch {
	case r.called.Load() > 0:
		r.called.Add(-1)
		return false
	case runs-r.seen >= least:
		r.seen, r.seenAt = runs, now
		return true
	}
	return r.idle.Load() > 0 && now.Sub(r.seenAt) < restIdle
}
