package worker

import (
	"context"
	"sync"
)

// trouble tracks the calls that are failing and being tried again, for the worker's health.
type trouble struct {
	mu    sync.Mutex
	stuck int
	last  error
}

// persist calls try until it succeeds or ctx ends. alarm hears of a failure when none was going on,
// so that a thousand stuck messages make one line in the log.
func (t *trouble) persist(ctx context.Context, try func() error, alarm func(error)) error {
	err := try()
	if err == nil || ctx.Err() != nil {
		return err
	}
	if t.note(err, 1) == 1 {
		alarm(err)
	}
	defer t.note(nil, -1)
	for pause := newBackoff(); pause.wait(ctx) == nil; t.note(err, 0) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

func (t *trouble) note(err error, change int) (stuck int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.last = err
	}
	t.stuck += change
	return t.stuck
}

// cause returns the latest failure while any call is stuck, and otherwise nil.
func (t *trouble) cause() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stuck == 0 {
		return nil
	}
	return t.last
}
