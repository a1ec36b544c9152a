package natslink

import (
	"context"
	"sync"

	"github.com/wasmworker/wasmworker/internal/wait"
)

// A Dialer makes a connection.
type Dialer func(context.Context) (*Conn, error)

// Link keeps one connection, and dials another when a call finds it gone.
type Link struct {
	dial   Dialer
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	conn    *Conn
	attempt *attempt
}

// attempt is one dial, shared by all who wait for it.
type attempt struct {
	done chan struct{}
	err  error
}

// Open returns a link that has connected.
func Open(ctx context.Context, dial Dialer) (*Link, error) {
	l := &Link{dial: dial}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c, err := l.Acquire(ctx)
	if err != nil {
		l.Close()
		return nil, err
	}
	c.Release()
	return l, nil
}

// Acquire returns a connection, which the caller must release. It must not acquire another before
// that, because a retiring server waits for the first.
func (l *Link) Acquire(ctx context.Context) (*Conn, error) {
	for ctx.Err() == nil {
		c, a, err := l.current()
		if a == nil {
			return c, err
		}
		select {
		case <-a.done:
			if a.err != nil {
				return nil, a.err
			}
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (l *Link) current() (*Conn, *attempt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil, nil, ErrClosed
	}
	if l.conn != nil && l.conn.acquire() {
		return l.conn, nil, nil
	}
	if l.attempt == nil {
		l.attempt = &attempt{done: make(chan struct{})}
		go l.redial(l.attempt)
	}
	return nil, l.attempt, nil
}

func (l *Link) redial(a *attempt) {
	c, err := l.dial(l.ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && l.ctx.Err() != nil {
		c.Close()
		err = ErrClosed
	}
	if err == nil {
		l.conn = c
	}
	l.attempt, a.err = nil, err
	close(a.done)
}

// Connected reports whether the last connection is still up.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ctx.Err() == nil && l.conn != nil && !wait.Over(l.conn.lost)
}

// Close ends the connection, and every call on it.
func (l *Link) Close() {
	l.cancel()
	l.mu.Lock()
	c := l.conn
	l.mu.Unlock()
	if c != nil {
		c.Close()
	}
}

// Call runs f on a connection. It returns when ctx ends even if f is stuck in a write, which the
// client library does not let a context break.
func Call[T any](ctx context.Context, l *Link, f func(*Conn) (T, error)) (T, error) {
	var none T
	c, err := l.Acquire(ctx)
	if err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		defer c.Release()
		var err error
		result, err = f(c)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Do is Call for a function with no result.
func (l *Link) Do(ctx context.Context, f func(*Conn) error) error {
	_, err := Call(ctx, l, func(c *Conn) (struct{}, error) { return struct{}{}, f(c) })
	return err
}
