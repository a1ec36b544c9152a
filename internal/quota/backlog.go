package quota

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// ErrBacklog is a message that would take a tenant past its backlog.
var ErrBacklog = errors.New("the tenant's backlog is full")

// Backlog bounds the messages in a tenant's queues. Counting them costs a question to the broker for
// each queue, so between two counts it adds up what it lets in.
type Backlog struct {
	// Count returns how many messages the tenant's queues hold.
	Count func(ctx context.Context) (int, error)

	// Admissions take turns, since a true count needs a time with none. Delayed never waits for one.
	admitting sync.Mutex

	mu        sync.Mutex
	counted   int
	countedAt time.Time
	// admitted is what no count can be trusted to include yet, by the time from which one can: it is
	// on its way to the broker, or waits out a delay.
	admitted   map[time.Time]int
	unseen     int // their sum
	admittedAt time.Time
}

const (
	recount = 250 * time.Millisecond
	transit = 250 * time.Millisecond
)

// Admit counts n more messages that arrive after delay, or refuses them all.
func (b *Backlog) Admit(ctx context.Context, n int, delay time.Duration, limit int) error {
	b.admitting.Lock()
	defer b.admitting.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.countedAt) > recount {
		if err := b.recount(ctx, 0); err != nil {
			return err
		}
	}
	if b.counted+b.unseen+n > limit && b.countedAt.Sub(b.admittedAt) < 2*transit {
		// Some may have been handled already, or be counted twice. A refusal must rest on a true count.
		if err := b.recount(ctx, 2*transit); err != nil {
			return err
		}
	}
	if b.counted+b.unseen+n > limit {
		return fmt.Errorf("%w: its queues hold %d messages, and the limit is %d; handle, replay or discard some", ErrBacklog, b.counted+b.unseen, limit)
	}
	b.add(n, delay)
	return nil
}

// Delayed counts a message that cannot be refused, and that leaves its queue for a time.
func (b *Backlog) Delayed(delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.add(1, delay); len(b.admitted) > 1000 { // only a count drops old entries otherwise
		b.forget(time.Now())
	}
}

func (b *Backlog) add(n int, delay time.Duration) {
	if b.admitted == nil {
		b.admitted = map[time.Time]int{}
	}
	step := transit << max(bits.Len64(uint64(delay/transit))-4, 0) // few entries, whatever the delays
	b.admitted[time.Now().Add(delay+transit).Truncate(step).Add(step)] += n
	b.unseen, b.admittedAt = b.unseen+n, time.Now()
}

// recount counts after a pause. It lets go of mu meanwhile.
func (b *Backlog) recount(ctx context.Context, pause time.Duration) error {
	b.mu.Unlock()
	var counted int
	err := wait.For(ctx, pause)
	began := time.Now()
	if err == nil {
		counted, err = b.Count(ctx)
	}
	if b.mu.Lock(); err != nil {
		return err
	}
	b.counted, b.countedAt = counted, began
	b.forget(began)
	return nil
}

// forget drops what any count from that time on includes.
func (b *Backlog) forget(from time.Time) {
	for seenFrom, n := range b.admitted {
		if !seenFrom.After(from) {
			delete(b.admitted, seenFrom)
			b.unseen -= n
		}
	}
}
