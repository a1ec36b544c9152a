package nats

import (
	"sync"
	"time"

	"github.com/wasmworker/wasmworker/internal/natslink"
)

// live is the life of a subscription.
func (s *subscription) live(started chan<- error) {
	defer s.finish()
	var err error
	if s.b.folder != nil {
		err = s.b.folder.Stay(s.ctx)
	}
	if err == nil {
		s.conn, err = s.b.link.Acquire(s.ctx)
	}
	attached := false
	if err == nil {
		attached, err = s.attach(s.ctx)
	}
	started <- err
	for err == nil && !attached && s.wait(s.b.timing.standby, s.stopping) {
		attached, err = s.attach(s.ctx)
	}
	if err != nil {
		s.end(err)
	}
	if err != nil || !attached {
		close(s.deliveries)
		for s.wait(time.Hour, nil) { // it was stopped while standing by, and ends at Close
		}
		return
	}
	s.serve()
}

// wait lets some time pass, and reports false if the subscription is to end, or also is closed.
func (s *subscription) wait(d time.Duration, also <-chan struct{}) bool {
	if s.ctx.Err() != nil {
		return false
	}
	select {
	case <-time.After(d):
		return true
	case <-s.conn.Lost():
		s.end(natslink.ErrLost)
	case <-s.conn.Retiring():
	case <-s.ctx.Done():
	case <-s.closing:
	case <-also:
	}
	return false
}

func (s *subscription) serve() {
	s.watchdog = time.AfterFunc(s.b.timing.silence, func() { s.end(errSilence) })
	defer s.watchdog.Stop()
	var parts sync.WaitGroup
	last := make(chan struct{})
	parts.Go(func() { s.fail(s.intake(last)) })
	parts.Go(func() { s.fail(s.settle(last)) })
	for beat := 1; s.wait(s.b.timing.beat, nil); beat++ {
		s.fail(s.tend(beat))
	}
	s.stop()
	close(last)
	parts.Wait()
	if s.ctx.Err() != nil {
		return
	}
	s.endOrderly() // before another can take its turn
	s.closeErr = s.detach(s.b.ctx)
}

func (s *subscription) endOrderly() {
	select {
	case <-s.closing:
		s.end(errClosed)
	default:
		s.end(errRetiring)
	}
}

func (s *subscription) fail(err error) {
	if err != nil {
		s.end(err)
	}
}

func (s *subscription) finish() {
	s.endOrderly()
	s.leave()
	if s.heldFile != nil {
		s.heldFile.Close(s.recorded)
	}
	if s.conn != nil {
		s.conn.Release()
	}
	s.b.mu.Lock()
	delete(s.b.subscriptions, s)
	s.b.mu.Unlock()
	close(s.finished)
}
