package worker

import (
	"context"
	"math/rand/v2"
	"time"
)

// A backoff spaces out the tries of something that keeps failing.
type backoff struct {
	next, most time.Duration
}

func newBackoff() backoff { return backoff{next: 20 * time.Millisecond, most: 2 * time.Second} }

// wait pauses for longer each time, or returns the error of a ctx that ends first.
func (b *backoff) wait(ctx context.Context) error {
	timer := time.NewTimer(b.next/2 + rand.N(b.next/2))
	defer timer.Stop()
	b.next = min(2*b.next, b.most)
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
