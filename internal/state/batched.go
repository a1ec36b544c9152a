package state

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/batch"
)

// A backend carries out many calls in one round trip or one transaction.
type backend interface {
	// apply carries out calls as if in order. An error stands for all of them. It has one caller at a time.
	apply(ctx context.Context, calls []*call) error
	close() error
}

type verb uint8

const (
	get verb = iota
	set
	swap
)

// call is one call and its outcome. It shares no bytes with its caller, who may be gone.
type call struct {
	verb       verb
	key        string
	old, value []byte
	ttl        time.Duration
	ctx        context.Context

	wrote   bool
	current []byte
	err     error
	done    chan struct{}
}

// decide sets the outcome of a call on a key that holds current, and reports whether it writes.
func (c *call) decide(current []byte) bool {
	c.wrote = c.verb == set || c.verb == swap && (c.old == nil) == (current == nil) && bytes.Equal(c.old, current)
	if c.current = nil; !c.wrote {
		c.current = bytes.Clone(current)
	}
	return c.wrote
}

const (
	maxBatch      = 2000
	maxBatchBytes = 8 << 20
	// forever stands for any longer ttl, whose end would overflow a clock.
	forever = 100 * 365 * 24 * time.Hour
)

// batched is a Store whose concurrent calls go to a backend together.
type batched struct {
	backend backend
	waiting *batch.Queue[*call]
	workers sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc
	closing sync.RWMutex
	close   func() error
}

func newBatched(b backend) *batched {
	s := &batched{backend: b}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.waiting = batch.New(&s.workers, s.run)
	s.close = sync.OnceValue(func() error {
		s.closing.Lock()
		s.cancel()
		s.closing.Unlock()
		s.workers.Wait()
		return b.close()
	})
	return s
}

func (s *batched) Close() error { return s.close() }

func (s *batched) Get(ctx context.Context, key string) ([]byte, error) {
	_, current, err := s.do(ctx, get, key, nil, nil, 0)
	return current, err
}

func (s *batched) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, _, err := s.do(ctx, set, key, nil, value, ttl)
	return err
}

func (s *batched) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	return s.do(ctx, swap, key, old, value, ttl)
}

func (s *batched) do(ctx context.Context, v verb, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	if len(key) > MaxKey || len(value) > MaxValue || len(old) > MaxValue {
		return false, nil, fmt.Errorf("%w: a key has at most %d bytes and a value %d", ErrTooLarge, MaxKey, MaxValue)
	}
	if ttl < 0 {
		value = nil // it has expired already
	}
	c := &call{
		verb: v, key: key, old: bytes.Clone(old), value: bytes.Clone(value), ttl: min(ttl, forever),
		ctx: ctx, done: make(chan struct{}),
	}
	s.closing.RLock()
	closed := s.ctx.Err() != nil
	if !closed {
		s.waiting.Add(c)
	}
	s.closing.RUnlock()
	if closed {
		return false, nil, errClosed
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		return false, nil, ctx.Err()
	}
	if c.err != nil {
		return false, nil, fmt.Errorf("state store: %w", c.err)
	}
	return c.wrote, c.current, nil
}

func (s *batched) run(waiting []*call) {
	var err error // once the backend has failed, those behind do not each wait for it to fail again
	calls := make([]*call, 0, min(len(waiting), maxBatch))
	for size := 0; len(waiting) > 0; calls, size = calls[:0], 0 {
		for ; len(waiting) > 0 && len(calls) < maxBatch && size < maxBatchBytes; waiting = waiting[1:] {
			c := waiting[0]
			if c.err = c.ctx.Err(); c.err != nil {
				close(c.done)
				continue
			}
			calls, size = append(calls, c), size+len(c.old)+len(c.value)
		}
		if err == nil && len(calls) > 0 {
			err = s.backend.apply(s.ctx, calls)
		}
		for _, c := range calls {
			if err != nil {
				c.err = err
			}
			close(c.done)
		}
	}
}
