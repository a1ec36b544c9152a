package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/wait"
)

const (
	// defaultRound is how long a paced replay holds the queue at a time. RabbitMQ closes a channel that
	// holds a delivery past its consumer timeout, which a site can set as low as a minute.
	defaultRound = 30 * time.Second
	// grace is how long an interrupted removal waits for the confirms of what it has sent. Each that it
	// does not wait for may become a duplicate.
	grace = 5 * time.Second
	// catchUp is how far behind its pace a replay may be and still make up for it, as timers are coarse.
	catchUp = 10 * time.Millisecond
)

// ErrElsewhere says that a replay or a discard did the rest of its work, but left letters that other
// software took from another queue than the worker's. They are somebody else's until selected by id.
var ErrElsewhere = errors.New("failed in another queue")

// A removal is one replay or discard.
type removal struct {
	Queue
	send     func(context.Context, *sighting) <-chan error // yields nil once the letter may leave
	check    func(*sighting) error                         // if not nil, sees each letter before any leaves
	single   bool                                          // more than one letter is an error
	dryRun   bool
	gap      time.Duration // between two letters
	progress func(done, total int)

	filter *filter
	plan   map[uint64]uint32 // how many letters of each sum are still to go; nil takes all that the filter picks
	due    time.Time         // of the next letter

	strangers     int
	strangerQueue string
}

func (r *removal) run(ctx context.Context, selector Selector) (done int, err error) {
	if r.filter, err = r.Queue.filter(selector); err != nil {
		return 0, err
	}
	// Taking all at full speed needs one look, which ends by itself where the queue ended at its start.
	var total int
	if r.dryRun || r.gap > 0 || !selector.picksAll() {
		if total, err = r.makePlan(ctx); err != nil {
			return 0, err
		}
	}
	if r.dryRun {
		return total, r.leftBehind()
	}
	c := newConfirms(total, r.progress)
	for more := r.plan == nil || total > 0; more && err == nil; {
		if more, err = r.takeRound(ctx, c); more && err == nil {
			err = wait.For(ctx, time.Until(r.due))
		}
	}
	return c.close(err == nil), cmp.Or(err, r.leftBehind())
}

// makePlan notes the letters that List would show now. One that fails again has another sum.
func (r *removal) makePlan(ctx context.Context) (total int, err error) {
	r.plan = map[uint64]uint32{}
	note := func(sum uint64, stranger string) {
		if r.leaves(stranger) {
			return
		}
		if total++; !r.dryRun {
			r.plan[sum]++
		}
	}
	pack := func(s *sighting) (stranger []byte, err error) {
		if r.check != nil {
			err = r.check(s)
		}
		return []byte(r.stranger(s)), err
	}
	if r.filter.Limit > 0 {
		err = r.inOrder(ctx, r.filter, pack, func(k key, stranger []byte) error {
			note(k.sum, string(stranger))
			return nil
		})
	} else {
		err = r.look(ctx, r.filter, func(s *sighting) error {
			stranger, err := pack(s)
			note(s.sum(), string(stranger))
			return err
		})
	}
	if err == nil && r.single && total > 1 {
		err = badRequest("%d dead letters have that id, and a mended body is for one; add a limit of 1 for the oldest, or a time", total)
	}
	return total, err
}

// stranger returns the queue in which a letter failed, if that makes it somebody else's. What was put
// in the queue that bears the worker's name was meant for the worker.
func (r *removal) stranger(s *sighting) string {
	if s.queue == r.Source || r.Name == r.Source+".dlq" || len(r.filter.IDs) > 0 {
		return ""
	}
	return s.queue
}

func (r *removal) leaves(stranger string) bool {
	if stranger != "" {
		r.strangers, r.strangerQueue = r.strangers+1, stranger
	}
	return stranger != ""
}

func (r *removal) leftBehind() error {
	if r.strangers == 0 {
		return nil
	}
	return fmt.Errorf("left %d that %w, such as %.100q; select them by id to take them all the same", r.strangers, ErrElsewhere, r.strangerQueue)
}

// takeRound is one look. It always reads to the end, since stopping early shuffles a quorum queue.
func (r *removal) takeRound(ctx context.Context, c *confirms) (more bool, err error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()

	var end time.Time
	err = r.browse(ctx, lasting, func() {
		end = time.Now().Add(cmp.Or(r.round, defaultRound))
		if r.plan == nil && r.progress != nil {
			info, _ := r.Broker.Queue(ctx, r.Name) // the look reports what is wrong
			c.total.Store(int64(info.Ready))
		}
	}, func(s *sighting) (broker.Removal, error) {
		if more || ctx.Err() != nil || !r.takes(s, c) {
			return nil, ctx.Err()
		}
		if r.gap > 0 {
			if more = r.due.After(end); more {
				return nil, nil
			}
			if err := r.pace(ctx); err != nil {
				return nil, err
			}
		}
		if r.plan != nil {
			r.plan[s.sum()]--
		}
		return c.count(r.send(lasting, s)), nil
	})
	return more, err
}

func (r *removal) takes(s *sighting, c *confirms) bool {
	if r.plan != nil {
		return r.plan[s.sum()] > 0 && r.filter.picks(s)
	}
	if r.filter.picks(s) && !r.leaves(r.stranger(s)) {
		return true
	}
	c.total.Add(-1)
	return false
}

func (r *removal) pace(ctx context.Context) error {
	now := time.Now()
	pause := r.due.Sub(now)
	if pause < -catchUp {
		r.due = now
	}
	if r.due = r.due.Add(r.gap); pause > 0 {
		return wait.For(ctx, pause)
	}
	return nil
}
