package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/wasmworker/wasmworker/abi"
)

// deaths counts the hosts that have died with a message, and ends a message that kills too many.
//
// The broker's own count cannot serve: classic queues have none, and quorum queues charge every
// prefetched message for a death, a drain and a peek alike. So a redelivered message gets a note
// before its handler starts, which is erased when the handler returns. A note that is left is a
// death. A message that has one runs alone from then on, so that no neighbour shares its blame.
type deaths struct {
	*session
	// A note costs a round trip, and a whole prefetch window comes back after a death. A message that
	// was running is mostly near its front, so only the first ones and a trickle after that are watched.
	budget *rate.Limiter
	burst  burst // the rest
}

func newDeaths(s *session) *deaths {
	return &deaths{session: s, budget: rate.NewLimiter(10, 256+s.config.Concurrency), burst: burst{session: s}}
}

// suspects lets one message that has seen a death run at a time. It belongs to the process, since
// that is what dies, whichever worker's message killed it.
var suspects = semaphore.NewWeighted(1)

// countDeaths returns how many hosts died with a message, and whether it is certain that the message
// was to blame. The death that first brought it back left no note; it is counted only when another
// follows, because a peek or a drain brings a message back too.
func countDeaths(notes []note) (count int, certain bool) {
	if len(notes) == 0 {
		return 0, false
	}
	var shared, alone int
	for _, n := range notes {
		if n.Kind == noteAlone {
			alone++
		} else {
			shared = 1
		}
	}
	return 1 + shared + alone, alone > 0
}

// watch runs a redelivered job, and releases the slot that the caller took for it.
func (w *deaths) watch(j *job) (abi.Result, error) {
	slots := int64(1)
	defer func() { w.slots.Release(slots) }()

	earlier, err := w.notes.read(w.intake, j)
	if err != nil {
		return abi.Result{}, err
	}
	earlier = slices.DeleteFunc(earlier, func(n note) bool { return n.Kind != noteStart && n.Kind != noteAlone })
	count, certain := countDeaths(earlier)
	if count == 0 && !w.budget.Allow() {
		watched, err := w.burst.enter()
		if err != nil {
			return abi.Result{}, err
		}
		defer w.burst.leave()
		if !watched {
			return w.runHandler(j)
		}
	}
	switch {
	case certain && count > w.config.MaxDeliveries:
		j.notes = append(j.notes, earlier...)
		description := fmt.Sprintf("hosts have died %d times with this message, and max_deliveries is %d", count, w.config.MaxDeliveries)
		return abi.Result{Verdict: abi.DeadLetter, Reason: abi.ReasonDeliveryLimit, Description: description}, nil
	case count == 0 && w.config.MaxDeliveries > 1:
		return w.runNoted(j, noteStart, nil)
	}

	w.slots.Release(slots)
	slots = 0
	// Another worker's suspect may be slow on purpose. It is worth a wait only after a real death.
	patience := time.Minute
	if count == 0 {
		patience = 50 * time.Millisecond
	}
	waiting, cancel := context.WithTimeout(w.intake, patience)
	defer cancel()
	if suspects.Acquire(waiting, 1) == nil {
		defer suspects.Release(1)
	}
	if err := w.slots.Acquire(w.intake, int64(w.config.Concurrency)); err != nil {
		return abi.Result{}, err
	}
	slots = int64(w.config.Concurrency)
	defer w.notes.flush(w.settling) // before anything else can run, and kill the host
	return w.runNoted(j, noteAlone, earlier)
}

// runNoted runs the handler under a note. A verdict clears the earlier notes too.
func (w *deaths) runNoted(j *job, kind string, earlier []note) (abi.Result, error) {
	written, err := w.notes.write(w.handling, j, kind, time.Now(), 0)
	defer w.notes.erase(written)
	if err != nil {
		return abi.Result{}, err
	}
	result, err := w.runHandler(j)
	if err == nil {
		w.notes.erase(earlier...)
	}
	return result, err
}
