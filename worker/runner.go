package worker

import "time"

// A runner is a goroutine that serves one job after another, with no hand-over between goroutines
// on the plain path. There are as many as the concurrency, besides those that have stepped aside.
type runner struct {
	session *session
	aside   bool
	toRest  int           // how many more brisk runs make a streak
	took    time.Duration // its latest run
	timer   *time.Timer
}

// spareFor is how long a runner that has lost its place waits for another. To grow a new goroutine's
// stack to what a handler needs costs more than a fast handler does.
const spareFor = time.Second

// startRunner gives a place to a spare runner, or else to a new one.
func (s *session) startRunner() {
	select {
	case s.spares <- struct{}{}:
	default:
		s.runners.Go((&runner{session: s, toRest: briskStreak}).run)
	}
}

func (r *runner) run() {
	s := r.session
	for j := r.next(); j != nil; j = r.next() {
		j.runner, r.took = r, 0
		s.serveJob(j)
		if r.aside && !r.awaitPlace() {
			return
		}
		r.restIfSpare()
	}
}

func (r *runner) next() *job {
	r.session.rest.idle.Add(1)
	defer r.session.rest.idle.Add(-1)
	return r.session.line.next()
}

func (r *runner) awaitPlace() bool {
	if r.timer == nil {
		r.timer = time.NewTimer(spareFor)
	} else {
		r.timer.Reset(spareFor)
	}
	select {
	case <-r.session.spares:
		r.aside = false
	case <-r.timer.C:
	case <-r.session.intake.Done():
	}
	return !r.aside
}

// stepAside is called before a job waits for something other than its handler. Another runner takes
// this one's place, so that waits overlap, up to the prefetch, and share round trips.
func (j *job) stepAside() {
	if r := j.runner; r != nil {
		r.aside, j.runner = true, nil
		r.session.startRunner()
	}
}
