package worker

import (
	"sync"
	"sync/atomic"
	"time"
)

// A handler that takes less than brisk is done before a second runner could be woken, so more runners
// only cost wake-ups, and leave gaps in the acknowledgements whenever the system suspends one.
const (
	brisk     = 5 * time.Microsecond
	restCheck = 2 * time.Millisecond
)

// A rest is where all runners but one wait while the handler is brisk. They come back within a few
// milliseconds of that one making no progress, as when it meets a slow message.
type rest struct {
	brisk   atomic.Bool
	resting atomic.Int64

	watch sync.Mutex // held by the one that keeps the time; the others wait for it
	seen  int64      // the runs at its last look
}

func (s *session) restIfSpare() {
	r := &s.rest
	if !r.brisk.Load() || r.resting.Load() >= int64(s.config.Concurrency-1) {
		return
	}
	defer r.resting.Add(-1)
	if r.resting.Add(1) >= int64(s.config.Concurrency) {
		return
	}
	r.watch.Lock()
	defer r.watch.Unlock()
	// Fewer runs than this in a check, and the handler is not brisk now, whatever it was.
	const least = int64(restCheck / brisk / 20)
	for r.brisk.Load() && s.intake.Err() == nil {
		done := s.count[runs].Load()
		if done-r.seen < least {
			return
		}
		r.seen = done
		time.Sleep(restCheck)
	}
}
