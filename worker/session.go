package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/wasmworker/wasmworker/broker"
)

// A session is the work of one subscription. When that ends, its deliveries are already on their way
// to someone else, so the session stops its handlers and sends nothing more.
type session struct {
	*Worker
	phases
	end func()

	sub      broker.Subscription
	line     line
	step     step                // the life of a job, with the features that wrap it
	slots    *semaphore.Weighted // one for each running handler
	prefetch *prefetch
	rest     rest
	deaths   *deaths
	couriers *couriers // nil where a feature must see the decision carried out
	runners  sync.WaitGroup
	spares   chan struct{} // on which spare runners wait for a place
	holding  atomic.Int64  // this session's share of the worker's held messages
}

// A line is the order in which deliveries are served.
type line interface {
	// next returns the next job, or nil when there will be no more.
	next() *job
	// requeue arranges another run of a job whose attempt failed.
	requeue(j *job, d decision) error
	// finish takes back a job whose decision has been carried out.
	finish(j *job)
}

// A step takes a job to the point where its delivery can be acknowledged. An error means that it was
// interrupted, and must be given back.
type step func(j *job) (decision, error)

func newSession(w *Worker, sub broker.Subscription, shift *phases) *session {
	s := &session{Worker: w, sub: sub, spares: make(chan struct{}), slots: semaphore.NewWeighted(int64(w.config.Concurrency))}
	s.phases, s.end = shift.child()
	s.prefetch = newPrefetch(w.config.Concurrency, sub.SetPrefetch) // which an exclusive subscription ignores
	s.deaths = newDeaths(s)
	s.line, s.step = plainLine{s}, s.attempt
	if w.config.OrderBy.IsSet() {
		s.line = newOrderedLine(s)
	}
	if w.config.Dedupe > 0 {
		s.step = dedupe{s, s.step}.step
	}
	if w.config.Tracer != nil {
		s.step = traced{s, s.step}.step
	}
	if !w.config.OrderBy.IsSet() && w.config.Dedupe == 0 && w.config.Tracer == nil {
		s.couriers = newCouriers(s)
	}
	if w.config.Rate > 0 {
		s.prefetch.least = time.Duration(float64(w.config.Concurrency) / w.config.Rate * float64(time.Second))
	}
	return s
}

// run returns when the subscription has ended or has been drained.
func (s *session) run() {
	s.notes.forget()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		<-s.sub.Done()
		s.end()
	})
	for range s.config.Concurrency {
		s.startRunner()
	}

	<-s.intake.Done()
	s.sub.Stop()
	s.startRunner() // gives back what was prefetched, while the others may still be busy
	s.runners.Wait()
	s.deaths.burst.end(false)
	if s.config.OrderBy.IsSet() && s.sub.Err() == nil {
		s.notes.flushInGrace() // later it would hide the notes from the next host
	}

	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := s.sub.Close(ctx); err != nil && s.sub.Err() == nil {
		s.log.Warn("the broker did not take the last acknowledgements; those messages will run again", "error", err)
	}
	watcher.Wait()
	s.held.Add(-s.holding.Load())
}

// receive returns the next delivery as a job, or nil when there will be no more.
func (s *session) receive() *job {
	d, ok := <-s.sub.Deliveries()
	if !ok {
		return nil
	}
	s.hold(1)
	s.count[received].Add(1)
	j := newJob(d, s.config.Bytes)
	j.message.Queue = s.config.Queue
	return j
}

func (s *session) hold(n int64) {
	s.holding.Add(n)
	s.held.Add(n)
}

func (s *session) ack(j *job) {
	s.sub.Ack(j.delivery)
	s.notes.erase(j.notes...)
	s.hold(-1)
}

func (s *session) release(j *job) {
	// One that has failed in place goes back with the subscription, marked, so that its note is looked for.
	if j.place == nil || len(j.notes) == 0 {
		s.sub.Release(j.delivery)
	}
	s.hold(-1)
	s.count[released].Add(1)
}

// plainLine serves deliveries as they come, and retries at the back of the queue.
type plainLine struct{ *session }

func (l plainLine) next() *job                       { return l.receive() }
func (l plainLine) requeue(j *job, d decision) error { return l.sendCopy(j, d.delay) }
func (l plainLine) finish(j *job)                    { l.ack(j) }
