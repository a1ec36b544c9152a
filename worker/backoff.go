package worker

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// A backoff spaces out the tries of something that keeps failing.
type backoff struct {
	next, most time.Duration
}

func newBackoff() backoff { return backoff{next: 20 * time.Millisecond, most: 2 * time.Second} }

// wait pauses for longer each time, or returns the error of a ctx that ends first.
func (b *backoff) wait(ctx context.Context) error {
	pause := b.next/2 + rand.N(b.next/2)
	b.next = min(2*b.next, b.most)
	return wait.For(ctx, pause)
}
