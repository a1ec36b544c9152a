package brokertest

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/broker"
)

func (s *scene) exclusive(b broker.Broker, queue string, prefetch int) broker.Subscription {
	s.Helper()
	sub, err := b.Subscribe(s.ctx, queue, broker.SubscribeOptions{Prefetch: prefetch, Exclusive: true})
	require.NoError(s, err)
	return sub
}

func exclusiveTakeTurns(declaredOrdered bool) func(*scene) {
	return func(s *scene) {
		q := s.create(broker.Queue{Ordered: declaredOrdered}, numbers(0, 8)...)
		first := s.exclusive(s.b, q, 10)
		held := s.take(first, 8)
		require.Equal(s, numbers(0, 8), bodies(held))
		second := s.exclusive(s.host(), q, 10)

		first.Stop()
		assert.Empty(s, s.rest(first))
		s.publish(to(q, numbers(8, 12)...)...)
		ack(first, held[0], held[1], held[4])
		first.Release(held[6])
		first.Release(held[2])
		s.silent(second)
		s.close(first)

		held = s.take(second, 9)
		assert.Equal(s, []string{"2", "3", "5", "6", "7", "8", "9", "10", "11"}, bodies(held))
		assert.True(s, held[1].Redelivered, "it was neither acknowledged nor released")
		third := s.exclusive(s.b, q, 10)
		ack(second, held[:8]...)
		s.close(second)
		assert.Equal(s, []string{"11"}, bodies(s.take(third, 1)))
	}
}

func exclusiveSurvivesDeath(s *scene) {
	q := s.create(broker.Queue{Ordered: true}, numbers(0, 30)...)
	b, cut := s.driver.OpenFragile(s.T)
	first := s.exclusive(s.closing(b), q, 10)
	ack(first, s.take(first, 10)[:2]...)
	s.take(first, 2)
	s.holds(q, 18, 10)
	second := s.exclusive(s.b, q, 10)
	s.silent(second)

	cut()
	receive(s, first.Done(), "the end of the first turn")
	for i, want := range numbers(2, 30) {
		d := s.take(second, 1)[0]
		require.Equal(s, want, string(d.Body))
		if i < 10 {
			assert.True(s, d.Redelivered, "a host died with %s", want)
		}
		second.Ack(d)
	}
	s.close(second)
	s.holds(q, 0, 0)
}

func exclusivePrefetchIsFixed(s *scene) {
	sub := s.exclusive(s.b, s.create(broker.Queue{Ordered: true}, numbers(0, 5)...), 2)
	s.take(sub, 2)
	sub.SetPrefetch(5)
	s.silent(sub)
}

func browseSparesOrder(s *scene) {
	q := s.create(broker.Queue{Ordered: true}, numbers(0, 20)...)
	sub := s.exclusive(s.b, q, 5)
	held := s.take(sub, 5)
	if err := s.host().Browse(s.ctx, q, broker.BrowseOptions{Limit: 3}, keep); err != nil {
		require.ErrorIs(s, err, broker.ErrOrdered)
	}
	ack(sub, held...)
	for _, want := range numbers(5, 20) {
		d := s.take(sub, 1)[0]
		require.Equal(s, want, string(d.Body))
		sub.Ack(d)
	}
}
