// Package deadletter lists, sums up, replays and discards a worker's dead letters, on any broker.
//
// A broker shows a queue only from its head, and a look can shuffle it. So each call reads the whole
// queue, and the order of letters comes from their content: the time of failure, then the id.
package deadletter

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/wasmworker/wasmworker/broker"
	"github.com/wasmworker/wasmworker/internal/wait"
)

// Broker is the part of a broker that dead letters need.
type Broker interface {
	broker.Inspector
	broker.Publisher
}

// Queue is one worker's view of its dead-letter queue: its own letters, and those that other software
// wrote. Where the queue does not exist, its methods return [broker.ErrNotFound].
type Queue struct {
	Broker  Broker
	Name    string // the dead-letter queue
	Source  string // the worker's queue
	Owned   bool   // see [broker.BrowseOptions]
	Strict  bool   // letters that do not name Source are another's, and are not even shown
	TempDir string // for lists that outgrow memory; "" is the system's

	patience, round time.Duration // tests shorten the defaults
}

// defaultPatience is how long a call waits for another's look to end, before [broker.ErrBusy].
const defaultPatience = 5 * time.Second

// browse is one look at the whole queue, under the context looking, once it is this caller's turn. It
// calls prepare before each try.
func (q Queue) browse(ctx, looking context.Context, prepare func(), visit func(*sighting) (broker.Removal, error)) error {
	for deadline := time.Now().Add(cmp.Or(q.patience, defaultPatience)); ; {
		prepare()
		began := false
		err := q.Broker.Browse(looking, q.Name, broker.BrowseOptions{Owned: q.Owned}, func(d *broker.Delivery) (broker.Removal, error) {
			began = true
			return visit(&sighting{Delivery: d, failure: readFailure(&d.Message)})
		})
		if began || !errors.Is(err, broker.ErrBusy) || time.Now().After(deadline) {
			return err
		}
		// At random, so that two who turned each other away do not meet again.
		if err := wait.For(ctx, 10*time.Millisecond+rand.N(60*time.Millisecond)); err != nil {
			return err
		}
	}
}

// look shows see the letters that a filter picks, in the queue's order, and removes none.
func (q Queue) look(ctx context.Context, f *filter, see func(*sighting) error) error {
	pastCursor := f.pastCursor()
	return q.browse(ctx, ctx, func() {}, func(s *sighting) (broker.Removal, error) {
		if !f.picks(s) || !pastCursor(s) {
			return nil, nil
		}
		return nil, see(s)
	})
}

// List shows visit the selected letters, oldest first. The queue is free again before the first is
// shown, so a slow reader keeps nobody waiting. An error from visit ends the list, and is returned.
func (q Queue) List(ctx context.Context, selector Selector, visit func(*Letter) error) error {
	f, err := q.filter(selector)
	if err != nil {
		return err
	}
	last := f.after
	return q.inOrder(ctx, f, packLetter, func(k key, packed []byte) error {
		if k != last.key {
			last = cursor{key: k}
		}
		last.n++
		letter, err := unpackLetter(packed)
		if err != nil {
			return err
		}
		letter.Cursor = last.String()
		return visit(letter)
	})
}

// inOrder shows visit what pack makes of each letter that a filter picks, in order and up to its limit.
func (q Queue) inOrder(ctx context.Context, f *filter, pack func(*sighting) ([]byte, error), visit func(key, []byte) error) error {
	sorted := &sorter{dir: q.TempDir, limit: f.Limit, budget: sortBudget}
	defer sorted.close()
	err := q.look(ctx, f, func(s *sighting) error {
		if sorted.isPast(s.at.UnixMicro()) {
			return nil
		}
		packed, err := pack(s)
		if err != nil {
			return err
		}
		return sorted.add(s.key(), packed)
	})
	if err != nil {
		return err
	}
	return sorted.each(func(k key, packed []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(k, packed)
	})
}
