package worker

import (
	"container/heap"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"
)

// OrderWindow is how far into its queue an ordered worker sees. A stuck key holds back other keys only
// when this many of its messages are waiting. It is the same on every host and never changes, because
// a RabbitMQ quorum queue reorders when a consumer with a smaller window dies.
const OrderWindow = 20_000

// An orderedLine serves one message of a key at a time, oldest first. Its subscription is exclusive,
// so that holds across hosts. A copy would go to the back of the queue, so a failed message waits in
// place, unacknowledged, with its count in a note.
type orderedLine struct {
	*session
	spill    *spill
	recalled map[string]bool // the notes that have found their job; only admitAll uses it

	mu     sync.Mutex
	wake   sync.Cond
	lanes  map[string]*job // the newest job of each key that has any
	ready  byArrival
	timers map[*job]*time.Timer
	closed bool

	underWay, weight int // the jobs between next and finish
}

// A place is a job's position in an ordered line.
type place struct {
	key     string
	arrival uint64
	behind  *job      // the next job of the same key
	due     time.Time // when a failed job runs again
	body    stowed
}

func (p *place) lane() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.key))) }

// weight is what a job is taken to hold while it is under way.
func (p *place) weight() int { return p.body.size + 16<<10 }

func newOrderedLine(s *session) *orderedLine {
	l := &orderedLine{session: s, spill: newSpill(s.config.SpillDir, s.log), recalled: map[string]bool{}, lanes: map[string]*job{}, timers: map[*job]*time.Timer{}}
	l.wake.L = &l.mu
	s.runners.Go(l.admitAll)
	return l
}

// admitAll puts each delivery in its lane. At the end it forgets those that wait: closing the
// subscription gives them back, in order.
func (l *orderedLine) admitAll() {
	var arrival uint64
	for j := l.receive(); j != nil; j = l.receive() {
		arrival++
		j.place = &place{key: laneOf(l.config.OrderBy.of(j)), arrival: arrival}
		if l.intake.Err() == nil && l.recall(j) == nil {
			l.spill.stow(j)
			l.admit(j)
		}
	}
	l.mu.Lock()
	l.closed = true
	for _, timer := range l.timers {
		timer.Stop()
	}
	l.mu.Unlock()
	l.wake.Broadcast()
	l.spill.close()
}

// laneOf shortens a long key, which would stay in memory after its body had gone to disk.
func laneOf(key string) string {
	if len(key) <= sha256.Size {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return string(sum[:]) + "#"
}

// recall restores the count and the due time of a job that was waiting in place on another host.
func (l *orderedLine) recall(j *job) error {
	if !j.delivery.Redelivered || j.place.key == "" {
		return nil
	}
	notes, err := l.notes.read(l.intake, j)
	for _, n := range notes {
		// Equal messages with no id have one fingerprint. The note is of the first that has its key.
		if n.Kind == noteRequeue && (n.Lane == "" || n.Lane == j.place.lane()) && !l.recalled[n.ID] {
			j.notes, l.recalled[n.ID] = append(j.notes, n), true
			if n.Requeues >= j.requeues() {
				j.message.Attempt, j.place.due = n.Requeues+1, n.Time
			}
		}
	}
	return err
}

func (l *orderedLine) admit(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key := j.place.key; key != "" {
		last := l.lanes[key]
		l.lanes[key] = j
		if last != nil {
			last.place.behind = j
			return
		}
	}
	l.schedule(j)
}

// schedule makes the first job of a lane ready, once it is due. The caller holds mu.
func (l *orderedLine) schedule(j *job) {
	if l.closed {
		return
	}
	if due := j.place.due; !due.IsZero() {
		j.place.due = time.Time{}
		l.timers[j] = time.AfterFunc(min(time.Until(due), l.config.Retry.MaxDelay), func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.timers, j)
			l.schedule(j)
		})
		return
	}
	heap.Push(&l.ready, j)
	l.wake.Signal()
}

func (l *orderedLine) next() *job {
	l.mu.Lock()
	// Jobs step aside to wait for the store or the broker, so the runners alone do not bound how many are out.
	for !l.closed && (len(l.ready) == 0 || l.underWay >= l.config.Concurrency && l.weight >= spillBudget) {
		l.wake.Wait()
	}
	if l.closed {
		l.mu.Unlock()
		return nil
	}
	j := heap.Pop(&l.ready).(*job)
	l.underWay, l.weight = l.underWay+1, l.weight+j.place.weight()
	l.mu.Unlock()
	if err := l.spill.fetch(j, l.config.Bytes); err != nil {
		if l.intake.Err() == nil {
			l.log.Error("cannot read a waiting message back from disk; subscribing again", "error", err)
			l.endIntake()
		}
		return nil
	}
	return j
}

func (l *orderedLine) requeue(j *job, d decision) error {
	if j.place.key == "" {
		return l.sendCopy(j, d.delay)
	}
	j.stepAside()
	due := time.Now().Add(d.delay)
	written, err := l.notes.write(l.settling, j, noteRequeue, due, j.nextCount())
	if err == nil {
		l.notes.erase(j.notes...)
		j.notes, j.place.due = []note{written}, due
	}
	return err
}

func (l *orderedLine) finish(j *job) {
	p, next := j.place, j
	weight := p.weight()
	if p.due.IsZero() {
		l.ack(j) // first, so that no later acknowledgement of the key can overtake it
	} else {
		j.message.Attempt = j.nextCount() + 1
		l.spill.stow(j)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.weight >= spillBudget {
		l.wake.Broadcast()
	}
	if l.underWay, l.weight = l.underWay-1, l.weight-weight; p.due.IsZero() {
		next = p.behind
	}
	if next != nil {
		l.schedule(next)
	} else {
		delete(l.lanes, p.key)
	}
}

// byArrival is a heap of jobs, oldest first. That is fair to keys, and lets acknowledgements form runs.
type byArrival []*job

func (h byArrival) Len() int           { return len(h) }
func (h byArrival) Less(a, b int) bool { return h[a].place.arrival < h[b].place.arrival }
func (h byArrival) Swap(a, b int)      { h[a], h[b] = h[b], h[a] }
func (h *byArrival) Push(j any)        { *h = append(*h, j.(*job)) }

func (h *byArrival) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return j
}
