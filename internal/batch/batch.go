// Package batch lets concurrent callers share one round trip or one sync, with no waiting for a batch
// to fill: whatever arrives while one batch runs is the next.
package batch

import "sync"

// Queue hands items to a function in order, one batch at a time. It has a goroutine only while it
// has items.
type Queue[T any] struct {
	run     func([]T)
	workers *sync.WaitGroup

	mu      sync.Mutex
	items   []T
	running bool
}

// New returns a queue whose goroutine is counted in workers.
func New[T any](workers *sync.WaitGroup, run func([]T)) *Queue[T] {
	return &Queue[T]{run: run, workers: workers}
}

// Add does not block.
func (q *Queue[T]) Add(items ...T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, items...)
	if !q.running {
		q.running = true
		q.workers.Go(q.drain)
	}
}

// Idle reports whether every item that was added has been dealt with.
func (q *Queue[T]) Idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.running
}

func (q *Queue[T]) drain() {
	for {
		q.mu.Lock()
		items := q.items
		q.items, q.running = nil, len(items) > 0
		q.mu.Unlock()
		if len(items) == 0 {
			return
		}
		q.run(items)
	}
}
