package service

import (
	"context"
	"time"
)

const emptyPoll = 50 * time.Millisecond

// RunUntilEmpty serves the started workers until they have nothing left to do, and drains them. It
// returns early, with the workers still running, if ctx ends.
func (s *Service) RunUntilEmpty(ctx context.Context) error {
	for s.awaitEmpty(ctx) {
		// A message on its way to a running worker is in no count. After a drain it is in the queue's.
		s.Drain()
		if empty, err := s.empty(ctx); empty || err != nil {
			return err
		}
		if err := s.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// awaitEmpty returns true once all workers have been empty twice in a row, with no message between.
// One look would not do: a worker that was asked first may be fed by one that is asked later.
func (s *Service) awaitEmpty(ctx context.Context) bool {
	ticker := time.NewTicker(emptyPoll)
	defer ticker.Stop()
	for wasEmpty, before := false, int64(-1); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false
		}
		var received int64
		for _, w := range s.Units() {
			received += w.Counts().Received
		}
		empty := false
		if received == before {
			empty, _ = s.empty(ctx) // the workers report a broker that is away, and outlast it
		}
		if empty && wasEmpty {
			return true
		}
		wasEmpty, before = empty, received
	}
}

func (s *Service) empty(ctx context.Context) (bool, error) {
	for _, u := range s.Units() {
		// Nothing will come of waiting for a worker that cannot run.
		if u.cannotRun() {
			continue
		}
		if empty, err := u.worker.Empty(ctx); !empty {
			return false, err
		}
	}
	return true, nil
}

func (u *Unit) cannotRun() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	stillLoading := u.moduleErr == nil && (u.source != nil || u.deployment.Stable.Digest != "")
	return u.broken != nil || u.deployment.Paused || u.stable == nil && !stillLoading
}
