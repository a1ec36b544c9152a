package brokertest

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

// delayQueue makes a queue for delayed messages. If the driver is no Delayer, it checks that a delay
// is ignored, and returns nil.
func (s *scene) delayQueue() (string, broker.Delayer) {
	s.Helper()
	q := s.create(broker.Queue{Retries: true})
	delayer, ok := s.b.(broker.Delayer)
	if !ok {
		s.publish(delayed(q, "0", time.Hour))
		s.drain(q, 1)
	}
	return q, delayer
}

func delayed(queue, body string, delay time.Duration) broker.Publication {
	p := to(queue, body)[0]
	p.Delay = delay
	return p
}

func (s *scene) pending(delayer broker.Delayer, queue string) bool {
	s.Helper()
	pending, err := delayer.Pending(s.ctx, queue)
	require.NoError(s, err)
	return pending
}

func delayIsNeverEarly(s *scene) {
	q, delayer := s.delayQueue()
	if delayer == nil {
		return
	}
	assert.False(s, s.pending(delayer, q))
	sub := s.subscribe(s.b, q, 10)
	start := time.Now()
	for _, delay := range []time.Duration{time.Millisecond, 333 * time.Millisecond, 1100 * time.Millisecond} {
		s.publish(delayed(q, delay.String(), delay))
	}
	for range 3 {
		d := s.take(sub, 1)[0]
		delay, err := time.ParseDuration(string(d.Body))
		require.NoError(s, err)
		assert.GreaterOrEqual(s, time.Since(start), delay)
		assert.False(s, d.Redelivered)
	}
	s.eventually(func(c *assert.CollectT) {
		pending, err := delayer.Pending(s.ctx, q)
		assert.NoError(c, err)
		assert.False(c, pending)
	})
}

func shortDelayPassesLong(s *scene) {
	q, delayer := s.delayQueue()
	if delayer == nil {
		return
	}
	s.publish(delayed(q, "long", min(time.Hour, delayer.MaxDelay())), delayed(q, "short", 50*time.Millisecond))
	assert.Equal(s, []string{"short"}, bodies(s.drain(q, 1)))
	assert.True(s, s.pending(s.host().(broker.Delayer), q), "other hosts see what is pending")
	assert.False(s, s.pending(delayer, s.create(broker.Queue{Retries: true})))
}

func delayedAreNeverInvisible(s *scene) {
	q, delayer := s.delayQueue()
	if delayer == nil {
		return
	}
	s.publish(delayed(q, "0", 100*time.Millisecond))
	for s.pending(delayer, q) {
		time.Sleep(time.Millisecond)
	}
	info, err := s.b.Queue(s.ctx, q)
	require.NoError(s, err)
	assert.Equal(s, 1, info.Ready, "no longer pending, so it must be ready")
}

func delayPastTheLimit(s *scene) {
	q, delayer := s.delayQueue()
	if delayer == nil {
		return
	}
	assert.ErrorIs(s, s.try(delayed(q, "0", delayer.MaxDelay()+time.Second)), broker.ErrInvalid)
	s.publish(delayed(q, "1", delayer.MaxDelay()))
	s.silent(s.subscribe(s.b, q, 1))
}
